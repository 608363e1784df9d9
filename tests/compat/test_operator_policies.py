"""Operator policies, which an administrator lays over arguments and policies."""

import pytest

from compat.kit import VHOST, unique
from support.waiting import eventually

STATISTICS_LAG = 20


def cap(api, queue, definition, **more):
    name = unique("cap")
    body = {"pattern": f"^{queue}$", "definition": definition, "apply-to": "queues", **more}
    api.create("operator-policies", VHOST, name, **body)
    return name


def wait_shown(api, queue, name, expected):
    def shown():
        return api.get("queues", VHOST, queue).get(name)

    eventually(shown, expected, STATISTICS_LAG, interval=0.25)


def test_one_is_set_read_listed_and_deleted_apart_from_a_policy_of_its_name(api):
    vhost = api.vhost()
    body = {"pattern": "^q", "definition": {"max-length": 3}, "apply-to": "queues", "priority": 2}
    api.create("policies", vhost, "cap", pattern="^other", definition={"max-length": 9})
    api.create("operator-policies", vhost, "cap", **body)
    assert api.call("PUT", "operator-policies", vhost, "cap", json=body).status_code == 204
    expected = {"vhost": vhost, "name": "cap", **body}
    assert api.get("operator-policies", vhost, "cap") == expected
    assert api.get("operator-policies", vhost) == [expected]
    assert expected in api.get("operator-policies")
    for status in (204, 404):
        assert api.call("DELETE", "operator-policies", vhost, "cap").status_code == status
    assert api.call("GET", "operator-policies", vhost, "cap").status_code == 404
    assert [policy["pattern"] for policy in api.get("policies", vhost)] == ["^other"]


@pytest.mark.parametrize(("argument", "left"), [(5, 3), (2, 2)])
def test_it_caps_a_limit_and_never_raises_one(api, broker, argument, left):
    queue = broker.queue({"x-max-length": argument})
    api.policy(queue, {"max-length": 4})
    cap(api, queue, {"max-length": 3})
    broker.fill(queue, "abcdef")
    broker.wait_depth(queue, left)


def test_a_queue_shows_the_highest_one_and_its_merge_with_the_policy(api, broker):
    queue = broker.queue()
    api.policy(queue, {"max-length": 4, "message-ttl": 60_000, "dead-letter-exchange": "x"})
    cap(api, queue, {"max-length": 1})
    limits = {"max-length": 3, "message-ttl": 90_000, "expires": 600_000}
    name = cap(api, queue, limits, priority=1)
    merged = {**limits, "message-ttl": 60_000, "dead-letter-exchange": "x"}
    wait_shown(api, queue, "effective_policy_definition", merged)
    wait_shown(api, queue, "operator_policy", name)


@pytest.mark.parametrize(
    "definition", [{"dead-letter-exchange": "x"}, {"alternate-exchange": "x"}, {"max-length": "a"}]
)
def test_a_key_or_value_that_it_cannot_have_is_400(api, definition):
    body = {"pattern": "^none$", "definition": definition, "apply-to": "queues"}
    response = api.call("PUT", "operator-policies", VHOST, unique("cap"), json=body)
    assert response.status_code == 400


def test_a_policymaker_may_read_but_not_change_one(api):
    vhost, maker = api.vhost(), api.user("policymaker")
    api.grant(vhost, maker[0])
    body = {"pattern": "^q", "definition": {"max-length": 3}, "apply-to": "queues"}
    api.create("operator-policies", vhost, "cap", **body)
    assert len(api.get("operator-policies", vhost, auth=maker)) == 1
    for verb in ("PUT", "DELETE"):
        response = api.call(verb, "operator-policies", vhost, "cap", json=body, auth=maker)
        assert response.status_code == 401


def test_in_definitions_it_is_a_parameter(api):
    source, target = api.vhost(), api.vhost()
    body = {"pattern": "^q", "definition": {"max-length": 3}, "apply-to": "queues", "priority": 2}
    api.create("operator-policies", source, "cap", **body)
    item = {"component": "operator_policy", "name": "cap", "value": body}
    assert {**item, "vhost": source} in api.get("definitions")["parameters"]
    exported = api.get("definitions", source)
    assert (exported["parameters"], exported["policies"]) == ([item], [])
    assert api.call("POST", "definitions", target, json=exported).status_code == 204
    assert api.get("operator-policies", target) == [{"vhost": target, "name": "cap", **body}]
