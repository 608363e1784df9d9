"""Which of argument and policy wins, and which queues a policy applies to."""

import json

import pytest

from features.actions import fill, numbered, set_policy
from features.kit import HOUR, QUORUM, SOON, bodies, eventually

pytestmark = pytest.mark.http


def both_ways(broker, api, key, low, high):
    """Two queues: the first has the lower value as its argument, the second as its policy."""
    queues = [broker.queue({f"x-{key}": value}) for value in (low, high)]
    for queue, value in zip(queues, (high, low), strict=True):
        set_policy(api, queue, queue, {key: value})
    return queues


@pytest.mark.parametrize(
    ("key", "low", "high", "left"),
    [("max-length", 2, 5, 2), ("max-length-bytes", 10, 25, 2), ("message-ttl", 200, HOUR, 0)],
    ids=["length", "bytes", "ttl"],
)
def test_the_lower_of_argument_and_policy_limits_a_queue(broker, api, key, low, high, left):
    for queue in both_ways(broker, api, key, low, high):
        fill(broker, queue, numbered(6))
        broker.wait_depth(queue, left)


def test_the_lower_of_argument_and_policy_ends_an_unused_queue(broker, api):
    both_ways(broker, api, "expires", SOON, HOUR)
    eventually(lambda: api.get("queues", "/"), [])


@pytest.mark.parametrize("high", [5, -1], ids=["higher", "unlimited"])
def test_the_lower_of_argument_and_policy_limits_deliveries(broker, ch, api, high):
    for queue in both_ways(broker, api, "delivery-limit", 1, high):
        broker.send(queue, "failing")
        for _ in range(2):
            broker.answer(queue, ch, "reject")
        api.wait_parked(queue, [("failing", "delivery_limit")])


def test_a_policy_lowers_a_limit_set_by_an_argument_for_what_is_there(broker, api):
    queue = broker.queue({"x-max-length": 5})
    fill(broker, queue, "abcdef")
    api.policy(queue, {"max-length": 2})
    assert bodies(broker.drain(queue, 2)) == ["e", "f"]


@pytest.mark.parametrize(
    ("kind", "foreign"),
    [
        ({}, {"max-age": "7D"}),
        ({}, {"target-group-size": 3}),
        (QUORUM, {"max-age": "7D"}),
        (QUORUM, {"queue-mode": "lazy"}),
        (QUORUM, {"ha-mode": "all"}),
    ],
)
def test_a_policy_meant_for_another_type_is_passed_over_for_the_next(broker, api, kind, foreign):
    queue = broker.queue(kind)
    set_policy(api, "foreign", queue, {"max-length-bytes": 1, **foreign}, priority=9)
    fill(broker, queue, "abc")
    assert (broker.depth(queue), api.get("queues", "/", queue)["policy"]) == (3, None)
    set_policy(api, "next", queue, {"max-length": 2})
    broker.restart()
    assert (broker.depth(queue), api.get("queues", "/", queue)["policy"]) == (2, "next")


@pytest.mark.parametrize(
    ("kind", "own"),
    [
        ({}, {"queue-mode": "lazy"}),
        ({}, {"delivery-limit": 3, "dead-letter-strategy": "at-least-once"}),
        (QUORUM, {"target-group-size": 3}),
    ],
)
def test_a_policy_with_keys_for_the_queues_own_type_applies(broker, api, kind, own):
    queue = broker.queue(kind)
    api.policy(queue, {"max-length": 1, **own})
    fill(broker, queue, "abc")
    assert broker.depth(queue) == 1


@pytest.fixture
def policy_set(broker, waybill):
    def run(*arguments):
        return waybill("policy", "set", *arguments, "--api", broker.server.api_url).stdout

    return run


def test_policy_set_says_what_it_takes_over_and_where_it_does_nothing(broker, api, policy_set):
    api.get("overview")
    for name in ("mail", "mail.bulk", "sms"):
        broker.queue(name=name)
    said = policy_set("retries", "^mail", "retry-schedule=1s")
    assert "It applies to 2 queues: mail, mail.bulk\n" in said

    said = policy_set("traced", "^(mail|sms)$", "track=1d")
    assert "shadowed by the policy 'retries', and does nothing, on 1 queue: mail\n" in said
    assert "It applies to 1 queue: sms\n" in said

    said = policy_set("traced", "^mail$", "track=1d", "--priority", "1")
    assert "from the policy 'retries', whose keys no longer apply, on 1 queue: mail\n" in said
    assert "It no longer applies to 1 queue: sms\n" in said

    said = policy_set("streams", "^sms", "max-age=7D")
    assert "'max-age' is for another type of queue, by 1 queue: sms\n" in said
    said = policy_set("mirrors", "^none", "ha-mode=all")
    assert "The key 'ha-mode' is kept, and has no effect." in said

    effects = json.loads(policy_set("sms", "^sms", "track=1d", "--json"))["effects"]
    assert effects["items"] == [
        {"queue": "sms", "effect": "applies", "before": None, "after": "sms"}
    ]


def test_policy_set_names_a_rival_before_any_queue_is_there(api, policy_set):
    api.get("overview")
    policy_set("retries", "^mail", "retry-schedule=1s")
    said = policy_set("traced", "^mail", "track=1d")
    assert "the same pattern as the policy 'retries', and will be shadowed by it" in said


def test_a_dry_run_of_a_policy_changes_nothing(broker, api):
    queue = broker.queue()
    fill(broker, queue, "abc")
    body = {"pattern": queue, "definition": {"max-length": 1}}
    answer = api.call("PUT", "policies", "/", "short", json=body, params={"dry_run": "true"})
    assert [item["after"] for item in answer.json()["items"]] == ["short"]
    assert (api.get("policies"), broker.depth(queue)) == ([], 3)
