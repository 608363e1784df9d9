"""A failed row holds back its ordering key, and no other, until a person decides."""

import json
import time

import pytest

from databases import SERVERS
from relays import Queue, only_on, wait_for


@pytest.fixture
def command(outbox, waybill):
    def run(*words, **options):
        done = waybill("outbox", *words, "--db", outbox.database.url, "--json", **options)
        return json.loads(done.stdout)

    return run


def counts(outbox):
    return dict(outbox.database.query("SELECT status, COUNT(*) FROM waybill_outbox GROUP BY 1"))


@pytest.mark.parametrize("ending", ["retry", "discard", "DELETE", "UPDATE"])
def test_a_failed_row_holds_its_key_until_it_is_dealt_with(outbox, queue, relay, command, ending):
    outbox.add("nowhere", "a1", ordering_key="a")
    outbox.add(queue.name, "a2", headers='{"x-schedule-key": "a"}')
    outbox.add(queue.name, "other", ordering_key="A")
    first = relay("--max-tries", 2, "--retry-after", "10ms")
    outbox.wait_for("status, tries", [("failed", 2), ("pending", 0), ("sent", 0)])
    first.stop()
    outbox.add(queue.name, "a3", ordering_key="a")
    outbox.add(queue.name, "timer", ordering_key="a", deliver_at=outbox.time(1))
    [failed] = command("list")
    assert (failed["ordering_key"], failed["held"]) == ("a", 2)
    first.start()
    outbox.add(queue.name, "free")
    outbox.wait_for("status", ["failed", "pending", "sent", "pending", "sent", "sent"])
    assert sorted(queue.bodies()) == ["free", "other", "timer"]
    status = command("status")
    assert [status[name] for name in ("due", "failed", "held", "held_keys")] == [2, 1, 2, 1]

    outbox.database.query("UPDATE waybill_outbox SET routing_key = ? WHERE id = 1", queue.name)
    if ending == "DELETE":
        outbox.database.query("DELETE FROM waybill_outbox WHERE id = 1")
    elif ending == "UPDATE":
        outbox.database.query("UPDATE waybill_outbox SET status = 'sent' WHERE id = 1")
    else:
        assert command(ending, 1) == {"count": 1}
    outbox.wait_until_none_is_pending()
    assert queue.bodies() == ["a1"] * (ending == "retry") + ["a2", "a3"]
    assert command("status")["held"] == 0


def test_each_failure_of_a_key_holds_it_anew(outbox, queue, relay, command):
    for routing_key in ("nowhere", queue.name, "nowhere", queue.name):
        outbox.add(routing_key, ordering_key="k")
    relay("--max-tries", 1)
    outbox.wait_for("status", ["failed", "pending", "pending", "pending"])
    command("retry")
    outbox.wait_for("status", ["failed", "pending", "pending", "pending"])
    assert command("discard", 1, 2, status=1) == {"count": 1}
    outbox.wait_for("id, status", [(2, "sent"), (3, "failed"), (4, "pending")])
    command("discard")
    outbox.wait_for("id, status", [(2, "sent"), (4, "sent")])


def test_a_row_that_failed_with_no_held_key_holds_its_key_too(outbox, queue, relay, command):
    outbox.add(queue.name, "first", ordering_key="k", status="failed")
    outbox.add(queue.name, "second", ordering_key="k")
    outbox.add(queue.name, "free")
    relay()
    outbox.wait_for("status", ["failed", "pending", "sent"])
    command("retry")
    outbox.wait_until_none_is_pending()
    assert queue.bodies() == ["free", "first", "second"]


def test_a_long_backlog_behind_a_held_key_stops_no_other_and_keeps_its_order(
    outbox, queue, relay, command, broker_url
):
    other = Queue(broker_url).declare()
    outbox.add("nowhere", ordering_key="k")
    outbox.add_many(3, queue.name, "k")
    outbox.add("nowhere", ordering_key="longer")
    outbox.add_many(7, "nowhere", "longer")
    outbox.add(other.name, ordering_key="other")
    relay("--max-tries", 1)
    wait_for(lambda: counts(outbox), {"failed": 2, "pending": 10_000, "sent": 1})
    command("discard", 1)
    wait_for(lambda: counts(outbox), {"failed": 1, "pending": 7_000, "sent": 3_001})
    assert queue.bodies() == [str(number) for number in range(3_000)]


def rows_read(database):
    """How many index entries and rows the server has gone through."""
    if database.dialect == "mysql":
        counters = database.query("SHOW GLOBAL STATUS WHERE Variable_name RLIKE '^Handler_read'")
        return sum(int(value) for _, value in counters)
    return database.query(
        "SELECT (SELECT SUM(idx_tup_read) FROM pg_stat_user_indexes)"
        " + (SELECT SUM(seq_tup_read) FROM pg_stat_user_tables)"
    )[0][0]


@only_on(*SERVERS)
def test_the_rows_behind_a_held_key_are_not_read_again(outbox, queue, relay):
    database = outbox.database
    outbox.add_many(10, queue.name, None)
    database.query("UPDATE waybill_outbox SET status = 'sent'")
    outbox.add("nowhere", ordering_key="k")
    outbox.add_many(10, queue.name, "k")
    relay("--max-tries", 1)
    outbox.add(queue.name)
    wait_for(queue.length, 1)
    database.query(f"ANALYZE {'TABLE' * (database.dialect == 'mysql')} waybill_outbox")

    def reads_less_than_the_backlog():
        before = rows_read(database)
        for key in ("k", "other", None):
            outbox.add(queue.name, ordering_key=key)
        time.sleep(1.5)  # PostgreSQL publishes its counters once a second.
        return 0 < rows_read(database) - before < 10_000

    wait_for(reads_less_than_the_backlog, True)
