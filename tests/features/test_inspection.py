"""Looking inside over HTTP, and features switched on by policy."""

import base64
import re

import pytest

from features.kit import DELAY, HOUR, KEY, TIME, bodies, now, payloads
from support.waiting import eventually

pytestmark = pytest.mark.http


def test_the_console_metrics_and_management_lists_are_served(broker, api):
    queue = broker.queue()
    assert "html" in api.fetch("GET", "/").headers["Content-Type"]
    assert re.search(r"^[a-zA-Z_]\w*(\{.*\})? \d", api.fetch("GET", "/metrics").text, re.MULTILINE)
    lists = "nodes connections channels consumers exchanges bindings vhosts users permissions"
    for name in [*lists.split(), "policies"]:
        assert isinstance(api.get(name), list), name
    assert [found["name"] for found in api.get("definitions")["queues"]] == [queue]
    assert api.get("health", "checks", "alarms")["status"] == "ok"
    assert api.call("GET", "queues", "/", queue, "messages", auth=None).status_code == 401


def test_figures_are_current_and_items_describe_their_messages(broker, ch, api):
    waits, spent = broker.queue({"x-retry-schedule": "1h"}), broker.queue({"x-delivery-limit": 0})
    for queue in (spent, waits):
        broker.send(queue, "failing")
        returned = broker.answer(queue, ch, "nack")
    answered, due = now(), int(now()) + 2 * HOUR
    broker.send(waits, "later", {TIME: due, KEY: "job"}, message_id="m-1", content_type="text/x")
    broker.send(waits, b"\xff\x00")
    assert (api.figures(waits), api.figures(spent)) == ((1, 2, 0), (0, 0, 1))

    retrying, later = api.peek(waits, "scheduled")
    assert retrying["delivery_count"] == 1
    assert returned + HOUR - 1 < retrying["due_at"] <= answered + HOUR + 1
    wanted = {"payload": "later", "payload_encoding": "string", "message_id": "m-1"}
    assert later.items() >= {**wanted, "due_at": due, "schedule_key": "job"}.items()
    assert later["properties"]["content_type"] == "text/x"
    (ready,) = api.peek(waits, "ready")
    assert ready["payload_encoding"] == "base64"
    assert base64.b64decode(ready["payload"]) == b"\xff\x00"


def test_peeking_pages_through_everything_in_order_and_changes_nothing(broker, wire, api):
    queue, base = broker.queue(), int(now()) + HOUR
    wire.confirming()
    for n in range(1000):
        offset = n * 337 % 1000
        wire.publish("", queue, b"%d" % offset, {TIME: ("l", base + offset)})
    assert set(wire.confirms(1000).values()) == {"ack"}
    for body in "abc":
        broker.send(queue, body)
    items = api.peek(queue, "scheduled", limit=70)
    assert payloads(items) == [str(n) for n in range(1000)]
    assert len({item["id"] for item in items}) == 1000
    assert payloads(api.peek(queue, "ready", limit=2)) == ["a", "b", "c"]
    assert api.figures(queue) == (3, 1000, 0)
    assert not any(message.method.redelivered for message in broker.drain(queue, 3))


def test_a_held_message_can_be_cancelled_by_key_for_good(broker, api):
    queue, exchange, key = broker.queue(), broker.delayed_exchange(), "order/7 b"
    for name in (key, "other"):
        broker.send(queue, name, {KEY: name, DELAY: HOUR})
        broker.publish(exchange, "key", name, {KEY: name, "x-delay": HOUR})
    for status in (204, 404):
        for kind, name in (("queues", queue), ("exchanges", exchange)):
            assert api.call("DELETE", kind, "/", name, "scheduled", key).status_code == status
            assert payloads(api.peek(name, "scheduled", kind)) == ["other"]
        broker.restart()


def test_dead_letters_replay_to_the_queue_where_they_last_died(broker, ch, api):
    dlx = broker.exchange("fanout")
    dead = broker.queue(bind=(dlx, ""))
    one, two = (broker.queue({"x-dead-letter-exchange": dlx}) for _ in range(2))
    before = broker.queue({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": two})
    broker.send(one, "one")
    broker.send(before, "two")
    for queue in (one, before, two):
        broker.answer(queue, ch, "drop")
    broker.wait_depth(dead, 2)
    assert api.act(dead, "dead-letters/replay", ids=[api.peek(dead, "ready")[1]["id"]]) == 1
    assert bodies(broker.drain(two, 1)) == ["two"]
    assert api.act(dead, "dead-letters/replay") == 1
    assert (bodies(broker.drain(one, 1)), broker.depth(dead)) == (["one"], 0)


def test_a_trace_tells_what_became_of_a_message(broker, ch, api):
    queue = broker.queue({"x-track": HOUR, "x-dedup-window": HOUR, "x-delivery-limit": 1})
    started = now()
    for _ in range(2):
        broker.send(queue, headers={DELAY: 100}, message_id="a")
    for _ in range(2):
        broker.answer(queue, ch, "nack")
    api.act(queue, "parked/replay")
    broker.answer(queue, ch, "ack")
    story = ["published", "scheduled", "delivered", "returned", "delivered", "parked", "replayed"]
    events = api.trace("a", *story, "delivered", "acked")
    api.trace("a", "published", "duplicate")
    times = [event["at"] for event in events]
    assert times == sorted(times) and started - 1 < times[0] and times[-1] <= now() + 1
    assert {event["queue"] for event in events} == {queue}


def test_a_trace_covers_the_other_endings_and_only_tracked_queues_for_a_time(broker, ch, api):
    queue, _ = broker.dead_lettering({"x-track": HOUR})
    broker.send(queue, headers={DELAY: HOUR, KEY: "job"}, message_id="cancelled")
    broker.cancel("", queue, "job")
    broker.send(queue, message_id="dead_lettered")
    broker.answer(queue, ch, "drop")
    strict = broker.queue({"x-track": HOUR, "x-delivery-limit": 0})
    broker.send(strict, message_id="discarded")
    broker.answer(strict, ch, "nack")
    api.act(strict, "parked/discard")
    broker.send(strict, message_id="expired", expiration="10")
    for ending in ("cancelled", "dead_lettered", "discarded", "expired"):
        api.trace(ending, "published", ending)

    broker.send(broker.queue(), message_id="untracked")
    assert api.call("GET", "trace", "/", "untracked").status_code == 404
    brief = broker.queue({"x-track": 200})
    broker.send(brief, message_id="brief")
    eventually(lambda: api.get("trace", "/", "brief")["events"], [])
    broker.take(brief)
    eventually(lambda: api.call("GET", "trace", "/", "brief").status_code, 404)


def test_a_policy_turns_features_on_and_an_argument_beats_it(broker, api):
    plain, opinionated = broker.queue(), broker.queue({"x-retry-schedule": "100"})
    api.policy(plain, {"retry-schedule": "400ms", "dedup-window": HOUR, "track": HOUR})
    api.policy(opinionated, {"retry-schedule": "1h"})
    broker.restart()
    for queue in (plain, plain, opinionated):
        broker.send(queue, message_id="a")
    assert broker.depth(plain) == 1
    broker.inbox(plain).retry([400])
    broker.inbox(opinionated).retry([100])
    api.trace("a", "published", "duplicate", "returned")
