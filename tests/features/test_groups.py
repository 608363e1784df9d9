"""Order and fairness by key."""

import pytest

from features.actions import SPENT
from features.flow import (
    GROUPED,
    Crowd,
    Worker,
    fail,
    fill,
    groups,
    last_error,
    note,
    paced,
    series,
)
from features.kit import (
    DELAY,
    HOUR,
    QUORUM,
    SOON,
    bodies,
    now,
    on_time,
    payloads,
    publish,
    refused,
    settle,
)
from support.waiting import eventually


@pytest.mark.parametrize("kind", [{}, QUORUM], ids=["classic", "quorum"])
def test_a_key_has_one_message_out_at_a_time_in_order(broker, kind):
    queue = broker.queue(GROUPED | kind)
    fill(broker, queue, "a1 a2 a3 b1 b2")
    worker = Worker(broker, queue)
    worker.gets("a1 b1")
    assert broker.depth(queue) == 3
    worker.ack("b1")
    worker.gets("b2")
    worker.ack("a1")
    worker.gets_one_by_one("a2 a3")


def test_the_key_is_where_the_queue_says(broker):
    for source in ("routing_key", "correlation_id", "app_id", "type", "header:tenant"):
        exchange = broker.exchange("fanout")
        queue = broker.queue({"x-group-by": source}, bind=(exchange, ""))
        for name in ("a1", "a2", "b1"):
            places = dict.fromkeys(("routing_key", "correlation_id", "app_id", "type"), "same")
            places |= {"header:tenant": "same", source: name[0]}
            key, headers = places.pop("routing_key"), {"tenant": places.pop("header:tenant")}
            broker.publish(exchange, key, name, headers, **places)
        Worker(broker, queue).gets("a1 b1")


def test_a_number_and_its_digits_are_one_key(broker):
    queue = broker.queue(GROUPED)
    for body, key in (("number", 7), ("digits", "7"), ("other", 8)):
        broker.send(queue, body, {"k": key})
    worker = Worker(broker, queue)
    worker.gets("number other")
    worker.ack("number")
    worker.gets("digits")


def test_concurrency_is_how_many_of_a_key_may_be_out(broker):
    queue = broker.queue(GROUPED | {"x-group-concurrency": 2})
    fill(broker, queue, "a1 a2 a3 a4 b1 b2 b3")
    worker = Worker(broker, queue)
    worker.gets("a1 b1 a2 b2")
    worker.ack("a2")
    worker.gets("a3")


def test_keys_take_turns_and_priorities_have_no_effect(broker):
    queue = broker.queue(GROUPED | {"x-group-concurrency": 0, "x-max-priority": 9})
    fill(broker, queue, "a1 a2 a3 b1", priority=1)
    fill(broker, queue, "a4 b2 c1", priority=9)
    Worker(broker, queue).gets("a1 b1 c1 a2 b2 a3 a4")


def test_a_key_that_becomes_able_to_go_joins_the_end_of_the_round(broker):
    queue = broker.queue(GROUPED)
    fill(broker, queue, "a1 a2 b1 b2 c1")
    worker = Worker(broker, queue)
    assert bodies([worker.take(), worker.take()]) == ["a1", "b1"]
    worker.ack("b1")
    fill(broker, queue, "d1")
    worker.ack("a1")
    worker.gets("c1 b2 d1 a2")


def test_messages_with_no_key_share_one_turn_and_have_no_limit(broker):
    queue = broker.queue(GROUPED)
    fill(broker, queue, "-1 -2 -3 a1 a2 b1")
    Worker(broker, queue).gets("-1 a1 b1 -2 -3")


def test_the_limit_holds_over_all_consumers_whatever_their_prefetch(broker):
    queue = broker.queue(GROUPED)
    crowd = Crowd(broker, queue, prefetch=50)
    fill(broker, queue, "a1 a2 a3 b1 b2 b3")
    for number in (1, 2, 3):
        messages = crowd.exactly(2)
        assert sorted(bodies(messages)) == [f"a{number}", f"b{number}"]
        for message in messages:
            crowd.settle(message, "ack")


def test_a_waiting_key_holds_back_no_other(broker):
    queue, batch = broker.queue(GROUPED), broker.channel(tx=True)
    for name in series("a", 5000).split():
        publish(batch, "", queue, name, {"k": "a"})
    batch.tx_commit()
    fill(broker, queue, "b1")
    assert bodies(Crowd(broker, queue, size=1, prefetch=10).exactly(2)) == ["a1", "b1"]


def test_a_requeued_message_keeps_its_place(broker):
    queue = broker.queue(GROUPED)
    fill(broker, queue, "a1 a2")
    worker = Worker(broker, queue)
    for how in ("nack", "reject", "ack"):
        worker.gets("a1")
        worker.settle("a1", how)
    worker.gets("a2")


def test_a_message_that_waits_for_a_retry_is_still_out(broker):
    queue = broker.queue(GROUPED | {"x-retry-schedule": "500ms"})
    fill(broker, queue, "a1 a2")
    inbox = broker.inbox(queue)
    first, again = inbox.retry([500])
    assert bodies([first, again]) == ["a1", "a1"]
    inbox.quiet()
    inbox.settle(again, "ack")
    assert inbox.next().body == "a2"


def test_a_delayed_message_joins_its_key_when_it_is_due(broker):
    queue = broker.queue(GROUPED)
    fill(broker, queue, "a4", {DELAY: HOUR})
    fill(broker, queue, "a1")
    fill(broker, queue, "a2", {DELAY: 200})
    broker.wait_depth(queue, 2)
    fill(broker, queue, "a3")
    Worker(broker, queue).gets_one_by_one("a1 a2 a3")


def test_a_message_that_is_dropped_or_dead_lettered_frees_its_place(broker):
    lettering, dead = broker.dead_lettering(GROUPED)
    for queue in (broker.queue(GROUPED), lettering):
        fill(broker, queue, "a1 a2 a3")
        worker = Worker(broker, queue)
        worker.gets("a1")
        worker.settle("a1", "drop")
        worker.gets("a2")
    assert bodies(broker.drain(dead, 1)) == ["a1"]


def test_messages_that_wait_for_their_key_count_for_length_and_ttl(broker):
    queue, dead = broker.dead_lettering(GROUPED | {"x-max-length": 3})
    fill(broker, queue, "a1")
    worker = Worker(broker, queue)
    worker.gets("a1")
    fill(broker, queue, "a2 b1 a3 b2")
    dropped = broker.take(dead)
    assert (dropped.body, dropped.reason) == ("a2", "maxlen")
    worker.gets("b1")
    sent = now()
    fill(broker, queue, "a4", expiration=str(SOON))
    expired = broker.take(dead)
    assert (expired.body, expired.reason) == ("a4", "expired")
    on_time(expired.at, sent + SOON)


@pytest.mark.http
@pytest.mark.parametrize(("action", "then"), [("replay", "a1 a2"), ("discard", "a2")])
def test_a_parked_message_holds_its_key(broker, api, action, then):
    queue = broker.queue(GROUPED | SPENT)
    fill(broker, queue, "a1 a2")
    worker = Worker(broker, queue)
    worker.gets("a1")
    worker.settle("a1", "nack")
    api.wait_parked(queue, [("a1", "delivery_limit")])
    fill(broker, queue, "b1")
    worker.gets("b1")
    assert api.act(queue, f"parked/{action}") == 1
    worker.gets_one_by_one(then)


@pytest.mark.parametrize(
    ("arguments", "first", "then"),
    [({"x-group-on-park": "continue"}, "a1", "a2"), ({"x-group-concurrency": 2}, "a1 a2", "a3")],
    ids=["asked-for", "default-above-one"],
)
def test_with_continue_a_key_goes_on_past_a_parked_message(broker, arguments, first, then):
    queue = broker.queue(GROUPED | SPENT | arguments)
    fill(broker, queue, "a1 a2 a3 a4")
    worker = Worker(broker, queue)
    worker.gets(first)
    worker.settle("a1", "nack")
    worker.gets(then)


def test_each_key_has_a_rate_of_its_own(broker):
    queue = broker.queue(GROUPED | {"x-group-concurrency": 0, "x-group-rate": "5/s"})
    fill(broker, queue, f"{series('a', 5)} {series('b', 5)}")
    since = now()
    messages = broker.inbox(queue).exactly(10)
    for key in "ab":
        paced([message for message in messages if message.body[0] == key], since, gap=200)

    slow = broker.queue(GROUPED | {"x-group-concurrency": 0, "x-group-rate": "1/10m"})
    fill(broker, slow, "a1 a2 b1 b2 -1 -2")
    Worker(broker, slow).gets("a1 b1 -1 -2")


@pytest.mark.http
def test_the_api_lists_each_key_with_its_state(broker, api):
    arguments = {"x-retry-schedule": "1h", "x-delayed-retry-type": "failed", "x-delivery-limit": 1}
    queue = broker.queue(GROUPED | arguments)
    worker = Worker(broker, queue)
    fill(broker, queue, "held1 held2")
    for _ in range(2):
        worker.settle(worker.take().body, "nack")
    fill(broker, queue, "retrying1 busy1 busy2 busy3")
    worker.gets("retrying1 busy1")
    worker.settle("retrying1", "reject")
    fill(broker, queue, "ready1 ready2")
    expected = {
        "held": (1, 1, "held"),
        "retrying": (0, 1, "retrying"),
        "busy": (2, 1, "busy"),
        "ready": (2, 0, "ready"),
    }
    eventually(lambda: groups(api, queue), expected)
    assert groups(api, queue, limit=3) == expected
    for state, row in expected.items():
        assert groups(api, queue, state=state) == {state: row}
    eventually(lambda: api.get("queues", "/", queue)["groups_held"], 1)


def test_a_bad_group_argument_is_refused_by_name(broker):
    for name, value in (
        ("x-group-by", "colour"),
        ("x-group-by", "header:"),
        ("x-group-by", 5),
        ("x-group-concurrency", -1),
        ("x-group-concurrency", "many"),
        ("x-group-on-park", "panic"),
        ("x-group-rate", "fast"),
    ):
        with refused(naming=name):
            broker.channel().queue_declare("bad", durable=True, arguments=GROUPED | {name: value})
    assert not broker.exists("bad")


def test_only_a_message_that_was_delivered_is_flagged(broker):
    queue = broker.queue(GROUPED)
    fill(broker, queue, "a1 a2 b1")
    worker = Worker(broker, queue)
    worker.gets("a1 b1")
    worker.settle("a1", "nack")
    assert worker.take().method.redelivered
    worker.ack("a1")
    assert not worker.take().method.redelivered


def test_a_purge_leaves_what_is_out_and_its_key_stays_busy(broker):
    queue = broker.queue(GROUPED)
    fill(broker, queue, "a1 a2 a3 b1 b2")
    worker = Worker(broker, queue)
    worker.gets("a1 b1")
    assert broker.admin.queue_purge(queue).method.message_count == 3
    fill(broker, queue, "a4 b3")
    worker.gets_nothing()
    broker.restart()
    Worker(broker, queue).gets("a1 b1", any_order=True)
    assert broker.depth(queue) == 2


@pytest.mark.http
def test_a_policy_groups_what_is_there_and_counts_what_is_out(broker, api):
    queue = broker.queue()
    fill(broker, queue, "a1 a2 b1 b2 c1")
    worker = Worker(broker, queue)
    worker.take()
    api.policy(queue, {"group-by": "header:k"})
    worker.gets("b1 c1", any_order=True)
    assert api.call("DELETE", "policies", "/", f"for-{queue}").ok
    worker.settle("b1", "nack")
    worker.gets("a2 b1 b2")


@pytest.mark.http
def test_a_hold_ends_with_the_parked_ttl(broker, api, waybill):
    queue = broker.queue(GROUPED | SPENT)
    fill(broker, queue, "a1 a2")
    broker.answer(queue, broker.channel(), "nack")
    broker.restart("SIGTERM")
    eventually(lambda: api.get("queues", "/", queue)["groups_held"], 1)
    shown = waybill("queues", "groups", queue, "--state", "held", "--api", broker.server.api_url)
    assert shown.stdout.split()[4:] == ["a", "1", "1", "held"]
    assert (
        f'waybill_queue_groups_held{{vhost="/",queue="{queue}"}} 1'
        in api.fetch("GET", "/metrics").text
    )
    api.policy(queue, {"parked-ttl": 1})
    assert broker.take(queue).body == "a2"
    assert api.get("queues", "/", queue)["groups_held"] == 0


def test_a_keys_rate_outlasts_its_last_message_and_a_purge(broker):
    queue = broker.queue(GROUPED | {"x-group-rate": "1/10m"})
    fill(broker, queue, "a1")
    Worker(broker, queue).gets_one_by_one("a1")
    broker.admin.queue_purge(queue)
    fill(broker, queue, "a2 b1")
    Worker(broker, queue).gets("b1")


def test_a_delivery_that_needs_no_ack_takes_no_place(broker):
    queue = broker.queue(GROUPED)
    fill(broker, queue, "a1 a2 a3 b1")
    assert bodies(Crowd(broker, queue, size=1, auto_ack=True).exactly(4)) == [
        "a1",
        "b1",
        "a2",
        "a3",
    ]


@pytest.mark.parametrize("how", ["SIGTERM", None], ids=["restart", "regroup"])
@pytest.mark.http
def test_a_clean_restart_or_a_new_policy_flags_only_what_was_delivered(broker, api, how):
    queue = broker.queue(GROUPED)
    fill(broker, queue, "a1 a2 b1 c1")
    worker = Worker(broker, queue)
    worker.gets("a1 b1 c1")
    worker.ack("a1")
    worker.settle("b1", "nack")
    if how:
        broker.restart(how)
    else:
        api.policy(queue, {"group-on-park": "continue"})
        worker.settle("c1", "nack")
    flags = {message.body: message.method.redelivered for message in broker.drain(queue, 3)}
    assert flags == {"a2": False, "b1": True, "c1": True}


@pytest.mark.http
def test_a_peek_and_a_move_keep_a_keys_order(broker, ch, api):
    arguments = GROUPED | {"x-max-priority": 9, "x-retry-schedule": "1ms"}
    queue, other = broker.queue(arguments), broker.queue(GROUPED)
    fill(broker, queue, "a1 a2")
    fill(broker, queue, "a3", priority=9)
    broker.answer(queue, ch, "nack")
    broker.wait_depth(queue, 3)
    assert payloads(api.peek(queue, "ready", limit=1)) == ["a1", "a2", "a3"]
    assert api.act(queue, "ready/move", to=other) == 3
    Worker(broker, other).gets_one_by_one("a1 a2 a3")


@pytest.mark.http
def test_a_dead_letter_that_has_no_route_holds_its_key(broker, api):
    queue = broker.queue(GROUPED | {"x-dead-letter-exchange": "dead"})
    fill(broker, queue, "a1 a2")
    worker = Worker(broker, queue)
    worker.settle(worker.take().body, "drop")
    worker.gets_nothing()
    broker.queue(bind=(broker.exchange("fanout", name="dead"), ""))
    assert api.act(queue, "parked/replay") == 1
    worker.gets("a2")


@pytest.mark.http
def test_a_salvaged_queue_keeps_its_order_holds_and_errors(server, broker, ch, api, waybill):
    queue = broker.queue(GROUPED)
    fill(broker, queue, "d1 a1 b1 c1 a2 b2 c2")
    fail(broker, queue, ch, "gone", "nack")
    fail(broker, queue, ch, "later", headers={"x-retry-after": HOUR})
    fail(broker, queue, ch, "hopeless", headers={"x-park": True})
    message = broker.take(queue, ch)
    assert broker.take(queue).body == "d1"
    note(ch, message, "again")
    settle(ch, message, "nack")
    server.stop("SIGTERM")
    salvaged = server.directory / "salvaged"
    waybill("repair", *server.flags, "--into", salvaged)
    server.flags = ["--data", str(salvaged)]
    broker.start()
    worker = Worker(broker, queue)
    worker.gets("c1")
    assert last_error(worker.held["c1"]) == "again"
    assert (api.act(queue, "scheduled/release"), api.act(queue, "parked/replay")) == (1, 1)
    worker.gets("a1 b1")
