"""Other sessions' locks and open transactions stop no delivery, and break no order."""

import signal
import time

import pytest

from databases import SERVERS, Account, PgBouncer
from relays import Queue, only_on, relay_command, wait_for


def lock_row(session, row_id):
    session.query("SELECT id FROM waybill_outbox WHERE id = ? FOR UPDATE", row_id)


@only_on(*SERVERS)
def test_the_purge_passes_over_a_locked_row(outbox, queue, relay):
    for _ in range(2):
        outbox.add(queue.name, status="sent", updated_at=outbox.time(1))
    with outbox.database.transaction() as other:
        lock_row(other, 1)
        outbox.add(queue.name)
        running = relay()
        outbox.wait_for("id, status", [(1, "sent"), (3, "sent")])
    outbox.wait_for("id", [3])
    assert "waiting" not in running.output()


@only_on(*SERVERS)
def test_a_locked_row_behind_a_discarded_one_delays_only_its_key(outbox, queue, relay, waybill):
    outbox.add("nowhere", ordering_key="k")
    for body in "abc":
        outbox.add(queue.name, body, ordering_key="k")
    running = relay("--max-tries", 1)
    wait_for(lambda: None in outbox.column("held_key"), False)
    with outbox.database.transaction() as other:
        other.query("UPDATE waybill_outbox SET body = ? WHERE id = 3", b"mended")
        waybill("outbox", "discard", "--db", outbox.database.url)
        outbox.wait_for("status", ["sent", "pending", "pending"])
        outbox.add(queue.name, "free")
        outbox.wait_for("status", ["sent", "pending", "pending", "sent"])
    outbox.wait_until_none_is_pending()
    assert queue.bodies() == ["a", "free", "mended", "c"]
    assert "waiting" not in running.output()


@only_on(*SERVERS)
def test_a_locked_rows_outcome_is_written_later_and_once(outbox, queue, relay):
    outbox.add(queue.name, "locked")
    outbox.add("nowhere", ordering_key="k")
    outbox.add(queue.name, "behind", ordering_key="k")
    outbox.add(queue.name, "waited", next_try_at=outbox.time(1))
    outbox.add(queue.name, status="failed", ordering_key="unmarked")
    outbox.add(queue.name, "behind", ordering_key="unmarked")
    with outbox.database.transaction() as other:
        for row_id in range(1, 7):
            lock_row(other, row_id)
        running = relay("--max-tries", 1)
        for _ in range(2):
            outbox.add(queue.name, "free")
            wait_for(lambda: outbox.column("status")[-1], "sent")
    outbox.wait_for(
        "status", ["sent", "failed", "pending", "sent", "failed", "pending", "sent", "sent"]
    )
    assert outbox.column("tries")[1] == 1
    assert sorted(queue.bodies()) == ["free", "free", "locked", "waited"]
    assert "waiting" not in running.output()


@only_on(*SERVERS)
@pytest.mark.parametrize("action", ["retry", "discard"])
def test_a_command_does_not_pass_over_a_locked_failed_row(outbox, waybill, action):
    outbox.add("nowhere", status="failed")
    with outbox.database.transaction() as other:
        lock_row(other, 1)
        done = waybill("outbox", action, "--db", outbox.database.url, status=1)
    assert "lock" in done.stderr.lower()


@only_on("postgresql")
def test_behind_pgbouncer_a_relay_frozen_before_its_commit_is_replaced(outbox, queue, spawn):
    database = outbox.database
    database.query(
        "CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END'"
    )
    database.query(
        "CREATE TRIGGER gate BEFORE UPDATE ON waybill_outbox FOR EACH ROW EXECUTE FUNCTION gate()"
    )
    with PgBouncer(database, sessions=6) as pooler:
        command = relay_command(pooler.database, queue.broker_url)
        frozen = spawn(*command).wait_until_it_says("publishing")
        with database.transaction() as gate:
            gate.query("SELECT pg_advisory_xact_lock(1)")
            outbox.add(queue.name)
            wait_for(lambda: database.query("SELECT 1 FROM pg_locks WHERE NOT granted"), [(1,)])
            frozen.child.send_signal(signal.SIGSTOP)
        spawn(*command)
        outbox.wait_for("status", ["sent"])


@only_on("postgresql")
def test_a_repeated_init_waits_for_no_open_insert(outbox, waybill):
    with outbox.database.transaction() as application:
        outbox.add("q", session=application)
        waybill("outbox", "init", "--db", outbox.database.url)


@only_on(*SERVERS)
def test_a_repeated_init_needs_no_right_to_create(outbox, waybill):
    account = Account(outbox.database)
    account.run(
        "REVOKE CREATE ON SCHEMA public FROM {}",
        f"REVOKE CREATE ON {outbox.database.name}.* FROM {{}}",
    )
    waybill("outbox", "init", "--db", account.database.url)


@only_on(*SERVERS)
def test_a_very_late_commit_still_goes_before_its_keys_next_row(outbox, queue, relay, broker_url):
    bulk = Queue(broker_url).declare()
    relay()
    with outbox.database.transaction() as slow:
        outbox.add(queue.name, "first", ordering_key="k", session=slow)
        for _ in range(2):
            outbox.add_many(3, bulk.name, None)
            outbox.wait_until_none_is_pending()
            time.sleep(0.5)  # Time for the relay to raise its floor, if it wrongly would.
        outbox.add(queue.name, "second", ordering_key="k", session=slow)
    outbox.wait_until_none_is_pending()
    assert queue.bodies() == ["first", "second"]
