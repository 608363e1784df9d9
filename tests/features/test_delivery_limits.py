"""Every failing loop ends."""

from features.kit import QUORUM
from support.wire import typed_headers


def test_a_limit_of_four_allows_five_deliveries_to_a_consumer_that_nacks(broker, ch):
    for kind, multiple in (({}, False), ({}, True), (QUORUM, False), (QUORUM, True)):
        queue, dead = broker.dead_lettering({"x-delivery-limit": 4, **kind})
        broker.send(queue)
        for count in range(5):
            message = broker.take(queue, ch)
            assert message.count == count
            ch.basic_nack(message.method.delivery_tag, multiple=multiple)
        assert (broker.take(dead).reason, broker.depth(queue)) == ("delivery_limit", 0)


def test_the_limit_is_twenty_on_quorum_queues_none_on_classic_and_none_at_minus_one(broker, ch):
    limited, dead = broker.dead_lettering(QUORUM)
    broker.send(limited)
    for _ in range(21):
        broker.answer(limited, ch, "reject")
    assert broker.take(dead).reason == "delivery_limit"
    for arguments in ({}, {**QUORUM, "x-delivery-limit": -1}):
        queue = broker.queue(arguments)
        broker.send(queue)
        for _ in range(25):
            broker.answer(queue, ch, "reject")
        broker.wait_depth(queue, 1)


def test_a_schedule_is_its_own_limit_and_the_count_is_an_int64(broker, ch, wire):
    queue, dead = broker.dead_lettering({"x-retry-schedule": "50,50"})
    broker.send(queue)
    for _ in range(2):
        broker.answer(queue, ch, "nack")
    broker.wait_depth(queue, 1)
    headers = typed_headers(wire.get(queue, no_ack=False).properties)
    assert headers["x-delivery-count"] == ("l", 2)
    wire.drop()
    assert broker.take(dead).reason == "delivery_limit"


def test_past_the_limit_there_is_no_last_wait(broker, ch):
    queue, dead = broker.dead_lettering({"x-retry-schedule": "50,1h", "x-delivery-limit": 1})
    broker.send(queue)
    for _ in range(2):
        broker.answer(queue, ch, "reject")
    assert broker.take(dead).reason == "delivery_limit"


def test_when_nacks_do_not_count_rejects_still_reach_the_limit(broker, ch):
    queue, dead = broker.dead_lettering({"x-delivery-limit": 1, "x-nack-counts": False})
    broker.send(queue)
    for how in ["nack"] * 50 + ["reject", "nack", "reject"]:
        broker.answer(queue, ch, how)
    assert (broker.take(dead).reason, broker.depth(queue)) == ("delivery_limit", 0)
