"""The management API beyond what RabbitMQ's own calls need: lists, figures and bad requests."""

import http.client
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from pika.exceptions import ConnectionClosedByBroker

from features.kit import DELAY, HOUR, Api, payloads
from operating import add_user, api_fixture, broker_fixture, connect, park  # noqa: F401
from support.waiting import eventually, sync

MESSAGE = {"routing_key": "q", "payload": "m", "payload_encoding": "string", "properties": {}}
PUBLISH = ("POST", "exchanges", "/", "amq.default", "publish")


def test_lists_are_filtered_sorted_paged_and_cut_to_columns(broker, api):
    for number in range(12):
        broker.queue(name=f"Mail.{number:02}")
    broker.queue(name="other")
    for name in ["Mail.07", "Mail.07", "Mail.03"]:
        broker.send(name)

    page = api.get("queues", page=3, page_size=5, name="mail", columns="name")
    assert page == {
        **{"items": [{"name": "Mail.10"}, {"name": "Mail.11"}], "item_count": 2},
        **{"page": 3, "page_size": 5, "page_count": 3, "filtered_count": 12, "total_count": 13},
    }
    for key in ["messages_ready", "message_stats.publish"]:
        busiest = api.get("queues", "/", sort=key, sort_reverse="true")
        assert [queue["name"] for queue in busiest[:2]] == ["Mail.07", "Mail.03"]
    found = api.get("queues", name="^oth", use_regex="true", columns="arguments.x-queue-type")
    assert found == [{"arguments": {"x-queue-type": "classic"}}]


def test_connections_channels_and_consumers_are_listed_and_closed(broker, api):
    queue = broker.queue()
    broker.send(queue)
    channel = connect(broker.server, add_user(api, "app", "")).channel()
    channel.basic_qos(prefetch_count=7)
    channel.basic_consume(queue, lambda *_: None, consumer_tag="worker")
    (connection,) = api.get("connections", "username", "app")
    name = connection["name"]
    assert api.get("connections", name)["client_properties"]["product"].startswith("Pika")
    (shown,) = api.get("connections", name, "channels")
    assert (shown["prefetch_count"], shown["messages_unacknowledged"]) == (7, 1)
    (consumer,) = api.get("consumers")
    assert (consumer["consumer_tag"], consumer["queue"]["name"]) == ("worker", queue)
    assert api.get("channels", shown["name"])["consumer_details"] == [consumer]
    assert api.get("queues", "/", queue)["consumer_details"] == [consumer]
    assert len(api.fetch("GET", "/api/connections/").json()) == 2

    assert api.call("DELETE", "connections", name, headers={"X-Reason": "deploy"}).ok
    with pytest.raises(ConnectionClosedByBroker, match="320.*deploy"):
        sync(channel)
    assert (api.call("GET", "connections", name).status_code, broker.depth(queue)) == (404, 1)


def test_getting_with_requeue_spends_no_attempt(broker, api):
    queue = broker.queue({"x-retry-schedule": "1h", "x-delivery-limit": 0})
    for body in "abc":
        broker.send(queue, body)
    for mode in ["ack_requeue_true", "reject_requeue_true"]:
        got = api.call("POST", "queues", "/", queue, "get", json={"count": 2, "ackmode": mode})
        assert payloads(got.json()) == ["a", "b"]
    assert (api.figures(queue), payloads(api.peek(queue, "ready"))) == ((3, 0, 0), list("abc"))


def test_any_name_and_header_gives_valid_json_and_metrics(broker, api):
    queue = broker.queue(name='名/"<b>\\ %2F', bind=("amq.topic", "a.*~#"))
    broker.send(queue, b"\xff", {"bytes": b"\xfe", "nested": {"list": [1, None, True]}})
    (item,) = api.peek(queue, "ready")
    assert item["properties"]["headers"] == {"bytes": "\\xfe", "nested": {"list": [1, None, True]}}
    path = ("bindings", "/", "e", "amq.topic", "q", queue)
    assert api.call("POST", *path, json={"routing_key": "a.*~#", "arguments": {"n": 1}}).ok
    for left in (1, 0):
        assert api.call("DELETE", *path, api.get(*path)[0]["properties_key"]).status_code == 204
        assert len(api.get(*path)) == left

    lines = api.fetch("GET", "/metrics").content.decode().splitlines()
    label = json.dumps(queue, ensure_ascii=False)
    assert f'waybill_queue_messages_ready{{vhost="/",queue={label}}} 1' in lines
    sample = r'\w+(\{(\w+="([^"\\]|\\.)*",?)+\})? [-+.\de]+'
    assert all(re.fullmatch(f"# (HELP|TYPE) .+|{sample}", line) for line in lines)


def test_due_messages_are_counted_by_time(broker, api):
    queue = broker.queue(name="q")
    for hours in [2, 2, 4, 30]:
        message = MESSAGE | {"properties": {"headers": {DELAY: hours * HOUR}}}
        assert api.call(*PUBLISH, json=message).json() == {"routed": True}
    due = api.get("queues", "/", queue, "due", step=HOUR, buckets=6)
    expected = [0] * 6
    for item in api.peek(queue, "scheduled")[:3]:
        expected[(item["due_at"] - due["from"]) // HOUR] += 1
    assert (due["counts"], due["later"]) == (expected, 1)


def test_a_bad_request_is_refused_by_name_and_changes_nothing(broker, api):
    queue = broker.queue({"x-delivery-limit": 0}, name="q")
    park(broker, queue, "kept")
    base = "/api/queues/%2F/q"
    publish = "/api/exchanges/%2F/amq.default/publish"
    for verb, path, body, named in [
        ("GET", f"{base}/messages?state=lost", None, "state"),
        ("GET", f"{base}/messages?limit=-1", None, "limit"),
        ("GET", f"{base}/messages?after=nonsense", None, "after"),
        ("GET", f"{base}/due?step=0", None, "step"),
        ("GET", "/api/queues?page=1&page_size=501", None, "page_size"),
        ("GET", "/api/queues?page=2", None, "out of range"),
        ("GET", "/api/queues?name=(&use_regex=true", None, "regular expression"),
        ("PUT", f"{base}2", {"arguments": {"huge": [2**63]}}, "'huge' does not fit"),
        ("POST", f"{base}/parked/discard", {"id": [1]}, "ids"),
        ("POST", f"{base}/parked/discard", {"ids": None}, "ids"),
        ("POST", f"{base}/parked/discard", [], "object"),
        ("POST", f"{base}/get", {"count": 1, "ackmode": "maybe"}, "ackmode"),
        ("PUT", f"{base}2", {"durable": "perhaps"}, "durable"),
        ("PUT", f"{base}2", {"arguments": {"x-track": "ever"}}, "x-track"),
        ("PUT", f"{base}2", {"arguments": {"k" * 256: 1}}, "255"),
        ("PUT", f"{base}2", json.loads('{"a":' * 200 + "1" + "}" * 200), "deep"),
        ("PUT", "/api/vhosts/%ff", {}, "UTF-8"),
        ("POST", publish, MESSAGE | {"payload": "!", "payload_encoding": "base64"}, "base64"),
        ("POST", publish, MESSAGE | {"properties": {"headers": {DELAY: "soon"}}}, DELAY),
        ("POST", publish, MESSAGE | {"properties": {"user_id": "other"}}, "user_id"),
        ("POST", publish, MESSAGE | {"properties": {"headers": {"h": "x" * 2**17}}}, "frame"),
    ]:
        answer = api.fetch(verb, path, json=body)
        assert (answer.status_code, named in answer.json()["reason"]) == (400, True), answer.text
    assert api.act(queue, "parked/discard", ids=[]) == 0
    assert api.act(queue, "parked/discard", ids=["unknown", 2**63, -1]) == 0
    assert ([q["name"] for q in api.get("queues")], api.figures(queue)) == (["q"], (0, 0, 1))


def test_a_stranger_is_refused_before_sending_a_large_body(api):
    client = http.client.HTTPConnection("127.0.0.1", api.server.http_port, timeout=10)
    client.request("POST", "/api/definitions", headers={"Content-Length": str(2**25)})
    assert client.getresponse().status == 401


def test_an_alarm_shows_in_every_health_check_and_blocks_publishing(server, waybill):
    server.flags += ["--disk-free-min", "1000000TB"]
    api = Api(server.start())
    probes = [api.fetch("GET", path, auth=None).status_code for path in ("/healthz", "/readyz")]
    assert probes == [200, 503]
    assert api.call("GET", "health", "checks", "alarms").status_code == 503
    assert api.call(*PUBLISH, json=MESSAGE).status_code == 503
    assert "waybill_disk_alarm 1" in api.fetch("GET", "/metrics").text
    assert "disk" in waybill("status", "--api", server.api_url, status=1).stdout


def test_the_log_can_be_json_and_holds_no_password(server):
    server.flags += ["--log-format", "json", "--log-level", "debug"]
    api = Api(server.start())
    api.put("users", "ann", password="hunter2", tags="management")
    assert api.call("GET", "whoami", auth=("hunter2", "hunter2")).status_code == 401
    server.stop("SIGTERM")
    lines = server.log.read_text().splitlines()
    assert all(json.loads(line)["level"] for line in lines) and len(lines) > 2
    assert "hunter2" not in "".join(lines)
    assert "user 'guest' did PUT /api/users/ann" in "".join(lines)


def test_it_stops_cleanly_with_requests_in_flight(broker, api):
    answered = []

    def keep_asking(number):
        with pytest.raises(requests.RequestException):
            while True:
                answered.append(api.call("PUT", "queues", "/", f"q{number}", json={}).status_code)

    api.get("whoami")
    with ThreadPoolExecutor(4) as pool:
        asking = pool.map(keep_asking, range(4))
        eventually(lambda: len(answered) > 20, True)
        broker.server.stop("SIGTERM")
        list(asking)
    assert set(answered) <= {201, 204, 503}
