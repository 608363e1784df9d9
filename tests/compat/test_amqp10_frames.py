"""AMQP 1.0 frame by frame: the handshake, windows, and the scope of errors."""

import pytest

from compat.kit import bodies
from support.amqp10 import AMQP_HEADER, SASL_HEADER, described, message

SMALL = message().encode()


@pytest.fixture
def peer(dial10):
    return dial10().open()


def test_sasl_is_required(dial10):
    peer = dial10()
    assert peer.greet(AMQP_HEADER) == SASL_HEADER
    assert peer.frame() is None


def test_a_wrong_password_has_an_outcome(dial10):
    peer = dial10()
    peer.greet()
    assert {"PLAIN", "ANONYMOUS"} <= set(peer.expect("sasl-mechanisms").mechanisms)
    peer.send("sasl-init", mechanism="PLAIN", response=b"\0guest\0wrong")
    assert peer.expect("sasl-outcome").code == 1


@pytest.mark.parametrize("fields", [{}, {"hostname": "vhost:missing"}, {"frame_max": 100}], ids=str)
def test_a_refused_client_is_not_sent_open(api, dial10, fields):
    peer = dial10().log_in(*api.user())
    peer.send("open", container="peer", **fields)
    answer = peer.frame()
    assert answer is None or answer.kind == "close"


def test_open_offers_what_clients_look_for_and_heartbeats_follow(dial10):
    peer = dial10().open(idle=1000, hostname="not.a.vhost")
    assert set(peer.opened.offered) == {"ANONYMOUS-RELAY", "LINK_PAIR_V1_0"}
    assert peer.opened.properties["version"].startswith("4.2")
    assert peer.frame().kind == "heartbeat"


def test_each_end_is_answered(broker, peer):
    peer.attach(f"/queues/{broker.queue()}")
    peer.send("detach", handle=0, closed=True)
    assert peer.expect("detach").closed
    for kind in ("end", "close"):
        peer.send(kind)
        assert peer.expect(kind).error is None


def test_a_delivery_stops_at_the_window_and_goes_on(broker, dial10):
    queue = broker.queue()
    broker.fill(queue, ["x" * 2000, "next"])
    peer = dial10().open(window=2, frame_max=512)
    peer.attach(f"/queues/{queue}", receives=True)
    peer.flow(handle=0, count=0, credit=2)
    frames = [peer.expect("transfer"), peer.expect("transfer")]
    peer.attach(f"/queues/{queue}", handle=1)
    peer.flow(incoming_window=100)
    frames += peer.delivery()
    assert max(frame.size for frame in frames) <= 512
    assert b"".join(frame.payload for frame in frames).endswith(b"x" * 2000)
    assert peer.expect("transfer").payload.endswith(b"next")


def test_an_echo_tells_the_links_state(broker, peer):
    queue = broker.queue()
    broker.fill(queue, "abc")
    peer.attach(f"/queues/{queue}", receives=True)
    peer.flow(handle=0, credit=1)
    peer.expect("transfer")
    peer.flow(handle=0, count=1, credit=0, echo=True)
    state = peer.expect("flow")
    assert (state.count, state.credit, state.available) == (1, 0, 2)


def test_one_disposition_settles_a_range(broker, peer):
    queue = broker.queue()
    broker.fill(queue, "abcd")
    peer.attach(f"/queues/{queue}", receives=True)
    peer.flow(handle=0, count=0, credit=4)
    ids = [peer.expect("transfer").id for _ in range(4)]
    accepted = described("accepted")
    peer.send("disposition", role=True, first=ids[1], last=ids[2], settled=False, state=accepted)
    assert peer.expect("disposition").settled
    peer.send("end")
    assert bodies(broker.drain(queue, 2)) == ["a", "d"]


def test_deliveries_of_two_links_interleave(broker, peer):
    queue = broker.queue()
    halves = [message(text).encode() for text in (b"a" * 900, b"b" * 900)]
    for handle, whole in enumerate(halves):
        peer.attach(f"/queues/{queue}", handle)
        peer.transfer(whole[:400], handle, more=True, settled=True)
    for handle, whole in enumerate(halves):
        peer.send("transfer", whole[400:], handle=handle)
    assert bodies(broker.drain(queue, 2)) == ["a" * 900, "b" * 900]


def test_transactions_and_bodiless_messages_end_only_their_links(broker, peer):
    assert peer.attach(None, target=described("coordinator")).target is None
    assert peer.error("detach") == "amqp:not-implemented"
    peer.attach(f"/queues/{broker.queue()}", 1)
    peer.transfer(b"\x00\x53\x70\x45", 1, settled=True)
    assert peer.error("detach") == "amqp:decode-error"
    peer.attach(f"/queues/{broker.queue()}", 2)
    peer.transfer(SMALL, 2)
    assert peer.expect("disposition").state.kind == "accepted"


def test_a_missing_permission_ends_the_session(api, dial10):
    vhost, login = api.vhost(), api.user()
    api.grant(vhost, login[0], write="^$")
    peer = dial10().log_in(*login)
    peer.send("open", container="peer", hostname=f"vhost:{vhost}")
    peer.expect("open")
    peer.begin()
    target = described("target", address="/exchanges/amq.direct")
    peer.send(
        "attach", name="l", handle=0, role=False, source=described("source"), target=target, count=0
    )
    assert peer.error("end") == "amqp:unauthorized-access"
    peer.send("end")
    peer.begin(channel=1)


def test_a_handle_without_a_link_ends_the_session(peer):
    peer.flow(handle=7, count=0, credit=1)
    assert peer.error("end") == "amqp:session:unattached-handle"
