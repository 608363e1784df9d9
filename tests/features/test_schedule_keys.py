"""Replacing and cancelling by key, in a queue and in a delayed exchange."""

from collections import namedtuple

import pytest

from features.kit import CANCEL, DELAY, HOUR, KEY, SOON, bodies, on_time, publish

Route = namedtuple("Route", "exchange queue header")


@pytest.fixture(params=["queue", "exchange"])
def route(request, broker):
    in_queue = request.param == "queue"
    exchange = broker.exchange() if in_queue else broker.delayed_exchange()
    return Route(exchange, broker.queue(bind=(exchange, "key")), DELAY if in_queue else "x-delay")


def schedule(broker, route, body, key, delay):
    return broker.publish(route.exchange, "key", body, {KEY: key, route.header: delay})


def test_a_later_publish_with_the_key_replaces_the_held_message(broker, route):
    inbox = broker.inbox(route.queue)
    schedule(broker, route, "old", "postponed", SOON)
    sent = schedule(broker, route, "postponed", "postponed", SOON + 500)
    schedule(broker, route, "old", "hurried", HOUR)
    schedule(broker, route, "hurried", "hurried", 0)
    messages = inbox.exactly(2)
    assert bodies(messages) == ["hurried", "postponed"]
    on_time(messages[1].at, sent + SOON + 500)
    assert not any(KEY in message.headers for message in messages)
    assert broker.cancel(route.exchange, "key", "hurried") == 312


def test_a_cancel_survives_a_kill_and_says_whether_it_found_anything(broker, route):
    schedule(broker, route, "far", "far", HOUR)
    schedule(broker, route, "cancelled", "near", SOON)
    assert broker.cancel(route.exchange, "key", "near") == "ack"
    schedule(broker, route, "fired", "fired", SOON)
    broker.restart()
    assert bodies(broker.inbox(route.queue).exactly(1)) == ["fired"]
    keys = ("near", "fired", "unknown", "far", "far")
    outcomes = [broker.cancel(route.exchange, "key", key) for key in keys]
    assert outcomes == [312, 312, 312, "ack", 312]


def test_a_key_names_a_message_within_one_queue_and_only_until_it_is_due(broker):
    queue, other = broker.queue(), broker.queue()
    broker.send(other, headers={KEY: "job", DELAY: HOUR})
    broker.send(queue, "first", {KEY: "job", DELAY: 50})
    broker.wait_depth(queue, 1)
    broker.send(queue, "cancel", {KEY: "job", CANCEL: True})
    broker.send(queue, "second", {KEY: "job", DELAY: 50})
    assert bodies(broker.drain(queue, 2)) == ["first", "second"]
    assert broker.cancel("", other, "job") == "ack"


def test_cancels_in_a_transaction_apply_at_commit_in_publish_order(broker):
    queue, channel = broker.queue(), broker.channel(tx=True)
    broker.send(queue, headers={KEY: "spared", DELAY: HOUR})
    publish(channel, "", queue, headers={KEY: "spared", CANCEL: True})
    channel.tx_rollback()
    hold, cancel = {DELAY: HOUR}, {CANCEL: True}
    for key, action in (("gone", hold), ("gone", cancel), ("kept", cancel), ("kept", hold)):
        publish(channel, "", queue, headers={KEY: key, **action})
    channel.tx_commit()
    outcomes = [broker.cancel("", queue, key) for key in ("spared", "gone", "kept")]
    assert outcomes == ["ack", 312, "ack"]
