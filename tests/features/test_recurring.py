"""Recurring messages, mostly on a test clock."""

import pytest
from pika.exceptions import ChannelClosedByBroker

from features.clock import MINUTE, Clock, at, due_times, recurring
from features.kit import (
    CRON,
    DEDUP_KEY,
    DELAY,
    HOUR,
    KEY,
    QUORUM,
    TIME,
    ZONE,
    bodies,
    now,
    on_time,
    payloads,
    publish,
    refused,
)
from support.waiting import eventually

pytestmark = pytest.mark.http


def test_a_copy_is_released_at_each_due_time(broker):
    queue = broker.queue()
    inbox = broker.inbox(queue)
    headers = recurring("* * * * * *", "tick", "UTC") | {"mine": 1}
    sent = broker.send(queue, "body", headers, message_id="replaced", content_type="text/plain")
    copies = [inbox.next() for _ in range(3)]
    first = copies[0].headers[TIME]
    assert first % 1000 == 0 and first > sent - 1
    assert due_times(copies) == [first, first + 1000, first + 2000]
    for copy in copies:
        on_time(copy.at, copy.headers[TIME])
        assert copy.props.message_id == f"tick@{copy.headers[TIME]:d}"
        assert (copy.body, copy.props.content_type) == ("body", "text/plain")
        assert copy.headers["mine"] == 1 and not {KEY, CRON, ZONE} & set(copy.headers)


def test_expressions_are_read_as_cron_and_spring_write_them(clock):
    expected = {
        "30 9 * * *": ["07 09:30", "08 09:30", "09 09:30"],
        "0,45 6-7 8 * *": ["08 06:00", "08 06:45", "08 07:00", "08 07:45"],
        "*/20 12 * * TUE": ["08 12:00", "08 12:20", "08 12:40"],
        "0 8-18/5 9 JAN *": ["09 08:00", "09 13:00", "09 18:00"],
        "0 1 * * 2-3": ["08 01:00", "09 01:00"],
        "15 30 9 ? * MON,WED": ["07 09:30:15", "09 09:30:15"],
        "*/30 0 4 8 * ?": ["08 04:00:00", "08 04:00:30"],
        "0 9 * FEB-DEC *": [],
    }
    queues = {cron: clock.broker.queue() for cron in expected}
    for cron, queue in queues.items():
        clock.broker.send(queue, headers=recurring(cron))
    clock.go_to("2030-01-09 23:00")
    for cron, times in expected.items():
        assert due_times(clock.fired(queues[cron])) == [at(f"2030-01-{t}") for t in times], cron


def test_the_named_schedules(clock):
    first = {
        "@hourly": "2030-01-07 01:00",
        "@daily": "2030-01-08 00:00",
        "@weekly": "2030-01-13 00:00",
        "@monthly": "2030-02-01 00:00",
        "@yearly": "2031-01-01 00:00",
    }
    queue = clock.broker.queue()
    for cron in first:
        clock.broker.send(queue, cron, recurring(cron, key=cron))
    due = {item["payload"]: item["due_at"] for item in clock.api.peek(queue, "scheduled")}
    assert due == {cron: at(text) for cron, text in first.items()}

    every, before = clock.broker.queue(), clock.now()
    clock.broker.send(every, headers=recurring("@every 90s"))
    after = clock.now()
    clock.advance("10m")
    times = due_times(clock.fired(every))
    assert before <= times[0] <= after + 90_000
    assert times[:6] == [times[0] + run * 90_000 for run in range(6)]


def test_a_zone_is_followed_through_its_clock_changes(server):
    clock = Clock(server, "2030-03-29 12:00")
    queue = clock.broker.queue()
    clock.broker.send(queue, headers=recurring("30 2 * * *", zone="Europe/Berlin"))
    skipped = ["2030-03-30 02:30+01:00", "2030-03-31 03:00+02:00", "2030-04-01 02:30+02:00"]
    assert clock.runs(queue, "2030-04-01 12:00") == [at(text) for text in skipped]
    clock.runs(queue, "2030-10-26 12:00")
    repeated = ["2030-10-27 02:30+02:00", "2030-10-28 02:30+01:00"]
    assert clock.runs(queue, "2030-10-28 12:00") == [at(text) for text in repeated]


def test_it_stays_through_a_purge_until_it_is_replaced_or_cancelled(clock):
    broker, queue = clock.broker, clock.broker.queue(QUORUM)
    broker.send(queue, "old", recurring("@hourly"))
    broker.admin.queue_purge(queue)
    clock.advance("1h")
    broker.send(queue, "new", recurring("30 * * * *"))
    clock.advance("2h")
    assert bodies(clock.fired(queue)) == ["old", "new", "new"]
    assert broker.cancel("", queue, "job") == "ack"
    assert clock.runs(queue, "2030-01-08 00:10") == []
    assert broker.cancel("", queue, "job") == 312


def test_a_delayed_exchange_holds_one_too(clock):
    broker, exchange = clock.broker, clock.broker.delayed_exchange()
    queue = broker.queue(bind=(exchange, "key"))
    broker.publish(exchange, "key", headers=recurring("@hourly"))
    assert clock.runs(queue, "2030-01-07 02:10") == [at("2030-01-07 01:00"), at("2030-01-07 02:00")]
    assert len(clock.api.peek(exchange, "scheduled", "exchanges")) == 1


def test_publishing_it_again_changes_no_run(clock):
    queue, times = clock.broker.queue(), []
    for _ in range(9):
        for _instance in range(2):
            clock.broker.send(queue, headers=recurring("@hourly"))
        clock.advance("20m")
        times += due_times(clock.fired(queue))
    assert times == [at(f"2030-01-07 0{hour}:00") for hour in (1, 2, 3)]


def test_runs_missed_while_down_become_one_with_the_latest_time(clock):
    queue = clock.broker.queue()
    clock.broker.send(queue, headers=recurring("@hourly"))
    clock.restart("2030-01-07 05:30", "SIGTERM")
    assert due_times(clock.broker.drain(queue, 1)) == [at("2030-01-07 05:00")]
    assert clock.runs(queue, "2030-01-07 06:30") == [at("2030-01-07 06:00")]


def test_it_is_published_by_command_and_listed_with_its_next_time(clock, waybill):
    queue, cron, zone = clock.broker.queue(), "0 9 * * *", "Asia/Kolkata"
    options = ["--cron", cron, "--zone", zone, "--schedule-key", "report"]
    waybill("publish", queue, "body", *options, "--broker", clock.broker.server.amqp_url)
    for day in ("07", "08"):
        expected = ("report", cron, zone, at(f"2030-01-{day} 09:00+05:30"))
        everywhere = clock.api.get("schedules", "/")
        everywhere = everywhere["items"] if isinstance(everywhere, dict) else everywhere
        for items in (clock.api.peek(queue, "scheduled"), everywhere):
            rows = [(i["schedule_key"], i["cron"], i["zone"], i["due_at"]) for i in items]
            assert rows == [expected]
        clock.advance("1d")
    eventually(lambda: clock.api.figures(queue), (2, 1, 0))
    table = waybill("peek", queue, "--state", "scheduled", "--api", clock.broker.server.api_url)
    assert cron in table.stdout and zone in table.stdout


def test_a_bad_schedule_is_refused_by_name(broker):
    queue = broker.queue()
    for cron in (
        *("", "often", "* * * *", "* * * * * * * *", "60 * * * *", "0 24 * * *", "*/0 * * * *"),
        *("0 0 * * FUNDAY", "@sometimes", "@every", "@every 0s", 5),
        "0 0 13 * FRI",  # both day fields
        "0 0 30 2 *",  # never comes
    ):
        with refused(naming=CRON):
            publish(broker.channel(confirm=True), "", queue, headers=recurring(cron))
    for headers, either in (
        (recurring("@daily", zone="Mars/Olympus"), [ZONE]),
        (recurring("@daily") | {DELAY: 1000}, [CRON, DELAY]),
        (recurring("@daily") | {TIME: int(now()) + HOUR}, [CRON, TIME]),
        ({CRON: "@daily"}, [CRON, KEY]),
    ):
        with pytest.raises(ChannelClosedByBroker) as caught:
            publish(broker.channel(confirm=True), "", queue, headers=headers)
        assert caught.value.reply_code == 406
        assert any(name in caught.value.reply_text for name in either)
    assert broker.delete_if_empty(queue)


@pytest.mark.parametrize(
    ("headers", "name"),
    [
        (recurring("@daily") | {"x-delay": 1000}, "x-delay"),
        (recurring("@daily", key="k" * 241), KEY),
        (recurring("@daily", zone="../../../etc/passwd"), ZONE),
        (recurring("@daily", zone=1), ZONE),
        ({KEY: "job", ZONE: "UTC"}, ZONE),
    ],
)
def test_so_is_what_cannot_go_with_one(broker, headers, name):
    with refused(naming=name):
        publish(broker.channel(confirm=True), "", broker.queue(), headers=headers)


def test_only_another_expression_or_zone_starts_an_interval_anew(clock):
    broker, exchange = clock.broker, clock.broker.exchange("fanout")
    early = broker.queue(bind=(exchange, ""))
    broker.publish(exchange, "", "old", recurring("@every 1h"))
    (first,) = clock.api.peek(early, "scheduled")
    clock.advance("20m")
    late = broker.queue(bind=(exchange, ""))
    broker.publish(exchange, "", "new", recurring("@every 60m", zone="UTC"))
    clock.advance("50m")
    assert [(m.body, m.headers[TIME]) for m in clock.fired(early)] == [("new", first["due_at"])]
    assert clock.fired(late) == []
    broker.publish(exchange, "", "newer", recurring("@every 2h"))
    clock.advance("110m")
    assert clock.fired(early) == clock.fired(late) == []


def test_a_delay_and_a_recurring_message_replace_each_other(clock):
    broker, queue = clock.broker, clock.broker.queue()
    broker.send(queue, "delayed", {KEY: 7, DELAY: MINUTE})
    broker.send(queue, "recurring", recurring("@hourly", key="7"))
    clock.advance("1h")
    broker.send(queue, "last", {KEY: 7, DELAY: MINUTE})
    clock.advance("3h")
    assert bodies(clock.fired(queue)) == ["recurring", "last"]


def test_it_is_listed_and_counted_among_delays_in_due_order(clock):
    broker, queue = clock.broker, clock.broker.queue()
    for minute in range(20, 60, 2):
        broker.send(queue, str(minute), recurring(f"{minute} * * * *", key=minute))
        broker.send(queue, str(minute + 1), {TIME: at(f"2030-01-07 00:{minute + 1}")})
    items = clock.api.peek(queue, "scheduled", limit=7)
    assert payloads(items) == [str(minute) for minute in range(20, 60)]
    assert [item.get("zone") for item in items] == ["UTC", None] * 20
    assert clock.api.get("queues", "/", queue, "due", step=HOUR, buckets=1)["counts"] == [40]
    assert broker.admin.queue_purge(queue).method.message_count == 0
    assert clock.api.figures(queue) == (0, 20, 0)
    assert not broker.delete_if_empty(queue)


@pytest.mark.parametrize("holder", ["queue", "exchange"])
def test_a_run_that_a_full_queue_would_refuse_is_skipped_and_counted(clock, holder):
    broker = clock.broker
    exchange = broker.exchange() if holder == "queue" else broker.delayed_exchange()
    queue = broker.queue({"x-max-length": 1, "x-overflow": "reject-publish"}, (exchange, "key"))
    broker.send(queue, "first")
    broker.publish(exchange, "key", "run", recurring("@hourly"))
    clock.advance("3h")
    assert bodies(clock.fired(queue)) == ["first"]
    assert clock.runs(queue, "2030-01-07 04:10") == [at("2030-01-07 04:00")]
    metrics = clock.api.fetch("GET", "/metrics").text.splitlines()
    assert "waybill_recurring_runs_total 1" in metrics
    assert "waybill_recurring_runs_skipped_total 3" in metrics
    assert "waybill_messages_parked 0" in metrics


def test_a_run_without_a_route_is_parked_and_the_next_still_comes(clock):
    broker, exchange = clock.broker, clock.broker.delayed_exchange()
    broker.publish(exchange, "key", "run", recurring("@hourly"))
    clock.advance("1h")
    clock.api.wait_parked(exchange, [("run", "unroutable")], "exchanges")
    queue = broker.queue(bind=(exchange, "key"))
    assert clock.api.act(exchange, "parked/replay", "exchanges") == 1
    assert clock.runs(queue, "2030-01-07 02:10") == [at("2030-01-07 01:00"), at("2030-01-07 02:00")]


@pytest.mark.parametrize("rule", [{"x-dedup-window": "1d"}, {"x-message-deduplication": True}])
def test_dedupe_drops_neither_a_new_content_nor_a_run(clock, rule):
    queue = clock.broker.queue(rule)
    for body in ("old", "new"):
        clock.broker.send(queue, body, recurring("@hourly") | {DEDUP_KEY: "same"})
    clock.advance("2h")
    assert bodies(clock.fired(queue)) == ["new", "new"]


def test_each_run_has_its_own_ttl_priority_and_trace(clock):
    broker = clock.broker
    queue, dead = broker.dead_lettering({"x-max-priority": 5, "x-track": "1d", "x-expires": HOUR})
    broker.send(queue, "low")
    broker.send(queue, "run", recurring("0 */2 * * *"), priority=5, expiration=str(30 * MINUTE))
    clock.go_to("2030-01-07 04:10")
    assert due_times(clock.fired(dead)) == [at("2030-01-07 02:00")]
    assert bodies(clock.fired(queue)) == ["run", "low"]
    clock.api.trace(f"job@{at('2030-01-07 02:00')}", "published", "expired", "dead_lettered")


def test_a_transaction_schedules_it_at_its_commit(clock):
    queue, channel = clock.broker.queue(), clock.broker.channel(tx=True)
    publish(channel, "", queue, "dropped", recurring("@hourly", key="other"))
    channel.tx_rollback()
    for body in ("old", "new"):
        publish(channel, "", queue, body, recurring("@hourly"))
    channel.tx_commit()
    clock.advance("1h")
    assert bodies(clock.fired(queue)) == ["new"]


def test_a_start_at_an_earlier_time_repeats_no_run(clock):
    queue = clock.broker.queue()
    clock.broker.send(queue, headers=recurring("@hourly"))
    clock.advance("2h")
    clock.restart("2030-01-07 00:20")
    clock.broker.send(queue, headers=recurring("@hourly"))
    assert clock.runs(queue, "2030-01-07 03:10") == [at(f"2030-01-07 0{h}:00") for h in (1, 2, 3)]


def test_one_whose_zone_is_missing_waits_for_it(clock, tmp_path):
    queue = clock.broker.queue()
    clock.broker.send(queue, headers=recurring("@hourly", zone="Europe/Berlin"))
    clock.broker.server.variables = {"TZDIR": str(tmp_path)}
    clock.restart("2030-01-07 00:20")
    assert clock.runs(queue, "2030-01-07 02:10") == []
    assert "Europe/Berlin" in clock.broker.server.log.read_text()
    clock.broker.server.variables = {}
    clock.restart("2030-01-07 02:20")
    assert clock.runs(queue, "2030-01-07 03:10") == [at("2030-01-07 02:00"), at("2030-01-07 03:00")]


@pytest.mark.parametrize(
    "options",
    [
        ["--cron", "@daily"],
        ["--zone", "UTC"],
        ["--cron", "@daily", "--schedule-key", "job", "--delay", "1s"],
    ],
)
def test_the_command_refuses_options_that_do_not_go_together(server, broker, waybill, options):
    done = waybill("publish", broker.queue(), "m", *options, "--broker", server.amqp_url, status=2)
    assert "--cron" in done.stderr


def test_a_crowd_has_each_run_once_and_with_its_latest_content(clock):
    broker, queue = clock.broker, clock.broker.queue()
    for key in range(100):
        broker.send(queue, "old", recurring("@hourly", key))
    clock.advance("2h")
    broker.send(queue, "new", recurring("@hourly", 0))
    assert broker.cancel("", queue, 1) == "ack"
    clock.advance("1h")
    hours = [at(f"2030-01-07 0{hour}:00") for hour in (1, 2, 3)]
    expected = {f"{key}@{hour}": "old" for key in range(100) for hour in hours}
    expected[f"0@{hours[2]}"] = "new"
    del expected[f"1@{hours[2]}"]
    fired = [(run.props.message_id, run.body) for run in clock.fired(queue)]
    assert sorted(fired) == sorted(expected.items())


def test_the_schedules_of_a_vhost_are_paged_and_shown_only_to_their_readers(clock):
    broker, api = clock.broker, clock.api
    queues = [broker.queue(name=name) for name in ("mine.a", "mine.b+é", "theirs")]
    exchange = broker.delayed_exchange(name="mine.x")
    for number in range(120):
        broker.send(queues[number % 7 // 5], str(number), recurring("@daily", number))
    broker.send(queues[0], headers={DELAY: HOUR, KEY: "delayed"})
    broker.send(queues[2], headers=recurring("@daily"))
    broker.publish(exchange, "key", "x" * 200_000, recurring("@daily"))
    everything = api.get("schedules", "/")
    assert everything["next"] is None
    holders = [item.get("queue") or item["exchange"] for item in everything["items"]]
    assert holders == [queues[0]] * 86 + [queues[1]] * 34 + [queues[2], exchange]
    assert everything["items"][-1]["payload"] == "x" * 200_000

    pages = [api.get("schedules", "/", limit=43)]
    while pages[-1]["next"]:
        pages.append(api.get("schedules", "/", limit=43, after=pages[-1]["next"]))
    assert [len(page["items"]) for page in pages] == [43, 43, 36]
    assert [item for page in pages for item in page["items"]] == everything["items"]
    assert api.call("GET", "schedules", "/", params={"after": "qZ"}).status_code == 400
    assert api.call("GET", "schedules", "missing").status_code == 404

    api.put("users", "me", password="me", tags="management")
    api.put("permissions", "/", "me", configure="", write="", read="^mine")
    seen = api.call("GET", "schedules", "/", auth=("me", "me")).json()["items"]
    assert seen == [item for item in everything["items"] if item.get("queue") != "theirs"]


@pytest.mark.parametrize("kind", ["queues", "exchanges"])
def test_the_actions_on_scheduled_messages_work_on_it(clock, kind):
    broker, api = clock.broker, clock.api
    exchange = broker.exchange() if kind == "queues" else broker.delayed_exchange()
    queue, other = broker.queue(bind=(exchange, "key")), broker.queue()
    holder = queue if kind == "queues" else exchange
    for name in ("released", "moved", "discarded"):
        broker.publish(exchange, "key", name, recurring("@hourly", name, "UTC"))
    clock.runs(queue, "2030-01-07 01:10")

    assert api.act(holder, "scheduled/release", kind, match="released") == 1
    assert api.act(holder, "scheduled/move", kind, match="moved", to=other) == 1
    assert api.act(holder, "scheduled/discard", kind, match="discarded") == 1
    (moved,) = clock.fired(other)
    assert not {KEY, CRON, ZONE} & set(moved.headers)
    clock.advance("1h")
    extra, regular = clock.fired(queue)
    assert bodies([extra, regular]) == ["released"] * 2
    assert extra.props.message_id == f"released@{extra.headers[TIME]:d}"
    assert at("2030-01-07 01:09") < extra.headers[TIME] < regular.headers[TIME]
    assert regular.headers[TIME] == at("2030-01-07 02:00")


def test_a_discard_finds_those_that_run_meanwhile(broker, api):
    queue, batch = broker.queue({"x-max-length": 1}), broker.channel(tx=True)
    for number in range(1000):
        headers = {KEY: str(number), CRON: "@every 1ms"}
        publish(batch, "", queue, "m", headers, delivery_mode=1)
    batch.tx_commit()
    (listed,) = api.get("queues", "/", queue, "messages", state="scheduled", limit=1)["items"]
    assert api.act(queue, "scheduled/discard", ids=[listed["id"]]) == 1
    assert api.act(queue, "scheduled/discard") == 999
    assert api.figures(queue)[1] == 0
