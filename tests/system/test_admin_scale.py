"""The API over more than one slice can do, and at its limits of memory and sockets."""

import base64
import contextlib
import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from features.kit import Api, Broker, payloads
from operating import EVERYTHING, api_fixture, broker_fixture, park  # noqa: F401
from support.waiting import eventually

MANY = 3000
NAMES = [f"q{number:04}" for number in range(MANY)]
MIB = 2**20
GROUP_ALL = {"vhost": "/", "name": "all", "pattern": "", "definition": {"group-by": "routing_key"}}
LOGIN = "Authorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\nHost: localhost\r\n"
PUBLISH = ("POST", "exchanges", "/", "amq.default", "publish")


def binding(queue, key="k"):
    ends = {"vhost": "/", "source": "amq.direct", "destination": queue}
    return ends | {"destination_type": "queue", "routing_key": key}


def topology(names=NAMES):
    return {
        "queues": [{"vhost": "/", "name": name} for name in reversed(names)],
        "bindings": [binding(name) for name in reversed(names)],
    }


def load(api, definitions):
    answer = api.call("POST", "definitions", json=definitions)
    assert answer.status_code == 204, answer.text


def column(rows, name="name"):
    return [row[name] for row in rows]


def peak_mib(server):
    """Of anonymous memory. The kernel's peak includes the program's own pages."""
    lines = Path(f"/proc/{server.process.pid}/status").read_text().splitlines()
    kib = {line.split(":")[0]: int(line.split()[1]) for line in lines if line.endswith("kB")}
    return (kib["VmHWM"] - kib["RssFile"]) / 1024


@pytest.fixture(name="small")
def small_fixture(server):
    server.flags += ["--memory-max", "128MiB"]
    broker = Broker(server)
    broker.start()
    return broker


def test_long_lists_are_whole_and_in_order(broker, api):
    load(api, topology())
    for name in ["q2999", "q2999", "q0007"]:
        broker.send(name)
    assert column(api.get("queues")) == NAMES
    assert column(api.get("queues", sort_reverse="true", columns="name")) == NAMES[::-1]
    page = api.get("queues", "/", page=5, page_size=500, sort="name", sort_reverse="true")
    assert (column(page["items"]), page["total_count"]) == (NAMES[999:499:-1], MANY)
    page = api.get("queues", page=2, page_size=300, name="Q1")
    assert (column(page["items"]), page["filtered_count"]) == (NAMES[1300:1600], 1000)
    for key in ["messages", "message_stats.publish"]:
        page = api.get("queues", page=1, page_size=3, sort=key, sort_reverse="true")
        assert column(page["items"]) == ["q2999", "q0007", "q0000"]
    assert column(api.get("bindings"), "destination") == NAMES + NAMES
    exported = api.get("definitions")
    assert column(exported["queues"]) == column(exported["bindings"], "destination") == NAMES

    overview = api.get("overview")
    assert (overview["object_totals"]["queues"], overview["queue_totals"]["messages"]) == (MANY, 3)
    assert api.get("vhosts", "/")["messages"] == 3
    lines = api.fetch("GET", "/metrics").text.splitlines()
    for metric in ["messages_ready", "damaged_total"]:
        start = lines.index(f"waybill_queue_{metric}" + '{vhost="/",queue="q0000"} 0')
        assert [line.split('"')[3] for line in lines[start : start + MANY]] == NAMES
    assert "waybill_damaged_total 0" in lines


def test_many_vhosts_users_and_permissions_are_listed_and_deleted(api):
    names = NAMES[:400]
    grants = [{"vhost": "q0000", "user": name} | EVERYTHING for name in names]
    grants += [{"vhost": name, "user": "q0000"} | EVERYTHING for name in names[1:]]
    named = [{"name": name} for name in names]
    load(api, {"vhosts": named, "users": named, "permissions": grants})
    assert column(api.get("vhosts")) == ["/", *names]
    assert column(api.get("users")) == ["guest", *names]
    assert column(api.get("users", "q0000", "permissions"), "vhost") == names
    assert column(api.get("vhosts", "q0000", "permissions"), "user") == ["guest", *names]
    assert api.call("DELETE", "users", "q0000").status_code == 204
    assert api.call("DELETE", "vhosts", "q0000").status_code == 204
    assert set(column(api.get("permissions"), "user")) == {"guest"}


def test_many_channels_and_consumers_are_listed_in_order(broker, api):
    queue = broker.queue()
    channels = [broker.channel() for _ in range(3)]
    for channel in channels:
        for tag in reversed(NAMES[:150]):
            channel.basic_consume(queue, lambda *_: None, consumer_tag=tag)
    assert column(api.get("consumers"), "consumer_tag") == NAMES[:150] * 3
    assert api.get("queues", "/", queue)["consumer_details"] == api.get("consumers")
    assert column(api.get("channels"), "consumer_count")[-3:] == [150] * 3


def test_a_policy_has_reached_every_queue_when_it_is_answered(api):
    load(api, topology())
    policy = {"pattern": "^q", "definition": {"max-length": 5}}
    preview = api.call("PUT", "policies", "/", "p", json=policy, params={"dry_run": "true"})
    assert column(preview.json()["items"], "queue") == NAMES
    api.put("policies", "/", "p", **policy)
    assert api.get("queues", "/", NAMES[-1])["policy"] == "p"
    assert api.call("DELETE", "policies", "/", "p").status_code == 204
    assert api.get("queues", "/", NAMES[-1])["policy"] is None
    load(api, {"policies": [policy | {"vhost": "/", "name": "imported"}]})
    assert api.get("queues", "/", NAMES[-1])["policy"] == "imported"


def test_a_long_import_whose_last_item_is_bad_changes_nothing(api):
    definitions = topology()
    definitions["bindings"].append(binding("absent"))
    answer = api.call("POST", "definitions", json=definitions)
    assert (answer.status_code, len(answer.json()["unsupported"])) == (400, 1)
    assert api.get("queues") == []


def test_of_two_long_imports_that_conflict_one_changes_nothing(api):
    def attempt(durable):
        queues = [{"vhost": "/", "name": f"{durable}{name}"} for name in NAMES]
        queues.append({"vhost": "/", "name": "shared", "durable": durable})
        return api.call("POST", "definitions", json={"queues": queues}).status_code

    api.get("whoami")
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(attempt, [True, False])) == [204, 400]
    assert api.get("overview")["object_totals"]["queues"] == MANY + 1


def test_no_binding_of_a_deleted_queue_is_listed(api):
    bindings = [binding("q", key) for key in reversed(NAMES)]
    load(api, {"queues": [{"vhost": "/", "name": "q"}], "bindings": bindings})
    assert column(api.get("queues", "/", "q", "bindings"), "routing_key") == ["q", *NAMES]
    last = ("bindings", "/", "e", "amq.direct", "q", "q", NAMES[-1])
    assert api.get(*last)["routing_key"] == NAMES[-1]
    assert api.call("DELETE", "queues", "/", "q").status_code == 204
    assert api.get("bindings") == api.get("definitions")["bindings"] == []


def test_a_vhost_may_be_deleted_while_its_list_is_read(api):
    api.put("vhosts", "brief")
    padded = [{"name": name, "arguments": {"pad": "x" * 8000}} for name in NAMES]
    assert api.call("POST", "definitions", "brief", json={"queues": padded}).status_code == 204
    client = http.client.HTTPConnection("127.0.0.1", api.server.http_port, timeout=30)
    client.request("GET", "/api/queues/brief", headers={"Authorization": "Basic Z3Vlc3Q6Z3Vlc3Q="})
    unread = client.getresponse()
    assert api.call("DELETE", "vhosts", "brief").status_code == 204
    listed = column(json.load(unread))
    assert 0 < len(listed) < MANY and listed == NAMES[: len(listed)]


def test_a_get_of_many_gives_them_back_in_order(broker, api):
    queue = broker.queue()
    channel = broker.channel()
    for name in NAMES:
        channel.basic_publish("", queue, name)
    eventually(lambda: broker.depth(queue), MANY)
    for mode in ["ack_requeue_true", "ack_requeue_false"]:
        got = api.call("POST", "queues", "/", queue, "get", json={"count": 9999, "ackmode": mode})
        assert payloads(got.json()) == NAMES
    assert broker.depth(queue) == 0


def test_large_bodies_are_published_peeked_and_got_whole(broker, api):
    queue = broker.queue()
    text, binary = '名"\n' * 300_000, base64.b64encode(bytes(range(256)) * 4001).decode()
    sent = [("small", "string"), (text, "string"), (binary, "base64"), ("last", "string")]
    for payload, encoding in sent:
        message = {"routing_key": queue, "payload": payload, "payload_encoding": encoding}
        assert api.call(*PUBLISH, json=message).json() == {"routed": True}
    page = api.get("queues", "/", queue, "messages")
    assert (payloads(page["items"]), page["next"]) == ([payload for payload, _ in sent], None)
    cut = api.get("queues", "/", queue, "messages", truncate=500_001)["items"][1]
    assert (cut["payload"], cut["payload_bytes"]) == (text[:300_000], 1_500_000)
    got = api.call("POST", "queues", "/", queue, "get", json={"count": 9}).json()
    assert [(one["payload"], one["payload_encoding"]) for one in got] == sent


def test_a_get_parks_a_large_body_that_is_damaged_and_takes_the_next(broker, api):
    queue = broker.queue()
    for payload in ["x" * MIB + "marker" + "x" * MIB, "sound"]:
        message = {"routing_key": queue, "payload": payload, "properties": {"delivery_mode": 2}}
        assert api.call(*PUBLISH, json=message).ok
    files = [path for path in broker.server.directory.rglob("*") if path.is_file()]
    (holder,) = [path for path in files if b"xmarkerx" in path.read_bytes()]
    with holder.open("r+b") as file:
        file.seek(holder.read_bytes().index(b"marker"))
        file.write(b"M")
    assert payloads(api.peek(queue, "ready"))[-1] == "sound"
    got = api.call("POST", "queues", "/", queue, "get", json={"count": 9})
    assert payloads(got.json()) == ["sound"]
    assert column(api.peek(queue, "parked"), "reason") == ["damaged"]
    replay = api.call("POST", "queues", "/", queue, "parked", "replay", json={})
    assert replay.json() == {"count": 0, "skipped": {"unroutable": 1}}
    assert "waybill_damaged_total 1" in api.fetch("GET", "/metrics").text.splitlines()


def test_a_parked_message_shows_its_first_id(broker, api):
    queue = broker.queue({"x-delivery-limit": 0})
    broker.send(queue)
    (ready,) = api.peek(queue, "ready")
    broker.answer(queue, broker.channel(), "nack")
    api.wait_parked(queue, [(ready["payload"], "delivery_limit")])
    assert api.peek(queue, "parked")[0]["first_id"] == ready["first_id"] == ready["id"]


def test_large_requests_together_stay_within_memory_or_are_refused_by_name(small):
    api = Api(small.server)
    queue = small.queue()
    numbers = b'{"junk": [' + b"0," * (4 * MIB) + b"0]}"
    message = json.dumps({"routing_key": queue, "payload": "x" * (6 * MIB)}).encode()
    alone = api.call("PUT", "queues", "/", "j", data=numbers)
    assert (alone.status_code, "memory-max" in alone.json()["reason"]) == (413, True)
    assert api.call(*PUBLISH, data=message).status_code == 200

    kinds = [
        lambda: api.call("PUT", "queues", "/", "j", data=numbers),
        lambda: api.call(*PUBLISH, data=message),
        lambda: api.call("POST", "queues", "/", queue, "get", json={"count": 3}),
        lambda: api.call("GET", "queues", "/", queue, "messages", params={"limit": 3}),
    ]
    with ThreadPoolExecutor(12) as pool:
        asked = [pool.submit(request) for request in kinds * 3]
        assert api.fetch("GET", "/healthz").ok and api.get("queues", "/", queue)
        for answer in (one.result() for one in asked):
            assert answer.ok or "memory" in answer.json()["reason"], answer.text
    assert peak_mib(small.server) < 1.25 * 128


def test_a_body_too_large_for_the_memory_of_a_request_comes_as_base64(server):
    server.flags += ["--memory-max", "32MiB"]
    broker, body = Broker(server), b"0123456789" * (16 * MIB // 10)
    broker.start()
    api, queue = Api(server), broker.queue()
    broker.send(queue, body)
    (peeked,) = api.peek(queue, "ready")
    (got,) = api.call(
        "POST", "queues", "/", queue, "get", json={"count": 2, "ackmode": "ack_requeue_false"}
    ).json()
    for message in (peeked, got):
        assert message["payload_encoding"] == "base64"
        assert base64.b64decode(message["payload"]) == body
    assert broker.depth(queue) == 0


def test_an_import_that_would_outgrow_memory_is_refused_whole(small):
    api = Api(small.server)
    answer = api.call(
        "POST", "definitions", json={"vhosts": [{"name": f"v{n}"} for n in range(12_000)]}
    )
    assert (answer.status_code, "memory-max" in answer.json()["reason"]) == (503, True)
    assert column(api.get("vhosts")) == ["/"]


@pytest.mark.parametrize(
    ("arguments", "policies"),
    [({"x-max-priority": 10}, []), ({"x-group-by": "routing_key"}, []), ({}, [GROUP_ALL])],
)
def test_an_import_counts_what_priorities_and_groups_take(small, arguments, policies):
    queues = [{"vhost": "/", "name": f"q{n}", "arguments": arguments} for n in range(25_000)]
    api = Api(small.server)
    answer = api.call("POST", "definitions", json={"queues": queues, "policies": policies})
    assert (answer.status_code, "memory-max" in answer.json()["reason"]) == (503, True)
    assert api.get("queues") == []


def test_a_policy_that_would_group_more_queues_than_fit_is_refused(small):
    queues = [{"vhost": "/", "name": f"q{n}"} for n in range(25_000)]
    api = Api(small.server)
    assert api.call("POST", "definitions", json={"queues": queues}).ok
    answer = api.call("PUT", "policies", "/", "all", json=GROUP_ALL)
    assert (answer.status_code, "memory-max" in answer.json()["reason"]) == (503, True)
    assert api.get("policies") == []


def test_small_requests_get_through_while_unread_answers_hold_the_memory(small):
    api = Api(small.server)
    queue = small.queue()
    for _ in range(2):
        small.send(queue, b"x" * (25 * MIB))
    eventually(lambda: small.depth(queue), 2)
    peek = f"GET /api/queues/%2F/{queue}/messages HTTP/1.1\r\n{LOGIN}\r\n".encode()
    with contextlib.ExitStack() as sockets:
        for _ in range(2):
            reader = socket.create_connection(("127.0.0.1", small.server.http_port), 30)
            sockets.enter_context(reader).sendall(peek)
            assert reader.recv(12) == b"HTTP/1.1 200"
        refused = api.call("POST", "queues", "/", queue, "get", json={"count": 1})
        assert (refused.status_code, "memory-max" in refused.json()["reason"]) == (503, True)
        assert column(api.get("queues"), "messages_ready") == [2]
        assert api.call("DELETE", "queues", "/", queue, "contents").status_code == 204
    assert peak_mib(small.server) < 1.25 * 128


@pytest.mark.parametrize(
    "sent", ["", "GET /hea", f"PUT /api/vhosts/v HTTP/1.1\r\n{LOGIN}Content-Length: 9\r\n\r\n{{"]
)
def test_idle_and_unfinished_sockets_give_way(small, sent):
    api = Api(small.server)
    api.get("whoami")
    with contextlib.ExitStack() as sockets:
        for _ in range(500):
            idle = socket.create_connection(("127.0.0.1", small.server.http_port), 30)
            sockets.enter_context(idle).sendall(sent.encode())
        assert api.fetch("GET", "/healthz").ok
        assert api.get("nodes")[0]["fd_used"] < 250


def test_purge_discard_and_delete_are_accepted_during_the_disk_alarm(broker, api):
    queue = broker.queue({"x-delivery-limit": 0})
    park(broker, queue, "parked")
    broker.send(queue)
    broker.server.flags += ["--disk-free-min", "1000000TB"]
    broker.restart()
    assert api.call("DELETE", "queues", "/", queue, "contents").status_code == 204
    assert api.act(queue, "parked/discard") == 1
    assert api.call("DELETE", "queues", "/", queue).status_code == 204


def test_a_long_answer_comes_whole_through_a_follower(make_cluster):
    cluster = make_cluster()
    follower = cluster.followers(cluster.start())[0]
    with requests.Session() as session:
        session.trust_env = False
        url = f"{follower.api_url}/api"
        assert session.post(f"{url}/definitions", json=topology(), timeout=30).status_code == 204
        assert column(session.get(f"{url}/queues", timeout=30).json()) == NAMES
