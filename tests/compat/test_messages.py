"""Properties, headers and bodies arrive exactly as they were sent."""

import random

import pika
import pytest

from compat.kit import USER, channel_error
from support.waiting import sync
from support.wire import typed_headers

FIELDS = {
    "integers": {
        "int8": ("b", -128),
        "uint8": ("B", 255),
        "int16": ("s", -32768),
        "uint16": ("u", 65535),
        "int32": ("I", -(2**31)),
        "uint32": ("i", 2**32 - 1),
        "int64": ("l", -(2**63)),
        "small int64": ("l", 1),
    },
    "other scalars": {
        "yes": ("t", True),
        "no": ("t", False),
        "float": ("f", 1.5),
        "double": ("d", 0.1),
        "decimal": ("D", (2, 1999)),
        "timestamp": ("T", 1_600_000_000),
        "void": ("V", None),
    },
    "strings": {"empty": ("S", ""), "城市": ("S", "暴雨" * 200), "bytes": ("x", b"\x00\xff\xce")},
    "containers": {
        "empty array": ("A", []),
        "empty table": ("F", {}),
        "nested": ("A", [("I", 1), ("S", "two"), ("F", {"three": ("A", [("V", None)])})]),
    },
}


def test_every_basic_property_round_trips(broker):
    sent = {
        "content_type": "application/json",
        "content_encoding": "UTF-8",
        "headers": {"__TypeId__": "com.example.Notice"},
        "delivery_mode": 2,
        "priority": 7,
        "correlation_id": "c-1",
        "reply_to": "replies",
        "expiration": "600000",
        "message_id": "m-1",
        "timestamp": 1_600_000_000,
        "type": "notice.sent",
        "user_id": USER,
        "app_id": "notifier",
        "cluster_id": "east",
    }
    queue = broker.queue()
    broker.fill(queue, "a", **sent)
    assert vars(broker.take(queue).props) == sent


def test_bare_empty_message_gains_no_properties_and_no_body_frame(broker, wire):
    queue = broker.queue()
    broker.fill(queue, [""])
    assert wire.get(queue) == (b"\x00\x00", [])
    broker.fill(queue, "a")
    assert wire.get(queue).chunks == [b"a"]


@pytest.mark.parametrize("family", FIELDS)
def test_header_fields_keep_their_value_and_type(broker, wire, family):
    queue = broker.queue()
    wire.publish("", queue, headers=FIELDS[family])
    broker.wait_depth(queue, 1)
    assert typed_headers(wire.get(queue).properties) == FIELDS[family]


@pytest.mark.parametrize("size", [131072 - 7, 3_000_000])
def test_multi_frame_body_round_trips(broker, size):
    queue, body = broker.queue(), random.Random(size).randbytes(size)
    broker.publish("", queue, body, delivery_mode=2)
    intact = broker.take(queue).body == body
    assert intact


def test_body_is_split_to_the_frame_size_the_receiver_negotiated(broker, dial):
    queue, body = broker.queue(), bytes(range(256)) * 200
    broker.publish("", queue, body)
    chunks = dial().open(frame_max=8192).get(queue).chunks
    assert max(map(len, chunks)) <= 8192 - 8
    assert b"".join(chunks) == body


def test_chinese_names_keys_and_bodies(broker):
    exchange = broker.exchange("topic", label="天气预警")
    queue = broker.queue(label="短信队列", bind=(exchange, "预警.*"))
    broker.publish(exchange, "预警.台风", "请关好门窗")
    message = broker.take(queue)
    assert (message.method.exchange, message.method.routing_key) == (exchange, "预警.台风")
    assert message.body.decode() == "请关好门窗"


def test_user_id_must_be_the_logged_in_user(broker, ch):
    text = f"user_id property set to 'someone-else' but authenticated user was '{USER}'"
    with channel_error(406, f"PRECONDITION_FAILED - {text}"):
        ch.basic_publish("", broker.queue(), "m", pika.BasicProperties(user_id="someone-else"))
        sync(ch)
