"""What AMQP 1.0 keeps of a message, and how one reads in the other protocol."""

import datetime
import uuid

import pytest
from proton import Described, byte, float32, int32, short, symbol, timestamp, ubyte, uint, ulong

from support.amqp10 import MODIFIED, REJECTED, described, encode
from support.sections import (
    DATA,
    SEQUENCE,
    VALUE,
    RawLink,
    odd_message,
    section,
)

QUORUM = {"x-queue-type": "quorum"}
ACCEPT, REJECT = described("accepted"), described("rejected")
ID = uuid.UUID("550e8400-e29b-41d4-a716-446655440000")
SECONDS = 1_700_000_000


@pytest.fixture
def raw(dial10):
    return RawLink(dial10())


@pytest.fixture
def to_091(broker, client10):
    def cross(*arguments, **fields):
        queue = broker.queue()
        client10.publish(f"/queues/{queue}", *arguments, **fields)
        return broker.take(queue)

    return cross


@pytest.fixture
def to_10(broker, client10):
    def cross(body=b"m", **props):
        queue = broker.queue()
        broker.publish("", queue, body, **props)
        return client10.receiver(f"/queues/{queue}").accept()

    return cross


@pytest.mark.parametrize("arguments", [None, QUORUM])
@pytest.mark.parametrize(
    "bare",
    [
        odd_message(),
        odd_message(b"", b"a" * 300_000, b"b" * 2_000_000),
        section(SEQUENCE, [1, "a"]) + section(SEQUENCE, []),
        section(VALUE, Described(symbol("mine"), {"a": [None]})),
    ],
    ids=["data", "large", "sequences", "value"],
)
def test_a_bare_message_is_kept_byte_for_byte_also_as_a_dead_letter(broker, raw, arguments, bare):
    queue, dead = broker.dead_lettering(arguments)
    raw.send(f"/queues/{queue}", bare)
    assert raw.receive(f"/queues/{queue}", REJECT)[1] == bare
    assert raw.receive(f"/queues/{dead}", ACCEPT)[1] == bare


def test_annotations_keep_their_types(broker, client10):
    queue = broker.queue()
    sent = {
        "x-a": ubyte(1),
        "x-b": symbol("s"),
        "x-c": ID,
        "x-d": timestamp(1234),
        "x-e": [ulong(1)],
    }
    client10.publish(f"/queues/{queue}", b"m", sent)
    got = client10.receiver(f"/queues/{queue}").accept().annotations
    assert {name: encode(got[name]) for name in sent} == {n: encode(v) for n, v in sent.items()}


def test_fields_become_properties(to_091):
    got = to_091(
        b"body",
        {"x-mine": "a", "x-basic-type": "kind"},
        durable=True,
        priority=7,
        ttl=60,
        id="id",
        user_id=b"guest",
        reply_to="/queues/a%20b",
        correlation_id="c",
        content_type="text/plain",
        content_encoding="none",
        creation_time=SECONDS + 0.5,
        group_id="group",
    )
    expected = {"delivery_mode": 2, "priority": 7, "expiration": "60000", "message_id": "id"}
    expected |= {"user_id": "guest", "reply_to": "a b", "correlation_id": "c", "type": "kind"}
    expected |= {"content_type": "text/plain", "content_encoding": "none", "app_id": "group"}
    expected |= {"timestamp": SECONDS}
    assert {name: getattr(got.props, name) for name in expected} == expected
    assert (got.body, got.props.headers["x-mine"]) == (b"body", "a")


def test_properties_become_fields(to_10):
    props = {"delivery_mode": 2, "priority": 7, "expiration": "60000", "message_id": "id"}
    props |= {"user_id": "guest", "reply_to": "a b", "correlation_id": ID.urn, "type": "kind"}
    props |= {"content_type": "text/plain", "content_encoding": "none", "app_id": "group"}
    got = to_10(b"body", timestamp=SECONDS, **props)
    expected = {"durable": True, "priority": 7, "ttl": 60, "id": "id", "user_id": b"guest"}
    expected |= {"reply_to": "/queues/a%20b", "correlation_id": ID, "group_id": "group"}
    expected |= {"content_type": "text/plain", "content_encoding": "none", "creation_time": SECONDS}
    assert {name: getattr(got, name) for name in expected} == expected
    assert (bytes(got.body), got.annotations["x-basic-type"]) == (b"body", "kind")


def test_application_properties_become_headers(to_091):
    numbers = [byte(-1), ubyte(2), short(-3), int32(4), uint(5), 6, ulong(7)]
    sent = {f"n{number}": number for number in numbers} | {"t": True, "s": "é", "y": symbol("y")}
    got = to_091(properties=sent | {"at": timestamp(SECONDS * 1000 + 999), "f": float32(2)})
    assert {name: got.props.headers[name] for name in sent} == sent
    moment = got.props.headers["at"].replace(tzinfo=datetime.UTC)
    assert (moment.timestamp(), got.props.headers["f"]) == (SECONDS, 2)


def test_headers_become_annotations_or_application_properties(to_10):
    simple = {"n": 1, "big": 1 << 40, "s": "é", "t": True, "none": None, "b": b"\xff"}
    nested = {"x-table": {"a": 1}, "x-array": [1, "a"]}
    got = to_10(headers=simple | nested | {"table": {"a": 1}, "array": [1]})
    assert got.properties == simple
    assert {name: got.annotations[name] for name in nested} == nested


@pytest.mark.parametrize(
    ("given", "text", "header"),
    [
        (ID, ID.urn, None),
        (ulong(7), "7", None),
        (b"\xff", None, b"\xff"),
        ("a" * 256, None, "a" * 256),
    ],
    ids=["uuid", "ulong", "binary", "long"],
)
def test_ids_become_text_or_else_headers(to_091, given, text, header):
    props = to_091(id=given, correlation_id=given).props
    assert (props.message_id, props.correlation_id) == (text, text)
    headers = props.headers or {}
    assert (headers.get("x-message-id"), headers.get("x-correlation-id")) == (header, header)


def test_data_sections_are_joined(broker, raw):
    queue = broker.queue()
    raw.send(f"/queues/{queue}", section(DATA, b"one") + section(DATA, b"two"))
    assert broker.take(queue).body == b"onetwo"


def test_another_body_stays_encoded_and_turns_back(to_091, to_10):
    got = to_091({"a": [1]})
    assert (got.props.type, got.body) == ("amqp-1.0", section(VALUE, {"a": [1]}))
    assert to_10(got.body, type="amqp-1.0").body == {"a": [1]}


def test_x_cc_routes_and_a_headers_exchange_reads_application_properties(broker, client10):
    first, second = broker.queue(), broker.queue()
    client10.publish(f"/queues/{first}", b"m", {"x-cc": [second]})
    assert broker.take(second).props.headers["CC"] == [second]

    exchange = broker.exchange("headers")
    queue = broker.queue(bind=(exchange, "", {"x-match": "all", "colour": "red"}))
    client10.send(f"/exchanges/{exchange}", b"no", properties={"colour": "blue"})
    client10.publish(f"/exchanges/{exchange}", b"yes", properties={"colour": "red"})
    assert broker.take(queue).body == b"yes"


def test_a_death_is_told_in_each_protocols_way(broker, client10):
    queue, dead = broker.dead_lettering()
    receiver = client10.receiver(f"/queues/{queue}")
    for _ in range(2):
        client10.publish(f"/queues/{queue}", ttl=60)
        receiver.settle(receiver.take(), REJECTED)
    expected = {"queue": queue, "reason": "rejected", "count": 1, "exchange": ""}

    [death] = broker.take(dead).props.headers["x-death"]
    assert death.items() >= (expected | {"original-expiration": "60000"}).items()
    got = client10.receiver(f"/queues/{dead}").accept()
    [death] = got.annotations["x-opt-deaths"].elements
    assert death.items() >= (expected | {"ttl": 60000}).items()
    assert death["routing-keys"].elements == (queue,)
    assert death["first-time"] == death["last-time"]
    assert (got.annotations["x-first-death-queue"], got.ttl) == (queue, 0)


def test_the_annotations_of_modified_are_merged(broker, client10):
    queue = broker.queue(QUORUM)
    client10.publish(f"/queues/{queue}", b"m", {"x-a": 1, "x-b": 1})
    receiver = client10.receiver(f"/queues/{queue}")
    receiver.settle(receiver.take(), MODIFIED, failed=True, annotations={"x-b": 2, "x-c": 2})
    receiver.settle(receiver.take(), MODIFIED, annotations={"x-c": 3})
    got = receiver.accept()
    assert ([got.annotations[f"x-{name}"] for name in "abc"], got.delivery_count) == ([1, 2, 3], 1)
