"""x-max-length, x-max-length-bytes and x-overflow."""

import pytest
from pika.exceptions import NackError

from compat.kit import bodies


def test_max_length_drops_the_oldest_by_default(broker):
    queue, dead = broker.dead_lettering({"x-max-length": 2})
    broker.fill(queue, "abcd")
    assert bodies(broker.drain(queue, 2)) == ["c", "d"]
    assert bodies(broker.drain(dead, 2)) == ["a", "b"]


def test_max_length_bytes_counts_bodies_only(broker):
    queue, dead = broker.dead_lettering({"x-max-length-bytes": 10})
    broker.fill(queue, ["1111", "22222", "33333"], headers={"padding": "x" * 100})
    assert bodies(broker.drain(queue, 2)) == ["22222", "33333"]
    assert bodies(broker.drain(dead, 1)) == ["1111"]


def test_unacknowledged_messages_do_not_count_towards_the_limit(broker, ch):
    queue = broker.queue({"x-max-length": 1, "x-overflow": "reject-publish"})
    broker.fill(queue, "a")
    broker.take(queue, ch)
    broker.fill(queue, "b")
    assert bodies(broker.drain(queue, 1)) == ["b"]


@pytest.mark.parametrize(
    ("overflow", "dead_letters"), [("reject-publish", []), ("reject-publish-dlx", ["b"])]
)
def test_reject_modes_nack_until_there_is_room(broker, overflow, dead_letters):
    queue, dead = broker.dead_lettering({"x-max-length": 1, "x-overflow": overflow})
    broker.fill(queue, "a")
    with pytest.raises(NackError):
        broker.fill(queue, "b")
    assert broker.take(queue).body == b"a"
    broker.fill(queue, "c")
    assert broker.take(queue).body == b"c"
    assert bodies(broker.drain(dead, len(dead_letters))) == dead_letters
