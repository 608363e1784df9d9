"""What a reject or nack without requeue does: `x-on-reject`."""

import pytest

from features.actions import give_up
from features.kit import HOUR, QUORUM, bodies, refused

pytestmark = pytest.mark.http

WAITS = {"x-retry-schedule": "1h"}


@pytest.mark.parametrize("kind", [{}, QUORUM], ids=["classic", "quorum"])
@pytest.mark.parametrize("wait", [WAITS, {"x-delayed-retry-min": HOUR}], ids=["schedule", "min"])
def test_a_reject_parks_by_default_only_on_a_queue_with_a_retry_wait(broker, ch, api, wait, kind):
    plain, waiting = broker.queue(kind), broker.queue(wait | kind)
    for queue in (plain, waiting):
        broker.send(queue, "rejected")
        broker.answer(queue, ch, "drop")
    assert api.figures(plain) == (0, 0, 0)
    api.wait_parked(waiting, [("rejected", "rejected")])
    assert api.act(waiting, "parked/replay") == 1
    assert bodies(broker.drain(waiting, 1)) == ["rejected"]


def test_a_wait_from_a_policy_parks_nacks_too_and_they_outlast_a_kill(broker, api):
    queue = broker.queue()
    api.policy(queue, {"retry-schedule": "1h"})
    give_up(broker, queue, ["a", "b"], requeue=False)
    broker.restart()
    api.wait_parked(queue, [("a", "rejected"), ("b", "rejected")])


def test_on_reject_overrides_the_default_and_park_prefers_a_dead_letter_exchange(broker, ch, api):
    dropping = broker.queue({"x-on-reject": "drop", **WAITS})
    lettering, dead = broker.dead_lettering({"x-on-reject": "park"})
    parking = broker.queue({"x-on-reject": "park"})
    for queue in (dropping, lettering, parking):
        broker.send(queue, "rejected")
        broker.answer(queue, ch, "drop")
    assert broker.take(dead).reason == "rejected"
    assert api.figures(dropping) == api.figures(lettering) == (0, 0, 0)
    api.wait_parked(parking, [("rejected", "rejected")])


def test_on_reject_retry_treats_a_reject_as_a_requeue(broker):
    queue, dead = broker.dead_lettering({"x-on-reject": "retry", "x-retry-schedule": "300,400"})
    broker.send(queue)
    inbox = broker.inbox(queue)
    deliveries = inbox.retry([300, 400], how="drop")
    assert [message.count for message in deliveries] == [0, 1, 2]
    inbox.settle(deliveries[-1], "drop")
    assert broker.take(dead).reason == "delivery_limit"


def test_a_bad_on_reject_is_refused_by_name(broker, ch, api):
    with refused(naming="x-on-reject"):
        ch.queue_declare("bad", durable=True, arguments={"x-on-reject": "ignore"})
    policy = {"pattern": "^bad$", "definition": {"on-reject": "ignore"}, "apply-to": "queues"}
    response = api.call("PUT", "policies", "/", "bad", json=policy)
    assert response.status_code == 400 and "on-reject" in response.text
