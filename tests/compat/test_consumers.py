"""Prefetch, and how deliveries are shared between consumers."""

import pytest
from pika import spec

from compat.kit import VHOST, Inbox, bodies, channel_error, unique


def test_prefetch_applies_to_each_consumer_separately(broker):
    channel, queues = broker.channel(prefetch=2), [broker.queue(), broker.queue()]
    for queue in queues:
        broker.fill(queue, "abc")
    inboxes = [Inbox(channel, queue) for queue in queues]
    assert [bodies(inbox.exactly(2)) for inbox in inboxes] == [["a", "b"], ["a", "b"]]


def test_prefetch_does_not_limit_an_auto_ack_consumer(broker):
    queue = broker.queue()
    broker.fill(queue, "abc")
    inbox = Inbox(broker.channel(prefetch=1), queue, auto_ack=True)
    assert bodies(inbox.wait(3)) == list("abc")


def test_consumers_take_turns(broker):
    queue = broker.queue()
    inboxes = [Inbox(broker.channel(), queue) for _ in range(2)]
    broker.fill(queue, "abcdef")
    assert sorted("".join(bodies(inbox.wait(3))) for inbox in inboxes) == ["ace", "bdf"]


def test_consuming_from_a_missing_queue_is_404(ch):
    missing = unique("missing")
    with channel_error(404, f"NOT_FOUND - no queue '{missing}' in vhost '{VHOST}'"):
        Inbox(ch, missing)


def test_deleting_a_queue_cancels_its_server_tagged_consumer(broker, wire):
    queue = broker.queue()
    tag = wire.call(spec.Basic.Consume(queue=queue), spec.Basic.ConsumeOk).consumer_tag
    assert tag.startswith("amq.ctag-")
    broker.admin.queue_delete(queue)
    cancel = wire.expect(spec.Basic.Cancel)
    assert (cancel.consumer_tag, cancel.nowait) == (tag, True)


@pytest.mark.parametrize("durable", [False, True])
@pytest.mark.parametrize("nowait", [False, True])
def test_the_channel_that_deletes_is_answered_before_it_is_cancelled(wire, durable, nowait):
    queue = unique("doomed")
    wire.call(spec.Queue.Declare(queue=queue, durable=durable), spec.Queue.DeclareOk)
    tag = wire.call(spec.Basic.Consume(queue=queue), spec.Basic.ConsumeOk).consumer_tag
    wire.send(spec.Queue.Delete(queue=queue, nowait=nowait))
    if not nowait:
        wire.expect(spec.Queue.DeleteOk)
    assert wire.expect(spec.Basic.Cancel).consumer_tag == tag


def test_exclusive_consumer_shuts_others_out_until_it_cancels(broker, ch):
    queue = broker.queue()
    owner = Inbox(ch, queue, exclusive=True)
    text = f"ACCESS_REFUSED - queue '{queue}' in vhost '{VHOST}' in exclusive use"
    with channel_error(403, text):
        Inbox(broker.channel(), queue)
    ch.basic_cancel(owner.tag)
    Inbox(broker.channel(), queue)
    with channel_error(403, text):
        Inbox(ch, queue, exclusive=True)


def test_higher_priority_consumer_is_served_until_its_prefetch_is_full(broker):
    queue = broker.queue()
    low = Inbox(broker.channel(), queue)
    high = Inbox(broker.channel(prefetch=2), queue, arguments={"x-priority": 5})
    broker.fill(queue, "abcd")
    assert (bodies(high.wait(2)), bodies(low.wait(2))) == (["a", "b"], ["c", "d"])


def test_single_active_consumer_fails_over_with_its_unacknowledged_messages(broker):
    queue = broker.queue({"x-single-active-consumer": True})
    active, standby = (Inbox(broker.channel(), queue) for _ in range(2))
    broker.fill(queue, "abc")
    active.wait(3)
    standby.exactly(0)
    active.channel.basic_ack(1)
    active.channel.connection.close()
    taken_over = standby.wait(2)
    assert bodies(taken_over) == ["b", "c"]
    assert all(message.method.redelivered for message in taken_over)
