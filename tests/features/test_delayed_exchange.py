"""Messages held in an exchange, as by RabbitMQ's retired plugin."""

import pytest

from features.kit import HOUR, SOON, bodies, on_time
from support.wire import typed_headers


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [("x-delayed-message", {"x-delayed-type": "topic"}), ("topic", {"x-delayed-exchange": True})],
    ids=["by-type", "by-argument"],
)
def test_a_delayed_exchange_routes_when_due_and_returns_nothing(broker, kind, arguments):
    exchange = broker.exchange(kind, arguments)
    unmatched = broker.queue(bind=(exchange, "user.*"))
    queue = broker.queue()
    inbox = broker.inbox(queue)
    assert broker.offer(exchange, "order.paid", "far", {"x-delay": HOUR}) == "ack"
    sent = broker.publish(exchange, "order.paid", "near", {"x-delay": SOON}, mandatory=True)
    broker.admin.queue_bind(queue, exchange, "order.*")
    (message,) = inbox.exactly(1)
    on_time(message.at, sent + SOON)
    assert (message.body, message.method.routing_key) == ("near", "order.paid")
    assert broker.depth(unmatched) == 0


def test_x_delay_is_delivered_negated_as_int64(broker, wire):
    exchange = broker.delayed_exchange()
    queue = broker.queue(bind=(exchange, "key"))
    for delay in (100, "100"):
        assert broker.offer(exchange, "key", headers={"x-delay": delay}) == "ack"
        broker.wait_depth(queue, 1)
        assert typed_headers(wire.get(queue).properties)["x-delay"] == ("l", -100)


def test_only_a_positive_x_delay_on_a_delayed_exchange_holds_a_message(broker):
    exchange = broker.delayed_exchange()
    queue = broker.queue(bind=(exchange, "key"))
    broker.send(queue, headers={"x-delay": HOUR})
    assert broker.take(queue).headers["x-delay"] == HOUR
    for headers in (None, {"x-delay": 0}, {"x-delay": -HOUR}):
        broker.publish(exchange, "key", headers=headers)
    broker.wait_depth(queue, 3)


def test_a_message_is_delayed_once_also_through_bindings(broker):
    front, first = broker.exchange("fanout"), broker.delayed_exchange("fanout")
    second = broker.delayed_exchange("fanout")
    broker.admin.exchange_bind(first, front, "")
    broker.admin.exchange_bind(second, first, "")
    direct, behind = broker.queue(bind=(front, "")), broker.queue(bind=(second, ""))
    inbox = broker.inbox(behind)
    sent = broker.publish(front, "", headers={"x-delay": 3200})
    assert broker.depth(direct) == 1
    on_time(inbox.exactly(1)[0].at, sent + 3200)
    assert broker.depth(direct) == 1


def test_a_durable_delayed_exchange_keeps_even_transient_messages_through_a_kill(broker):
    exchange = broker.delayed_exchange()
    queue = broker.queue(bind=(exchange, "key"))
    sent = broker.publish(exchange, "key", "kept", {"x-delay": SOON}, delivery_mode=1)
    broker.restart(down_until=sent + SOON + 200)
    assert bodies(broker.drain(queue, 1)) == ["kept"]
