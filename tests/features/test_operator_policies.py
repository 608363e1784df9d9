"""What operator policies do beyond RabbitMQ's: tests/compat has the rest."""

import json

import pytest

from features.actions import fill, numbered, set_policy
from features.kit import HOUR, QUORUM, SOON, bodies, eventually

pytestmark = pytest.mark.http


def impose(api, queue, definition, name="cap", priority=0):
    set_policy(api, name, queue, definition, priority, "operator-policies")


def test_it_caps_a_limit_for_what_is_there_and_never_raises_one(broker, api):
    for argument, left in ((5, 3), (2, 2)):
        queue = broker.queue({"x-max-length": argument})
        api.policy(queue, {"max-length": 4})
        fill(broker, queue, numbered(6))
        impose(api, queue, {"max-length": 3}, queue)
        broker.wait_depth(queue, left)


@pytest.mark.parametrize(
    ("key", "low", "left"), [("max-length-bytes", 10, 2), ("message-ttl", 9, 0)]
)
def test_it_caps_bytes_and_ttl(broker, api, key, low, left):
    queue = broker.queue({f"x-{key}": HOUR})
    impose(api, queue, {key: low})
    fill(broker, queue, numbered(6))
    broker.wait_depth(queue, left)


def test_it_ends_an_unused_queue_sooner(broker, api):
    impose(api, broker.queue({"x-expires": HOUR}), {"expires": SOON})
    eventually(lambda: api.get("queues", "/"), [])


@pytest.mark.parametrize(("argument", "cap", "limit"), [(-1, 3, 3), (2, -1, 2), (2, 3, 2)])
def test_no_delivery_limit_is_the_highest(broker, api, argument, cap, limit):
    queue = broker.queue({"x-delivery-limit": argument, **QUORUM})
    impose(api, queue, {"delivery-limit": cap})
    assert api.get("queues", "/", queue)["delivery_limit"] == limit


def test_it_beats_argument_and_policy_for_waybills_own_keys(broker, api):
    queue = broker.queue({"x-retry-schedule": "10ms"})
    api.policy(queue, {"retry-schedule": "1h"})
    impose(api, queue, {"retry-schedule": "600ms"})
    broker.send(queue)
    broker.inbox(queue).retry([600])


def test_it_overrules_groups_and_pace(broker, api):
    queue = broker.queue({"x-group-by": "type", "x-group-concurrency": 1, "x-max-in-flight": 1})
    impose(api, queue, {"group-concurrency": 5, "max-in-flight": 2})
    fill(broker, queue, "abc", type="key")
    assert bodies(broker.inbox(queue).exactly(2)) == ["a", "b"]


def test_its_overflow_beats_a_policy_but_not_an_argument(broker, api):
    for argument, answer in (({}, "nack"), ({"x-overflow": "drop-head"}, "ack")):
        queue = broker.queue({"x-max-length": 1, **argument})
        api.policy(queue, {"overflow": "drop-head"})
        impose(api, queue, {"overflow": "reject-publish"}, queue)
        assert [broker.offer("", queue) for _ in range(2)] == ["ack", answer]


def test_it_outlasts_a_kill_and_so_does_its_deletion(broker, api):
    queue = broker.queue()
    set_policy(api, "cap", queue, {"max-length": 3})
    impose(api, queue, {"max-length": 1})
    broker.restart()
    fill(broker, queue, "abcd")
    assert bodies(broker.drain(queue, 1)) == ["d"]
    assert api.call("DELETE", "operator-policies", "/", "cap").status_code == 204
    for _ in range(2):
        found = api.get("queues", "/", queue)
        assert (found["policy"], found["operator_policy"]) == ("cap", None)
        assert found["effective_policy_definition"] == {"max-length": 3}
        broker.restart()


def test_it_goes_with_its_vhost(broker, api):
    api.put("vhosts", "shop")
    api.put("operator-policies", "shop", "cap", pattern="", definition={"max-length": 1})
    (listed,) = api.get("parameters", "operator_policy", "shop")
    assert (api.get("parameters"), api.get("parameters", "shovel")) == ([listed], [])
    api.call("DELETE", "vhosts", "shop")
    api.put("vhosts", "shop")
    broker.restart()
    assert api.get("operator-policies") == []


def test_one_for_another_type_is_passed_over_for_the_next(broker, api):
    queue = broker.queue()
    impose(api, queue, {"max-length": 1, "target-group-size": 3}, "foreign", priority=9)
    impose(api, queue, {"max-length": 2})
    assert api.get("queues", "/", queue)["operator_policy"] == "cap"


@pytest.mark.parametrize("bad", [{"consumer-timeout": HOUR}, {"on-reject": "no"}, {"ha-mode": ""}])
def test_a_bad_key_or_value_is_refused_by_name(api, bad):
    body = {"pattern": "", "definition": bad}
    answer = api.call("PUT", "operator-policies", "/", "cap", json=body)
    assert answer.status_code == 400
    assert f"'{next(iter(bad))}' in operator policy 'cap'" in answer.json()["reason"]


def test_the_policy_command_reaches_them_with_a_flag(broker, api, waybill):
    def run(*arguments):
        return waybill("policy", *arguments, "--api", broker.server.api_url).stdout

    api.get("overview")
    broker.queue(name="mail")
    run("set", "plain", "^mail", "max-length=9", "--priority", "5")
    said = run("set", "--operator", "cap", "^mail", "max-length=1")
    assert said == "Set the operator policy 'cap'.\nIt applies to 1 queue: mail\n"
    for flags, name in (([], "plain"), (["--operator"], "cap")):
        assert [row["name"] for row in json.loads(run("list", "--json", *flags))] == [name]
    run("delete", "--operator", "cap")
    assert (len(api.get("policies")), api.get("operator-policies")) == (1, [])
