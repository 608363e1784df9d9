"""Declaring, purging and deleting queues."""

import pytest

from compat.kit import VHOST, Inbox, bodies, channel_error, unique
from support.waiting import eventually


def test_redeclare_reports_ready_messages_and_consumers(broker, ch):
    queue = broker.queue()
    broker.fill(queue, "abc")
    Inbox(broker.channel(prefetch=1), queue).wait(1)
    ok = ch.queue_declare(queue, durable=True).method
    assert (ok.queue, ok.message_count, ok.consumer_count) == (queue, 2, 1)


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("durable", {"durable": False}),
        ("auto_delete", {"auto_delete": True}),
        ("x-message-ttl", {"arguments": {"x-message-ttl": 1000}}),
        ("x-dead-letter-exchange", {"arguments": {"x-dead-letter-exchange": "dlx"}}),
        ("x-queue-type", {"arguments": {"x-queue-type": "quorum"}}),
    ],
)
def test_redeclare_with_a_difference_is_406(broker, ch, field, change):
    queue = broker.queue()
    text = f"inequivalent arg '{field}' for queue '{queue}' in vhost '{VHOST}': received"
    with channel_error(406, f"PRECONDITION_FAILED - {text}"):
        ch.queue_declare(queue, **{"durable": True, **change})


def test_passive_declare_of_a_missing_queue_is_404(ch):
    name = unique("missing")
    with channel_error(404, f"NOT_FOUND - no queue '{name}' in vhost '{VHOST}'"):
        ch.queue_declare(name, passive=True)


def test_amq_prefix_is_reserved(ch):
    name = "amq." + unique("q")
    text = f"ACCESS_REFUSED - queue name '{name}' contains reserved prefix 'amq.*'"
    with channel_error(403, text):
        ch.queue_declare(name, durable=True)


def test_server_named_queues_are_distinct_and_routable(broker, ch):
    first, second = (ch.queue_declare("", exclusive=True).method.queue for _ in range(2))
    assert first != second
    assert first.startswith("amq.gen-")
    broker.fill(first, "a")
    assert broker.take(first, ch).body == b"a"


def test_exclusive_queue_is_locked_to_its_connection_and_ends_with_it(broker, ch):
    queue = broker.queue_name()
    ch.queue_declare(queue, exclusive=True)
    text = f"RESOURCE_LOCKED - cannot obtain exclusive access to locked queue '{queue}'"
    with channel_error(405, text):
        broker.channel().queue_declare(queue, passive=True)
    with channel_error(405, text):
        Inbox(broker.channel(), queue)
    ch.connection.close()
    eventually(lambda: broker.exists("queue", queue), False)


def test_auto_delete_queue_goes_with_its_last_consumer(broker, ch):
    queue = broker.queue(auto_delete=True)
    first, second = Inbox(ch, queue), Inbox(ch, queue)
    ch.basic_cancel(first.tag)
    assert broker.consumers(queue) == 1
    ch.basic_cancel(second.tag)
    eventually(lambda: broker.exists("queue", queue), False)


def test_purge_counts_ready_messages_and_spares_unacknowledged_ones(broker, ch):
    queue = broker.queue()
    broker.fill(queue, "abc")
    broker.take(queue, ch)
    assert ch.queue_purge(queue).method.message_count == 2
    ch.close()
    assert bodies(broker.drain(queue, 1)) == ["a"]


def test_delete_reports_the_message_count_and_is_idempotent(broker, ch):
    queue = broker.queue()
    broker.fill(queue, "ab")
    assert ch.queue_delete(queue).method.message_count == 2
    assert not broker.exists("queue", queue)
    assert ch.queue_delete(queue).method.message_count == 0


@pytest.mark.parametrize(("guard", "why"), [("if_empty", "not empty"), ("if_unused", "in use")])
def test_guarded_delete_of_a_busy_queue_is_406(broker, ch, guard, why):
    queue = broker.queue()
    broker.fill(queue, "ab")
    Inbox(broker.channel(prefetch=1), queue).wait(1)
    with channel_error(406, f"PRECONDITION_FAILED - queue '{queue}' in vhost '{VHOST}' {why}"):
        ch.queue_delete(queue, **{guard: True})
    assert broker.depth(queue) == 1


def test_binding_needs_both_ends_to_exist(broker):
    missing = unique("missing")
    with channel_error(404, f"NOT_FOUND - no queue '{missing}'"):
        broker.channel().queue_bind(missing, broker.exchange(), "k")
    with channel_error(404, f"NOT_FOUND - no exchange '{missing}'"):
        broker.channel().queue_bind(broker.queue(), missing, "k")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x-message-ttl", -1),
        ("x-message-ttl", "1000"),
        ("x-expires", 0),
        ("x-max-length", -1),
        ("x-max-priority", 256),
        ("x-overflow", "sideways"),
        ("x-dead-letter-routing-key", "key-without-an-exchange"),
    ],
)
def test_invalid_argument_is_406_and_creates_nothing(broker, ch, name, value):
    queue = broker.queue_name()
    with channel_error(406, f"PRECONDITION_FAILED - invalid arg '{name}' for queue '{queue}'"):
        ch.queue_declare(queue, durable=True, arguments={name: value})
    assert not broker.exists("queue", queue)
