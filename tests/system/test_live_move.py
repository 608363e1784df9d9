"""A whole RabbitMQ installation is moved under traffic, by the commands in docs/migrating.md."""

import contextlib
import re
import subprocess
import threading
import time
from collections import defaultdict

import pika
import pytest
import requests

from features.kit import not_early, now, publish
from harness.ports import API_PORT_OFFSET, free_port
from rabbitmq import Node, start_epmd
from support.server import ROOT, WAYBILL, Server, environment
from support.waiting import eventually

PLUGINS = "management shovel_management federation_management consistent_hash_exchange"
WAIT = 3000  # milliseconds
EVERYTHING = dict.fromkeys(["configure", "write", "read"], ".*")
ONWARD = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "due"}


class Site:
    def __init__(self, amqp_port, http_port):
        self.amqp, self.http = f"127.0.0.1:{amqp_port}", f"127.0.0.1:{http_port}"

    def api(self, method, path, body=None):
        url = f"http://guest:guest@{self.http}/api/{path}"
        response = requests.request(method, url, json=body, timeout=60)
        response.raise_for_status()
        return response.json() if response.content else None

    def add_vhost(self, name):
        self.api("PUT", f"vhosts/{name}")
        self.api("PUT", f"permissions/{name}/guest", EVERYTHING)

    def channel(self, vhost="shop"):
        url = f"amqp://guest:guest@{self.amqp}/{vhost}"
        channel = pika.BlockingConnection(pika.URLParameters(url)).channel()
        channel.confirm_delivery()
        return channel

    def running_links(self):
        links = self.api("GET", "shovels/shop") + self.api("GET", "federation-links/shop")
        return sum(link.get("state", link.get("status")) == "running" for link in links)


class Loop:
    """Repeats a step on a thread of its own, until the end of a `with`."""

    def __init__(self, step):
        self.step, self.ended, self.error = step, threading.Event(), None
        self.thread = threading.Thread(target=self.run)

    def run(self):
        try:
            while not self.ended.wait(0.02):
                self.step()
        except Exception as error:
            self.error = error

    def __enter__(self):
        self.thread.start()

    def __exit__(self, *_error):
        self.ended.set()
        self.thread.join()
        assert self.error is None, self.error


class Books:
    """What was sent, and when it arrived, by the queue that it is bound for."""

    def __init__(self):
        self.sent, self.arrived = defaultdict(dict), defaultdict(lambda: defaultdict(list))
        self.offsets = []

    def send(self, channel, to, exchange, key, **properties):
        body = str(len(self.sent[to]))
        self.sent[to][body] = publish(channel, exchange, key or body, body, **properties)

    def publishers(self, site, control):
        channel = site.channel()

        def step():
            self.send(channel, "orders", "events", "order.placed")
            self.send(channel, "shard", "shards", None)
            self.send(channel, "handled", "", "inbox")
            self.send(channel, "due", "", "wait")
            self.send(channel, "due", "", "wait.each", expiration=str(WAIT))
            self.send(control, "control", "", "wait")

        return Loop(step)

    def consumers(self, channel, queues, prefix=""):
        def record(queue, _channel, method, properties, body):
            self.arrived[prefix or queue.partition(".")[0]][body.decode()].append(now())
            if queue == "history":
                self.offsets.append(properties.headers["x-stream-offset"])
            channel.basic_ack(method.delivery_tag)

        channel.basic_qos(prefetch_count=100)
        for queue in queues:
            start = {"x-stream-offset": len(self.offsets)} if queue == "history" else None
            channel.basic_consume(queue, lambda *got, q=queue: record(q, *got), arguments=start)
        return Loop(lambda: channel.connection.process_data_events(0.05))

    def missing(self):
        sent = self.sent | {"history": self.sent["orders"]}
        return {to: len(gone) for to in sent if (gone := sent[to].keys() - self.arrived[to].keys())}

    def lateness(self, queue):
        return [self.arrived[queue][body][0] - at - WAIT for body, at in self.sent[queue].items()]


@pytest.fixture
def old(tmp_path):
    port, (epmd, epmd_port) = free_port(), start_epmd()
    settings = ["management.tcp.ip = 127.0.0.1", f"management.tcp.port = {port + API_PORT_OFFSET}"]
    plugins = ",".join(f"rabbitmq_{name}" for name in PLUGINS.split())
    node = Node(tmp_path / "rabbitmq", epmd_port, settings, plugins, port)
    try:
        node.start()
        yield Site(port, port + API_PORT_OFFSET)
    finally:
        node.kill()
        epmd.kill()
        epmd.wait()


def started(server):
    server.start().wait_for(server.http_port)
    return Site(server.amqp_port, server.http_port)


@pytest.fixture
def partner(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("partner")) as server:
        site = started(server)
        site.add_vhost("shop")
        site.channel().exchange_declare("prices", "fanout", durable=True)
        yield site


def declare_delay_queues(channel):
    channel.queue_declare("due", durable=True)
    channel.queue_declare("wait", durable=True, arguments=ONWARD | {"x-message-ttl": WAIT})
    channel.queue_declare("wait.each", durable=True, arguments=ONWARD)
    return channel


def install(site, partner):
    for vhost in ("shop", "control"):
        site.add_vhost(vhost)
    site.api("PUT", "users/admin", {"password": "secret", "tags": "administrator"})
    site.api("PUT", "permissions/shop/admin", EVERYTHING)
    channel = declare_delay_queues(site.channel())
    for name, kind in [("events", "topic"), ("shards", "x-consistent-hash"), ("prices", "fanout")]:
        channel.exchange_declare(name, kind, durable=True)
    for name, kind, exchange, key in [
        ("orders", "quorum", "events", "order.*"),
        ("history", "stream", "events", "#"),
        ("shard.0", "classic", "shards", "1"),
        ("shard.1", "classic", "shards", "2"),
        ("prices", "classic", "prices", ""),
    ]:
        channel.queue_declare(name, durable=True, arguments={"x-queue-type": kind})
        channel.queue_bind(name, exchange, key)
    shovel = {"src-uri": "amqp:///shop", "src-queue": "inbox"}
    shovel |= {"dest-uri": "amqp:///shop", "dest-queue": "handled"}
    upstream = {"uri": f"amqp://guest:guest@{partner.amqp}/shop"}
    federate = {"apply-to": "exchanges", "definition": {"federation-upstream": "partner"}}
    for path, body in {
        "parameters/shovel/shop/inbox": {"value": shovel},
        "parameters/federation-upstream/shop/partner": {"value": upstream},
        "policies/shop/prices": {"pattern": "^prices$", **federate},
        "operator-policies/shop/cap": {"pattern": "^shard", "definition": {"max-length": 10**6}},
        "vhost-limits/shop/max-queues": {"value": 50},
    }.items():
        site.api("PUT", path, body)
    eventually(site.running_links, 2, 60)


def commands_of_the_manual(old, new):
    text = (ROOT / "docs/migrating.md").read_text()
    for words, ours in {
        "old:15672": old.http,
        "new:15672": new.http,
        "old/VHOST": f"{old.amqp}/shop",
        "new/VHOST": f"{new.amqp}/shop",
        "STREAM...": "history",
    }.items():
        text = text.replace(words, ours)
    return [line.split() for line in re.findall(r"^ +waybill (.*)", text, re.MULTILINE)]


def test_every_message_arrives_and_timers_keep_their_time(old, partner, server, waybill):
    new, books = started(server), Books()
    new.api("PUT", "users/admin", {"password": "secret", "tags": "administrator"})
    install(old, partner)
    export, import_, follow, copy_stream = commands_of_the_manual(old, new)
    queues = ["orders", "history", "shard.0", "shard.1", "handled", "due", "prices"]
    # The same timers in a vhost that stays tell how late this machine makes them anyway.
    control, feed = declare_delay_queues(old.channel("control")), partner.channel()

    with contextlib.ExitStack() as running:
        running.enter_context(books.consumers(old.channel("control"), ["due"], "control"))
        with Loop(lambda: books.send(feed, "prices", "prices", "price")):
            with books.publishers(old, control):
                with books.consumers(before := old.channel(), queues):
                    eventually(lambda: len(books.arrived["due"]) > 0, True, 60)
                    waybill(*export)
                    waybill(*import_)
                    eventually(new.running_links, 2, 60)
                    old.api("DELETE", "parameters/federation-upstream/shop/partner")
                    after = books.consumers(new.channel(), [q for q in queues if q != "history"])
                    running.enter_context(after)
                    migrate = subprocess.Popen([WAYBILL, *follow], env=environment())
                    running.enter_context(migrate)
                    running.callback(migrate.kill)
                    eventually(
                        lambda: new.api("GET", "queues/shop/history")["messages"] > 0, True, 60
                    )
                # pika rejects what it has not yet handed over, which a stream refuses.
                with contextlib.suppress(pika.exceptions.ConnectionClosedByBroker):
                    before.connection.close()
                running.enter_context(books.consumers(new.channel(), ["history"]))
                time.sleep(WAIT / 1000)
            copied = r"history +\d+ +0\n"
            assert re.search(copied, waybill(*copy_stream, status=None).stdout)
            with books.publishers(new, control):
                assert migrate.wait(90) == 0
        eventually(books.missing, {}, 60)

    assert books.offsets == list(range(len(books.sent["orders"])))
    for queue in ("orders", "shard", "handled", "due"):
        assert {len(times) for times in books.arrived[queue].values()} == {1}, queue
    late, anyway = books.lateness("due"), max(books.lateness("control"))
    print(f"{len(late)} timers, up to {max(late):.0f} ms late; {anyway:.0f} ms in the control")
    not_early(min(late), 0)
    assert max(late) < 1000 + anyway
    assert new.api("GET", "queues/shop/shard.0")["operator_policy"] == "cap"
    assert new.api("GET", "vhost-limits/shop")[0]["value"] == {"max-queues": 50}
