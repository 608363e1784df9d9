"""`waybill migrate` between Waybills: every state goes, with its times, counts and keys."""

import signal
import subprocess

import pytest

from features.clock import recurring
from features.flow import fail
from features.kit import (
    DAY,
    DELAY,
    HOUR,
    KEY,
    PUBLISH_ID,
    SOON,
    Api,
    Broker,
    bodies,
    not_early,
    on_time,
    payloads,
    publish,
    refused,
    settle,
)
from features.migrating import command
from support.server import WAYBILL, Server, environment
from support.waiting import eventually

pytestmark = pytest.mark.http

STATES = ("ready", "scheduled", "parked")
DEDUPES = {"x-dedup-window": HOUR}
STREAM = {"x-queue-type": "stream"}


@pytest.fixture
def there(target):
    return Api(target.server)


def contents(api, name, kind="queues"):
    """All that is shown of each message but its ids, which are the broker's own."""
    return {
        state: [
            {field: value for field, value in item.items() if field not in ("id", "first_id")}
            for item in api.peek(name, state, kind)
        ]
        for state in STATES
    }


def fill(broker, queue, count, headers=None):
    channel = broker.channel()
    for number in range(count):
        publish(channel, "", queue, str(number), headers, message_id=f"m{number}")
    channel.close()


def read_stream(broker, stream, count):
    channel = broker.channel()
    channel.basic_qos(prefetch_count=count)
    messages = channel.consume(stream, arguments={"x-stream-offset": "first"}, inactivity_timeout=5)
    taken = [next(messages) for _ in range(count)]
    channel.close()
    return [(how.exchange, how.routing_key, props.headers, body) for how, props, body in taken]


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_every_state_looks_the_same_at_the_target(
    broker, api, target, there, queue_in_both, migrate, kind
):
    queue = queue_in_both({"x-queue-type": kind, "x-delivery-limit": 5})
    broker.admin.queue_bind(queue, "amq.topic", "#")
    for body, headers in [("parked", {"x-park": True}), ("retry", {"x-retry-after": "1h"})]:
        broker.send(queue, body)
        fail(broker, queue, broker.admin, f"{body} failed", headers=headers)
    broker.send(queue, "requeued")
    fail(broker, queue, broker.admin, "once")
    broker.publish("amq.topic", "a.b", "ready", {"n": 7}, expiration=str(DAY), priority=1)
    broker.send(queue, "x" * 300_000, {DELAY: 7 * DAY, KEY: "week"})
    broker.send(queue, "cron", recurring("0 9 * * MON", zone="Europe/Oslo"))
    before = contents(api, queue)
    assert [len(before[state]) for state in STATES] == [2, 3, 1]

    assert migrate("--window", 2)[0][queue]["moved"] == 6
    target.restart()

    assert contents(there, queue) == before
    assert api.figures(queue) == (0, 0, 0)
    assert [target.cancel("", queue, key) for key in ("week", "job")] == ["ack", "ack"]
    assert target.take(queue).count == 1


def test_a_delayed_exchange_goes_with_its_timers_and_what_it_has_parked(
    broker, api, target, there, migrate
):
    name = target.delayed_exchange(name=broker.delayed_exchange())
    queue = target.queue(bind=(name, "k"))
    broker.publish(name, "nowhere", "lost", {"x-delay": 1})
    api.wait_parked(name, [("lost", "unroutable")], "exchanges")
    broker.publish(name, "k", "later", {"x-delay": HOUR})
    before = contents(api, name, "exchanges")
    assert migrate()[0][name]["moved"] == 2
    assert contents(there, name, "exchanges") == before
    assert there.act(name, "scheduled/release", "exchanges") == 1
    assert bodies(target.drain(queue, 1)) == ["later"]


def test_timers_fire_at_the_target_when_they_were_due(broker, target, migrate):
    wait = 2 * SOON
    for end in (broker, target):
        waiting, work = end.dead_lettering({"x-message-ttl": wait})
    sent = broker.send(waiting, "expired"), broker.send(work, "delayed", {DELAY: wait})
    inbox = target.inbox(work)
    migrate()
    arrived = {message.body: message for message in inbox.exactly(2)}
    on_time(arrived["expired"].at, sent[0] + wait)
    on_time(arrived["delayed"].at, sent[1] + wait)


def test_a_deadline_is_kept_where_the_targets_queue_has_no_ttl(broker, target, migrate):
    queue, dead = target.dead_lettering()
    sent = broker.send(broker.queue({"x-message-ttl": 2 * SOON}, name=queue))
    inbox = target.inbox(dead)
    migrate()
    not_early(inbox.next().at, sent + 2 * SOON)


def test_a_key_stays_held_and_in_order(broker, target, there, queue_in_both, migrate):
    queue = queue_in_both({"x-group-by": "header:k"})
    for body in ("a1", "b1", "a2", "b2", "c1"):
        broker.send(queue, body, {"k": body[0]})
    fail(broker, queue, broker.admin, "bad", headers={"x-park": True})
    fail(broker, queue, broker.admin, "busy", headers={"x-retry-after": "1h"})
    inbox = target.inbox(queue)
    migrate("--window", 1)
    assert bodies(inbox.exactly(1)) == ["c1"]
    for action, key in [("parked/replay", "a"), ("scheduled/release", "b")]:
        there.act(queue, action)
        for number in "12":
            (message,) = inbox.exactly(1)
            assert message.body == key + number
            inbox.settle(message, "ack")


def test_dedupe_keys_outlast_their_messages_two_moves_and_a_restart(
    broker, target, queue_in_both, migrate, waybill, tmp_path_factory
):
    queue, other = queue_in_both(DEDUPES), queue_in_both(DEDUPES)
    fill(broker, queue, 1500)
    broker.restart("SIGTERM")
    broker.send(queue, message_id="late", headers={PUBLISH_ID: "p"})
    broker.answer(queue, broker.channel(), "drop")
    broker.admin.queue_purge(queue)
    migrate()
    with Server(tmp_path_factory.mktemp("third")) as server:
        third = Broker(server)
        third.start()
        third.queue(DEDUPES, name=queue)
        third.queue(DEDUPES, name=other)
        waybill(*command(target.server, server))
        third.restart()
        fill(third, queue, 1501)
        third.send(queue, "resent", message_id="late")
        third.send(other, "resent", headers={PUBLISH_ID: "p"})
        third.send(other, "its own", message_id="m1")
        assert bodies(third.drain(queue, 2)) == ["0", "1500"]
        assert bodies(third.drain(other, 1)) == ["its own"]


def test_keys_that_cannot_be_carried_fail_the_run(broker, target, migrate):
    broker.send(queue := broker.queue(DEDUPES), message_id="a")
    broker.admin.queue_purge(queue)
    assert "dedupe keys" in migrate(status=1)[1]
    target.queue(DEDUPES, name=queue)
    migrate()
    target.send(queue, message_id="a")
    assert target.depth(queue) == 0


def test_a_reject_at_the_target_forgets_a_carried_key_for_good(
    broker, target, queue_in_both, migrate
):
    broker.send(queue := queue_in_both(DEDUPES), message_id="a")
    migrate()
    target.answer(queue, target.channel(), "drop")
    migrate()
    for body in ("corrected", "duplicate"):
        target.send(queue, body, message_id="a")
    assert bodies(target.drain(queue, 1)) == ["corrected"]


def test_of_two_with_one_schedule_key_the_newer_stays(
    broker, target, there, queue_in_both, migrate
):
    queue = queue_in_both()
    for key in "ab":
        broker.send(queue, f"old {key}", {DELAY: HOUR, KEY: key})
    target.send(queue, "new a", {DELAY: HOUR, KEY: "a"})
    migrate()
    broker.send(queue, "new b", {DELAY: HOUR, KEY: "b"})
    migrate()
    assert payloads(there.peek(queue, "scheduled")) == ["new a", "new b"]


def test_a_killed_run_loses_and_repeats_nothing(
    server, broker, target, there, queue_in_both, migrate
):
    queue = queue_in_both()
    fill(broker, queue, 1500)
    fill(broker, queue, 1500, {DELAY: HOUR})
    for reached in (300, 1400, 2000):
        run = [WAYBILL, *command(server, target.server), "--window", "50"]
        with subprocess.Popen(run, env=environment(), stdout=subprocess.DEVNULL) as process:
            eventually(lambda reached=reached: sum(there.figures(queue)) >= reached, True, 60)
            process.kill()
    migrate()
    for state in ("ready", "scheduled"):
        assert payloads(there.peek(queue, state, limit=1000)) == [str(n) for n in range(1500)]


def test_a_loan_that_is_never_settled_ends_by_itself(broker, api):
    queue = broker.queue()
    broker.send(queue, "delayed", {DELAY: SOON})
    broker.send(queue, "ready")
    assert api.call("POST", "queues", "/", queue, "handover", json={"limit": 5}).ok
    inbox = broker.inbox(queue)
    inbox.quiet()
    assert bodies(inbox.exactly(2)) == ["ready", "delayed"]


def test_a_vhost_is_not_moved_into_itself(server, broker, api, waybill):
    broker.send(queue := broker.queue(), headers={DELAY: HOUR, KEY: "k"})
    assert "comes from" in waybill(*command(server, server), status=1).stderr
    assert api.figures(queue) == (0, 1, 0)


def test_a_reader_of_the_source_moves_only_what_is_ready(broker, api, queue_in_both, migrate):
    api.put("users", "reader", password="guest", tags="management")
    api.put("permissions", "/", "reader", configure="", write="", read=".*")
    broker.send(queue := queue_in_both())
    broker.send(queue, headers={DELAY: HOUR})
    assert "not handed over" in migrate(source_user="reader", status=1)[1]
    assert api.figures(queue) == (0, 1, 0)


def test_a_handover_needs_the_right_to_write_and_cannot_vouch_for_a_user(
    broker, target, there, queue_in_both, migrate
):
    queue, closed = queue_in_both(), queue_in_both()
    there.put("users", "mover", password="guest", tags="")
    there.put("permissions", "/", "mover", configure=".*", write=f"handover|{queue}", read=".*")
    for name in (queue, closed):
        broker.send(name, user_id="guest")
    assert "refused" in migrate(target_user="mover", status=1)[1]
    message = target.take(queue)
    assert (message.props.user_id, message.headers) == (None, {"x-original-user-id": "guest"})
    assert broker.depth(closed) == 1


@pytest.mark.parametrize(
    "fields",
    [
        {"x-handover": "other"},
        {"x-handover": "keys"},
        {"x-handover": "lineages"},
        {"properties": "\xff"},
        {"state": 9},
        {"state": 2},
        {"state": 3},
        {"due": -1},
        {"targets": "all"},
    ],
    ids=str,
)
def test_a_handover_that_makes_no_sense_is_refused(broker, api, fields):
    queue, good = broker.queue(), {"x-handover": "message", "properties": "\0\0"}
    broker.publish("amq.waybill.handover", queue, "good", good)
    with refused("handover"):
        publish(broker.channel(confirm=True), "amq.waybill.handover", queue, "bad", good | fields)
    assert api.figures(queue) == (1, 0, 0)


def test_a_stream_is_copied_once_with_its_offsets(
    broker, api, target, there, queue_in_both, migrate
):
    stream = queue_in_both(STREAM)
    broker.admin.queue_bind(stream, "amq.topic", "#")
    broker.send(stream, "first", {"x-moving": True, "x-stream-offset": 40})
    broker.publish("amq.topic", "a.b", "second", {"x-stream-filter-value": "f"})
    assert migrate()[0][stream] == {"queue": stream, "moved": 2, "left": 0, "ttl_restarted": 0}
    broker.send(stream, "third")
    broker.send(stream, "later", {DELAY: HOUR})
    assert migrate()[0][stream]["moved"] == 2
    target.send(stream, "the target's own")
    assert migrate()[0][stream]["moved"] == 0
    assert read_stream(target, stream, 3) == read_stream(broker, stream, 3)
    assert (api.figures(stream), there.figures(stream)) == ((3, 0, 0), (4, 1, 0))


@pytest.mark.parametrize("own", [1, 3, 5])
def test_a_stream_is_not_mixed_with_other_messages(broker, target, queue_in_both, migrate, own):
    fill(broker, stream := queue_in_both(STREAM), 3)
    for _ in range(own):
        target.send(stream, "own")
    assert "other messages at its offsets" in migrate(status=1)[1]
    assert target.depth(stream) == own


def test_a_stream_is_not_copied_into_a_queue(broker, target, migrate):
    broker.send(name := broker.queue(STREAM))
    target.send(target.queue(name=name), "own", {"x-stream-offset": 0})
    assert "not a stream" in migrate(status=1)[1]
    assert bodies(target.drain(name, 1)) == ["own"]


@pytest.mark.parametrize("end", ["empty", "stopped"])
def test_following_carries_what_arrives(server, broker, target, there, queue_in_both, end):
    queue, stream, busy = queue_in_both(DEDUPES), queue_in_both(STREAM), queue_in_both()
    broker.send(busy)
    channel = broker.channel()
    unacked = broker.take(busy, channel)
    run = [WAYBILL, *command(server, target.server), "--follow"]
    with subprocess.Popen(run, env=environment(), stdout=subprocess.DEVNULL) as process:
        try:
            for count in (1, 2):
                broker.send(queue, message_id=f"m{count}")
                broker.send(queue, headers={DELAY: HOUR})
                broker.send(stream, str(count))
                eventually(lambda: there.figures(queue), (count, count, 0))
                target.wait_depth(stream, count)
            if end == "empty":
                settle(channel, unacked, "ack")
            else:
                process.send_signal(signal.SIGINT)
            assert process.wait(30) == (0 if end == "empty" else 1)
        finally:
            process.kill()
    target.send(queue, message_id="m1")
    assert target.depth(queue) == 2
