"""Handshake, login, vhost selection and heartbeats."""

import time

import pytest
from pika import spec

from compat.kit import channel_error, unique
from support.waiting import DEADLINE
from support.wire import HEARTBEAT, PROTOCOL_HEADER, Frame


def as_bytes(text):
    """Whether pika decodes a long string depends on its version."""
    return text if isinstance(text, bytes) else text.encode()


def test_start_offers_version_mechanisms_and_capabilities(dial):
    start = dial().greet()
    assert (start.version_major, start.version_minor) == (0, 9)
    assert {b"PLAIN", b"AMQPLAIN"} <= set(as_bytes(start.mechanisms).split())
    assert b"en_US" in as_bytes(start.locales).split()
    assert {"product", "version"} <= start.server_properties.keys()
    offered = {name for name, on in start.server_properties["capabilities"].items() if on is True}
    assert offered >= {
        "authentication_failure_close",
        "basic.nack",
        "connection.blocked",
        "consumer_cancel_notify",
        "consumer_priorities",
        "direct_reply_to",
        "exchange_exchange_bindings",
        "per_consumer_qos",
        "publisher_confirms",
    }


def test_tune_proposes_the_usual_limits(dial):
    tune = dial().log_in()
    assert (tune.channel_max, tune.frame_max, tune.heartbeat) == (2047, 131072, 60)


def test_unsupported_protocol_version_gets_a_supported_header_then_eof(dial):
    wire = dial()
    wire.sock.sendall(b"AMQP\x00\x00\x09\x07")
    assert wire.stream.read(8) == PROTOCOL_HEADER
    assert wire.frame() is None


@pytest.mark.parametrize("wrong", ["user", "password"])
def test_bad_login_is_refused_with_403(dial, wrong):
    close = dial().log_in(**{wrong: unique("wrong")})
    assert isinstance(close, spec.Connection.Close)
    assert close.reply_code == 403
    assert close.reply_text.startswith(
        "ACCESS_REFUSED - Login was refused using authentication mechanism PLAIN"
    )


def test_unknown_vhost_is_refused_with_530(dial):
    wire, vhost = dial(), unique("vhost")
    close = wire.enter(wire.log_in(), vhost=vhost)
    assert isinstance(close, spec.Connection.Close)
    assert (close.reply_code, close.class_id, close.method_id) == (530, 10, 40)
    assert close.reply_text == f"NOT_ALLOWED - vhost {vhost} not found"


def test_heartbeats_keep_an_idle_connection_open(dial):
    wire = dial().open(heartbeat=1)
    until = time.monotonic() + 3.5
    while time.monotonic() < until:
        assert wire.frame() == Frame(HEARTBEAT, 0, b"")
        wire.send_frame(HEARTBEAT, 0, b"")


def test_silent_client_is_dropped_and_its_delivery_requeued(broker, dial):
    queue = broker.queue()
    broker.fill(queue, "a")
    wire = dial().open(heartbeat=1)
    started = time.monotonic()
    wire.call(spec.Basic.Get(queue=queue), spec.Basic.GetOk)
    wire.content()
    while frame := wire.frame():
        assert frame.kind == HEARTBEAT
        assert time.monotonic() - started < DEADLINE
    assert time.monotonic() - started >= 1
    assert broker.take(queue).method.redelivered is True


def test_closing_handshake_is_answered(wire):
    assert isinstance(wire.call(spec.Channel.Close(200, "", 0, 0), object), spec.Channel.CloseOk)
    reply = wire.call(spec.Connection.Close(200, "", 0, 0), object, channel=0)
    assert isinstance(reply, spec.Connection.CloseOk)


def test_channel_error_leaves_other_channels_working(broker, ch):
    queue, sibling = broker.queue(), ch.connection.channel()
    with channel_error(404, "NOT_FOUND"):
        ch.queue_declare(unique("missing"), passive=True)
    sibling.basic_publish("", queue, "still here")
    assert broker.take(queue).body == b"still here"
