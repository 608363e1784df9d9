"""Bad AMQP 1.0 input ends its own link, session or connection, and nothing else."""

import struct

import pika
import pytest
from proton import ConnectionException

from compat.kit import Broker, bodies
from support.amqp10 import described, encode, framed, message
from support.server import Server

SMALL = message().encode()
DATA, VALUE, PROPERTIES = b"\x00\x53\x75", b"\x00\x53\x77", b"\x00\x53\x74"


def nested(depth):
    """Lists in lists."""
    heads = (struct.pack(">BII", 0xD0, 9 * left - 4, 1) for left in range(depth, 0, -1))
    return b"".join(heads) + b"\x40"


def a_map(value):
    return struct.pack(">BII", 0xD1, 7 + len(value), 2) + b"\xa1\x01k" + value


@pytest.fixture(scope="module")
def small_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("broker")) as server:
        server.flags += ["--message-size-max", "1MiB", "--memory-max", "128MiB"]
        yield server.start()


@pytest.fixture
def wire_options(small_server):
    return lambda: {"params": pika.URLParameters(small_server.amqp_url)}


@pytest.fixture
def broker(small_server):
    instance = Broker(small_server.amqp_url)
    yield instance
    instance.clean_up()


@pytest.fixture
def queue(broker, client10):
    """Another client goes on using it."""
    name = broker.queue()
    yield name
    client10.publish(name, b"still here")
    assert bodies(broker.drain(name, 1)) == ["still here"]


@pytest.fixture
def peer(dial10, queue):
    instance = dial10().open()
    instance.attach(queue)
    return instance


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\xff",
        DATA + b"\xb0\xff\xff\xff\xff",
        PROPERTIES + b"\xd1\x00\x00\x00\x04\xff\xff\xff\xfe" + SMALL,
        PROPERTIES + a_map(nested(5000)) + DATA + b"\xa0\x00",
    ],
    ids=["empty", "no type", "huge data", "huge count", "deep"],
)
def test_a_malformed_message_ends_its_link(broker, peer, payload):
    peer.transfer(payload)
    peer.transfer(SMALL)
    assert peer.error("detach") == "amqp:decode-error"
    peer.attach(broker.queue(), 1)
    peer.transfer(SMALL, 1)
    assert peer.expect("disposition").state.kind == "accepted"


def test_an_aborted_delivery_is_dropped_and_resuming_is_refused(peer):
    peer.transfer(SMALL[:5], more=True)
    peer.send("transfer", handle=0, aborted=True)
    peer.transfer(SMALL, resume=True)
    assert peer.error("detach") == "amqp:not-implemented"


def declare_too_much(peer):
    peer.transfer(DATA + b"\xb0\xff\xff\xff\xf0", more=True)


def send_too_much(peer):
    peer.deliver(VALUE + b"\xb0\x7f\xff\xff\xff" + bytes(2 << 20))


def begin_another(peer):
    peer.transfer(SMALL[:5], more=True)
    peer.transfer(SMALL)


@pytest.mark.parametrize(
    ("misbehave", "condition"),
    [
        (declare_too_much, "link:message-size-exceeded"),
        (send_too_much, "link:message-size-exceeded"),
        (begin_another, "invalid-field"),
        (lambda peer: peer.transfer(SMALL, 9), "session:unattached-handle"),
        (lambda peer: peer.send("attach", name="n", handle=0, role=False), "session:handle-in-use"),
        (lambda peer: peer.flow(next_incoming=5), "session:window-violation"),
    ],
)
def test_a_broken_rule_ends_its_session(peer, misbehave, condition):
    misbehave(peer)
    assert peer.error("end") == f"amqp:{condition}"
    peer.send("end")
    peer.begin()


@pytest.mark.parametrize(
    ("frame", "condition"),
    [
        (b"\xff\xff\xff\xff\x02\x00\x00\x00", "connection:framing-error"),
        (b"\x00\x00\x00\x04\x02\x00\x00\x00", "connection:framing-error"),
        (b"\x00\x00\x00\x08\x09\x00\x00\x00", "connection:framing-error"),
        (framed(encode(described("end")), 60_000), "connection:framing-error"),
        (framed(encode(described("end")), 5), "illegal-state"),
        (framed(encode(described("flow"))), "decode-error"),
        (framed(b"\x00\x53\x12" + nested(5000)), "decode-error"),
        (framed(b"\x00\x53\x12\xd0\x00\x00\x00\x04\xff\xff\xff\xff"), "decode-error"),
        (framed(b"\x00" * 50_000), "decode-error"),
    ],
    ids=range(9),
)
def test_a_malformed_frame_ends_its_connection(peer, frame, condition):
    peer.sock.sendall(frame)
    assert peer.error("close") == f"amqp:{condition}"


def test_a_refused_client_is_told_why(connect10):
    with pytest.raises(ConnectionException, match=r"amqp:not-found.*missing"):
        connect10(vhost="missing")


def test_a_large_frame_is_refused_before_the_login(dial10):
    peer = dial10()
    peer.greet()
    peer.expect("sasl-mechanisms")
    peer.sock.sendall(b"\x00\x01\x00\x00\x02\x01\x00\x00")
    assert peer.frame() is None


def test_a_message_too_large_for_its_receiver_stays_in_the_queue(broker, peer):
    queue = broker.queue()
    broker.fill(queue, ["x" * 1000])
    peer.attach(queue, 1, receives=True, size_max=100)
    peer.flow(handle=1, count=0, credit=1)
    assert peer.error("end") == "amqp:link:message-size-exceeded"
    broker.wait_depth(queue, 1)


def test_a_pre_settled_receiver_loses_no_message_that_is_too_large_for_it(broker, peer):
    queue = broker.queue()
    broker.fill(queue, ["fits", "x" * 1000])
    peer.attach(queue, 1, receives=True, sender_settles=1, size_max=500)
    peer.flow(handle=1, count=0, credit=2)
    assert peer.expect("transfer").settled
    assert peer.error("end") == "amqp:link:message-size-exceeded"
    assert bodies(broker.drain(queue, 1)) == ["x" * 1000]


def test_a_handle_that_is_used_again_is_answered_after_its_detach(broker, dial10):
    queue = broker.queue()
    broker.fill(queue, ["x" * 1000])
    peer = dial10().open(window=1, frame_max=512)
    peer.attach(queue, receives=True)
    peer.flow(handle=0, count=0, credit=1)
    peer.expect("transfer")
    peer.send("detach", handle=0, closed=True)
    peer.send("attach", name="n", handle=0, role=False, target=described("target"), count=0)
    peer.flow(incoming_window=100)
    peer.delivery()
    assert [peer.frame().kind for _ in range(3)] == ["detach", "attach", "flow"]
