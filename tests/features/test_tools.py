"""What tools that were written for RabbitMQ send and read."""

import time

import pytest

from features.kit import HOUR, QUORUM, payloads, publish
from support.waiting import sync

pytestmark = pytest.mark.http

RATE_WINDOW = 6  # seconds, at most


def test_empty_and_extra_fields_mean_the_default(api):
    """rabbit-hole, and so Terraform, sends every field of its structs."""
    api.put("vhosts", "safe", tags="", description="", tracing=False, default_queue_type="quorum")
    for vhost, kind in [("/", "classic"), ("safe", "quorum")]:
        api.put("queues", vhost, "orders", type="", durable=True, arguments=None, node="")
        assert api.get("queues", vhost, "orders")["type"] == kind
    policy = {
        "name": "",
        "vhost": "",
        "apply-to": "",
        "pattern": "",
        "definition": {"expires": HOUR},
    }
    api.put("policies", "/", "p", **policy)
    assert api.get("policies", "/", "p")["apply-to"] == "all"
    hashed = api.get("users", "guest")["password_hash"]
    api.put("users", "u", name="", tags="management", password_hash=hashed, hashing_algorithm="")
    assert api.call("GET", "whoami", auth=("u", "guest")).status_code == 200


def test_nservicebus_finds_what_it_checks_at_start(broker, api):
    enabled = {flag["name"] for flag in api.get("feature-flags") if flag["state"] == "enabled"}
    assert enabled >= {"quorum_queue", "stream_queue"}
    assert api.get("overview")["disable_stats"] is False
    queue = broker.queue(QUORUM)
    (listed,) = api.get("queues", "/", "", page=1)["items"]
    assert (listed["name"], listed["effective_policy_definition"]) == (queue, {})


def test_a_queue_shows_its_effective_delivery_limit(broker, api):
    def limit(queue):
        return api.get("queues", "/", queue).get("delivery_limit")

    assert limit(broker.queue()) is None
    assert limit(broker.queue({"x-delivery-limit": 0})) == 0
    assert limit(broker.queue({"x-retry-schedule": "1s,2s"})) == 2
    queue = broker.queue(QUORUM)
    assert limit(queue) == 20
    for given, shown in [(-1, "unlimited"), (3, 3)]:
        api.policy(queue, {"delivery-limit": given})
        assert limit(queue) == shown


def test_deliveries_are_counted_by_kind(broker, api):
    queue = broker.queue()
    for _ in range(10):
        broker.send(queue)
    channel = broker.channel()
    for auto_ack in [False, True, True]:
        channel.basic_get(queue, auto_ack)
    channel.basic_qos(prefetch_count=3)
    channel.basic_consume(queue, print)
    broker.wait_depth(queue, 4)
    channel.basic_consume(queue, print, auto_ack=True)
    broker.wait_depth(queue, 0)
    expected = {"get": 1, "get_no_ack": 2, "deliver": 3, "deliver_no_ack": 4, "deliver_get": 10}
    for found in [api.get("queues", "/", queue), api.get("overview")]:
        assert {name: found["message_stats"][name] for name in expected} == expected


def rates_in(value):
    if not isinstance(value, dict):
        return []
    return [value["rate"]] if "rate" in value else [r for v in value.values() for r in rates_in(v)]


def test_a_rate_covers_the_last_seconds_whoever_asks_and_is_zero_after_a_pause(broker, api):
    read, unread, channel = broker.queue(), broker.queue(), broker.channel(tx=True)
    for _ in range(600):
        publish(channel, "", read)
        publish(channel, "", unread)
    started = time.monotonic()
    channel.tx_commit()
    keda = {"page": 1, "use_regex": "true", "pagination": "false", "name": f"^{read}$"}
    for _ in range(2):
        (found,) = api.get("queues", "/", **keda)["items"]
        overview = api.get("overview")
        is_recent = time.monotonic() - started < RATE_WINDOW - 1
        for rate in [
            found["message_stats"]["publish_details"]["rate"],
            found["messages_details"]["rate"],
            overview["message_stats"]["publish_details"]["rate"] / 2,
            overview["queue_totals"]["messages_ready_details"]["rate"] / 2,
        ]:
            assert 100 <= rate <= 120 or (rate == 0 and not is_recent)
    time.sleep(RATE_WINDOW)
    for path in [("queues", "/", unread), ("queues", "/", read), ("exchanges", "/", "amq.default")]:
        assert set(rates_in(api.get(*path))) == {0}
    assert set(rates_in(api.get("overview"))) == {0}
    broker.admin.queue_purge(read)
    sync(broker.admin)
    assert -120 <= api.get("queues", "/", read)["messages_details"]["rate"] <= -100


@pytest.mark.parametrize(
    "lines", ["a\n\n b\n\n\n", "\ufeffa\r\n\r\n b\r\n\r\n"], ids=["lf", "crlf"]
)
def test_publish_lines_skips_empty_ones(server, broker, api, waybill, lines):
    queue = broker.queue()
    waybill("publish", queue, "--lines", "--broker", server.amqp_url, input=lines, encoding="utf-8")
    assert payloads(api.peek(queue, "ready")) == ["a", " b"]
