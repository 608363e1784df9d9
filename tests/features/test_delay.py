"""Messages held in a queue."""

import time
from datetime import UTC, datetime

from features.kit import (
    DAY,
    DELAY,
    HOUR,
    QUORUM,
    SOON,
    TIME,
    bodies,
    not_early,
    now,
    on_time,
    publish,
    sleep_until,
)
from support.waiting import sync


def test_a_delay_is_routed_now_and_held_in_each_queue(broker):
    exchange = broker.exchange("fanout")
    queues = [broker.queue(kind, bind=(exchange, "")) for kind in ({}, QUORUM)]
    inbox = broker.inbox(queues[0])
    broker.publish(exchange, "key", "far", {DELAY: HOUR})
    sent = broker.publish(exchange, "key", "near", {DELAY: 700})
    latecomer = broker.queue(bind=(exchange, ""))
    for message in (inbox.next(), broker.take(queues[1])):
        assert (message.body, message.method.exchange) == ("near", exchange)
        on_time(message.at, sent + 700)
    assert broker.depth(latecomer) == 0
    assert broker.offer("", "nowhere", headers={DELAY: HOUR}) == 312


def test_a_delay_is_delivered_as_a_time_so_republishing_does_not_delay_again(broker):
    queue = broker.queue()
    sent = broker.send(queue, headers={DELAY: 400, "mine": "kept"})
    message = broker.take(queue)
    assert DELAY not in message.headers and message.headers["mine"] == "kept"
    assert sent + 399 < message.headers[TIME] <= message.at + 1
    broker.send(queue, headers=message.headers)
    assert broker.depth(queue) == 1


def test_a_delivery_time_is_milliseconds_but_an_amqp_timestamp_is_seconds(broker):
    queue, second = broker.queue(), int(time.time()) + 2
    inbox = broker.inbox(queue)
    broker.send(queue, "number", {TIME: second * 1000 + 250})
    broker.send(queue, "timestamp", {TIME: datetime.fromtimestamp(second, UTC)})
    arrived = {message.body: message.at for message in inbox.exactly(2)}
    on_time(arrived["timestamp"], second * 1000)
    on_time(arrived["number"], second * 1000 + 250)


def test_a_delay_may_be_any_integer_a_float_or_a_numeric_string(broker, wire):
    values = {"b": 120, "B": 250, "f": 300.0, "d": 300.5, "S": "300", **dict.fromkeys("suIil", 300)}
    queue = broker.queue()
    inbox, sent = broker.inbox(queue), now()
    for tag, value in values.items():
        wire.publish("", queue, tag.encode(), {DELAY: (tag, value)})
    for message in inbox.exactly(len(values)):
        on_time(message.at, sent + int(values.pop(message.body)))


def test_zero_negative_and_past_mean_now(broker):
    queue = broker.queue()
    for headers in ({DELAY: 0}, {DELAY: -HOUR}, {DELAY: "-60000"}, {TIME: int(now()) - HOUR}):
        sent = broker.send(queue, headers=headers)
        on_time(broker.take(queue).at, sent)


def test_delays_of_months_and_years_are_held_in_full(broker):
    delayed = broker.delayed_exchange()
    queue = broker.queue(bind=(delayed, "key"))
    for delay in (2**31, 2**32, 2**32 + 50, 365 * DAY, 3649 * DAY):
        for value in (delay, str(delay)):
            broker.send(queue, headers={DELAY: value})
            broker.publish(delayed, "key", headers={"x-delay": value})
    broker.restart()
    broker.inbox(queue).quiet(until=now() + 300)
    assert not broker.delete_if_empty(queue)


def test_messages_with_one_due_time_keep_publish_order_across_a_kill(broker):
    queue, due = broker.queue(), int(now()) + 2500
    texts = [str(n * 7 % 20) for n in range(20)]
    for text in texts:
        broker.send(queue, text, {TIME: due})
    broker.restart()
    messages = broker.inbox(queue).exactly(len(texts))
    not_early(messages[0].at, due)
    assert bodies(messages) == texts


def test_delays_that_fell_due_while_down_fire_at_start_in_due_order(broker):
    queue, base = broker.queue(), int(now()) + SOON
    for offset in (200, HOUR, 0, 100):
        broker.send(queue, str(offset), {TIME: base + offset})
    broker.restart(down_until=base + 300)
    assert bodies(broker.drain(queue, 3)) == ["0", "100", "200"]


def test_ttl_starts_when_the_message_becomes_ready(broker):
    queue, dead = broker.dead_lettering({"x-message-ttl": 400})
    inbox = broker.inbox(dead)
    sent = broker.send(queue, "queue-ttl", {DELAY: 700})
    broker.send(queue, "own-ttl", {DELAY: 700}, expiration="200")
    expired = {message.body: message.at for message in inbox.exactly(2)}
    on_time(expired["own-ttl"], sent + 900)
    on_time(expired["queue-ttl"], sent + 1100)


def test_held_messages_take_no_room_and_are_never_refused_on_release(broker):
    queue = broker.queue({"x-max-length": 1, "x-overflow": "reject-publish"})
    for body in "ab":
        broker.send(queue, body, {DELAY: SOON})
    assert broker.depth(queue) == 0
    assert [broker.offer("", queue, body) for body in ("ready", "extra")] == ["ack", "nack"]
    assert bodies(broker.drain(queue, 3)) == ["ready", "a", "b"]


def test_with_drop_head_the_head_makes_room_for_a_release(broker):
    queue, dead = broker.dead_lettering({"x-max-length": 1})
    broker.send(queue, "head")
    sent = broker.send(queue, "held", {DELAY: 400})
    dropped = broker.take(dead)
    on_time(dropped.at, sent + 400)
    assert (dropped.body, dropped.reason) == ("head", "maxlen")
    assert bodies(broker.drain(queue, 1)) == ["held"]


def test_purge_and_delete_remove_held_messages(broker):
    purged, deleted = broker.queue(), broker.queue()
    for queue in (purged, deleted):
        broker.send(queue, headers={DELAY: HOUR})
    assert not broker.delete_if_empty(purged)
    broker.admin.queue_purge(purged)
    broker.admin.queue_delete(deleted)
    broker.queue(name=deleted)
    broker.restart("SIGTERM")
    assert broker.delete_if_empty(purged) and broker.delete_if_empty(deleted)


def test_x_expires_waits_for_held_and_parked_messages(broker):
    held = broker.queue({"x-expires": SOON})
    broker.send(held, headers={DELAY: HOUR})
    parked = broker.queue({"x-expires": SOON, "x-dead-letter-exchange": "missing"})
    broker.send(parked, expiration="0")
    idle = broker.queue({"x-expires": SOON})
    sleep_until(now() + 2 * SOON + 500)  # looking at a queue would renew it
    assert [broker.exists(queue) for queue in (held, parked, idle)] == [True, True, False]


def test_a_delay_in_a_transaction_starts_at_commit(broker):
    queue, channel = broker.queue(), broker.channel(tx=True)
    inbox = broker.inbox(queue)
    publish(channel, "", queue, "rolled back", {DELAY: 100})
    channel.tx_rollback()
    sent = publish(channel, "", queue, "committed", {DELAY: 500})
    sync(channel)
    inbox.quiet(until=sent + 400)
    committed = now()
    channel.tx_commit()
    (message,) = inbox.exactly(1)
    assert message.body == "committed"
    on_time(message.at, committed + 500)
