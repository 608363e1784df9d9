"""The limits, at the default settings. A refusal may name its limit by value or in words."""

import contextlib
import http.client
import re
import struct

import pytest
from pika import spec

from features.kit import now, on_time
from support.wire import HEADER, METHOD, encode_table

MIB = 1 << 20
CLOSE = (spec.Channel.Close, spec.Connection.Close)


def names(text, pattern):
    assert re.search(pattern, text, re.IGNORECASE), text


def test_an_oversized_message_is_refused_before_its_body_is_sent(broker, wire):
    wire.send(spec.Basic.Publish(routing_key=broker.queue()))
    wire.send_frame(HEADER, 1, struct.pack(">HHQH", 60, 0, 128 * MIB + 1, 0))
    close = wire.expect(spec.Channel.Close)
    assert close.reply_code == 406
    names(close.reply_text, "134217728|128 ?MiB|message.size")


def test_an_oversized_frame_ends_only_its_own_connection(broker, wire):
    queue = broker.queue()
    assert wire.frame_max == 128 * 1024
    wire.frame_max += 1024
    with contextlib.suppress(ConnectionError):
        wire.publish("", queue, bytes(wire.frame_max - 8))
    close = wire.expect(spec.Connection.Close)
    assert close.reply_code == 501
    names(close.reply_text, "1310[67]|128 ?KiB|frame.(max|size|too)")
    assert broker.depth(queue) == 0


def test_tables_nest_only_so_deep(wire):
    def declare(depth):
        table = {}
        for _ in range(depth):
            table = {"inner": ("F", table)}
        # pika will not encode so deep a table, so it goes in place of the empty one at the end.
        method = spec.Queue.Declare(queue=f"q{depth}", durable=True, arguments={})
        payload = struct.pack(">I", method.INDEX) + b"".join(method.encode())
        wire.send_frame(METHOD, 1, payload[:-4] + encode_table(table))

    declare(62)
    wire.expect(spec.Queue.DeclareOk)
    declare(66)
    names(wire.expect(CLOSE).reply_text, "64|nest")


def test_a_connection_has_2047_channels_and_no_more(dial):
    wire = dial()
    tune = wire.log_in()
    assert tune.channel_max == 2047
    wire.enter(tune)
    for channel in range(1, 2048):
        wire.call(spec.Channel.Open(), spec.Channel.OpenOk, channel)
    close = wire.call(spec.Channel.Open(), spec.Connection.Close, 2048)
    names(close.reply_text, "2,?047|channel.max")


def test_an_unfinished_handshake_is_dropped_after_ten_seconds(dial):
    started, wire = now(), dial()
    wire.sock.settimeout(20)
    wire.greet()
    wire.frame()  # connection.close, or the end of the stream
    on_time(now(), started + 10_000)


@pytest.mark.http
def test_an_oversized_http_body_is_refused_before_it_is_sent(api):
    api.get("overview")
    client = http.client.HTTPConnection("127.0.0.1", api.server.http_port, timeout=10)
    headers = {
        "Authorization": "Basic Z3Vlc3Q6Z3Vlc3Q=",  # guest:guest
        "Content-Type": "application/json",
        "Content-Length": str(64 * MIB + 1),
    }
    with contextlib.closing(client):
        client.request("POST", "/api/definitions", headers=headers)
        response = client.getresponse()
        assert response.status in (400, 413)
        names(response.read().decode(), "67108864|64 ?MiB|body")
