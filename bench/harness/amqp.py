"""A small AMQP 0-9-1 client whose frames are plain bytes.

A scenario can therefore encode a message once and send it a million times, or interleave frames in
a way that no library would.
"""

import contextlib
import socket
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.processes import Failure

Table = Mapping[str, int | str]
Method = tuple[int, int]

METHOD, HEADER, BODY = 1, 2, 3
FRAME_MAX = 128 * 1024
BODY_FRAME_BYTES = FRAME_MAX - 8
CLOSES = ((10, 50), (20, 40))
DECLARE_OK, PURGE_OK, DELETE_OK = (50, 11), (50, 31), (50, 41)
QOS_OK, DELIVER, ACK, NACK = (60, 11), (60, 60), (60, 80), (60, 120)

# Starts each body, so that deliveries can be counted without parsing their frames.
MARK = b"<a bench message"


class Refusal(Failure):
    """The broker turned a request down, and this is the reason that it gave."""


def short(text: str) -> bytes:
    return bytes([len(text.encode())]) + text.encode()


def long(data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + data


def table(fields: Table | None) -> bytes:
    def value(of: int | str) -> bytes:
        return b"l" + struct.pack(">q", of) if isinstance(of, int) else b"S" + long(of.encode())

    return long(b"".join(short(name) + value(of) for name, of in (fields or {}).items()))


def frame(kind: int, channel: int, payload: bytes) -> bytes:
    return struct.pack(">BH", kind, channel) + long(payload) + b"\xce"


def method(which: Method, arguments: bytes = b"", channel: int = 1) -> bytes:
    return frame(METHOD, channel, struct.pack(">HH", *which) + arguments)


def declare(queue: str, arguments: Table | None = None) -> bytes:
    """A durable queue. Like `bind` and `consume`, it asks for no answer."""
    return method((50, 10), b"\0\0" + short(queue) + b"\x12" + table(arguments))


def bind(queue: str, exchange: str, key: str = "") -> bytes:
    names = short(queue) + short(exchange) + short(key)
    return method((50, 20), b"\0\0" + names + b"\1" + table(None))


def consume(queue: str, auto_ack: bool, arguments: Table | None = None) -> bytes:
    flags = b"\x0a" if auto_ack else b"\x08"
    return method((60, 20), b"\0\0" + short(queue) + short(queue) + flags + table(arguments))


def qos(prefetch: int) -> bytes:
    return method((60, 10), struct.pack(">IHB", 0, prefetch, 0))


def ack_all() -> bytes:
    return method(ACK, struct.pack(">Q?", 0, True))


def reject(tag: int, requeue: bool) -> bytes:
    return method((60, 90), struct.pack(">Q?", tag, requeue))


def body_of(size: int) -> bytes:
    return MARK.ljust(size, b".")


@dataclass
class Message:
    key: str
    body: bytes = MARK
    exchange: str = ""
    headers: Table | None = None
    persistent: bool = True
    ttl_ms: int | None = None

    def frames(self, channel: int = 1) -> Iterator[bytes]:
        yield method((60, 40), b"\0\0" + short(self.exchange) + short(self.key) + b"\0", channel)
        flags, properties = 0x1000, b"\2" if self.persistent else b"\1"
        if self.headers:
            flags, properties = flags | 0x2000, table(self.headers) + properties
        if self.ttl_ms is not None:
            flags, properties = flags | 0x0100, properties + short(str(self.ttl_ms))
        yield frame(
            HEADER, channel, struct.pack(">HHQH", 60, 0, len(self.body), flags) + properties
        )
        for start in range(0, len(self.body), BODY_FRAME_BYTES):
            yield frame(BODY, channel, self.body[start : start + BODY_FRAME_BYTES])

    def encode(self) -> bytes:
        return b"".join(self.frames())


@dataclass
class Frame:
    method: Method | None  # None for a message's header and body.
    payload: bytes


class Client:
    """A connection as guest, with channel 1 open. A silence of `timeout` seconds is an OSError."""

    def __init__(self, port: int, vhost: str = "/", timeout: float = 120) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = bytearray()
        self.call(b"AMQP\0\0\x09\x01", (10, 10))
        login = table(None) + short("PLAIN") + long(b"\0guest\0guest") + short("en_US")
        self.call(method((10, 11), login, 0), (10, 30))
        self.send(method((10, 31), struct.pack(">HIH", 2047, FRAME_MAX, 0), 0))
        self.call(method((10, 40), short(vhost) + b"\0\0", 0), (10, 41))
        self.open_channel(1)

    def open_channel(self, channel: int) -> None:
        self.call(method((20, 10), b"\0", channel), (20, 11))

    def select_confirms(self) -> None:
        self.call(method((85, 10), b"\0"), (85, 11))

    def close(self) -> None:
        """Without a goodbye, as when a process dies."""
        self.socket.close()

    def send(self, frames: bytes) -> None:
        try:
            self.socket.sendall(frames)
        except ConnectionError:
            # The broker may have said why before it hung up.
            with contextlib.suppress(OSError):
                self.expect(CLOSES[0])
            raise

    def receive(self) -> None:
        """Waits for more input, which `take_frame` then hands out."""
        self._input += self._read()

    def take_frame(self) -> Frame | None:
        if len(self._input) < 8:
            return None
        kind, _channel, size = struct.unpack_from(">BHI", self._input)
        if len(self._input) < size + 8:
            return None
        payload = bytes(self._input[7 : 7 + size])
        del self._input[: size + 8]
        if kind != METHOD:
            return Frame(None, payload)
        which = struct.unpack_from(">HH", payload)
        if which in CLOSES:
            raise Refusal(payload[7 : 7 + payload[6]].decode(errors="replace"))
        return Frame(which, payload[4:])

    def next_frame(self) -> Frame:
        while (taken := self.take_frame()) is None:
            self.receive()
        return taken

    def expect(self, which: Method) -> bytes:
        """Skips to the next such method, and returns its arguments."""
        while (taken := self.next_frame()).method != which:
            pass
        return taken.payload

    def call(self, request: bytes, answer: Method) -> bytes:
        self.send(request)
        return self.expect(answer)

    def depth(self, queue: str) -> int:
        """How many messages are ready. It also shows that all before it has been read."""
        passive = method((50, 10), b"\0\0" + short(queue) + b"\1" + table(None))
        return int.from_bytes(self.call(passive, DECLARE_OK)[-8:-4])

    def purge(self, queue: str) -> int:
        return int.from_bytes(self.call(method((50, 30), b"\0\0" + short(queue) + b"\0"), PURGE_OK))

    def delete(self, queue: str) -> int:
        request = method((50, 40), b"\0\0" + short(queue) + b"\0")
        return int.from_bytes(self.call(request, DELETE_OK))

    def delivery(self) -> tuple[int, bytes]:
        """The tag and the body of the next one."""
        arguments = self.expect(DELIVER)
        (tag,) = struct.unpack_from(">Q", arguments, 1 + arguments[0])
        (size,) = struct.unpack_from(">Q", self.next_frame().payload, 4)
        body = bytearray()
        while len(body) < size:
            body += self.next_frame().payload
        return tag, bytes(body)

    def skim(self, count: int) -> None:
        """Reads `count` deliveries as fast as any consumer could. After it, no frame parses."""
        seen, data = 0, bytes(self._input)
        while (seen := seen + data.count(MARK)) < count:
            data = data[1 - len(MARK) :] + self._read()
        if seen != count:
            raise Failure(f"{seen} messages were delivered, not {count}")

    def _read(self) -> bytes:
        if data := self.socket.recv(FRAME_MAX - 1024):
            return data
        raise ConnectionError("the broker closed the connection")
