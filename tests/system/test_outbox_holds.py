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


def test_a_row_made_failed_by_sql_holds_its_key_at_once(outbox, queue, relay):
    outbox.add(queue.name, "updated", ordering_key="u")
    relay()
    outbox.wait_for("status", ["sent"])
    with outbox.database.transaction() as session:
        session.query("UPDATE waybill_outbox SET status = 'failed' WHERE id = 1")
        outbox.add(queue.name, ordering_key="i", status="failed", session=session)
        for key in ("u", "i", "free"):
            outbox.add(queue.name, key, ordering_key=key, session=session)
    outbox.wait_for("status", ["failed", "failed", "pending", "pending", "sent"])
    assert queue.bodies() == ["updated", "free"]


@pytest.mark.parametrize("new_key", [None, "new"])
def test_a_failed_row_holds_the_key_that_it_has_now(outbox, queue, relay, new_key):
    outbox.add("nowhere", ordering_key="old")
    outbox.add(queue.name, ordering_key="old")
    relay("--max-tries", 1)
    wait_for(lambda: None in outbox.column("held_key"), False)
    outbox.database.query("UPDATE waybill_outbox SET ordering_key = ? WHERE id = 1", new_key)
    outbox.add(queue.name, ordering_key="new")
    outbox.add(queue.name)
    outbox.wait_for("status", ["failed", "sent", "pending" if new_key else "sent", "sent"])


def test_a_busy_keys_backlog_keeps_its_order_and_lets_another_key_pass(outbox, queue, relay):
    outbox.add_many(12, queue.name, "busy")
    outbox.add(queue.name, "other", ordering_key="other")
    relay()
    outbox.wait_until_none_is_pending()
    bodies = queue.bodies()
    assert bodies.index("other") < 3_000
    bodies.remove("other")
    assert bodies == [str(number) for number in range(12_000)]


@only_on("postgresql")
def test_deleting_one_of_very_many_failed_rows_frees_its_key(outbox, queue, relay):
    for status, next_try_at in (("failed", None), ("pending", "9999-01-01 00:00+00")):
        outbox.database.query(
            "INSERT INTO waybill_outbox (routing_key, body, ordering_key, held_key, status,"
            " next_try_at) SELECT ?, '', n, n, ?, ?::timestamptz FROM generate_series(1, 50000) n",
            queue.name,
            status,
            next_try_at,
        )
    relay().wait_until_it_says("publishing")
    for freed, key in enumerate((9999, 9998), 1):  # The second is behind the sweep.
        outbox.database.query("DELETE FROM waybill_outbox WHERE id = ?", key)
        wait_for(queue.length, freed)


@only_on(*SERVERS)
@pytest.mark.parametrize("ending", ["retry", "discard"])
def test_a_key_that_was_held_for_long_resumes_in_order(
    outbox, queue, relay, command, broker_url, ending
):
    outbox.add(queue.name, "1", ordering_key="k", status="failed")
    outbox.add(queue.name, "2", ordering_key="k")
    outbox.add_many(4, Queue(broker_url).declare().name, None)
    relay()
    wait_for(lambda: counts(outbox), {"failed": 1, "pending": 1, "sent": 4_000})
    time.sleep(0.5)  # Time for the relay's floor to pass them.
    command(ending)
    outbox.add(queue.name, "3", ordering_key="k")
    outbox.wait_until_none_is_pending()
    assert queue.bodies() == ["1"] * (ending == "retry") + ["2", "3"]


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


@only_on("postgresql")
def test_deliveries_do_not_walk_the_entries_that_an_old_snapshot_keeps(outbox, queue, relay):
    database = outbox.database
    with database.session() as backup, database.session() as application:
        backup.query("BEGIN ISOLATION LEVEL REPEATABLE READ")
        backup.query("SELECT 1")
        outbox.add_many(20, queue.name, None)
        relay()
        outbox.wait_until_none_is_pending()

        def walks_for_few_of_the_rows():
            before = rows_read(database)
            for _ in range(100):
                outbox.add(queue.name, ordering_key="k", session=application)
                time.sleep(0.015)
            return 0 < rows_read(database) - before < 50 * 20_000

        wait_for(walks_for_few_of_the_rows, True)
