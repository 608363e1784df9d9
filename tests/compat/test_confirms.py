"""Publisher confirms and returns, observed frame by frame."""

import pytest
from pika import spec

from compat.kit import VHOST, bodies, unique
from support.wire import typed_headers


@pytest.fixture
def confirming(wire):
    wire.call(spec.Confirm.Select(), spec.Confirm.SelectOk)
    return wire


def test_pipelined_publishes_are_each_confirmed_once_and_stay_in_order(broker, confirming):
    queue, texts = broker.queue(), [str(number) for number in range(100)]
    for text in texts:
        confirming.publish("", queue, text.encode())
    assert confirming.confirms(100) == dict.fromkeys(range(1, 101), "ack")
    assert bodies(broker.drain(queue, 100)) == texts


def test_unroutable_mandatory_message_is_returned_and_then_acked(broker, confirming):
    exchange, headers = broker.exchange(), {"id": ("S", "m-1")}
    confirming.publish(exchange, "nowhere", b"payload", headers, mandatory=True)
    returned = confirming.expect(spec.Basic.Return)
    assert (returned.reply_code, returned.reply_text) == (312, "NO_ROUTE")
    assert (returned.exchange, returned.routing_key) == (exchange, "nowhere")
    content = confirming.content()
    assert (typed_headers(content.properties), content.chunks) == (headers, [b"payload"])
    assert confirming.confirms(1) == {1: "ack"}


def test_unroutable_message_without_mandatory_is_acked_and_not_returned(broker, confirming):
    confirming.publish(broker.exchange(), "nowhere")
    assert confirming.confirms(1) == {1: "ack"}


def test_mandatory_works_without_confirms_and_needs_no_consumer(broker, wire):
    queue, missing = broker.queue(), unique("missing")
    wire.publish("", queue, mandatory=True)
    wire.publish("", missing, mandatory=True)
    assert wire.expect(spec.Basic.Return).routing_key == missing
    broker.wait_depth(queue, 1)


def test_full_reject_publish_queue_nacks_only_the_excess(broker, confirming):
    queue = broker.queue({"x-max-length": 2, "x-overflow": "reject-publish"})
    for body in [b"a", b"b", b"c"]:
        confirming.publish("", queue, body, mandatory=True)
    assert confirming.confirms(3) == {1: "ack", 2: "ack", 3: "nack"}
    assert bodies(broker.drain(queue, 2)) == ["a", "b"]


def test_missing_exchange_closes_the_channel_with_no_return_or_confirm(confirming):
    missing = unique("missing")
    confirming.publish(missing, "k", mandatory=True)
    close = confirming.expect(spec.Channel.Close)
    assert (close.reply_code, close.class_id, close.method_id) == (404, 60, 40)
    assert close.reply_text == f"NOT_FOUND - no exchange '{missing}' in vhost '{VHOST}'"


def test_immediate_flag_closes_the_connection_with_540(broker, wire):
    wire.publish("", broker.queue(), immediate=True)
    close = wire.expect(spec.Connection.Close)
    assert (close.reply_code, close.reply_text) == (540, "NOT_IMPLEMENTED - immediate=true")
