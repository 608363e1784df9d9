"""x-queue-type=quorum, as one node shows it to a client."""

import pytest
from pika import spec

from compat.kit import Inbox, bodies, channel_error
from support.wire import typed_headers

QUORUM = {"x-queue-type": "quorum"}


@pytest.mark.parametrize(
    ("flags", "problem"),
    [({"durable": False}, "non-durable"), ({"durable": True, "auto_delete": True}, "auto-delete")],
)
def test_quorum_queue_must_be_long_lived(broker, ch, flags, problem):
    with channel_error(406, f"PRECONDITION_FAILED - invalid property '{problem}' for queue"):
        ch.queue_declare(broker.queue_name(), arguments=QUORUM, **flags)


def test_quorum_queue_delivers_in_order_within_the_prefetch(broker):
    queue, channel = broker.queue(QUORUM), broker.channel(prefetch=2)
    broker.fill(queue, "abcd")
    inbox = Inbox(channel, queue)
    inbox.exactly(2)
    channel.basic_ack(2, multiple=True)
    assert bodies(inbox.wait(4)) == list("abcd")


def test_delivery_count_is_a_long_that_appears_on_redelivery(broker, wire):
    queue = broker.queue(QUORUM)
    broker.fill(queue, "a")
    wire.call(spec.Basic.Consume(queue=queue), spec.Basic.ConsumeOk)
    seen = []
    for _ in range(3):
        deliver = wire.expect(spec.Basic.Deliver)
        headers = typed_headers(wire.content().properties) or {}
        seen.append((deliver.redelivered, headers.get("x-delivery-count")))
        wire.send(spec.Basic.Reject(deliver.delivery_tag, requeue=True))
    assert seen == [(False, None), (True, ("l", 1)), (True, ("l", 2))]


@pytest.mark.parametrize(
    ("limit", "deliveries"), [({"x-delivery-limit": 5}, 6), ({}, 21)], ids=["five", "default"]
)
def test_delivery_limit_counts_redeliveries_then_dead_letters(broker, ch, limit, deliveries):
    queue, dead = broker.dead_lettering({**QUORUM, **limit})
    inbox = Inbox(ch, queue)
    broker.fill(queue, "a")
    for number in range(1, deliveries + 1):
        ch.basic_reject(inbox.wait(number)[-1].method.delivery_tag, requeue=True)
    assert broker.take(dead).props.headers["x-first-death-reason"] == "delivery_limit"
    assert inbox.count() == deliveries
