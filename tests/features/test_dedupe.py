"""Dedupe: the three switches, and when a key is remembered."""

import pytest

from features.kit import (
    DEDUP_KEY,
    DELAY,
    HOUR,
    KEY,
    PUBLISH_ID,
    QUORUM,
    SOON,
    bodies,
    now,
    publish,
    settle,
    sleep_until,
)
from support.waiting import sync

WINDOW = {"x-dedup-window": HOUR}
PLUGIN = {"x-message-deduplication": True}


def test_a_publish_id_is_accepted_once_per_vhost_even_across_a_kill(broker):
    queue, other = broker.queue(), broker.queue(QUORUM)
    assert broker.offer("", queue, "first", {PUBLISH_ID: "p-1"}) == "ack"
    broker.restart()
    for target in (queue, other, "nowhere"):
        assert broker.offer("", target, "again", {PUBLISH_ID: "p-1"}) == "ack"
    broker.send(queue, "second", {PUBLISH_ID: "p-2"})
    messages = broker.drain(queue, 2)
    assert (bodies(messages), broker.depth(other)) == (["first", "second"], 0)
    assert not any(PUBLISH_ID in message.headers for message in messages)


@pytest.mark.parametrize("kind", [{}, QUORUM], ids=["classic", "quorum"])
def test_a_duplicate_is_acked_and_dropped_also_after_the_ack_and_a_kill(broker, ch, kind):
    queue, dead = broker.dead_lettering({**WINDOW, **kind})
    assert [broker.offer("", queue, message_id="a") for _ in range(2)] == ["ack", "ack"]
    assert broker.depth(queue) == 1
    broker.answer(queue, ch, "ack")
    broker.restart()
    before = broker.depth(queue)  # the ack may have been forgotten
    assert broker.offer("", queue, message_id="a") == "ack"
    assert (broker.depth(queue), broker.depth(dead)) == (before, 0)


def test_the_key_is_the_header_else_the_message_id_and_no_key_is_no_duplicate(broker):
    queue = broker.queue(WINDOW)
    broker.send(queue, "1", {DEDUP_KEY: "h-1"}, message_id="same")
    broker.send(queue, "2", {DEDUP_KEY: "h-2"}, message_id="same")
    broker.send(queue, "duplicate", {DEDUP_KEY: "h-1"}, message_id="different")
    for _ in range(2):
        broker.send(queue, "keyless")
    assert bodies(broker.drain(queue, 4)) == ["1", "2", "keyless", "keyless"]


def test_a_queue_may_take_the_key_from_another_header(broker):
    header = "spring_returned_message_correlation"
    queue = broker.queue({**WINDOW, DEDUP_KEY: header})
    for n, key in enumerate("aab"):
        broker.send(queue, str(n), {header: key, DEDUP_KEY: "ignored"}, message_id=str(n))
    assert bodies(broker.drain(queue, 2)) == ["0", "2"]


@pytest.mark.parametrize(
    "arguments",
    [{"x-dedup-window": 2500}, {**PLUGIN, "x-cache-ttl": 2500}],
    ids=["window", "cache-ttl"],
)
def test_a_key_lasts_from_first_acceptance_and_a_duplicate_does_not_renew_it(broker, arguments):
    queue, headers = broker.queue(arguments), {DEDUP_KEY: "a"}
    sent = broker.send(queue, "first", headers)
    accepted = now()
    assert broker.take(queue).body == "first"
    sleep_until(sent + 2500 - SOON)
    assert broker.offer("", queue, "duplicate", headers) == "ack"
    sleep_until(accepted + 2600)
    broker.send(queue, "fresh", headers)
    assert bodies(broker.drain(queue, 1)) == ["fresh"]


def test_the_plugin_switch_nacks_duplicates_while_the_message_is_in_the_queue(broker, ch):
    queue, headers = broker.queue(PLUGIN), {DEDUP_KEY: "a"}
    assert broker.offer("", queue, "first", headers) == "ack"
    assert broker.offer("", queue, "duplicate", headers) == "nack"
    broker.answer(queue, ch, "ack")
    assert broker.offer("", queue, "second", headers) == "ack"
    for _ in range(2):
        broker.send(queue, "id only", message_id="same")
    assert bodies(broker.drain(queue, 3)) == ["second", "id only", "id only"]


def test_a_nacked_or_returned_publish_leaves_no_key(broker):
    queue = broker.queue({**WINDOW, "x-max-length": 1, "x-overflow": "reject-publish"})
    keys = {PUBLISH_ID: "p", DEDUP_KEY: "a"}
    broker.send(queue, "filler")
    assert broker.offer("", "nowhere", "returned", keys) == 312
    assert broker.offer("", queue, "nacked", keys) == "nack"
    broker.take(queue)
    assert broker.offer("", queue, "stored", keys) == "ack"
    assert bodies(broker.drain(queue, 1)) == ["stored"]


def test_a_resend_after_a_nack_reaches_only_the_queues_that_refused_it(broker):
    fanout, later = broker.exchange("fanout"), broker.delayed_exchange("fanout")
    broker.admin.exchange_bind(later, fanout)
    roomy, delayed = broker.queue(bind=(fanout, "")), broker.queue(bind=(later, ""))
    full = broker.queue({"x-max-length": 1, "x-overflow": "reject-publish"}, (fanout, ""))
    broker.send(full, "filler")
    headers = {PUBLISH_ID: "p", "x-delay": 500, "x-schedule-key": "k"}
    assert [broker.offer(fanout, "", "m", headers) for _ in range(2)] == ["nack"] * 2
    broker.restart()
    broker.take(full)
    assert [broker.offer(fanout, "", "m", headers) for _ in range(2)] == ["ack"] * 2
    for queue in (roomy, delayed, full):
        assert bodies(broker.drain(queue, 1)) == ["m"]


def test_a_queue_forgets_a_key_on_a_reject_but_not_on_a_retry(broker, ch):
    queue = broker.queue({**WINDOW, "x-retry-schedule": "50"})
    broker.send(queue, "first", message_id="a")
    broker.answer(queue, ch, "reject")
    broker.send(queue, "duplicate", message_id="a")
    retried = broker.take(queue, ch)
    assert retried.body == "first"
    settle(ch, retried, "drop")
    broker.send(queue, "resent", message_id="a")
    assert bodies(broker.drain(queue, 1)) == ["resent"]


def test_a_duplicate_replaces_nothing(broker):
    queue = broker.queue(WINDOW)
    broker.send(queue, "first", {KEY: "job", DELAY: SOON}, message_id="a")
    broker.send(queue, "duplicate", {KEY: "job", DELAY: 0}, message_id="a")
    assert bodies(broker.inbox(queue).exactly(1)) == ["first"]


def test_dead_letters_are_not_deduplicated_but_leaving_a_delayed_exchange_is(broker, ch):
    source, queue = broker.dead_lettering(dead_arguments=WINDOW)
    for _ in range(2):
        broker.send(source, "dead", message_id="a")
        broker.answer(source, ch, "drop")
    assert bodies(broker.drain(queue, 2)) == ["dead", "dead"]
    exchange = broker.delayed_exchange()
    ch.queue_bind(queue, exchange, "key")
    broker.publish(exchange, "key", "slow", {"x-delay": SOON}, message_id="b")
    sent = broker.publish(exchange, "key", "quick", {"x-delay": 50}, message_id="b")
    assert bodies(broker.inbox(queue).exactly(1, until=sent + SOON)) == ["quick"]


def test_a_key_in_a_transaction_counts_from_commit(broker):
    queue, channel = broker.queue(WINDOW), broker.channel(tx=True)
    publish(channel, "", queue, "rolled back", message_id="a")
    channel.tx_rollback()
    for body, key in (("first", "a"), ("second", "a"), ("overtaken", "b")):
        publish(channel, "", queue, body, message_id=key)
    sync(channel)
    broker.send(queue, "outside", message_id="b")
    channel.tx_commit()
    assert bodies(broker.drain(queue, 2)) == ["outside", "first"]


@pytest.mark.http
def test_a_replay_is_not_deduplicated(broker, ch, api):
    queue = broker.queue({**WINDOW, "x-delivery-limit": 0})
    broker.send(queue, "parked", message_id="a")
    broker.answer(queue, ch, "reject")
    api.wait_parked(queue, [("parked", "delivery_limit")])
    assert api.act(queue, "parked/replay") == 1
    assert bodies(broker.drain(queue, 1)) == ["parked"]


def test_a_duplicate_that_would_be_nacked_does_not_fail_its_transaction(broker):
    queue, channel = broker.queue(PLUGIN), broker.channel(tx=True)
    for body in ("first", "duplicate"):
        publish(channel, "", queue, body, {DEDUP_KEY: "a"})
    channel.tx_commit()
    assert bodies(broker.drain(queue, 1)) == ["first"]
