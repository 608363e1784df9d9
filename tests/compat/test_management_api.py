"""The HTTP calls that operators' scripts make. Statistics may lag, so they are polled."""

import base64
from urllib.parse import unquote

import pika
import pytest
from pika.exceptions import ProbableAccessDeniedError, ProbableAuthenticationError

from compat.kit import USER, VHOST, Inbox, bodies, channel_error, unique
from support.waiting import eventually, sync

STATISTICS_LAG = 20


def pick(document, *names):
    return tuple(document.get(name) for name in names)


def test_overview_and_whoami(api):
    overview = api.get("overview")
    for name in ["rabbitmq_version", "management_version", "cluster_name", "node"]:
        assert isinstance(overview[name], str)
    totals = overview["object_totals"]
    assert totals.keys() >= {"channels", "connections", "consumers", "exchanges", "queues"}
    kinds = {kind["name"] for kind in overview["exchange_types"]}
    assert kinds >= {"direct", "fanout", "topic", "headers"}
    me = api.get("whoami")
    assert me["name"] == USER
    assert "administrator" in me["tags"]


def test_health_checks_pass(api):
    checks = ["alarms", "local-alarms", "virtual-hosts", "protocol-listener/amqp"]

    def results():
        responses = [api.call("GET", "health", "checks", *check.split("/")) for check in checks]
        return [(response.status_code, response.json().get("status")) for response in responses]

    # Polled, because a vhost that another test is creating counts as down for a moment.
    eventually(results, [(200, "ok")] * len(checks), interval=0.25)


def test_error_statuses(api):
    assert api.call("GET", "overview", auth=(unique("nobody"), "wrong")).status_code == 401
    missing = api.call("GET", "queues", VHOST, unique("missing"))
    assert missing.status_code == 404
    assert missing.json() == {"error": "Object Not Found", "reason": "Not Found"}


def test_queue_listing_shows_settings_and_counts(api, broker):
    queue = broker.queue({"x-max-length": 9})
    broker.fill(queue, "abc")
    Inbox(broker.channel(prefetch=1), queue).wait(1)

    def counts():
        (listed,) = (item for item in api.get("queues", VHOST) if item["name"] == queue)
        return pick(listed, "messages", "messages_ready", "messages_unacknowledged", "consumers")

    eventually(counts, (3, 2, 1, 1), STATISTICS_LAG, interval=0.25)
    shown = api.get("queues", VHOST, queue)
    assert pick(shown, "vhost", "type", "durable", "auto_delete") == (VHOST, "classic", True, False)
    assert shown["arguments"]["x-max-length"] == 9


@pytest.mark.parametrize(("kind", "extra"), [("queue", {}), ("exchange", {"type": "topic"})])
def test_create_repeat_conflict_and_delete(api, broker, kind, extra):
    name = getattr(broker, f"{kind}_name")()
    path, body = (f"{kind}s", VHOST, name), {"durable": True, **extra}
    assert [api.call("PUT", *path, json=body).status_code for _ in range(2)] == [201, 204]
    assert broker.exists(kind, name)
    assert body.items() <= api.get(*path).items()
    conflict = api.call("PUT", *path, json={**body, "durable": False})
    assert conflict.status_code == 400
    assert conflict.json()["reason"].startswith("inequivalent arg 'durable'")
    assert [api.call("DELETE", *path).status_code for _ in range(2)] == [204, 404]
    assert not broker.exists(kind, name)


def test_bindings_are_created_listed_and_deleted(api, broker):
    exchange, queue = broker.exchange(), broker.queue()
    path = ("bindings", VHOST, "e", exchange, "q", queue)
    assert api.call("POST", *path, json={"routing_key": "k"}).status_code == 201
    broker.publish(exchange, "k", "routed")
    listed = api.get("queues", VHOST, queue, "bindings")
    fields = ("source", "destination", "destination_type", "routing_key", "properties_key")
    assert sorted(pick(binding, *fields) for binding in listed) == [
        ("", queue, "queue", queue, queue),
        (exchange, queue, "queue", "k", "k"),
    ]
    assert api.call("DELETE", *path, "k").status_code == 204
    broker.publish(exchange, "k", "not routed")
    assert bodies(broker.drain(queue, 1)) == ["routed"]


def test_publish_says_whether_it_routed(api, broker):
    queue, path = broker.queue(), ("exchanges", VHOST, "amq.default", "publish")
    properties = {"delivery_mode": 2, "headers": {"attempt": 1}}
    body = {"properties": properties, "payload": "你好", "payload_encoding": "string"}
    assert api.post(*path, routing_key=queue, **body) == {"routed": True}
    assert api.post(*path, routing_key=unique("missing"), **body) == {"routed": False}
    _, props, payload = broker.take(queue)
    assert (payload.decode(), props.delivery_mode, props.headers) == ("你好", 2, {"attempt": 1})


def test_get_peeks_or_removes_and_encodes_binary_payloads(api, broker):
    queue = broker.queue()
    broker.fill(queue, ["你好", b"\xff\x00"], message_id="m-1")
    path = ("queues", VHOST, queue, "get")
    fields = ("payload", "payload_encoding", "payload_bytes", "redelivered", "message_count")
    (peeked,) = api.post(*path, count=1, ackmode="ack_requeue_true", encoding="auto")
    assert pick(peeked, *fields) == ("你好", "string", 6, False, 1)
    assert pick(peeked, "exchange", "routing_key") == ("", queue)
    assert peeked["properties"] == {"message_id": "m-1"}
    broker.wait_depth(queue, 2)
    removed = api.post(*path, count=5, ackmode="ack_requeue_false", encoding="auto")
    assert [pick(message, *fields) for message in removed] == [
        ("你好", "string", 6, True, 1),
        (base64.b64encode(b"\xff\x00").decode(), "base64", 2, False, 0),
    ]
    assert broker.depth(queue) == 0


def test_purge(api, broker):
    queue = broker.queue()
    broker.fill(queue, "abc")
    assert api.call("DELETE", "queues", VHOST, queue, "contents").status_code == 204
    assert broker.depth(queue) == 0


def test_policy_gives_an_existing_queue_a_ttl_and_a_dead_letter_exchange(api, broker):
    dlx = broker.exchange("fanout")
    queue, dead = broker.queue(), broker.queue(bind=(dlx, ""))
    definition = {"message-ttl": 50, "dead-letter-exchange": dlx}
    policy = api.policy(queue, definition)
    stored = api.get("policies", VHOST, policy)
    assert pick(stored, "definition", "apply-to", "priority") == (definition, "queues", 0)
    broker.fill(queue, "a")
    assert broker.take(dead).props.headers["x-first-death-reason"] == "expired"


def test_invalid_policy_is_400(api):
    path = ("policies", VHOST, unique("policy"))
    body = {"pattern": unique("nothing"), "definition": {"message-ttl": -1}}
    response = api.call("PUT", *path, json=body)
    assert (response.status_code, response.json()["error"]) == (400, "bad_request")
    assert api.call("DELETE", *path).status_code == 404


def test_exported_definitions_rebuild_a_working_topology_in_another_vhost(api, broker):
    source, target = api.vhost(), api.vhost()
    old = broker.channel(virtual_host=source)
    old.exchange_declare("orders", "topic", durable=True)
    old.queue_declare("paid", durable=True, arguments={"x-max-length": 1})
    old.queue_bind("paid", "orders", "*.paid")
    api.create("policies", source, "ttl", pattern="^paid$", definition={"message-ttl": 60000})
    exported = api.get("definitions", source)
    assert [queue["name"] for queue in exported["queues"]] == ["paid"]
    assert [exchange["name"] for exchange in exported["exchanges"]] == ["orders"]
    assert api.call("POST", "definitions", target, json=exported).status_code == 204

    new = broker.channel(confirm=True, virtual_host=target)
    for body in ["pushed out", "kept"]:
        new.basic_publish("orders", "shop.paid", body, mandatory=True)
    assert broker.take("paid", new).body == b"kept"
    assert api.get("policies", target, "ttl")["definition"] == {"message-ttl": 60000}
    assert old.queue_declare("paid", passive=True).method.message_count == 0


def test_full_export_includes_users_vhosts_and_topology(api, broker):
    exchange, (user, _) = broker.exchange("topic"), api.user()
    queue = broker.queue(bind=(exchange, "k"))
    api.grant(VHOST, user)
    exported = api.get("definitions")

    def rows(section, *names):
        return [pick(item, *names) for item in exported[section]]

    assert (VHOST,) in rows("vhosts", "name")
    assert (user, []) in rows("users", "name", "tags")
    assert (user, VHOST, ".*") in rows("permissions", "user", "vhost", "read")
    assert (exchange, VHOST, "topic") in rows("exchanges", "name", "vhost", "type")
    assert (queue, VHOST, True) in rows("queues", "name", "vhost", "durable")
    assert (exchange, queue, "k") in rows("bindings", "source", "destination", "routing_key")


def test_new_vhost_is_listed_with_the_standard_exchanges_until_deleted(api):
    vhost = api.vhost()
    assert vhost in [item["name"] for item in api.get("vhosts")]
    assert {pick(item, "name", "type") for item in api.get("exchanges", vhost)} >= {
        ("", "direct"),
        ("amq.direct", "direct"),
        ("amq.fanout", "fanout"),
        ("amq.headers", "headers"),
        ("amq.match", "headers"),
        ("amq.topic", "topic"),
    }
    assert api.get("queues", vhost) == []
    assert api.call("DELETE", "vhosts", vhost).status_code == 204
    assert api.call("GET", "vhosts", vhost).status_code == 404


def test_user_needs_a_permission_to_enter_a_vhost(api, broker):
    name, password = api.user(tags="monitoring")
    credentials = pika.PlainCredentials(name, password)
    shown = api.get("users", name)
    assert shown["tags"] == ["monitoring"]
    assert password not in str(shown)
    with pytest.raises(ProbableAccessDeniedError, match=r"530.*NOT_ALLOWED - access to vhost"):
        broker.connect(credentials=credentials)
    api.grant(VHOST, name)
    broker.connect(credentials=credentials).close()
    assert api.call("DELETE", "users", name).status_code == 204
    with pytest.raises(ProbableAuthenticationError, match="403"):
        broker.connect(credentials=credentials)


def test_permissions_are_checked_per_operation(api, broker):
    name, password = api.user()
    readable, other = broker.queue(label="readable"), broker.queue()
    api.grant(VHOST, name, configure="^$", write="^$", read="readable$")
    stored = api.get("permissions", VHOST, name)
    assert pick(stored, "configure", "write", "read") == ("^$", "^$", "readable$")
    connection = broker.connect(credentials=pika.PlainCredentials(name, password))
    assert connection.channel().basic_get(readable) == (None, None, None)
    with channel_error(403, f"ACCESS_REFUSED - read access to queue '{other}'"):
        connection.channel().basic_get(other)
    with channel_error(403, "ACCESS_REFUSED - configure access to queue"):
        connection.channel().queue_declare(broker.queue_name(), durable=True)
    channel = connection.channel()
    with channel_error(403, "ACCESS_REFUSED - write access to exchange 'amq.default'"):
        channel.basic_publish("", readable, "m")
        sync(channel)


def test_a_protected_vhost_cannot_be_deleted(api):
    vhost = api.vhost()
    assert api.call("POST", "vhosts", vhost, "deletion", "protection").status_code == 204
    assert api.get("vhosts", vhost)["protected_from_deletion"] is True
    assert api.call("DELETE", "vhosts", vhost).status_code == 412
    assert api.call("DELETE", "vhosts", vhost, "deletion", "protection").status_code == 204
    assert api.call("DELETE", "vhosts", vhost).status_code == 204


def test_tools_find_the_version_the_flags_and_the_metadata_store(api):
    assert api.get("version") == api.get("overview")["rabbitmq_version"]
    flags = {flag["name"] for flag in api.get("feature-flags") if flag["state"] == "enabled"}
    assert flags >= {"quorum_queue", "stream_queue", "user_limits"}
    phases = {item["name"]: item["deprecation_phase"] for item in api.get("deprecated-features")}
    assert phases["global_qos"] == "permitted_by_default"
    assert api.get("health", "checks", "metadata-store", "initialized") == {"status": "ok"}


def test_terraform_finds_a_binding_by_the_location_of_its_post(api, broker):
    path = ("bindings", VHOST, "e", broker.exchange("topic"), "q", broker.queue())
    location = api.call("POST", *path, json={"routing_key": "a.#"}).headers["Location"]
    assert location.endswith("/a.%2523")
    key = unquote(location.rpartition("/")[2])
    assert api.get(*path, key)["routing_key"] == "a.#"
    assert api.call("DELETE", *path, key).status_code == 204


def test_telegraf_finds_the_figures_of_a_node(api):
    node = api.get("overview")["node"]
    eventually(lambda: api.get("nodes", node).keys() >= {"fd_used", "fd_total", "mem_used"}, True)
    assert api.get("nodes", node, "memory")["memory"]["total"]["rss"] > 0
    assert isinstance(api.get("federation-links"), list)
