"""Tables written by each release keep working. Add a folder per release; never edit one."""

import json
from pathlib import Path

import pytest

from relays import RIG, Outbox, Queue, relay_command, wait_for

RELEASES = sorted((Path(__file__).parent / "dumps").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_a_dump_is_opened_and_every_row_carries_on(release, database, server, spawn, waybill):
    database.run_script((release / f"{database.dialect}.sql").read_text())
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
