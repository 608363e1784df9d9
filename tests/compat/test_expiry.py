"""Message TTL and queue expiry. A message that expires here is always at the head."""

import time

import pika
import pytest

from compat.kit import Inbox, bodies, channel_error
from support.waiting import eventually, sync


@pytest.mark.parametrize(
    ("queue_ttl", "expiration"), [(300, None), (None, "300"), (300, "60000"), (60000, "300")]
)
def test_the_shorter_ttl_applies_and_never_fires_early(broker, queue_ttl, expiration):
    queue, dead = broker.dead_lettering({"x-message-ttl": queue_ttl} if queue_ttl else None)
    started = time.monotonic()
    broker.fill(queue, "a", expiration=expiration)
    assert broker.take(dead).body == b"a"
    assert time.monotonic() - started >= 0.29
    assert broker.depth(queue) == 0


def test_zero_ttl_delivers_only_to_a_waiting_consumer(broker, ch):
    queue, dead = broker.dead_lettering({"x-message-ttl": 0})
    broker.fill(queue, ["nobody waiting"])
    assert broker.take(dead).body == b"nobody waiting"
    inbox = Inbox(ch, queue)
    broker.fill(queue, ["consumer waiting"])
    assert bodies(inbox.wait(1)) == ["consumer waiting"]


def test_unacknowledged_message_expires_only_once_requeued(broker, ch):
    queue, dead = broker.dead_lettering({"x-message-ttl": 300})
    inbox = Inbox(ch, queue)
    broker.fill(queue, "a")
    inbox.wait(1)
    time.sleep(0.5)
    assert broker.depth(dead) == 0
    ch.basic_nack(1, requeue=True)
    assert broker.take(dead).props.headers["x-first-death-reason"] == "expired"
    inbox.exactly(1)


@pytest.mark.parametrize("expiration", ["soon", "-1", "1.5"])
def test_invalid_expiration_is_406(broker, ch, expiration):
    with channel_error(406, f"PRECONDITION_FAILED - invalid expiration '{expiration}'"):
        ch.basic_publish("", broker.queue(), "m", pika.BasicProperties(expiration=expiration))
        sync(ch)


def test_x_expires_deletes_a_queue_only_after_its_consumer_leaves(broker, ch):
    queue = broker.queue({"x-expires": 700})
    inbox = Inbox(ch, queue)
    time.sleep(1)
    assert broker.consumers(queue) == 1
    ch.basic_cancel(inbox.tag)
    # A passive declare counts as use, so each look must come after a full idle period.
    eventually(lambda: broker.exists("queue", queue), False, interval=1)
