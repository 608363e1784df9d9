"""A consumer says why a delivery failed, and what should become of it."""

import pika
import pytest
from pika import spec

from features.actions import SPENT, give_up
from features.flow import FAILURE, fail, last_error, note
from features.kit import HOUR, QUORUM, bodies, on_time, refused, settle

pytestmark = pytest.mark.http


def test_the_handshake_has_the_capability(dial):
    assert dial().greet().server_properties["capabilities"].get("waybill_failure_notes") is True


@pytest.mark.parametrize("kind", [{}, QUORUM], ids=["classic", "quorum"])
def test_a_redelivery_bears_the_latest_error_and_is_otherwise_unchanged(broker, ch, kind):
    queue = broker.queue(kind)
    broker.send(queue, "order", {"mine": "kept"}, message_id="a")
    fail(broker, queue, ch, "timed out")
    message = broker.take(queue, ch)
    assert last_error(message) == "timed out"
    note(ch, message, "refused\n  at line 7")
    settle(ch, message, "reject")
    (message,) = broker.drain(queue, 1)
    assert last_error(message) == "refused\n  at line 7"
    assert (message.body, message.props.message_id) == ("order", "a")
    assert message.headers["mine"] == "kept"


def test_a_dead_letter_bears_the_error(broker, ch):
    queue, dead = broker.dead_lettering(SPENT)
    for how, reason in (("drop", "rejected"), ("nack", "delivery_limit")):
        broker.send(queue)
        fail(broker, queue, ch, f"failed with {how}", how)
        message = broker.take(dead)
        assert (message.reason, last_error(message)) == (reason, f"failed with {how}")


def test_listings_and_the_trace_show_the_error(broker, ch, api):
    waiting = broker.queue({"x-retry-schedule": "1h"})
    spent = broker.queue({**SPENT, "x-track": HOUR})
    for queue, state in ((waiting, "scheduled"), (spent, "parked")):
        broker.send(queue, message_id="a")
        fail(broker, queue, ch, "no such customer")
        assert [item["last_error"] for item in api.peek(queue, state)] == ["no such customer"]
    assert "no such customer" in [event.get("error") for event in api.trace("a", "parked")]


def test_only_the_first_8_kib_are_kept(broker, ch):
    queue, text = broker.queue(), "".join(f"{n:07} " for n in range(2000))
    broker.send(queue)
    fail(broker, queue, ch, text)
    assert last_error(broker.take(queue)) == text[:8192]


def test_a_note_concerns_only_its_own_delivery(broker, ch):
    queue = broker.queue()
    for body in ("noted", "plain", "acked"):
        broker.send(queue, body)
    noted, plain, acked = (broker.take(queue, ch) for _ in range(3))
    note(ch, noted, "mine")
    note(ch, acked, "recovered after all", {"x-park": True})
    for message, how in ((acked, "ack"), (plain, "nack"), (noted, "nack")):
        settle(ch, message, how)
    errors = {message.body: last_error(message) for message in broker.drain(queue, 2)}
    assert errors == {"noted": "mine", "plain": None}
    assert broker.delete_if_empty(queue)


def test_a_note_is_confirmed_and_one_for_an_unknown_tag_is_ignored(broker, wire):
    queue = broker.queue()
    broker.send(queue)
    wire.confirming().get(queue, no_ack=False)
    wire.publish(FAILURE, "1", b"known")
    wire.publish(FAILURE, "99", b"unknown", {"x-park": ("t", True)})
    assert wire.confirms(2) == {1: "ack", 2: "ack"}
    wire.send(spec.Basic.Reject(1, requeue=True))
    assert last_error(broker.take(queue)) == "known"


def test_a_note_needs_no_right(broker, api, dial):
    queue = broker.queue()
    broker.send(queue)
    api.put("users", "reader", password="a long password", tags="")
    api.put("permissions", "/", "reader", configure="", write="", read=".*")
    wire = dial()
    wire.enter(wire.log_in("reader", "a long password"))
    wire.call(spec.Channel.Open(), spec.Channel.OpenOk)
    wire.confirming()
    wire.get(queue, no_ack=False)
    wire.publish(FAILURE, "1", b"read only")
    assert wire.confirms(1) == {1: "ack"}
    wire.send(spec.Basic.Reject(1, requeue=True))
    assert last_error(broker.take(queue)) == "read only"


@pytest.mark.parametrize(
    ("rule", "after"),
    [({}, 700), ({"x-retry-schedule": "1h"}, "700ms"), ({"x-retry-schedule": "10ms"}, 700)],
    ids=["no-rule", "shorter", "longer"],
)
def test_retry_after_takes_the_place_of_the_queues_wait(broker, ch, rule, after):
    queue = broker.queue(rule)
    broker.send(queue)
    returned = fail(broker, queue, ch, "busy", headers={"x-retry-after": after})
    message = broker.take(queue)
    on_time(message.at, returned + 700)
    assert last_error(message) == "busy"


def test_retry_after_is_counted_on_a_queue_that_counts_nothing_else(broker, ch):
    queue = broker.queue()
    broker.send(queue)
    for headers in ({"x-retry-after": 1}, None, {"x-retry-after": 1}):
        fail(broker, queue, ch, "busy", headers=headers)
    assert broker.take(queue).headers["x-delivery-count"] == 2


def test_retry_after_means_nothing_without_requeue(broker, ch):
    queue, dead = broker.dead_lettering()
    broker.send(queue, "rejected")
    fail(broker, queue, ch, "busy", "drop", {"x-retry-after": HOUR})
    assert bodies(broker.drain(dead, 1)) == ["rejected"]
    assert broker.delete_if_empty(queue)


@pytest.mark.parametrize("how", ["nack", "drop"])
def test_x_park_parks_now_with_or_without_requeue(broker, ch, api, how):
    lettering, _ = broker.dead_lettering({"x-retry-schedule": "1h,1h", **QUORUM})
    for queue in (broker.queue(), lettering):
        broker.send(queue, "hopeless")
        fail(broker, queue, ch, "cannot parse", how, {"x-park": True})
        api.wait_parked(queue, [("hopeless", "rejected")])
        assert api.figures(queue) == (0, 0, 1)
        assert api.peek(queue, "parked")[0]["last_error"] == "cannot parse"


def test_a_bad_retry_after_is_refused_by_name_and_loses_nothing(broker, ch):
    queue = broker.queue()
    broker.send(queue, "kept")
    with refused(naming="x-retry-after"):
        fail(broker, queue, ch, "busy", headers={"x-retry-after": "soon"})
    assert bodies(broker.drain(queue, 1)) == ["kept"]


def test_the_summary_groups_by_reason_and_first_line_largest_first(broker, ch, api):
    queue = broker.queue(SPENT)
    for text, headers, count in (
        ("no stock", None, 2),
        ("timed out", {"x-park": True}, 1),
        ("timed out", None, 4),
    ):
        for n in range(count):
            broker.send(queue)
            fail(broker, queue, ch, f"{text}\n  at line {n}", headers=headers)
    give_up(broker, queue, ["silent"] * 3)
    items = api.get("queues", "/", queue, "parked", "summary")["items"]
    assert [(item["reason"], item.get("error") or None, item["count"]) for item in items] == [
        ("delivery_limit", "timed out", 4),
        ("delivery_limit", None, 3),
        ("delivery_limit", "no stock", 2),
        ("rejected", "timed out", 1),
    ]


def test_a_requeued_message_keeps_its_place_and_its_error_through_a_restart(broker, ch, api):
    queue = broker.queue()
    for body in ("first", "second"):
        broker.send(queue, body)
    fail(broker, queue, ch, "timed out")
    broker.send(queue, "third")
    assert [item.get("last_error") for item in api.peek(queue, "ready")] == [
        "timed out",
        None,
        None,
    ]
    broker.restart()
    errors = [(message.body, last_error(message)) for message in broker.drain(queue, 3)]
    assert errors == [("first", "timed out"), ("second", None), ("third", None)]


@pytest.mark.parametrize("end", ["drop", "expiry"])
def test_an_earlier_error_goes_with_the_dead_letter(broker, ch, api, end):
    queue, dead = broker.dead_lettering()
    broker.send(queue)
    fail(broker, queue, ch, "timed out")
    if end == "drop":
        broker.answer(queue, ch, "drop")
    else:
        api.policy(queue, {"message-ttl": 1})
    assert last_error(broker.take(dead)) == "timed out"


def test_a_long_error_is_cut_between_characters(broker, ch):
    queue = broker.queue()
    broker.send(queue)
    fail(broker, queue, ch, "€" * 100_000)
    assert last_error(broker.take(queue)) == "€" * (8192 // 3)


def test_an_error_is_shortened_for_a_client_with_small_frames(broker, ch):
    queue = broker.queue()
    broker.send(queue)
    fail(broker, queue, ch, "e" * 8192)
    small = pika.ConnectionParameters("127.0.0.1", broker.server.amqp_port, frame_max=8192)
    with pika.BlockingConnection(small) as connection:
        assert 8000 < len(last_error(broker.take(queue, connection.channel()))) < 8192
    assert len(last_error(broker.take(queue))) == 8192


def test_a_note_counts_in_a_transaction(broker, api):
    queue, channel = broker.queue(), broker.channel(tx=True)
    broker.send(queue)
    fail(broker, queue, channel, "cannot parse", headers={"x-park": True})
    assert api.figures(queue) == (0, 0, 0)
    channel.tx_commit()
    assert api.peek(queue, "parked")[0]["last_error"] == "cannot parse"


def test_a_note_is_taken_while_publishers_are_blocked(server, broker):
    queue = broker.queue()
    broker.send(queue)
    server.flags = [*server.flags, "--disk-free-min", "1000TiB"]
    broker.restart()
    fail(broker, queue, broker.channel(confirm=True), "timed out")
    assert last_error(broker.take(queue)) == "timed out"


@pytest.mark.parametrize(
    ("key", "headers", "name"),
    [("one", None, "delivery tag"), ("1", {"x-park": "maybe"}, "x-park")],
)
def test_a_bad_note_is_refused_by_name(broker, key, headers, name):
    with refused(naming=name):
        broker.publish(FAILURE, key, "", headers)


def test_a_new_ttl_ends_a_message_that_a_note_made_wait(broker, ch, api):
    queue, dead = broker.dead_lettering()
    broker.send(queue)
    fail(broker, queue, ch, "busy", headers={"x-retry-after": HOUR})
    api.policy(queue, {"message-ttl": 1})
    assert broker.take(dead).reason == "expired"
