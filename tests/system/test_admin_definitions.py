"""Definitions, beginning with a file that RabbitMQ 4.2.5 exported."""

import json
from pathlib import Path

import pytest

from features.kit import Api, publish
from operating import api_fixture, broker_fixture, connect  # noqa: F401

EXPORT = Path(__file__).parent / "data/rabbitmq-4.2-definitions.json"


def import_export(api):
    return api.call("POST", "definitions", data=EXPORT.read_bytes())


def exported():
    return json.loads(EXPORT.read_bytes())


def check_imported(server):
    api = Api(server)
    for login in [("ops", "ops-sécret".encode()), ("watcher", "watcher-secret")]:
        assert api.call("GET", "nodes", auth=login).status_code == 200
    assert api.call("GET", "whoami", auth=("certificate-only", "")).status_code == 401
    channel = connect(server, ("shop", "shop-secret"), "shop").channel()
    channel.confirm_delivery()
    publish(channel, "orders", "shop.paid", "m", {"region": "cn"})
    assert [channel.basic_get(queue)[2] for queue in ("paid", "订单")] == [b"m", b"m"]
    assert api.get("queues", "shop", "paid")["policy"] == "limits"
    assert api.get("queues", "shop", "paid")["operator_policy"] == "cap"
    assert api.get("vhosts", "shop")["default_queue_type"] == "quorum"
    assert api.get("exchanges", "shop", "local")["type"] == "x-local-random"
    assert api.get("vhost-limits", "shop") and api.get("user-limits")


def test_rabbitmqs_export_imports_durably_and_whole(broker, api):
    for _ in range(2):
        answer = import_export(api)
        assert (answer.status_code, answer.json()["unsupported"]) == (200, [])
    broker.restart()
    check_imported(broker.server)


@pytest.mark.parametrize("is_new", [True, False])
def test_it_imports_at_start_also_as_windows_saves_it(server, is_new):
    saved = b"\xef\xbb\xbf" + EXPORT.read_bytes().replace(b"\n", b"\r\n")
    (server.directory / "definitions.json").write_bytes(saved)
    if not is_new:
        Api(server.start()).get("overview")
        server.stop("SIGTERM")
    server.flags += ["--definitions", "definitions.json"]
    check_imported(server.start())
    assert ("not imported: user 'guest'" in server.log.read_text()) != is_new


def test_a_bad_file_stops_the_start_and_names_the_line(waybill, tmp_path):
    (tmp_path / "bad.json").write_text('{\n"queues": [,]}')
    listeners = ["--amqp", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    error = waybill("serve", *listeners, "--definitions", "bad.json", status=1).stderr
    assert "bad.json" in error and "line 2" in error


def test_an_export_rebuilds_the_same_broker(broker, api):
    import_export(api)
    api.put("users", "new", password="slowly hashed", tags="management")
    broker.delayed_exchange()
    broker.admin.queue_declare("", exclusive=True)
    again = api.get("definitions")
    broker.server.flags = ["--data", "second"]
    broker.restart()
    (idle,) = api.call("POST", "definitions", json=again).json()["skipped"]
    assert "queue-leader-locator" in idle
    assert api.get("definitions") == again
    assert api.call("GET", "whoami", auth=("new", "slowly hashed")).status_code == 200


def test_a_bad_file_is_refused_by_name_and_changes_nothing(broker, api):
    broker.queue({"x-max-length": 1}, name="taken")
    before = api.get("definitions")
    binding = {"vhost": "/", "source": "amq.direct", "destination_type": "queue"}
    permission = {"vhost": "/", "configure": "", "write": "", "read": ""}
    for section, item, named in [
        ("queues", {"vhost": "/", "name": "q", "arguments": {"x-message-ttl": -1}}, "ttl"),
        ("queues", {"vhost": "/", "name": "taken", "durable": True}, "x-max-length"),
        ("queues", {"vhost": "/", "name": "mail", "durable": False}, "mail"),
        ("queues", {"vhost": "absent", "name": "q"}, "absent"),
        ("queues", {"vhost": "/", "name": "q" * 256}, "255"),
        ("queues", "text", "queues"),
        ("exchanges", {"vhost": "/", "name": "x", "type": "x-delayed-message"}, "x-delayed-type"),
        ("bindings", binding | {"destination": "absent"}, "absent"),
        (
            "bindings",
            binding | {"destination": "", "destination_type": "exchange"},
            "default exchange",
        ),
        ("policies", {"vhost": "/", "name": "p", "pattern": "(", "definition": {}}, "'('"),
        ("permissions", permission | {"user": "absent"}, "absent"),
        ("users", {"name": "u", "password_hash": "AAAA", "tags": []}, "password_hash"),
    ]:
        definitions = exported()
        definitions[section].append(item)
        answer = api.call("POST", "definitions", json=definitions)
        assert (answer.status_code, named in answer.json()["reason"]) == (400, True), answer.text
        assert api.get("definitions") == before
    assert api.call("POST", "definitions", json=exported()).json()["unsupported"] == []
