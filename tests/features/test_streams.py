"""Streams: exact retention, restarts, copies from another broker, and Waybill's other features."""

import os
from datetime import UTC, datetime

import kombu
import pytest

from features.clock import recurring
from features.kit import (
    DEDUP_KEY,
    DELAY,
    HOUR,
    KEY,
    PUBLISH_ID,
    Inbox,
    bodies,
    now,
    on_time,
    payloads,
    publish,
    refused,
)
from support.waiting import eventually

pytestmark = pytest.mark.http

STREAM = {"x-queue-type": "stream"}
OFFSET, ARRIVED, MOVING = "x-stream-offset", "x-stream-time", {"x-moving": True}


class Reader(Inbox):
    def __init__(self, broker, stream, start="first", arguments=None, prefetch=10_000):
        self.channel, self._unread = broker.channel(), []
        self.channel.basic_qos(prefetch_count=prefetch)
        arguments = {OFFSET: start} | (arguments or {})
        self.channel.basic_consume(stream, self._record, arguments=arguments)


def offsets(messages):
    return [message.headers[OFFSET] for message in messages]


def span(api, stream):
    found = api.get("queues", "/", stream)
    return found["first_offset"], found["next_offset"], found["messages"]


def send_many(broker, stream, texts):
    channel = broker.channel(tx=True)
    for text in texts:
        publish(channel, "", stream, text)
    channel.tx_commit()


@pytest.mark.parametrize(
    "arguments",
    [
        {"x-group-by": "routing_key"},
        {"x-group-rate": "1/s"},
        {"x-delivery-rate": "5/s"},
        {"x-max-in-flight": 5},
        {"x-breaker-failures": 5},
        {"x-retry-schedule": "1s"},
        {"x-on-reject": "park"},
        {"x-stream-filter-size-bytes": 3},
    ],
    ids=lambda arguments: next(iter(arguments)),
)
def test_stream_refuses_what_could_do_nothing(broker, arguments):
    with refused(next(iter(arguments))):
        broker.queue(STREAM | arguments)


def test_bad_reader_arguments_are_named(broker):
    stream = broker.queue(STREAM)
    for name, value in (
        (OFFSET, True),
        (OFFSET, "soon"),
        ("x-stream-filter", 5),
        ("x-stream-filter", []),
        ("x-stream-filter", ["a", 5]),
        ("x-stream-match-unfiltered", "maybe"),
    ):
        with refused(name):
            Reader(broker, stream, arguments={name: value})


@pytest.mark.parametrize("how", ["SIGKILL", "SIGTERM"])
def test_transient_messages_and_their_offsets_outlast_a_restart(broker, api, how):
    stream = broker.queue(STREAM)
    for text in "abc":
        broker.send(stream, text, delivery_mode=1)
    Reader(broker, stream).exactly(3)
    broker.restart(how)
    broker.send(stream, "d")
    messages = Reader(broker, stream, -5).exactly(4)
    assert (bodies(messages), offsets(messages)) == (list("abcd"), [0, 1, 2, 3])
    assert not any(message.method.redelivered for message in messages)
    assert span(api, stream) == (0, 4, 4)


def test_size_limit_is_exact_and_a_reader_that_keeps_up_misses_nothing(broker, api):
    stream = broker.queue(STREAM | {"x-max-length-bytes": 35})
    live = Reader(broker, stream)
    send_many(broker, stream, [f"{number:010}" for number in range(100)])
    assert offsets(live.exactly(100)) == list(range(100))
    eventually(lambda: span(api, stream), (97, 100, 3))
    assert offsets(Reader(broker, stream, 5).exactly(3)) == [97, 98, 99]


def test_age_limit_is_exact_and_an_emptied_stream_goes_on_counting(clock):
    broker, api = clock.broker, clock.api
    stream = broker.queue(STREAM | {"x-max-age": "1h"})
    broker.send(stream, "old")
    clock.advance("30m")
    broker.send(stream, "new")
    clock.advance("29m")
    assert span(api, stream) == (0, 2, 2)
    clock.advance("1m 1s")
    assert span(api, stream) == (1, 2, 1)
    clock.restart("2030-01-08 00:00")
    eventually(lambda: span(api, stream), (2, 2, 0))
    clock.restart("2030-01-08 00:00", "SIGTERM")
    broker.send(stream, "later")
    assert offsets(Reader(broker, stream).exactly(1)) == [2]


def test_policies_cover_what_is_there_and_the_lowest_size_wins(clock):
    broker, api = clock.broker, clock.api
    stream = broker.queue(STREAM | {"x-max-length-bytes": 8})
    send_many(broker, stream, "0123456789")
    clock.advance("1m")
    assert span(api, stream) == (2, 10, 8)
    for kind, definition, left in (
        ("policies", {"max-length-bytes": 6}, 6),
        ("operator-policies", {"max-length-bytes": 4}, 4),
        ("policies", {"max-age": "30s"}, 0),
    ):
        api.put(kind, "/", "p", pattern=".", definition=definition, **{"apply-to": "streams"})
        eventually(lambda: span(api, stream), (10 - left, 10, left))
    bad = api.call("PUT", "policies", "/", "p", json={"pattern": "", "definition": {"max-age": 5}})
    assert bad.status_code == 400 and "max-age" in bad.text


def test_retention_gives_the_disk_back(broker, api):
    def mebibytes():
        files = (broker.server.directory / "data").glob("*.log")
        return sum(os.path.getsize(file) for file in files if file.exists()) >> 20

    stream = broker.queue(STREAM)
    for _ in range(160):
        broker.send(stream, "x" * 2**20)
    assert mebibytes() >= 160
    api.policy(stream, {"max-length-bytes": 2**20})
    eventually(lambda: mebibytes() < 80, True, timeout=30, interval=0.2)
    assert offsets(Reader(broker, stream).exactly(1)) == [159]


def test_seek_by_time_is_exact_in_a_long_stream_also_after_a_restart(clock):
    broker, starts = clock.broker, []
    stream = broker.queue(STREAM)
    for _ in range(4):
        starts.append(datetime.fromtimestamp(clock.now() // 1000 - 60, UTC))
        send_many(broker, stream, ["m"] * 300)
        clock.advance("1h")
    for _ in range(2):
        firsts = [Reader(broker, stream, at, prefetch=1).next() for at in [*starts, "150m"]]
        assert offsets(firsts) == [0, 300, 600, 900, 600]
        clock.restart("2030-01-07 04:10", "SIGTERM")


def test_reader_that_falls_behind_retention_goes_on_at_the_front(broker, api):
    stream = broker.queue(STREAM)
    send_many(broker, stream, "abcdef")
    reader = Reader(broker, stream, prefetch=1)
    held = reader.next()
    api.policy(stream, {"max-length-bytes": 2})
    broker.wait_depth(stream, 2)
    reader.settle(held, "ack")
    assert offsets([held, reader.next()]) == [0, 4]


def test_delayed_messages_get_their_offsets_when_they_are_due(broker):
    exchange = broker.delayed_exchange()
    stream = broker.queue(STREAM, bind=(exchange, "k"))
    reader = Reader(broker, stream)
    sent = broker.send(stream, "header", {DELAY: 400})
    broker.publish(exchange, "k", "exchange", {"x-delay": 800})
    broker.send(stream, "cancelled", {DELAY: HOUR, KEY: "k"})
    broker.send(stream, "now")
    assert broker.cancel("", stream, "k") == "ack"
    messages = reader.exactly(3)
    assert (bodies(messages), offsets(messages)) == (["now", "header", "exchange"], [0, 1, 2])
    on_time(messages[1].at, sent + 400)


def test_recurring_message_adds_a_run_each_time(clock):
    stream = clock.broker.queue(STREAM)
    clock.broker.send(stream, "tick", recurring("@hourly"))
    clock.advance("3h")
    assert offsets(Reader(clock.broker, stream).exactly(3)) == [0, 1, 2]


def test_duplicates_take_no_offset(broker):
    stream = broker.queue(STREAM | {"x-dedup-window": "1h"})
    for text, headers in zip("aabb", [{DEDUP_KEY: "k"}] * 2 + [{PUBLISH_ID: "p"}] * 2, strict=True):
        broker.send(stream, text, headers)
    messages = Reader(broker, stream).exactly(2)
    assert (bodies(messages), offsets(messages)) == (["a", "b"], [0, 1])


def test_stream_is_searched_traced_and_moved_into_but_never_out_of(broker, api):
    stream, queue = broker.queue(STREAM | {"x-track": "1h"}), broker.queue()
    broker.send(stream, "first", message_id="id")
    broker.send(queue, "second")
    assert api.act(queue, "ready/move", to=stream) == 1
    items = api.peek(stream, "ready", limit=1)
    assert (payloads(items), [item["offset"] for item in items]) == (["first", "second"], [0, 1])
    assert payloads(api.get("queues", "/", stream, "messages", match="sec")["items"]) == ["second"]
    reader = Reader(broker, stream)
    reader.settle(reader.next(), "ack")
    api.trace("id", "published", "delivered", "acked")
    assert [copy["state"] for copy in api.get("trace", "/", "id")["copies"]] == ["ready"]
    for action, body in (
        ("ready/move", {"to": queue}),
        ("ready/discard", {}),
        ("dead-letters/replay", {}),
    ):
        response = api.call("POST", "queues", "/", stream, *action.split("/"), json=body)
        assert response.status_code == 400 and "stream" in response.text
    assert span(api, stream) == (0, 2, 2)


def test_pause_holds_readers_back(broker, api):
    stream = broker.queue(STREAM)
    reader = Reader(broker, stream)
    api.put("queues", "/", stream, "pause")
    broker.send(stream)
    reader.quiet()
    api.put("queues", "/", stream, "resume")
    assert offsets(reader.exactly(1)) == [0]


def test_answers_in_a_transaction_give_credit_at_the_commit(broker):
    stream = broker.queue(STREAM)
    send_many(broker, stream, "abcd")
    reader = Reader(broker, stream, prefetch=2)
    reader.channel.tx_select()
    for message, how in zip(reader.exactly(2), ("ack", "nack"), strict=True):
        reader.settle(message, how)
    reader.quiet()
    reader.channel.tx_commit()
    assert bodies(reader.exactly(2)) == ["c", "d"]


def test_large_body_is_shared_with_a_queue_and_outlasts_its_ack(broker):
    exchange, body = broker.exchange("fanout"), os.urandom(3_000_000).hex()
    stream, queue = (broker.queue(kind, bind=(exchange, "")) for kind in (STREAM, None))
    broker.publish(exchange, "", body)
    assert broker.take(queue).body == body
    broker.restart()
    assert Reader(broker, stream).next().body == body


def test_damaged_message_is_parked_and_leaves_a_gap(broker, api):
    stream = broker.queue(STREAM)
    for text in ("before", "the damaged one" * 2000, "after"):
        broker.send(stream, text)
    broker.server.stop("SIGTERM")
    (segment,) = (
        p for p in broker.server.directory.glob("data/*.log") if b"damaged" in p.read_bytes()
    )
    segment.write_bytes(segment.read_bytes().replace(b"the damaged one", b"\0" * 15, 100))
    broker.start()
    assert offsets(Reader(broker, stream).exactly(2)) == [0, 2]
    assert [item["reason"] for item in api.peek(stream, "parked")] == ["damaged"]


def test_moving_publish_keeps_its_offset_time_and_address(broker, api):
    stream = broker.queue(STREAM | {"x-max-length-bytes": 1000})
    then = int(now()) - HOUR
    address = {"x-stream-exchange": "events", "x-stream-routing-key": "a.b"}
    kept = {DELAY: HOUR, "x-schedule-cron": "never", "own": 1}
    broker.send(stream, "a", MOVING | {OFFSET: 7, ARRIVED: then} | address | kept)
    broker.send(stream, "b", MOVING | {OFFSET: 9, ARRIVED: then - 5})
    broker.send(stream, "c", MOVING | {OFFSET: 2**40, ARRIVED: then + 2 * HOUR})
    assert broker.offer("", stream, "again", MOVING | {OFFSET: 2**40}) == "nack"
    broker.restart()
    broker.send(stream, "d", {OFFSET: 0})
    a, b, c, d = Reader(broker, stream, arguments=MOVING).exactly(4)
    assert a.headers == kept | {OFFSET: 7, ARRIVED: then}
    assert (a.method.exchange, a.method.routing_key) == ("events", "a.b")
    assert (b.headers, b.method.routing_key) == ({OFFSET: 9, ARRIVED: then}, stream)
    assert then < c.headers[ARRIVED] <= d.headers[ARRIVED] <= now()
    assert span(api, stream) == (7, 2**40 + 2, 4)
    assert [Reader(broker, stream, start).next().body for start in (8, 10, "30m")] == list("bcc")
    assert ARRIVED not in Reader(broker, stream).next().headers


def test_bad_moving_headers_are_named_but_mean_nothing_to_a_queue(broker):
    stream, queue = broker.queue(STREAM), broker.queue()
    for name, value in ((OFFSET, -1), (OFFSET, "5"), (ARRIVED, "x"), ("x-stream-exchange", 5)):
        with refused(name):
            publish(
                broker.channel(confirm=True), "", stream, "m", MOVING | {OFFSET: 1, name: value}
            )
    broker.send(queue, "m", MOVING | {OFFSET: -1})
    assert broker.take(queue).headers == {OFFSET: -1}


def test_definitions_and_commands_carry_streams(broker, api, waybill):
    variables = {"WAYBILL_API": broker.server.api_url}
    api.get("overview")
    waybill("queues", "declare", "log", "x-queue-type=stream", "x-max-age=7D", variables=variables)
    waybill("policy", "set", "p", "log", "max-age=1D", "--apply-to", "streams", variables=variables)
    definitions = api.get("definitions")
    assert api.call("DELETE", "queues", "/", "log").ok
    assert api.call("POST", "definitions", json=definitions).ok
    found = api.get("queues", "/", "log")
    assert (found["type"], found["arguments"]["x-max-age"], found["policy"]) == (
        "stream",
        "7D",
        "p",
    )


def test_consume_command_starts_where_it_is_told(broker, waybill):
    stream = broker.queue(STREAM)
    send_many(broker, stream, "abcd")
    consume = ("consume", stream, "--broker", broker.server.amqp_url, "--count", 2, "--from")
    assert [waybill(*consume, start).stdout for start in ("first", 1)] == ["a\nb\n", "b\nc\n"]
    assert OFFSET in waybill(*consume, "soon", status=1).stderr


def test_repair_keeps_offsets_also_of_a_stream_that_is_empty(broker, api, waybill):
    kept, emptied = broker.queue(STREAM), broker.queue(STREAM | {"x-max-length-bytes": 0})
    for stream in (kept, emptied):
        broker.send(stream, "a", MOVING | {OFFSET: 300})
    broker.wait_depth(emptied, 0)
    broker.server.stop("SIGTERM")
    data, repaired = (broker.server.directory / name for name in ("data", "repaired"))
    waybill("repair", "--data", data, "--into", repaired)
    broker.server.flags = ["--data", str(repaired)]
    broker.start()
    assert (span(api, kept), span(api, emptied)) == ((300, 301, 1), (301, 301, 0))
    assert Reader(broker, kept, "1h").next().body == "a"


def test_kombu_reads_a_fanout_stream_as_openstack_does(broker):
    with kombu.Connection(broker.server.amqp_url) as connection:
        channel, seen = connection.channel(), []
        channel.basic_qos(0, 1, False)
        queue = kombu.Queue(
            "topic_fanout",
            kombu.Exchange("topic_fanout", "fanout", durable=True),
            queue_arguments=STREAM | {"x-max-age": "1800s"},
            consumer_arguments={OFFSET: "first"},
        )

        def on_message(message):
            seen.append(message.headers[OFFSET])
            message.ack()

        with kombu.Consumer(channel, [queue], on_message=on_message):
            for _ in range(3):
                broker.publish("topic_fanout", "")
                connection.drain_events(timeout=10)
    assert seen == [0, 1, 2]
