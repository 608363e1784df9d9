"""AMQP 1.0 clients within a tight memory-max, and during an alarm."""

import contextlib

import pytest

from features.kit import Api, Broker
from support.amqp10 import Client, Peer, described, message
from support.sections import DATA, section
from support.waiting import eventually

MIB = 2**20
VALUE, APPLICATION_PROPERTIES = 0x77, 0x74


@pytest.fixture
def broker(server):
    server.flags += ["--memory-max", "64MiB"]
    instance = Broker(server)
    instance.start()
    return instance


@pytest.fixture
def dial(broker):
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            contextlib.closing(Peer(broker.server.amqp_port))
        ).open(**options)


def next_but_flows(peer):
    while (frame := peer.frame()).kind == "flow":
        pass
    return frame


def fill_with_large_properties(peer, queue, count):
    peer.attach(queue)
    for _ in range(count):
        peer.deliver(section(APPLICATION_PROPERTIES, {"a": "x" * 600_000}) + section(DATA, b"x"))
        assert next_but_flows(peer).state.kind == "accepted"


def test_sessions_with_shut_windows_hold_little_together(broker, dial):
    queue, api = broker.queue(), Api(broker.server)
    fill_with_large_properties(dial(), queue, 120)
    peer = dial(frame_max=512)
    link = {"source": described("source", address=queue), "target": described("target")}
    for channel in range(1, 121):
        window = {
            "channel": channel,
            "next_outgoing": 0,
            "incoming_window": 1,
            "outgoing_window": 9,
        }
        peer.send("begin", **window)
        peer.send("attach", channel=channel, name="l", handle=0, role=True, **link)
        peer.send("flow", **window, next_incoming=0, handle=0, count=0, credit=1)
    eventually(lambda: api.get("queues", "/", queue)["consumers"], 120)
    broker.send(broker.queue(), "not blocked")
    assert 100 <= broker.depth(queue) < 120


def test_connections_with_shut_windows_give_way_when_memory_is_short(broker, dial):
    queue = broker.queue()
    fill_with_large_properties(dial(), queue, 120)
    peers = [dial(window=1, frame_max=512) for _ in range(120)]
    for peer in peers:
        peer.attach(queue, receives=True)
        peer.flow(handle=0, count=0, credit=1)
    eventually(lambda: "keeps half of a message" in broker.server.log.read_text(), True, 20)
    broker.send(broker.queue(), "not blocked for long")


def test_large_value_bodies_may_interleave(broker, dial):
    queue, peer, whole = broker.queue(), dial(), section(VALUE, "x" * 8 * MIB)
    for handle in (0, 1):
        peer.attach(queue, handle)
    for at in range(0, len(whole), 60_000):
        for handle in (0, 1):
            more = at + 60_000 < len(whole)
            peer.send("transfer", whole[at : at + 60_000], handle=handle, id=handle, more=more)
    eventually(lambda: broker.depth(queue), 2)
    assert Client(broker.server.amqp_port).receiver(queue).accept().body == "x" * 8 * MIB


def test_a_body_in_many_sections_is_refused_by_name_past_its_share(broker, dial):
    peer = dial()
    peer.attach(broker.queue())
    peer.deliver(section(DATA, bytes(MIB)) * 15)
    assert next_but_flows(peer).state.kind == "accepted"
    peer.deliver(section(DATA, bytes(MIB)) * 18)
    assert "memory-max" in next_but_flows(peer).error.description


def test_a_busy_sender_leaves_its_connections_receiver_alone_in_an_alarm(broker):
    queue, blocked = broker.queue(), broker.queue()
    for _ in range(5):
        broker.send(queue)
    broker.server.flags += ["--disk-free-min", "1000000GiB"]
    broker.restart()
    client = Client(broker.server.amqp_port)
    receiver, sender = client.receiver(queue), client.sender(blocked)
    for _ in range(1500):
        sender.link.send(message(bytes(10_000), durable=True))
    client.idle(0.3)
    for _ in range(5):
        receiver.accept()
    assert (broker.depth(queue), broker.depth(blocked)) == (0, 0)
