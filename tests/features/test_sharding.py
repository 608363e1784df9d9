"""Hash and random exchanges, beside restarts, delays and schedule keys."""

import collections

import pytest

from features.kit import CANCEL, DELAY, HOUR, KEY, bodies, publish, refused
from support.waiting import eventually

HASH = "x-consistent-hash"


def counts_after(broker, exchange, queues, keys):
    channel = broker.channel(tx=True)
    for key in range(keys):
        publish(channel, exchange, str(key), str(key), delivery_mode=1)
    channel.tx_commit()
    return [broker.admin.queue_purge(queue).method.message_count for queue in queues]


@pytest.mark.parametrize("kind", [HASH, "x-modulus-hash"])
def test_a_key_keeps_its_queue_through_restarts_releases_and_any_order_of_binding(broker, kind):
    queues = [broker.queue(name=name) for name in "abc"]
    forward, backward = broker.exchange(kind), broker.exchange(kind)
    for exchange, order in [(forward, queues), (backward, queues[::-1])]:
        for queue in order:
            broker.admin.queue_bind(queue, exchange, "1")
    broker.restart()
    for exchange in (forward, backward):
        for key in range(9):
            broker.publish(exchange, str(key), str(key))
        got = ["".join(bodies(broker.drain(queue, broker.depth(queue)))) for queue in queues]
        assert got == ["0268", "47", "135"], (
            "a new hash would move the keys of running installations"
        )


def test_shares_follow_weights_however_large(broker):
    exchange = broker.exchange(HASH)
    queues = [broker.queue(bind=(exchange, str(n * 10**18))) for n in (1, 2, 3, 4)]
    queues.append(broker.queue(bind=(exchange, "1")))
    shares = [count / 5000 for count in counts_after(broker, exchange, queues, 5000)]
    assert shares == pytest.approx([0.1, 0.2, 0.3, 0.4, 0], abs=0.025)


def test_many_queues_get_even_shares(broker):
    exchange = broker.exchange(HASH)
    queues = [broker.queue(bind=(exchange, "1")) for _ in range(50)]
    counts = counts_after(broker, exchange, queues, 5000)
    assert sum(counts) == 5000 and min(counts) > 60 and max(counts) < 140


@pytest.mark.parametrize("kind", [HASH, "x-modulus-hash", "x-random", "x-local-random"])
def test_each_can_be_the_type_of_a_delayed_exchange(broker, kind):
    exchange, queues = broker.delayed_exchange(kind), [broker.queue(), broker.queue()]
    for queue in queues:
        broker.admin.queue_bind(queue, exchange, "1" if kind == HASH else "")
    for key in range(40):
        broker.publish(exchange, str(key), headers={"x-delay": 50})
    eventually(lambda: sum(map(broker.depth, queues)), 40)
    assert all(map(broker.depth, queues))


@pytest.mark.http
def test_a_schedule_key_finds_its_message_again_behind_a_random_exchange(broker, api):
    exchange = broker.exchange("x-random")
    queues = [broker.queue(bind=(exchange, "any")) for _ in range(8)]

    def scheduled():
        return collections.Counter(api.figures(queue)[1] for queue in queues)

    for _ in range(10):
        broker.publish(exchange, "", headers={DELAY: HOUR, KEY: "reminder"})
    assert scheduled() == {0: 7, 1: 1}
    broker.publish(exchange, "", headers={KEY: "reminder", CANCEL: True})
    assert scheduled() == {0: 8}


@pytest.mark.http
@pytest.mark.parametrize("when", [{DELAY: HOUR}, {"x-schedule-cron": "0 0 29 2 *"}])
def test_a_schedule_key_finds_its_message_wherever_it_was_hashed_to(broker, api, when):
    exchange = broker.exchange(HASH, {"hash-property": "message_id"})
    queues = [broker.queue(bind=(exchange, "+1")) for _ in range(4)]

    def scheduled():
        return sum(api.figures(queue)[1] for queue in queues)

    for number in range(10):
        broker.publish(exchange, "", headers=when | {KEY: "reminder"}, message_id=str(number))
        assert scheduled() == 1
        queues.append(broker.queue(bind=(exchange, "1")))
        broker.admin.queue_bind(queues[number], exchange, "2")
    broker.publish(exchange, "", headers={KEY: "reminder", CANCEL: True})
    assert scheduled() == 0


def test_a_redeclare_cannot_change_what_is_hashed(broker):
    exchange = broker.exchange(HASH, {"hash-header": "a"})
    broker.exchange(HASH, name=exchange)
    with refused("hash-header"):
        broker.exchange(HASH, {"hash-header": "b"}, exchange)


@pytest.mark.http
def test_an_import_with_a_bad_weight_changes_nothing(api):
    definitions = {
        "exchanges": [{"name": "x", "type": HASH}],
        "queues": [{"name": "q"}],
        "bindings": [{"source": "x", "destination": "q", "routing_key": "heavy"}],
    }
    answer = api.call("POST", "definitions", "/", json=definitions)
    assert (answer.status_code, "must be an integer" in answer.text) == (400, True)
    assert api.get("queues") == []
