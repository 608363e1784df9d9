"""basic.get, ack, nack, reject and recover."""

import pytest

from compat.kit import Inbox, bodies, channel_error, connection_error
from support.waiting import sync


def flagged(messages):
    return [(message.body.decode(), message.method.redelivered) for message in messages]


def test_get_numbers_deliveries_and_reports_what_is_left(broker, ch):
    queue = broker.queue()
    broker.fill(queue, "ab")
    methods = [ch.basic_get(queue)[0] for _ in range(2)]
    assert [(ok.delivery_tag, ok.message_count) for ok in methods] == [(1, 1), (2, 0)]
    assert ch.basic_get(queue) == (None, None, None)


@pytest.mark.parametrize(
    ("tag", "multiple", "left"), [(2, False, "ac"), (2, True, "c"), (0, True, "")]
)
def test_ack_settles_the_right_deliveries(broker, ch, tag, multiple, left):
    queue = broker.queue()
    broker.fill(queue, "abcz")
    for _ in range(3):
        broker.take(queue, ch)
    ch.basic_ack(tag, multiple=multiple)
    ch.close()
    expected = [(text, True) for text in left] + [("z", False)]
    assert flagged(broker.drain(queue, len(expected))) == expected


def test_nack_multiple_requeues_ahead_of_waiting_messages(broker, ch):
    queue = broker.queue()
    broker.fill(queue, "abcd")
    for _ in range(3):
        broker.take(queue, ch)
    ch.basic_nack(2, multiple=True, requeue=True)
    assert flagged(broker.drain(queue, 3)) == [("a", True), ("b", True), ("d", False)]


def test_requeue_in_any_order_restores_the_original_order(broker, ch):
    queue = broker.queue()
    broker.fill(queue, "abcd")
    for _ in range(3):
        broker.take(queue, ch)
    for tag in [2, 3, 1]:
        ch.basic_reject(tag, requeue=True)
    assert bodies(broker.drain(queue, 4)) == list("abcd")


def test_reject_without_requeue_removes_the_message(broker, ch):
    queue = broker.queue()
    broker.fill(queue, "ab")
    broker.reject(queue, ch)
    ch.close()
    assert bodies(broker.drain(queue, 1)) == ["b"]


@pytest.mark.parametrize("settle", ["basic_ack", "basic_nack", "basic_reject"])
def test_settling_a_tag_twice_is_406_and_requeues_the_rest(broker, ch, settle):
    queue = broker.queue()
    broker.fill(queue, "ab")
    for _ in range(2):
        broker.take(queue, ch)
    ch.basic_ack(1)
    with channel_error(406, "PRECONDITION_FAILED - unknown delivery tag 1"):
        getattr(ch, settle)(1)
        sync(ch)
    assert flagged(broker.drain(queue, 1)) == [("b", True)]


def test_recover_redelivers_with_new_tags(broker, ch):
    queue = broker.queue()
    broker.fill(queue, "ab")
    inbox = Inbox(ch, queue)
    inbox.wait(2)
    ch.basic_recover(requeue=True)
    again = inbox.wait(4)[2:]
    assert flagged(again) == [("a", True), ("b", True)]
    assert [message.method.delivery_tag for message in again] == [3, 4]


def test_recover_without_requeue_is_not_implemented(ch):
    with connection_error(540, "NOT_IMPLEMENTED - requeue=false"):
        ch.basic_recover(requeue=False)
