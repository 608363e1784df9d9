"""Waybill's own features, with AMQP 1.0 at one end or both."""

import pytest
from proton import Condition, Described, symbol, timestamp, ulong

from compat.sites import make_site  # noqa: F401
from features.actions import ids, onward, search
from features.clock import MINUTE, at, recurring
from features.kit import (
    CANCEL,
    DEDUP_KEY,
    DELAY,
    HOUR,
    KEY,
    PUBLISH_ID,
    TIME,
    now,
    on_time,
    refused,
)
from support.amqp10 import MODIFIED, REJECTED, RELEASED, Client, Peer, described, symbols
from support.sections import DATA, PROPERTIES, RawLink, odd_message, section
from support.waiting import eventually

pytestmark = pytest.mark.http

ACCEPT, RELEASE = described("accepted"), described("released")
ODD = odd_message()
STREAM = {"x-queue-type": "stream"}
FROM_FIRST = Described(symbol("rabbitmq:stream-offset-spec"), "first")


def raw_link(server, vhost="/"):
    return RawLink(Peer(server.amqp_port), hostname=f"vhost:{vhost}")


def first_of_stream(link, stream):
    source = Described(ulong(0x28), [stream, *[None] * 6, symbols({"from": FROM_FIRST})])
    return link.receive(stream, ACCEPT, source=source)


def texts(taken):
    return [bytes(one.message.body).decode() for one in taken]


@pytest.mark.parametrize("how", ["annotation", "application property", "time", "exchange"])
def test_a_delay_holds_a_message(broker, client10, how):
    exchange = broker.delayed_exchange("fanout")
    queue = broker.queue(bind=(exchange, ""))
    due = int(now()) + 400
    if how == "exchange":
        client10.publish(f"/exchanges/{exchange}", b"m", {"x-delay": 400})
    elif how == "application property":
        client10.publish(queue, properties={DELAY: 400})
    else:
        client10.publish(queue, b"m", {TIME: timestamp(due)} if how == "time" else {DELAY: 400})
    got = client10.receiver(queue).accept()
    on_time(now(), due)
    assert DELAY not in got.annotations
    if how == "time":
        assert got.annotations[TIME] == due


@pytest.mark.parametrize(
    "asked", [{PUBLISH_ID: "p"}, {DELAY: 1, KEY: "k"}, {"x-schedule-cron": "* * * * * *", KEY: "k"}]
)
def test_an_application_property_that_was_acted_on_is_not_passed_on(broker, client10, asked):
    queue = broker.queue()
    client10.publish(queue, properties=asked | {"x-own": 1}, subject="kept")
    got = client10.receiver(queue).accept()
    assert (got.properties, got.subject) == ({"x-own": 1}, "kept")


def test_a_schedule_key_replaces_and_cancels_and_a_bad_delay_is_rejected(broker, api, client10):
    queue = broker.queue()
    for body, key in [(b"old", "a"), (b"new", "a"), (b"gone", "b")]:
        client10.publish(queue, body, {DELAY: HOUR, KEY: key})
    client10.publish(queue, b"", {KEY: "b", CANCEL: True})
    assert client10.send(queue, b"", {KEY: "b", CANCEL: True}).remote_state == RELEASED
    bad = client10.send(queue, b"m", {DELAY: "soon"})
    assert (bad.remote_state, DELAY in bad.remote.condition.description) == (REJECTED, True)
    assert [item["payload"] for item in api.peek(queue, "scheduled")] == ["new"]


def test_returns_are_retried_and_then_parked_with_their_error(broker, api, client10):
    queue = broker.queue({"x-retry-schedule": "200ms,300ms,100ms", "x-on-reject": "retry"})
    client10.publish(queue)
    receiver = client10.receiver(queue)
    taken = receiver.take()
    for outcome, details, wait, count in [
        (RELEASED, {}, 200, 0),
        (MODIFIED, {"failed": True, "annotations": {"x-last-error": "busy"}}, 300, 1),
        (REJECTED, {"condition": Condition("app:down")}, 100, 2),
    ]:
        returned = now()
        receiver.settle(taken, outcome, **details)
        taken = receiver.take()
        on_time(now(), returned + wait)
        assert taken.message.delivery_count == count
    assert taken.message.annotations["x-last-error"] == "app:down"
    receiver.settle(taken, REJECTED, condition=Condition("app:down", "no bank"))
    api.wait_parked(queue, [("m", "delivery_limit")])
    assert api.peek(queue, "parked")[0]["last_error"] == "no bank"


def test_modified_may_ask_for_a_wait_or_for_parking(broker, api, client10):
    queue = broker.queue()
    client10.publish(queue)
    receiver = client10.receiver(queue)
    taken = receiver.take()
    for ask in (lambda due: {"x-retry-after": "300ms"}, lambda due: {TIME: timestamp(due)}):
        due = int(now()) + 300
        receiver.settle(taken, MODIFIED, annotations=ask(due))
        taken = receiver.take()
        on_time(now(), due)
    assert "x-retry-after" not in taken.message.annotations
    receiver.settle(taken, MODIFIED, annotations={"x-park": True, "x-last-error": "hopeless"})
    api.wait_parked(queue, [("m", "rejected")])
    assert api.peek(queue, "parked")[0]["last_error"] == "hopeless"


def test_groups_keep_order_by_the_group_id(broker, client10):
    queue = broker.queue({"x-group-by": "app_id"})
    for body in (b"a1", b"a2", b"b1"):
        client10.publish(queue, body, group_id=body[:1].decode())
    receiver = client10.receiver(queue)
    first = receiver.drain()
    assert texts(first) == ["a1", "b1"]
    receiver.settle(first[0])
    assert texts([receiver.take()]) == ["a2"]


def test_duplicates_are_found_across_the_protocols(broker, client10):
    by_id = broker.queue({"x-dedup-window": "1h"})
    broker.send(by_id, "first", message_id="7")
    client10.publish(by_id, b"again", id=ulong(7))
    by_key = broker.queue({"x-message-deduplication": True})
    plain = broker.queue()
    for queue, name in [(by_key, DEDUP_KEY), (plain, PUBLISH_ID)]:
        client10.publish(queue, b"first", {name: "k"})
        client10.send(queue, b"again", {name: "k"})
        broker.offer("", queue, "again", {name: "k"})
    for queue in (by_id, by_key, plain):
        assert texts(client10.receiver(queue).drain()) == ["first"]


def test_a_paused_queue_holds_back_and_a_drain_is_answered(broker, api, client10):
    queue = broker.queue()
    client10.publish(queue)
    api.put("queues", "/", queue, "pause")
    receiver = client10.receiver(queue)
    assert receiver.drain() == []
    api.put("queues", "/", queue, "resume")
    assert texts([receiver.take()]) == ["m"]


def test_each_run_of_a_recurring_message_has_its_own_id(clock):
    queue, client = clock.broker.queue(), Client(clock.broker.server.amqp_port)
    client.publish(queue, {"job": 1}, recurring("0 * * * *"), id="given", subject="kept")
    clock.advance(120 * MINUTE)
    runs = [one.message for one in client.receiver(queue).drain()]
    times = [at("2030-01-07 01:00"), at("2030-01-07 02:00")]
    assert [(run.id, run.annotations[TIME]) for run in runs] == [(f"job@{t}", t) for t in times]
    assert (runs[0].body, runs[0].subject) == ({"job": 1}, "kept")
    assert not [name for name in runs[0].annotations if name.startswith("x-schedule")]
    client.close()


def test_a_trace_follows_the_message_id(broker, api, client10):
    queue = broker.queue({"x-track": "1h", "x-on-reject": "park"})
    client10.publish(queue, id=ulong(42))
    receiver = client10.receiver(queue)
    receiver.settle(receiver.take(), REJECTED, condition=Condition("app:bad", "why"))
    events = api.trace("42", "published", "delivered", "parked")
    assert "why" in [event.get("error") for event in events]


@pytest.mark.parametrize(
    "bare", [ODD, odd_message(b"one", b"two" * 200_000)], ids=["small", "large"]
)
def test_the_bare_message_lasts_through_every_move_and_a_crash(broker, api, server, bare):
    last = broker.queue()
    dead = broker.queue({"x-message-ttl": 0, **onward(last)})
    queue = broker.queue({"x-retry-schedule": "1h"})
    raw_link(server).send(queue, bare, {DELAY: HOUR, "x-mine": symbol("s")})
    broker.restart()
    link = raw_link(server)
    note = described("modified", failed=True, annotations=symbols({"x-tried": ulong(1)}))
    for state, figures in [(note, (0, 1, 0)), (RELEASE, (0, 0, 1))]:
        assert api.act(queue, "scheduled/release") == 1
        assert link.receive(queue, state)[1] == bare
        eventually(lambda: api.figures(queue), figures)
    broker.restart("SIGTERM")
    assert api.act(queue, "parked/replay") == api.act(queue, "ready/move", to=dead) == 1
    annotations, got = raw_link(server).receive(last, ACCEPT)
    assert got == bare
    assert [type(annotations[name]) for name in ("x-mine", "x-tried")] == [symbol, ulong]


def test_the_annotations_of_a_requeue_last_through_a_restart(broker, server):
    queue, link = broker.queue(), raw_link(server)
    link.send(queue, ODD)
    link.receive(queue, described("modified", annotations=symbols({"x-tried": ulong(1)})))
    broker.restart("SIGTERM")
    annotations, got = raw_link(server).receive(queue, ACCEPT)
    assert (annotations["x-tried"], got) == (1, ODD)


def test_a_parked_message_is_found_and_replayed_with_another_body(broker, api, server):
    queue, link = broker.queue({"x-on-reject": "park"}), raw_link(server)
    link.send(queue, ODD)
    link.receive(queue, described("rejected"))
    api.wait_parked(queue, [("onetwo", "rejected")])
    [item] = search(api, queue, "NETW", "parked")
    assert (item["properties"]["message_id"], item["properties"]["headers"]["n"]) == ("odd", 7)
    edit = {"payload": "new", "payload_encoding": "string"}
    assert api.act(queue, "parked/replay", ids=[*ids(api, queue, "parked").values()], **edit) == 1
    before_body = ODD[: ODD.index(b"\0\x80" + DATA.to_bytes(8))]
    assert link.receive(queue, ACCEPT)[1] == before_body + section(DATA, b"new")


def test_migrate_carries_the_bare_message(broker, target, queue_in_both, migrate):
    ready, later, stream = queue_in_both(), queue_in_both(), queue_in_both(STREAM)
    link = raw_link(broker.server)
    for queue in (ready, later, stream):
        link.send(queue, ODD, {DELAY: 1500} if queue == later else None)
    migrate()
    link = raw_link(target.server)
    assert link.receive(ready, ACCEPT)[1] == link.receive(later, ACCEPT)[1] == ODD
    annotations, got = first_of_stream(link, stream)
    assert (set(annotations), got) == ({"x-exchange", "x-routing-key", "x-stream-offset"}, ODD)


@pytest.fixture
def sites(broker, target, make_site):  # noqa: F811
    for server in (broker.server, target.server):
        server.wait_for(server.http_port)
    here, there = make_site(broker.server), make_site(target.server)
    return here, there, raw_link(here.server, here.vhost), raw_link(there.server, there.vhost)


def test_shovels_carry_the_bare_message_there_and_back(sites):
    here, there, at_home, _ = sites
    here.shovel("out", src_uri=here.local, src_queue="a", dest_uri=there.uri, dest_queue="b")
    back = {"src_uri": there.uri, "src_queue": "b", "dest_uri": here.local, "dest_queue": "c"}
    here.shovel("back", dest_add_forward_headers=True, **back)
    at_home.send("a", ODD, {"x-mine": symbol("s")})
    annotations, got = at_home.receive("c", ACCEPT)
    assert (got, type(annotations["x-mine"])) == (ODD, symbol)
    assert set(annotations) == {"x-exchange", "x-routing-key", "x-mine", "x-shovelled"}


@pytest.mark.parametrize("cause", ["new properties", "small frames"])
def test_a_shovel_converts_a_message_that_it_cannot_keep(sites, cause):
    here, there, at_home, _ = sites
    keys = {"dest_uri": f"{there.uri}?frame_max=4096"}
    if cause == "new properties":
        keys = {"dest_uri": there.uri, "dest_publish_properties": {"app_id": "new"}}
    here.shovel(src_uri=here.local, src_queue="a", dest_queue="b", **keys)
    at_home.send("a", section(PROPERTIES, ["id", None, None, "s" * 5000]) + section(DATA, b"m"))
    client = Client(there.server.amqp_port, vhost=there.vhost)
    got = client.receiver("b").accept()
    assert (got.id, got.subject, bytes(got.body)) == ("id", None, b"m")
    assert got.group_id == ("new" if cause == "new properties" else None)
    client.close()


def test_federation_carries_the_bare_message_without_its_user(sites):
    here, there, at_home, upstream = sites
    here.subscriber("news", "k")
    here.federate("^news$", there.uri)
    eventually(lambda: len(there.bindings_from("news")), 1)
    upstream.send("/exchanges/news/k", ODD)
    annotations, got = at_home.receive("out", ACCEPT)
    assert (got, len(annotations["x-received-from"])) == (ODD, 1)
    upstream.send("/exchanges/news/k", section(PROPERTIES, ["id", b"guest"]) + section(DATA, b"m"))
    assert b"guest" not in at_home.receive("out", ACCEPT)[1]


def test_a_carried_envelope_must_fit_its_body_and_names_no_other_user(broker, client10):
    queue = broker.queue()
    envelope = section(PROPERTIES, ["id", b"admin"]) + section(DATA, b"m")[:-1]
    broker.send(queue, "m", {"x-amqp10-envelope": envelope})
    got = client10.receiver(queue).accept()
    assert (got.id, got.user_id) == ("id", b"")
    with refused("x-amqp10-envelope"):
        broker.send(queue, "longer", {"x-amqp10-envelope": envelope})
