"""The relay, on every database, from the rows that an application inserts to a real queue."""

import json
import signal
import time

import pytest

from databases import DIALECTS, PASSWORD, SERVERS
from harness.ports import free_port
from relays import Outbox, Queue, assert_one_line, get, only_on, relay_command, wait_for
from support.waiting import eventually

on_both_brokers = pytest.mark.parametrize(
    ("broker_url", "database"),
    [("waybill", dialect) for dialect in DIALECTS] + [("rabbitmq", "postgresql")],
    indirect=True,
)


@on_both_brokers
def test_a_row_arrives_as_it_was_written(outbox, queue, relay):
    headers = {"yes": True, "big": 2**63 - 1, "text": "naïve 😀", "list": [1, {"none": None}]}
    properties = {"correlation_id": "c", "reply_to": "r", "priority": 3, "timestamp": 1700000000}
    outbox.add(
        queue.name,
        bytes(range(256)),
        message_id="m'1",
        content_type="image/png",
        headers=json.dumps(headers),
        properties=json.dumps(properties),
    )
    outbox.add(queue.name, b"x" * 1_000_000)
    outbox.add(queue.name, b"", exchange=None, message_id=None)
    relay()
    outbox.wait_for("status, tries", [("sent", 0)] * 3)

    (full, body), (large, large_body), (empty, empty_body) = queue.drain()
    assert (body, large_body, empty_body) == (bytes(range(256)), b"x" * 1_000_000, b"")
    assert (full.message_id, full.content_type, full.delivery_mode) == ("m'1", "image/png", 2)
    assert {name: full.headers[name] for name in headers} == headers
    assert full.headers["yes"] is True
    assert {name: getattr(full, name) for name in properties} == properties
    assert large.message_id and empty.message_id and large.message_id != empty.message_id


@on_both_brokers
def test_unsendable_rows_fail_alone_while_later_rows_flow(outbox, queue, relay, broker_url):
    full = Queue(broker_url).declare(**{"x-max-length": 0, "x-overflow": "reject-publish"})
    faults = [
        ("NO_ROUTE", "nowhere", {}),
        ("no-such-exchange", queue.name, {"exchange": "no-such-exchange"}),
        ("nack", full.name, {}),
        ("255", "k" * 256, {}),
        ("JSON object", queue.name, {"headers": "[1]"}),
        ("frame", queue.name, {"headers": json.dumps({"h": "x" * 200_000})}),
        ("correlationId", queue.name, {"properties": '{"correlationId": "c"}'}),
        ("expiration", queue.name, {"properties": '{"expiration": "soon"}'}),
        ("user_id", queue.name, {"properties": '{"user_id": "another"}'}),
    ] * 3
    with outbox.database.transaction() as session:
        for number, (_, routing_key, columns) in enumerate(faults):
            outbox.add(routing_key, "bad", session, **columns)
            outbox.add(queue.name, str(number), session)
    relay("--max-tries", 2, "--retry-after", "50ms")
    outbox.wait_for("status, tries", [("failed", 2), ("sent", 0)] * len(faults))

    for (cause, _, _), reason in zip(faults, outbox.column("last_error")[::2], strict=True):
        assert cause in reason
    assert queue.bodies() == [str(number) for number in range(len(faults))]


def test_failed_rows_are_listed_and_retried(outbox, relay, broker_url, waybill):
    def command(*words, **options):
        return waybill("outbox", *words, "--db", outbox.database.url, **options).stdout

    queue = Queue(broker_url)
    for body in "abc":
        outbox.add(queue.name, body)
    relay("--max-tries", 1)
    outbox.wait_for("status", ["failed"] * 3)
    assert command("list").count(queue.name) >= 3
    [row] = json.loads(command("list", 2, "--json"))
    assert (row["id"], row["routing_key"]) == (2, queue.name) and "NO_ROUTE" in row["reason"]
    assert abs(row["failed_at"] / 1000 - time.time()) < 600

    queue.declare()
    command("retry", 2)
    outbox.wait_for("status, tries", [("failed", 1), ("sent", 0), ("failed", 1)])
    command("retry", 2, status=1)
    assert json.loads(command("retry", "--json")) == {"count": 2}
    outbox.wait_for("status", ["sent"] * 3)
    assert queue.bodies() == ["b", "a", "c"]


@pytest.mark.parametrize("ending", ["sent", "deleted"])
def test_a_waiting_row_holds_back_only_its_key(outbox, queue, relay, broker_url, ending):
    missing = Queue(broker_url)
    outbox.add(missing.name, "a1", ordering_key="a")
    outbox.add(queue.name, "a2", headers='{"x-schedule-key": "a"}')
    outbox.add(queue.name, "other", ordering_key="A")
    first = relay("--max-tries", 2, "--retry-after", "1h")
    outbox.wait_for("status, tries", [("pending", 1), ("pending", 0), ("sent", 0)])
    first.stop()
    first.start()
    outbox.add(queue.name, "a3", ordering_key="a")
    outbox.add(queue.name, "timer", ordering_key="a", deliver_at=outbox.time(1))
    outbox.add(queue.name, "free")
    outbox.wait_for("status", ["pending", "pending", "sent", "pending", "sent", "sent"])
    assert sorted(queue.bodies()) == ["free", "other", "timer"]

    if ending == "sent":
        missing.declare()
    if ending == "deleted":
        outbox.database.query("DELETE FROM waybill_outbox WHERE id = 1")
    outbox.database.query("UPDATE waybill_outbox SET next_try_at = created_at WHERE id = 1")
    outbox.wait_for("status", ([] if ending == "deleted" else [ending]) + ["sent"] * 5)
    assert queue.bodies() == ["a2", "a3"]


@on_both_brokers
def test_a_backlog_keeps_each_keys_order_across_batches_and_relays(outbox, queue, relay):
    with outbox.database.transaction() as session:
        for number in range(7000):
            outbox.add(queue.name, str(number), session, ordering_key=str(number % 50))
    relay()
    relay()
    outbox.wait_until_none_is_pending()
    numbers = [int(body) for body in queue.bodies()]
    assert sorted(numbers, key=lambda n: n % 50) == sorted(range(7000), key=lambda n: n % 50)


@only_on(*SERVERS)
def test_a_late_commit_is_not_skipped_and_a_rollback_is_not_sent(outbox, queue, relay):
    relay()
    with outbox.database.transaction() as late, outbox.database.session() as doomed:
        outbox.add(queue.name, "late", late)
        doomed.query("BEGIN")
        outbox.add(queue.name, "rolled back", doomed)
        outbox.add(queue.name, "early")
        outbox.wait_for("status", ["sent"])
    outbox.wait_for("status", ["sent", "sent"])
    assert queue.bodies() == ["early", "late"]


def test_a_row_is_held_until_deliver_at_and_deleting_it_cancels_it(outbox, queue, relay):
    due = int(time.time()) + 2
    for body in ("due", "cancelled"):
        outbox.add(queue.name, body, deliver_at=outbox.time(due), ordering_key="k")
    outbox.add(queue.name, "far", deliver_at=outbox.time(due + 3600), ordering_key="k")
    outbox.add(queue.name, "now", ordering_key="k")
    with outbox.database.transaction() as session:
        session.query("DELETE FROM waybill_outbox WHERE id = 2")
        relay()
        if outbox.database.dialect != "sqlite":  # There, the relay waits for the transaction.
            wait_for(lambda: outbox.column("status")[0], "sent")
            assert time.time() >= due
    outbox.wait_for("status", ["sent", "pending", "sent"])
    assert time.time() >= due
    assert sorted(queue.bodies()) == ["due", "now"]


def test_only_sent_rows_are_purged(outbox, queue, relay):
    old = {"created_at": outbox.time(1), "updated_at": outbox.time(1)}
    outbox.add(queue.name, status="sent", **old)
    outbox.add(queue.name, status="failed", **old)
    outbox.add(queue.name, deliver_at=outbox.time(2**32), **old)
    outbox.add(queue.name, **old)
    relay("--keep-sent", "1h")
    outbox.wait_for("id, status", [(2, "failed"), (3, "pending"), (4, "sent")])


def test_a_repeat_is_dropped_but_a_new_row_with_an_old_id_is_not(outbox, queue, relay, waybill):
    outbox.add(queue.name, "first")
    relay()
    outbox.wait_for("id, status", [(1, "sent")])
    outbox.database.query("UPDATE waybill_outbox SET status = 'pending'")
    outbox.wait_for("status", ["sent"])
    outbox.database.query("DROP TABLE waybill_outbox")
    waybill("outbox", "init", "--db", outbox.database.url)
    outbox.add(queue.name, "second")
    outbox.wait_for("id, status", [(1, "sent")])
    assert queue.bodies() == ["first", "second"]


SCHEDULE = '{"x-schedule-key": "order-1", "x-opt-delivery-delay": 3600000}'
CANCEL = '{"x-schedule-key": "order-1", "x-schedule-cancel": true}'


@only_on("sqlite")
def test_a_row_may_schedule_a_recurring_message(outbox, queue, relay):
    outbox.add(queue.name, "run", headers='{"x-schedule-key": "k", "x-schedule-cron": "@every 50"}')
    relay()
    outbox.wait_for("status, tries", [("sent", 0)])
    eventually(lambda: queue.length() >= 2, True)
    outbox.add(queue.name, headers=CANCEL.replace("order-1", "k"))
    outbox.wait_for("status, tries", [("sent", 0)] * 2)
    ids = [properties.message_id for properties, _ in queue.drain()]
    assert len(set(ids)) == len(ids) and all(each.startswith("k@") for each in ids)


@only_on("sqlite")
def test_a_cancel_spelled_as_text_is_sent_when_it_finds_nothing(outbox, queue, relay):
    outbox.add(queue.name, headers=CANCEL.replace("true", '"true"'))
    relay()
    outbox.wait_for("status, tries", [("sent", 0)])


@only_on("sqlite")
def test_a_cancel_is_sent_whether_or_not_it_finds_anything(outbox, queue, relay):
    for headers in (SCHEDULE, CANCEL, CANCEL):
        outbox.add(queue.name, headers=headers)
    relay()
    outbox.wait_for("status, tries", [("sent", 0)] * 3)
    assert queue.drain() == []


@only_on("sqlite")
@pytest.mark.parametrize("broker_url", ["rabbitmq"], indirect=True)
def test_a_row_that_needs_an_extension_fails_on_rabbitmq(outbox, queue, relay):
    for headers in (SCHEDULE, CANCEL, '{"x-opt-delivery-time": 4000000000000}'):
        # Each has its own key, or the first to fail would hold back the next.
        outbox.add(queue.name, headers=headers, ordering_key=headers)
    relay("--max-tries", 1)
    outbox.wait_for("status", ["failed"] * 3)
    assert all("extension" in reason for reason in outbox.column("last_error"))
    assert queue.drain() == []


@pytest.mark.parametrize(
    ("database", "how"),
    [(dialect, "SIGKILL") for dialect in DIALECTS] + [("mysql", "SIGSTOP"), ("sqlite", "SIGSTOP")],
    indirect=["database"],
)
def test_a_standby_takes_over_from_a_dead_or_frozen_relay(outbox, queue, relay, how):
    active = relay().wait_until_it_says("publishing")
    relay()
    time.sleep(0.2)  # A relay frozen in a write would keep SQLite locked.
    active.child.send_signal(signal.Signals[how])
    outbox.add(queue.name)
    outbox.wait_for("status, tries", [("sent", 0)])


@only_on("sqlite")
def test_a_broker_outage_spends_no_tries_and_shows_in_the_health_check(outbox, server, spawn):
    queue = Queue(server.start().amqp_url).declare()
    port = free_port()
    flags = ["--max-tries", 1, "--http", f"127.0.0.1:{port}"]
    for round_number in (1, 2):  # The relay starts during the first outage.
        server.stop("SIGKILL")
        outbox.add(queue.name, str(round_number))
        if round_number == 1:
            spawn(*relay_command(outbox.database, server.amqp_url, *flags))
        wait_for(lambda: "broker" in get(port, "health")[1], True)
        assert get(port, "health")[0] == 503
        server.start(same_ports=True)
        outbox.wait_for("status, tries", [("sent", 0)] * round_number)
        wait_for(lambda: get(port, "health")[0], 200)
    assert queue.bodies() == ["1", "2"]


@only_on(*SERVERS)
def test_a_database_outage_spends_no_tries(outbox, queue, relay):
    running = relay("--max-tries", 1).wait_until_it_says("publishing")
    outbox.database.server.kill()
    running.wait_until_it_says("waiting for the database")
    outbox.database.server.start()
    outbox.add(queue.name)
    outbox.wait_for("status, tries", [("sent", 0)])
    assert PASSWORD not in running.output()


def test_metrics_show_backlog_age_and_failures(outbox, queue, relay):
    hour_ago, far = outbox.time(int(time.time()) - 3600), outbox.time(2**32)
    outbox.add(queue.name, created_at=hour_ago, next_try_at=far)
    outbox.add(queue.name, created_at=outbox.time(1), deliver_at=far)
    outbox.add("nowhere")
    outbox.add(queue.name)
    port = free_port()
    relay("--max-tries", 1, "--http", f"127.0.0.1:{port}")

    def metrics():
        lines = [line.split() for line in get(port, "metrics")[1].splitlines() if line[0] != "#"]
        return {name.removeprefix("waybill_"): float(value) for name, value in lines}

    expected = dict.fromkeys(["relay_healthy", "relay_active", "relay_sent_total"], 1)
    expected |= dict.fromkeys(["relay_failures_total", "outbox_backlog", "outbox_scheduled"], 1)
    expected |= {
        "outbox_held": 0,
        "outbox_failed": 1,
        "outbox_oldest_age_seconds": pytest.approx(3900, abs=300),
    }
    wait_for(metrics, expected)


def test_the_printed_schema_is_what_init_runs(database, queue, broker_url, spawn, waybill):
    printed = waybill("outbox", "schema", "--db", database.url).stdout
    assert printed == waybill("outbox", "schema", "--db", database.dialect).stdout
    database.run_script(printed)
    outbox = Outbox(database)
    outbox.add(queue.name)
    spawn(*relay_command(database, broker_url))
    outbox.wait_for("status", ["sent"])
    waybill("outbox", "init", "--db", database.url)
    assert outbox.column("status") == ["sent"]


@only_on(*SERVERS)
def test_a_mistake_about_the_database_gives_one_line(database, broker_url, waybill):
    for url, cause in [
        (database.url, "waybill outbox init"),
        (database.url.replace(PASSWORD, "hunter2"), "waybill"),
        (database.url + "_missing", "_missing"),
        (database.url.replace(PASSWORD, "hunter/2@hunter"), "malformed"),
        (database.url.replace(database.dialect, "oracle"), "postgresql://"),
        ("sqlite:missing/app.db", "missing/app.db"),
    ]:
        assert_one_line(waybill("relay", "--db", url, "--broker", broker_url, status=1), cause)
        assert_one_line(waybill("outbox", "list", "--db", url, status=1), cause)
    closed = database.url.replace(str(database.server.port), str(free_port()), 1)
    assert_one_line(waybill("outbox", "init", "--db", closed, status=1), "127.0.0.1")


@only_on("sqlite")
@pytest.mark.parametrize("broker_url", ["waybill", "rabbitmq"], indirect=True)
def test_a_mistake_about_the_broker_gives_one_line(outbox, broker_url, waybill):
    for url, cause in [
        (broker_url.replace(":guest@", ":hunter2@"), "ACCESS_REFUSED"),
        (broker_url.rpartition("/")[0] + "/missing", "missing"),
        (broker_url.replace("amqp://guest:guest", "http://guest:hunter2"), "amqp"),
    ]:
        done = waybill("relay", "--db", outbox.database.url, "--broker", url, status=1)
        assert_one_line(done, cause)
