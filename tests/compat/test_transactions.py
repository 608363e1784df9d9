"""tx.select, tx.commit and tx.rollback."""

from compat.kit import bodies, channel_error
from support.waiting import sync


def test_publishes_appear_on_commit_and_vanish_on_rollback(broker, ch):
    queue = broker.queue()
    ch.tx_select()
    ch.basic_publish("", queue, "rolled back")
    ch.tx_rollback()
    ch.basic_publish("", queue, "committed")
    sync(ch)
    assert broker.depth(queue) == 0
    ch.tx_commit()
    assert bodies(broker.drain(queue, 1)) == ["committed"]


def test_rolled_back_ack_leaves_the_delivery_unacknowledged(broker, ch):
    queue = broker.queue()
    broker.fill(queue, "ab")
    ch.tx_select()
    ch.basic_ack(broker.take(queue, ch).method.delivery_tag)
    ch.tx_commit()
    ch.basic_ack(broker.take(queue, ch).method.delivery_tag)
    ch.tx_rollback()
    assert broker.depth(queue) == 0
    ch.close()
    assert bodies(broker.drain(queue, 1)) == ["b"]


def test_commit_without_select_is_406(ch):
    with channel_error(406, "PRECONDITION_FAILED - channel is not transactional"):
        ch.tx_commit()


def test_transactions_and_confirms_exclude_each_other(broker, ch):
    with channel_error(406, "PRECONDITION_FAILED - cannot switch from confirm to tx mode"):
        broker.channel(confirm=True).tx_select()
    ch.tx_select()
    with channel_error(406, "PRECONDITION_FAILED - cannot switch from tx to confirm mode"):
        ch.confirm_delivery()
