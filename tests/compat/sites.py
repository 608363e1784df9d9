"""The two ends of a shovel or federation link: `here` runs the link, and reaches `there` by URI."""

import pytest

from compat.kit import Broker, Management
from support.waiting import eventually

PATIENCE = 30.0  # seconds. RabbitMQ reports a link's state only now and then.


class Site(Broker):
    """A vhost of its own on a broker. `server` has the ports."""

    def __init__(self, server):
        self.server = server
        self.api = Management(f"http://guest:guest@127.0.0.1:{server.http_port}")
        self.vhost = self.api.vhost()
        self.local = f"amqp:///{self.vhost}"
        self.shown = f"amqp://127.0.0.1:{server.amqp_port}/{self.vhost}"
        self.uri = self.uri_of("guest", "guest")
        super().__init__(self.uri)

    def uri_of(self, user, password):
        return self.shown.replace("//", f"//{user}:{password}@")

    def reconnect(self):
        self.admin = self.channel(confirm=True)

    def close(self):
        self._disconnect()
        self.api.clean_up()

    def declare(self, *names, **arguments):
        for name in names:
            self.admin.queue_declare(name, durable=True, arguments=arguments or None)

    def put(self, component, name, value, **options):
        path = ("parameters", component, self.vhost, name)
        return self.api.call("PUT", *path, json={"value": value}, **options)

    def set(self, component, name, **keys):
        """An underscore in a key stands for a dash."""
        value = {"reconnect-delay": 1} | {key.replace("_", "-"): keys[key] for key in keys}
        answer = self.put(component, name, value)
        assert answer.status_code in (201, 204), answer.text

    def remove(self, *path):
        assert self.api.call("DELETE", *path[:-1], self.vhost, path[-1]).status_code == 204

    def shovel(self, name="s", state="running", **keys):
        self.set("shovel", name, **keys)
        if state:
            self.await_shovel(state, name)

    def status(self, name="s"):
        return next((one for one in self.api.get("shovels", self.vhost) if one["name"] == name), {})

    def await_shovel(self, state, name="s"):
        eventually(lambda: self.status(name).get("state"), state, PATIENCE)

    def policy(self, pattern, definition, name="federate"):
        body = {"pattern": pattern, "definition": definition}
        answer = self.api.call("PUT", "policies", self.vhost, name, json=body)
        assert answer.status_code in (201, 204), answer.text

    def federate(self, pattern, uri, links=1, **keys):
        self.set("federation-upstream", "up", uri=uri, **keys)
        self.policy(pattern, {"federation-upstream": "up"})
        self.await_links(["running"] * links)

    def links(self):
        return self.api.get("federation-links", self.vhost)

    def await_links(self, statuses):
        eventually(lambda: sorted(one["status"] for one in self.links()), statuses, PATIENCE)

    def names(self, kind):
        return sorted(one["name"] for one in self.api.get(kind, self.vhost))

    def bindings_from(self, exchange):
        return self.api.get("exchanges", self.vhost, exchange, "bindings", "source")

    def await_keys(self, exchange, keys):
        """Waits until those are the keys of the bindings from the exchange."""
        eventually(lambda: sorted(b["routing_key"] for b in self.bindings_from(exchange)), keys)

    def subscriber(self, exchange, *keys, kind="topic", queue="out"):
        self.admin.exchange_declare(exchange, kind, durable=True)
        self.declare(queue)
        for key in keys:
            self.admin.queue_bind(queue, exchange, key)


@pytest.fixture
def make_site():
    made = []

    def make(server):
        made.append(Site(server))
        return made[-1]

    yield make
    for site in reversed(made):
        if getattr(site.server, "process", None) is None or site.server.running():
            site.close()
