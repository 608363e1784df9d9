"""A replay drops nothing and says what it left, and a discard lets a corrected message in."""

import pytest

from features.actions import SPENT, fill, give_up, held, numbered, post
from features.kit import HOUR, eventually

pytestmark = pytest.mark.http

OVERFLOWS = pytest.mark.parametrize(
    "overflow", ["drop-head", "reject-publish", "reject-publish-dlx"]
)


@pytest.mark.parametrize("limit", [{"x-max-length": 100}, {"x-max-length-bytes": 500}])
def test_a_replay_stops_at_the_length_limit_and_the_rest_stays_parked(broker, api, limit):
    queue = broker.queue(SPENT | limit)
    parked, ready = numbered(500), numbered(20, "r")
    give_up(broker, queue, parked)
    fill(broker, queue, ready)
    assert post(api, queue, "parked/replay") == (80, {"full": 420})
    assert held(api, queue, "ready") == parked[:80] + ready
    assert held(api, queue, "parked") == parked[80:]


@OVERFLOWS
def test_dead_letters_go_back_only_as_far_as_their_queue_has_room(broker, api, overflow):
    queue, dead = broker.dead_lettering({"x-max-length": 3, "x-overflow": overflow})
    give_up(broker, queue, numbered(5), requeue=False, batch=1)
    fill(broker, queue, ["ready"])
    fill(broker, dead, ["stranger"])
    assert post(api, dead, "dead-letters/replay") == (2, {"full": 3, "not_dead_letter": 1})
    assert held(api, queue, "ready") == [*numbered(2), "ready"]
    assert held(api, dead, "ready") == [*numbered(5)[2:], "stranger"]


@OVERFLOWS
@pytest.mark.parametrize("kind", ["queues", "exchanges"])
def test_a_replay_that_is_routed_pushes_nothing_out_of_its_target(broker, api, overflow, kind):
    if kind == "queues":
        exchange = broker.exchange("fanout")
        holder = broker.queue({"x-dead-letter-exchange": exchange})
        give_up(broker, holder, numbered(5), requeue=False)
    else:
        holder = exchange = broker.delayed_exchange("fanout")
        fill(broker, "", numbered(5), {"x-delay": 1}, exchange)
    api.wait_parked(holder, [(body, "unroutable") for body in numbered(5)], kind)
    assert post(api, holder, "parked/replay", kind) == (0, {"unroutable": 5})

    target, beyond = broker.dead_lettering({"x-max-length": 3, "x-overflow": overflow})
    broker.admin.queue_bind(target, exchange)
    broker.send(target, "ready")
    assert post(api, holder, "parked/replay", kind) == (2, {"full": 3})
    assert held(api, target, "ready") == [*numbered(2), "ready"]
    assert held(api, holder, "parked", kind) == numbered(5)[2:]
    assert broker.depth(beyond) == 0


def test_the_command_says_what_it_skipped_and_fails(broker, api, waybill):
    queue = broker.queue({**SPENT, "x-max-length": 2})
    give_up(broker, queue, numbered(3), batch=1)
    chosen = [item["id"] for item in api.peek(queue, "parked")]
    done = waybill("replay", queue, *chosen, 999, "x", "--api", broker.server.api_url, status=1)
    assert done.stdout == (
        "Replayed 2 messages. Skipped 1: the queue is full. Skipped 2: no such id.\n"
    )


@pytest.mark.parametrize("action", ["parked/discard", "parked/replay", "dead-letters/replay"])
def test_an_action_with_an_unknown_field_is_refused_and_does_nothing(broker, api, action):
    queue = broker.queue(SPENT)
    give_up(broker, queue, ["a", "b"])
    chosen = [api.peek(queue, "parked")[0]["id"]]
    for body, name in (({"ids": chosen, "gently": True}, "gently"), ({"idz": chosen}, "idz")):
        response = api.call("POST", "queues", "/", queue, *action.split("/"), json=body)
        assert response.status_code == 400 and name in response.text, response.text
        assert api.figures(queue) == (0, 0, 2)


@pytest.mark.parametrize("by_ttl", [False, True], ids=["by hand", "by parked-ttl"])
def test_a_discard_forgets_the_dedupe_key(broker, api, by_ttl):
    queue = broker.queue({**SPENT, "x-dedup-window": HOUR})
    give_up(broker, queue, ["wrong"], message_id="order-1")
    broker.send(queue, "duplicate", message_id="order-1")
    if by_ttl:
        api.policy(queue, {"parked-ttl": 1})
        eventually(lambda: api.figures(queue), (0, 0, 0))
    else:
        assert api.act(queue, "parked/discard") == 1
        broker.restart()
    for body in ("corrected", "duplicate"):
        broker.send(queue, body, message_id="order-1")
    assert held(api, queue, "ready") == ["corrected"]


@pytest.mark.parametrize("onward", [{"x-on-reject": "park"}, {"x-dead-letter-exchange": "gone"}])
def test_a_discard_leaves_the_key_of_a_later_message(broker, api, onward):
    queue = broker.queue({**onward, "x-dedup-window": HOUR})
    give_up(broker, queue, ["wrong"], requeue=False, message_id="order-1")
    broker.send(queue, "corrected", message_id="order-1")
    assert api.act(queue, "parked/discard") == 1
    broker.send(queue, "duplicate", message_id="order-1")
    assert held(api, queue, "ready") == ["corrected"]


def test_a_discard_forgets_a_key_that_was_recorded_under_a_longer_window(broker, api):
    queue = broker.queue(SPENT)
    api.policy(queue, {"dedup-window": "24h"})
    give_up(broker, queue, ["wrong"], message_id="order-1")
    api.policy(queue, {"dedup-window": "1h"})
    assert api.act(queue, "parked/discard") == 1
    broker.send(queue, "corrected", message_id="order-1")
    assert held(api, queue, "ready") == ["corrected"]


def test_a_replay_through_a_delayed_exchange_parks_there_what_does_not_fit(broker, api):
    queue = broker.queue({"x-dead-letter-exchange": "later"})
    give_up(broker, queue, numbered(5), requeue=False, headers={"x-delay": 100})
    target = broker.queue({"x-max-length": 3}, (broker.delayed_exchange("fanout", "later"), ""))
    broker.send(target, "ready")
    assert post(api, queue, "parked/replay") == (5, {})
    api.wait_parked("later", [(body, "refused") for body in numbered(5)[2:]], "exchanges")
    assert held(api, target, "ready") == [*numbered(2), "ready"]


@pytest.mark.parametrize("parameter", ["ids", "dry_run"])
def test_a_query_parameter_does_not_turn_into_discarding_all(broker, api, parameter):
    queue = broker.queue(SPENT)
    give_up(broker, queue, ["a", "b"])
    response = api.call("POST", "queues", "/", queue, "parked", "discard", params={parameter: 1})
    assert response.status_code == 400 and parameter in response.text
    assert api.figures(queue) == (0, 0, 2)
