"""Parking: nothing that the user meant to keep is dropped."""

import pytest

from features.kit import SOON, bodies, not_early, now, payloads
from support.waiting import eventually

NO_RETRY = {"x-delivery-limit": 0}


def park(broker, queue, texts):
    channel = broker.channel()
    for text in texts:
        broker.send(queue, text)
        broker.answer(queue, channel, "reject")


def test_parked_messages_are_uncounted_and_outlast_a_purge_but_not_their_queue(broker):
    queue = broker.queue(NO_RETRY)
    park(broker, queue, "a")
    assert broker.depth(queue) == 0
    broker.admin.queue_purge(queue)
    broker.restart("SIGTERM")
    assert (broker.depth(queue), broker.delete_if_empty(queue)) == (0, False)
    broker.admin.queue_delete(queue)
    assert broker.delete_if_empty(broker.queue(NO_RETRY, name=queue))


def test_a_parked_message_goes_when_older_than_the_parked_ttl(broker):
    queue, started = broker.queue({**NO_RETRY, "x-parked-ttl": 700}), now()
    park(broker, queue, "a")
    eventually(lambda: broker.delete_if_empty(queue), True)
    not_early(now(), started + 700)


@pytest.mark.http
def test_replay_gives_a_spent_message_a_fresh_count_and_discard_ends_it(broker, ch, api):
    queue = broker.queue({"x-delivery-limit": 1})
    for body in "abc":
        broker.send(queue, body)
    for _ in range(6):
        broker.answer(queue, ch, "nack")
    api.wait_parked(queue, [(body, "delivery_limit") for body in "abc"])
    ids = {item["payload"]: item["id"] for item in api.peek(queue, "parked")}
    assert api.act(queue, "parked/discard", ids=[ids["a"]]) == 1
    assert api.act(queue, "parked/replay", ids=[ids["a"], ids["b"]]) == 1
    broker.restart("SIGTERM")
    assert payloads(api.peek(queue, "parked")) == ["c"]
    assert api.act(queue, "parked/discard") == 1
    broker.answer(queue, broker.channel(), "nack")
    message = broker.take(queue)
    assert (message.body, message.count, api.figures(queue)) == ("b", 1, (0, 0, 0))


@pytest.mark.http
def test_a_dead_letter_with_no_exchange_or_no_route_is_parked_until_it_has_one(broker, ch, api):
    queue = broker.queue({"x-dead-letter-exchange": "later"})
    broker.send(queue, "missing")
    broker.answer(queue, ch, "drop")
    api.wait_parked(queue, [("missing", "unroutable")])
    broker.exchange("fanout", name="later")
    broker.send(queue, "unbound", expiration="0")
    api.act(queue, "parked/replay")
    api.wait_parked(queue, [("missing", "unroutable"), ("unbound", "unroutable")])
    dead = broker.queue(bind=("later", ""))
    assert api.act(queue, "parked/replay") == 2
    reasons = {message.body: message.reason for message in broker.drain(dead, 2)}
    assert reasons == {"missing": "rejected", "unbound": "expired"}
    assert api.figures(queue) == (0, 0, 0)


@pytest.mark.http
def test_a_due_message_with_no_route_is_parked_in_its_exchange(broker, api):
    exchange = broker.delayed_exchange()
    sent = broker.publish(exchange, "key", "stray", {"x-delay": SOON})
    broker.restart(down_until=sent + SOON)
    api.wait_parked(exchange, [("stray", "unroutable")], "exchanges")
    queue = broker.queue(bind=(exchange, "key"))
    assert api.act(exchange, "parked/replay", "exchanges") == 1
    assert bodies(broker.drain(queue, 1)) == ["stray"]


@pytest.mark.http
def test_a_dead_letter_refused_by_a_full_target_replays_to_that_target_only(broker, ch, api):
    dlx = broker.exchange("fanout")
    roomy = broker.queue(bind=(dlx, ""))
    full = broker.queue({"x-max-length": 1, "x-overflow": "reject-publish"}, bind=(dlx, ""))
    queue = broker.queue({"x-dead-letter-exchange": dlx})
    broker.send(full, "filler")
    broker.send(queue, "letter")
    broker.answer(queue, ch, "drop")
    api.wait_parked(queue, [("letter", "refused")])
    assert broker.take(full).body == "filler"
    assert api.act(queue, "parked/replay") == 1
    assert bodies(broker.drain(full, 1)) == bodies(broker.drain(roomy, 1)) == ["letter"]


@pytest.mark.http
def test_a_dead_letter_cycle_is_parked(broker, api):
    queue = broker.queue({"x-message-ttl": 50, "x-dead-letter-exchange": ""})
    broker.send(queue, "looping")
    api.wait_parked(queue, [("looping", "cycle")])
    assert broker.depth(queue) == 0
