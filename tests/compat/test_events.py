"""amq.rabbitmq.event, which tells what happens in every vhost."""

import time

import pika
import pytest
from pika.exceptions import AMQPConnectionError

from compat.kit import Inbox, channel_error
from support.waiting import eventually

EVENTS = "amq.rabbitmq.event"


@pytest.fixture
def expect(broker):
    """Waits for an event with that key and those headers, and returns it."""
    inbox = Inbox(broker.channel(), broker.queue(bind=(EVENTS, "#")), auto_ack=True)

    def wait(key, **headers):
        def matching():
            inbox.count()
            return [
                message
                for message in inbox.messages
                if message.method.routing_key == key
                and all(message.props.headers.get(name) == headers[name] for name in headers)
            ]

        eventually(lambda: (key, bool(matching())), (key, True))
        return matching()[0]

    return wait


def test_it_is_an_internal_topic_exchange_of_the_default_vhost_alone(api, broker):
    found = api.get("exchanges", "/", EVENTS)
    assert (found["type"], found["internal"], found["durable"]) == ("topic", True, True)
    assert api.call("GET", "exchanges", api.vhost(), EVENTS).status_code == 404
    with channel_error(403, "ACCESS_REFUSED"):
        broker.channel(confirm=True).basic_publish(EVENTS, "queue.created", "")


def test_what_a_client_does_in_another_vhost_is_told(api, broker, expect):
    vhost, (user, password) = api.vhost(), api.user()
    api.grant(vhost, user)
    credentials = pika.PlainCredentials(user, password)
    channel = broker.channel(virtual_host=vhost, credentials=credentials)
    channel.queue_declare("q", durable=True)
    channel.exchange_declare("x", "topic")
    channel.queue_bind("q", "x", "k")
    channel.basic_consume("q", print, consumer_tag="c")
    channel.basic_cancel("c")
    channel.queue_unbind("q", "x", "k")
    channel.queue_delete("q")
    channel.exchange_delete("x")
    channel.connection.close()

    own = {"vhost": vhost, "user_who_performed_action": user}
    created = expect("queue.created", name="q", durable=True, type="rabbit_classic_queue", **own)
    assert created.body == b""
    assert abs(created.props.timestamp - time.time()) < 60
    assert created.props.headers["timestamp_in_ms"] // 1000 == created.props.timestamp
    expect("exchange.created", name="x", type="topic", **own)
    ends = {"source_name": "x", "destination_name": "q", "destination_kind": "queue"}
    for change in ("created", "deleted"):
        expect(f"binding.{change}", routing_key="k", **ends, **own)
        expect(f"consumer.{change}", consumer_tag="c", queue="q", **own)
    expect("queue.deleted", name="q", **own)
    expect("exchange.deleted", name="x", **own)
    expect("user.authentication.success", name=user)
    name = expect("connection.created", user=user, **own).props.headers["name"]
    expect("channel.created", name=f"{name} (1)", user=user, **own)
    expect("channel.closed", user_who_performed_action=user)
    expect("connection.closed", name=name)


def test_what_an_administrator_does_is_told(api, broker, expect):
    vhost, (user, _) = api.vhost(), api.user("monitoring")
    api.grant(vhost, user, read="^r")
    api.create("policies", vhost, "p", pattern="^q", definition={"max-length": 1})
    api.create("queues", vhost, "q", durable=True)
    api.call("PUT", "vhost-limits", vhost, "max-queues", json={"value": 7})
    api.call("PUT", "users", user, json={"password": "another", "tags": "monitoring"})
    with pytest.raises(AMQPConnectionError):
        broker.connect(credentials=pika.PlainCredentials(user, "wrong"))
    for path in [("policies", vhost, "p"), ("permissions", vhost, user), ("users", user)]:
        api.call("DELETE", *path)
    api.call("DELETE", "vhosts", vhost)

    own = {"user_who_performed_action": "guest"}
    for change in ("created", "deleted"):
        expect(f"vhost.{change}", name=vhost, **own)
        expect(f"user.{change}", name=user, **own)
        expect(f"permission.{change}", user=user, vhost=vhost, **own)
    expect("permission.created", user=user, read="^r")
    expect("user.tags.set", name=user, tags=["monitoring"], **own)
    expect("user.password.changed", name=user, **own)
    expect("user.authentication.failure", name=user)
    expect("queue.created", name="q", vhost=vhost, **own)
    expect("policy.set", name="p", vhost=vhost, pattern="^q", definition={"max-length": 1}, **own)
    expect("policy.cleared", name="p", vhost=vhost, **own)
    expect("vhost.limits.set", vhost=vhost, **{"max-queues": 7}, **own)
