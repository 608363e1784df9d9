"""Tables written by each release keep working. Add a folder per release; never edit one."""

import json
from pathlib import Path

import pytest

from relays import PATIENCE, RIG, Outbox, Queue, only_on, relay_command, wait_for
from support.server import WAYBILL

RELEASES = sorted((Path(__file__).parent / "dumps").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
@pytest.mark.parametrize("upgraded", [False, True], ids=["as-it-is", "after-init"])
def test_a_dump_is_opened_and_every_row_carries_on(
    release, upgraded, database, server, spawn, waybill
):
    database.run_script((release / f"{database.dialect}.sql").read_text())
    if upgraded:
        waybill("outbox", "init", "--db", database.url)
    broker_url = server.start().amqp_url
    outbox, queue = Outbox(database), Queue(broker_url, "dumped").declare()
    spawn(*relay_command(database, broker_url, "--keep-sent", "36500d"))

    expected = {"sent": "sent", "failed": "failed", "plain": "sent", "full": "sent", "due": "sent"}
    expected |= dict.fromkeys(["waiting", "behind", "future"], "pending")
    wait_for(lambda: dict(outbox.column("message_id, status")), expected)
    arrived = {properties.message_id: (properties, body) for properties, body in queue.drain()}
    assert arrived.keys() == {"plain", "full", "due"}
    full, body = arrived["full"]
    assert (body, full.content_type, full.correlation_id) == (b"\0\xff", "image/png", "c-1")
    assert full.headers == {"yes": True, "big": 2**63 - 1, "text": "naïve"}

    assert "NO_ROUTE" in waybill("outbox", "list", "--db", database.url).stdout
    waybill("outbox", "retry", "--db", database.url)
    database.query("UPDATE waybill_outbox SET next_try_at = created_at WHERE tries > 0")
    outbox.add(queue.name, message_id="new")
    outbox.wait_for("status", ["sent"] * 7 + ["pending", "sent"])

    # The inbox holds the first two of these ids.
    queue.publish("seen", "seen, and hashed", "last")
    spawn(RIG, "consume", broker_url, queue.name, database.url, "")
    handled = [("behind",), ("failed",), ("last",), ("new",), ("waiting",)]
    wait_for(lambda: sorted(database.query("SELECT id FROM effects")), handled)


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_a_dumps_failed_checks_are_listed_and_retried(release, database, waybill):
    def failed():
        listed = json.loads(waybill("checks", "list", "--db", database.url, "--json").stdout)
        return {check["message_id"] for check in listed}

    database.run_script((release / f"{database.dialect}.sql").read_text())
    assert failed() == {"lost", "reported"}
    waybill("checks", "retry", "--db", database.url, "lost")
    assert failed() == {"reported"}


@only_on("postgresql")
@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_init_leaves_no_trigger_and_lets_inserts_pass_while_it_waits(release, database, spawn):
    database.run_script((release / "postgresql.sql").read_text())
    with database.transaction() as open_for_long, database.session() as application:
        Outbox(database).add("q", session=open_for_long)
        init = spawn(WAYBILL, "outbox", "init", "--db", database.url)
        wait_for(lambda: database.query("SELECT COUNT(*) FROM pg_locks WHERE NOT granted"), [(1,)])
        application.query("SET lock_timeout = '30s'")
        Outbox(database).add("q", session=application)
    assert init.child.wait(PATIENCE) == 0
    assert database.query("SELECT tgname FROM pg_trigger WHERE NOT tgisinternal") == []
    assert database.query("SELECT proname FROM pg_proc WHERE proname ~ 'waybill'") == []


@only_on("postgresql")
def test_the_relay_warns_of_the_notify_trigger_until_init_drops_it(
    database, broker_url, spawn, waybill
):
    database.run_script((RELEASES[0] / "postgresql.sql").read_text())
    for warnings in (1, 0):
        running = spawn(*relay_command(database, broker_url)).wait_until_it_says("publishing")
        running.stop()
        assert running.output().count("waybill_outbox_notify") == warnings
        waybill("outbox", "init", "--db", database.url)
