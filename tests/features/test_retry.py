"""How long a returned message waits."""

import pytest

from features.kit import HOUR, LATE, QUORUM, SOON, bodies, not_early, now, on_time, settle


@pytest.mark.parametrize(
    ("arguments", "waits"),
    [
        ({"x-retry-schedule": "200ms,1s,300", "x-delayed-retry-min": HOUR}, [200, 1000, 300]),
        ({"x-retry-schedule": "50,300ms", "x-delivery-limit": 4, **QUORUM}, [50, 300, 300, 300]),
        ({"x-delayed-retry-min": 200, "x-delayed-retry-max": 500}, [200, 400, 500, 500]),
        ({"x-delayed-retry-min": 100, "x-delayed-retry-multiplier": 3}, [100, 300, 900]),
        (
            {
                "x-delayed-retry-min": 100,
                "x-delayed-retry-multiplier": 100,
                "x-delayed-retry-max": 400,
            },
            [100, 400, 400],
        ),
    ],
    ids=["schedule-wins", "last-wait-repeats", "linear", "multiplied", "multiplied-and-capped"],
)
def test_each_return_waits_as_the_queue_says(broker, arguments, waits):
    queue = broker.queue(arguments)
    broker.send(queue)
    deliveries = broker.inbox(queue).retry(waits)
    assert [message.count for message in deliveries] == list(range(len(waits) + 1))
    assert all(message.method.redelivered for message in deliveries[1:])


def test_with_only_a_minimum_the_wait_stays_flat_and_the_limit_is_twenty(broker):
    queue, dead = broker.dead_lettering({"x-delayed-retry-min": 50})
    broker.send(queue)
    inbox = broker.inbox(queue)
    deliveries = inbox.retry([50] * 20)
    assert deliveries[-1].at - deliveries[0].at < 20 * 50 + 2 * LATE  # 10.5 s if it grew
    inbox.settle(deliveries[-1], "nack")
    assert broker.take(dead).reason == "delivery_limit"


def test_a_waiting_message_is_held_while_others_flow(broker, ch):
    queue = broker.queue({"x-retry-schedule": "1m,2h,1d", "x-max-length": 1})
    broker.send(queue, "failing")
    broker.answer(queue, ch, "reject")
    broker.send(queue, "healthy")
    assert bodies(broker.drain(queue, 1)) == ["healthy"]
    assert not broker.delete_if_empty(queue)
    ch.queue_purge(queue)
    assert broker.delete_if_empty(queue)


def test_the_retry_type_chooses_which_returns_wait(broker, ch, dial):
    waiting = {
        "all": {"nack", "reject", "lost"},
        "failed": {"reject", "lost"},
        "returned": {"nack"},
        "disabled": set(),
    }
    for kind, waits in waiting.items():
        queue = broker.queue({"x-delayed-retry-min": HOUR, "x-delayed-retry-type": kind})
        for how in ("nack", "reject", "lost"):
            broker.send(queue, how)
        nacked, rejected, wire = broker.take(queue, ch), broker.take(queue, ch), dial().open()
        wire.get(queue, no_ack=False)
        wire.drop()
        settle(ch, nacked, "nack")
        settle(ch, rejected, "reject")
        at_once = {"nack", "reject", "lost"} - waits
        assert set(bodies(broker.inbox(queue).exactly(len(at_once)))) == at_once, kind


def test_jitter_only_lengthens_waits_and_spreads_them(broker):
    queue = broker.queue({"x-retry-schedule": "500", "x-retry-jitter": 100})
    for n in range(20):
        broker.send(queue, str(n))
    inbox = broker.inbox(queue)
    first = inbox.exactly(20)
    returned = now()
    for message in first:
        inbox.channel.basic_nack(message.method.delivery_tag)
    again = inbox.exactly(20)
    not_early(again[0].at, returned + 500)
    assert again[-1].at < returned + 1000 + LATE
    assert bodies(again) != bodies(first)


def test_a_lost_connection_spends_an_attempt_but_a_clean_close_does_not(broker, wire):
    queue = broker.queue({"x-retry-schedule": "300ms,1h"})
    broker.send(queue)
    wire.get(queue, no_ack=False)
    lost = now()
    wire.drop()
    for _ in range(4):
        channel = broker.channel()
        message = broker.take(queue, channel)
        not_early(message.at, lost + 300)
        assert (message.method.redelivered, message.count) == (True, 1)
        channel.close()


def test_a_consumer_time_out_returns_the_message(broker, ch):
    queue = broker.queue({"x-consumer-timeout": 500, "x-retry-schedule": "300"})
    broker.send(queue)
    taken = now()
    broker.take(queue, ch)
    message = broker.take(queue)
    on_time(message.at, taken + 500 + 300)
    assert message.count == 1


def test_counts_and_waits_survive_a_restart_which_spends_no_attempt(broker, ch):
    queue = broker.queue({"x-retry-schedule": f"{SOON},1h"})
    broker.send(queue)
    returned = broker.answer(queue, ch, "nack")
    broker.restart("SIGTERM")
    not_early(broker.inbox(queue).next().at, returned + SOON)
    for how in ("SIGTERM", "SIGKILL"):
        broker.restart(how)
        assert broker.take(queue, broker.channel()).count == 1


@pytest.mark.http
def test_a_new_ttl_policy_covers_a_message_that_waits_for_its_retry(broker, ch, api):
    queue, dead = broker.dead_lettering({"x-retry-schedule": "1h"})
    sent = broker.send(queue)
    broker.answer(queue, ch, "nack")
    api.policy(queue, {"message-ttl": SOON})
    expired = broker.take(dead)
    on_time(expired.at, sent + SOON)
    assert expired.reason == "expired"
