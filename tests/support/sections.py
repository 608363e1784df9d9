"""AMQP 1.0 messages as bytes, in encodings that no client would choose."""

import struct

from proton import Data, Described, ulong

from support.amqp10 import encode, symbols

HEADER, DELIVERY_ANNOTATIONS, ANNOTATIONS, PROPERTIES, APPLICATION = range(0x70, 0x75)
DATA, SEQUENCE, VALUE, FOOTER = range(0x75, 0x79)


def section(number, value):
    return bytes(encode(Described(ulong(number), value)))


def wide(number, code, content, count=None):
    """A section with its descriptor in 8 bytes and its size in 4."""
    content = content if count is None else struct.pack(">I", count) + content
    return struct.pack(">BBQBI", 0, 0x80, number, code, len(content)) + content


def odd_message(*pieces):
    """A bare message and a footer. Its id is "odd", and each piece is a data section."""
    return b"".join(
        [
            wide(PROPERTIES, 0xD0, b"\xb1\0\0\0\3odd\x40\x40\xa1\7subject\x40\x40", 6),
            wide(APPLICATION, 0xD1, b"\xa1\1n\x71\0\0\0\7\xa1\1b\x56\1\xa1\1c\x73\0\0\0\xe9", 6),
            *[wide(DATA, 0xB0, piece) for piece in pieces or [b"one", b"two"]],
            section(FOOTER, symbols({"x-opt-sum": 1})),
        ]
    )


class RawLink:
    """Sends and receives the bytes of messages, on a connection of its own."""

    def __init__(self, peer, **options):
        self.peer = peer.open(**options)

    def send(self, address, bare, annotations=None):
        """As durable. It must be accepted."""
        front = section(HEADER, [True]) + section(DELIVERY_ANNOTATIONS, symbols({"x-hop": 1}))
        front += section(ANNOTATIONS, symbols(annotations)) if annotations else b""
        self.peer.attach(address)
        self.peer.expect("flow")
        self.peer.deliver(front + bare)
        assert self.peer.expect("disposition").state.kind == "accepted"
        self._detach()

    def receive(self, address, state, **attach):
        """Settles one message, and returns its annotations and its bytes from the bare message."""
        self.peer.attach(address, receives=True, sender_settles=0, **attach)
        self.peer.flow(handle=0, count=0, credit=1)
        frames = self.peer.delivery()
        self.peer.send("disposition", role=True, first=frames[0].id, settled=True, state=state)
        self._detach()
        rest, annotations = b"".join(frame.payload for frame in frames), None
        for expected in (HEADER, ANNOTATIONS):
            data = Data()
            rest = rest[data.decode(rest) :]
            assert data.get_object().descriptor == expected
            annotations = data.get_object().value
        return annotations, rest

    def _detach(self):
        self.peer.send("detach", handle=0, closed=True)
        self.peer.expect("detach")
