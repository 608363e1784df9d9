"""Many messages move in slices, and nothing that is asked for afterwards overtakes them."""

import pytest

from features.kit import publish

pytestmark = pytest.mark.http

MANY = 5000


def fill(channel, queue):
    for number in range(MANY):
        publish(channel, "", queue, message_id=str(number))
    assert channel.queue_declare(queue, passive=True).method.message_count == MANY


def hold_all(channel, queue):
    """Returns the consumer's tag."""
    fill(channel, queue)
    got = []
    tag = channel.basic_consume(queue, lambda *delivery: got.append(delivery))
    while len(got) < MANY:
        channel.connection.process_data_events(0.01)
    return tag


def ending_with_a_dead_letter_queue(broker, channel, **flags):
    dead = broker.queue()
    arguments = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead}
    return channel.queue_declare("", arguments=arguments, **flags).method.queue, dead


@pytest.mark.parametrize("end", ["delete", "delete elsewhere", "cancel", "close"])
def test_rejected_messages_are_dead_lettered_before_their_queue_ends(broker, end):
    channel = broker.channel()
    other = channel.connection.channel()
    flags = {"auto_delete": end == "cancel", "exclusive": end == "close"}
    queue, dead = ending_with_a_dead_letter_queue(broker, channel, **flags)
    tag = hold_all(channel, queue)
    channel.basic_nack(MANY, multiple=True, requeue=False)
    {
        "delete": lambda: channel.queue_delete(queue),
        "delete elsewhere": lambda: other.queue_delete(queue),
        "cancel": lambda: channel.basic_cancel(tag),
        "close": channel.connection.close,
    }[end]()
    broker.wait_depth(dead, MANY)
    assert not broker.exists(queue)


def test_a_reject_has_forgotten_its_key_before_the_next_publish(broker):
    channel, queue = broker.channel(), broker.queue({"x-dedup-window": "1h"})
    channel.basic_cancel(hold_all(channel, queue))
    channel.basic_nack(MANY, multiple=True, requeue=False)
    for number in reversed(range(MANY)):
        publish(channel, "", queue, message_id=str(number))
    broker.wait_depth(queue, MANY)


def test_a_purge_takes_the_retries_that_were_asked_for_before_it(broker, api):
    channel, queue = broker.channel(), broker.queue({"x-retry-schedule": "1h"})
    channel.basic_cancel(hold_all(channel, queue))
    channel.basic_nack(MANY, multiple=True)
    channel.queue_purge(queue)
    channel.close()
    assert api.figures(queue) == (0, 0, 0)


def test_a_recover_is_answered_once_its_messages_have_moved(broker, api):
    channel, queue = broker.channel(), broker.queue({"x-delivery-limit": 0})
    channel.basic_cancel(hold_all(channel, queue))
    channel.basic_recover(requeue=True)
    assert api.figures(queue) == (0, 0, MANY)


@pytest.mark.parametrize("end", ["purge", "delete"])
def test_evicted_messages_are_dead_lettered_before_a_purge_or_delete(broker, end):
    queue, dead = broker.dead_lettering({"x-max-length-bytes": MANY})
    channel = broker.channel()
    fill(channel, queue)
    publish(channel, "", queue, "x" * MANY)
    getattr(channel, f"queue_{end}")(queue)
    assert broker.depth(dead) == MANY


@pytest.mark.parametrize("path", [["contents"], []], ids=["purge", "delete"])
def test_expired_messages_are_dead_lettered_before_a_purge_or_delete_by_http(broker, api, path):
    queue, dead = broker.dead_lettering()
    fill(broker.channel(), queue)
    api.put("policies", "/", "ttl", pattern=f"^{queue}$", definition={"message-ttl": 0})
    assert api.call("DELETE", "queues", "/", queue, *path).status_code == 204
    assert broker.depth(dead) == MANY
