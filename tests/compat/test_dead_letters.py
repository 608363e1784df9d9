"""Dead-lettering and the history it writes into a message's headers."""

import time

import pytest

from compat.kit import Inbox, bodies
from support.waiting import sync
from support.wire import typed_headers


def history(message):
    deaths = message.props.headers["x-death"]
    return [(death["queue"], death["reason"], death["count"]) for death in deaths]


@pytest.mark.parametrize(
    ("reason", "arguments", "expiration"),
    [
        ("rejected", {}, None),
        ("expired", {"x-message-ttl": 20}, None),
        ("expired", {}, "20"),
        ("maxlen", {"x-max-length": 0}, None),
        ("delivery_limit", {"x-queue-type": "quorum", "x-delivery-limit": 0}, None),
    ],
    ids=["rejected", "queue-ttl", "message-ttl", "maxlen", "delivery-limit"],
)
def test_death_headers_and_their_wire_types(broker, ch, wire, reason, arguments, expiration):
    queue, dead = broker.dead_lettering(arguments)
    exchange, started = broker.exchange(), time.time()
    ch.queue_bind(queue, exchange, "key")
    broker.publish(exchange, "key", expiration=expiration)
    if reason in ("rejected", "delivery_limit"):
        broker.reject(queue, ch, requeue=reason == "delivery_limit")
    broker.wait_depth(dead, 1)

    headers = typed_headers(wire.get(dead).properties)
    _, when = headers["x-death"][1][0][1]["time"]
    assert started - 2 <= when <= time.time() + 2
    where = {"reason": ("S", reason), "queue": ("S", queue), "exchange": ("S", exchange)}
    death = {**where, "count": ("l", 1), "time": ("T", when), "routing-keys": ("A", [("S", "key")])}
    if expiration:
        death["original-expiration"] = ("S", expiration)
    assert headers == {
        "x-death": ("A", [("F", death)]),
        **{f"x-first-death-{name}": field for name, field in where.items()},
        **{f"x-last-death-{name}": field for name, field in where.items()},
    }


def test_dead_letter_keeps_its_key_and_properties_but_not_its_expiration(broker, ch):
    queue, dead = broker.dead_lettering()
    kept = {"message_id": "m-1", "delivery_mode": 2, "priority": 3, "timestamp": 1_600_000_000}
    broker.fill(queue, "a", expiration="60000", headers={"trace": "t-1"}, **kept)
    broker.reject(queue, ch, requeue=True)
    ch.basic_nack(broker.take(queue, ch).method.delivery_tag, requeue=False)
    method, props, body = broker.take(dead)
    assert (body, method.routing_key, method.redelivered) == (b"a", queue, False)
    assert {name: getattr(props, name) for name in kept} == kept
    assert (props.expiration, props.headers["trace"]) == (None, "t-1")


def test_dead_letter_routing_key_replaces_the_original(broker, ch):
    dlx = broker.exchange()
    dead = broker.queue(bind=(dlx, "failed"))
    queue = broker.queue({"x-dead-letter-exchange": dlx, "x-dead-letter-routing-key": "failed"})
    broker.fill(queue, "a")
    broker.reject(queue, ch)
    message = broker.take(dead)
    assert (message.method.exchange, message.method.routing_key) == (dlx, "failed")
    assert message.props.headers["x-death"][0]["routing-keys"] == [queue]


def test_reject_and_wait_loop_counts_each_lap_newest_first(broker, ch):
    work, wait = broker.queue_name("work"), broker.queue_name("wait")
    for name, target, extra in [(work, wait, {}), (wait, work, {"x-message-ttl": 20})]:
        route = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": target}
        ch.queue_declare(name, durable=True, arguments={**route, **extra})
    broker.fill(work, "a")
    assert broker.reject(work, ch).props.headers is None
    for lap in range(1, 6):
        message = broker.reject(work, ch)
        assert history(message) == [(wait, "expired", lap), (work, "rejected", lap)]
    headers = message.props.headers
    assert (headers["x-first-death-queue"], headers["x-first-death-reason"]) == (work, "rejected")
    assert (headers["x-last-death-queue"], headers["x-last-death-reason"]) == (wait, "expired")


def test_x_death_republished_by_a_client_is_not_counted_on(broker):
    queue, dead = broker.dead_lettering({"x-message-ttl": 10})
    headers = None
    for _ in range(3):
        broker.fill(queue, "a", headers=headers)
        message = broker.take(dead)
        assert history(message) == [(queue, "expired", 1)]
        headers = message.props.headers


def test_cycle_with_no_rejection_stops_circulating(broker, ch):
    """Where the message ends up is deliberately left open."""
    dlx = broker.exchange("fanout")
    tap = Inbox(ch, broker.queue(bind=(dlx, "")))
    queue = broker.queue({"x-dead-letter-exchange": dlx, "x-message-ttl": 10}, bind=(dlx, ""))
    broker.fill(queue, "a")
    assert history(tap.exactly(1)[0]) == [(queue, "expired", 1)]


def test_dead_letter_exchange_may_be_declared_after_it_was_first_needed(broker, ch):
    """What becomes of the letter that died too early is deliberately left open."""
    dlx = broker.exchange_name("dlx")
    queue = broker.queue({"x-dead-letter-exchange": dlx})
    broker.fill(queue, ["early"])
    broker.reject(queue, ch)
    sync(ch)
    ch.exchange_declare(dlx, "fanout", durable=True)
    dead = broker.queue(bind=(dlx, ""))
    broker.fill(queue, ["late"])
    if broker.reject(queue, ch).body == b"early":
        broker.reject(queue, ch)
    arrived = [broker.take(dead)]
    if bodies(arrived) == ["early"]:
        arrived.append(broker.take(dead))
    assert arrived[-1].body == b"late"
    assert history(arrived[-1]) == [(queue, "rejected", 1)]
