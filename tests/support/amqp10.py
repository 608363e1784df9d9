"""AMQP 1.0 on Qpid Proton: `Client` is its stock client, and `Peer` sends single frames."""

import contextlib
import socket
import struct
from collections import namedtuple
from types import SimpleNamespace

from proton import (
    Data,
    Delivery,
    Described,
    Endpoint,
    Link,
    Message,
    ProtonException,
    Timeout,
    symbol,
    ubyte,
    uint,
    ulong,
    ushort,
)
from proton.reactor import LinkOption
from proton.utils import BlockingConnection

from support.waiting import DEADLINE

ACCEPTED, REJECTED = Delivery.ACCEPTED, Delivery.REJECTED
RELEASED, MODIFIED = Delivery.RELEASED, Delivery.MODIFIED

SASL_HEADER, AMQP_HEADER = b"AMQP\x03\x01\x00\x00", b"AMQP\x00\x01\x00\x00"


def symbols(mapping):
    return {symbol(key): value for key, value in mapping.items()}


def message(body=b"m", annotations=None, **fields):
    """Bytes become a data section, and anything else a value."""
    annotations = annotations and symbols(annotations)
    return Message(body, inferred=isinstance(body, bytes), annotations=annotations, **fields)


class Setting(LinkOption):
    def __init__(self, change):
        self.apply = change


def settled(link):
    link.snd_settle_mode = Link.SND_SETTLED


def unsettled(link):
    link.snd_settle_mode = Link.SND_UNSETTLED


def paired(link):
    settled(link)
    link.properties = symbols({"paired": True})
    link.source.address = link.target.address = "/management"


Taken = namedtuple("Taken", "message delivery")


class Receiver:
    """It has only the credit that it is given, and settles nothing by itself."""

    def __init__(self, connection, link):
        self.connection, self.link = connection, link
        self.taken = []

    def on_delivery(self, event):
        delivery = event.delivery
        if delivery.readable and not delivery.partial:
            got = Message()
            got.decode(self.link.recv(delivery.pending))
            if isinstance(got.body, memoryview):  # which would not outlive its message
                got.body = bytes(got.body)
            self.taken.append(Taken(got, delivery))
            self.link.advance()

    def on_link_remote_close(self, event):
        self.connection.on_link_remote_close(event)

    def take(self, timeout=DEADLINE):
        """Asks for one more if it has no credit."""
        if not self.taken and not self.link.credit:
            self.link.flow(1)
        self.connection.wait(lambda: self.taken, timeout, "nothing has arrived")
        return self.taken.pop(0)

    def settle(self, taken, outcome=ACCEPTED, **details):
        """The details are `condition`, or `failed`, `undeliverable` and `annotations`."""
        for name, value in details.items():
            setattr(taken.delivery.local, name, symbols(value) if name == "annotations" else value)
        taken.delivery.update(outcome)
        taken.delivery.settle()
        self.connection.wait(lambda: self.link.transport.pending() <= 0)
        return taken.message

    def accept(self):
        return self.settle(self.take())

    def drain(self, credit=100):
        """All that the queue has now, unsettled."""
        self.link.drain(credit)
        self.connection.wait(lambda: not self.link.draining())
        self.link.drain_mode = False
        taken, self.taken = self.taken, []
        return taken

    def close(self):
        self.link.close()
        self.connection.wait(lambda: not self.link.state & Endpoint.REMOTE_ACTIVE)


class Client:
    """One connection with one session. An error of the broker's is raised by the next wait."""

    def __init__(self, port, login=("guest", "guest"), vhost=None, **options):
        """Without `login`, the mechanism is ANONYMOUS."""
        if login:
            options |= {"user": login[0], "password": login[1], "allowed_mechs": "PLAIN"}
        options.setdefault("allowed_mechs", "ANONYMOUS")
        scheme = "amqps" if "ssl_domain" in options else "amqp"
        self.connection = BlockingConnection(
            f"{scheme}://127.0.0.1:{port}",
            timeout=DEADLINE,
            virtual_host=vhost and f"vhost:{vhost}",
            reconnect=False,
            **options,
        )
        self._links = 0
        self._senders = {}
        self._management = None

    def _name(self):
        self._links += 1
        return f"link-{self._links}"

    def sender(self, address, *settings, name=None):
        options = [Setting(change) for change in settings]
        return self.connection.create_sender(address, name=name or self._name(), options=options)

    def receiver(self, address, *settings, credit=0, filters=None, name=None):
        """Each setting is called with the link before it is attached."""
        receiver = Receiver(self.connection, None)

        def prepare(link):
            receiver.link = link
            link.source.dynamic = address is None
            if filters:
                link.source.filter.put_dict(symbols(filters))
            for change in settings:
                change(link)

        receiver.attached = self.connection.create_receiver(
            address, credit, handler=receiver, name=name or self._name(), options=Setting(prepare)
        )
        return receiver

    def send(self, address, body=b"m", annotations=None, **fields):
        """Waits for the outcome, and returns the delivery. None is the anonymous target."""
        if address not in self._senders:
            self._senders[address] = self.sender(address)
        if "to" in fields:
            fields["address"] = fields.pop("to")
        return self._senders[address].send(message(body, annotations, **fields), error_states=[])

    def publish(self, address, body=b"m", annotations=None, **fields):
        delivery = self.send(address, body, annotations, **fields)
        assert delivery.remote_state == ACCEPTED, (delivery.remote_state, delivery.remote.condition)

    def manage(self, verb, path, body=None):
        """Returns the status and the body of the response."""
        if not self._management:
            requests = self.sender("/management", paired, name="management")
            self._management = requests, self.receiver("/management", paired, name="management")
        requests, responses = self._management
        responses.link.flow(1)
        self.connection.wait(lambda: responses.link.transport.pending() <= 0)
        request = Message(body, id=self._name(), address=path, subject=verb, reply_to="$me")
        # Proton leaves out a body that is null.
        null_body = b"\x00\x53\x77\x40" if body is None else b""
        requests.link.delivery(request.id)
        requests.link.stream(request.encode() + null_body)
        requests.link.current.settle()
        response = responses.take().message
        assert response.correlation_id == request.id
        return int(response.subject), response.body

    def idle(self, seconds):
        with contextlib.suppress(Timeout):
            self.connection.wait(lambda: False, seconds)

    def close(self):
        # Proton would wait for all of its time-out on a connection that is lost.
        self.connection.timeout = 2
        with contextlib.suppress(ProtonException):
            self.connection.close()


# Each list's descriptor and fields. A field is a uint unless `_TYPES` or its value says otherwise.
_LISTS = {
    "open": (0x10, "container hostname frame_max channel_max idle _ _ offered _ properties"),
    "begin": (0x11, "remote_channel next_outgoing incoming_window outgoing_window handle_max"),
    "attach": (0x12, "name handle role sender_settles _ source target _ _ count size_max"),
    "flow": (
        0x13,
        "next_incoming incoming_window next_outgoing outgoing_window"
        " handle count credit available drain echo",
    ),
    "transfer": (0x14, "handle id tag format settled more _ _ resume aborted"),
    "disposition": (0x15, "role first last settled state"),
    "detach": (0x16, "handle closed error"),
    "end": (0x17, "error"),
    "close": (0x18, "error"),
    "error": (0x1D, "condition description"),
    "accepted": (0x24, ""),
    "rejected": (0x25, "error"),
    "released": (0x26, ""),
    "modified": (0x27, "failed undeliverable annotations"),
    "source": (0x28, "address"),
    "target": (0x29, "address"),
    "coordinator": (0x30, ""),
    "sasl-mechanisms": (0x40, "mechanisms"),
    "sasl-init": (0x41, "mechanism response"),
    "sasl-challenge": (0x42, "challenge"),
    "sasl-response": (0x43, "response"),
    "sasl-outcome": (0x44, "code"),
}
_KINDS = {number: kind for kind, (number, _) in _LISTS.items()}
_TYPES = {"channel_max": ushort, "sender_settles": ubyte, "size_max": ulong, "mechanism": symbol}


def described(kind, /, **fields):
    number, names = _LISTS[kind]

    def typed(name):
        value = fields.pop(name, None)
        is_plain = type(value) is int or (value is not None and name in _TYPES)
        return _TYPES.get(name, uint)(value) if is_plain else value

    values = [typed(name) for name in names.split()]
    assert not fields, f"{kind} has no {fields}"
    return Described(ulong(number), values)


def encode(value):
    data = Data()
    data.put_object(value)
    return data.encode()


def _named(value):
    if not isinstance(value, Described) or value.descriptor not in _KINDS:
        return value
    kind = _KINDS[value.descriptor]
    names = _LISTS[kind][1].split()
    values = map(_named, [*value.value, *[None] * len(names)])
    return SimpleNamespace(kind=kind, **dict(zip(names, values, strict=False)))


def framed(body, channel=0, sasl=False):
    return struct.pack(">IBBH", 8 + len(body), 2, sasl, channel) + body


class Peer:
    """It keeps no rule unless the test does. A frame's fields are named as in `_LISTS`."""

    def __init__(self, port):
        self.sock = socket.create_connection(("127.0.0.1", port), timeout=DEADLINE)
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.sock.makefile("rb")
        self.window = 0
        self.sent = self.received = self.deliveries = 0

    def close(self):
        self.stream.close()
        self.sock.close()

    def send(self, kind, /, payload=b"", channel=0, **fields):
        body = encode(described(kind, **fields)) + payload
        self.sock.sendall(framed(body, channel, kind.startswith("sasl")))
        self.sent += kind == "transfer"

    def frame(self):
        """The next one, or None once the broker has closed the socket."""
        try:
            head = self.stream.read(8)
        except ConnectionResetError:
            return None
        if not head:
            return None
        size, _, _, channel = struct.unpack(">IBBH", head)
        if size == 8:
            return SimpleNamespace(kind="heartbeat")
        body, data = self.stream.read(size - 8), Data()
        used = data.decode(body)
        frame = _named(data.get_object())
        frame.channel, frame.size, frame.payload = channel, size, body[used:]
        self.received += frame.kind == "transfer"
        return frame

    def expect(self, kind):
        """Passes over flows, unless it is one that is expected."""
        while (frame := self.frame()) and frame.kind == "flow" and kind != "flow":
            pass
        assert frame, "the broker has closed the socket"
        assert frame.kind == kind, frame
        return frame

    def error(self, kind):
        """The condition of the next detach, end or close."""
        return self.expect(kind).error.condition

    def greet(self, header=SASL_HEADER):
        self.sock.sendall(header)
        return self.stream.read(8)

    def log_in(self, user="guest", password="guest"):
        assert self.greet() == SASL_HEADER
        self.expect("sasl-mechanisms")
        self.send("sasl-init", mechanism="PLAIN", response=f"\0{user}\0{password}".encode())
        assert self.expect("sasl-outcome").code == 0
        assert self.greet(AMQP_HEADER) == AMQP_HEADER
        return self

    def open(self, window=1000, **fields):
        """Logs in, and begins a session on channel 0."""
        self.log_in().send("open", container="peer", **fields)
        self.opened = self.expect("open")
        self.begun = self.begin(window)
        return self

    def begin(self, window=1000, channel=0):
        self.window = window
        self.sent = self.received = self.deliveries = 0
        windows = {"incoming_window": window, "outgoing_window": 1 << 30}
        self.send("begin", channel=channel, next_outgoing=0, **windows)
        frame = self.expect("begin")
        self.received = frame.next_outgoing
        return frame

    def attach(self, address, handle=0, receives=False, **fields):
        ends = {"source": described("source"), "target": described("target"), "count": 0}
        own = "source" if receives else "target"
        ends[own] = described(own, address=address)
        self.send("attach", name=f"link-{handle}", handle=handle, role=receives, **ends | fields)
        return self.expect("attach")

    def flow(self, **fields):
        session = {"next_incoming": self.received, "incoming_window": self.window}
        self.send("flow", next_outgoing=self.sent, outgoing_window=1 << 30, **session | fields)

    def transfer(self, payload, handle=0, **fields):
        """Begins a delivery."""
        self.send(
            "transfer", payload, handle=handle, id=self.deliveries, tag=b"t", format=0, **fields
        )
        self.deliveries += 1

    def deliver(self, payload, handle=0, piece=60_000, **fields):
        self.transfer(payload[:piece], handle, more=len(payload) > piece, **fields)
        for start in range(piece, len(payload), piece):
            more = len(payload) > start + piece
            self.send("transfer", payload[start : start + piece], handle=handle, more=more)

    def delivery(self):
        """The frames of the next one."""
        frames = [self.expect("transfer")]
        while frames[-1].more:
            frames.append(self.expect("transfer"))
        return frames
