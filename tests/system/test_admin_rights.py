"""Taking rights away: it works at once, and never locks the last administrator out."""

import pytest
from pika import spec

from features.kit import bodies
from operating import EVERYTHING, add_user, api_fixture, broker_fixture  # noqa: F401
from support.waiting import eventually
from support.wire import CAPABILITIES, Wire


def log_in(broker, user, capabilities=CAPABILITIES):
    wire = Wire(broker.params())
    assert isinstance(wire.enter(wire.log_in(user, user, capabilities)), spec.Connection.OpenOk)
    wire.call(spec.Channel.Open(), spec.Channel.OpenOk)
    return wire


def consume(wire, queue):
    wire.call(spec.Basic.Consume(queue=queue, consumer_tag=queue), spec.Basic.ConsumeOk)


@pytest.mark.parametrize("told", [True, False], ids=["told", "without the capability"])
def test_only_consumers_that_may_no_longer_read_are_cancelled(broker, api, told):
    private, public = broker.queue(name="private"), broker.queue(name="public")
    add_user(api, "worker", "")
    wire = log_in(broker, "worker", {"consumer_cancel_notify": told})
    consume(wire, private)
    consume(wire, public)
    api.put("permissions", "/", "worker", **EVERYTHING | {"read": "^public$"})
    for queue in (private, public):
        broker.send(queue, queue)
    if told:
        assert wire.expect(spec.Basic.Cancel).consumer_tag == private
    assert wire.expect(spec.Basic.Deliver).consumer_tag == public
    assert bodies(broker.drain(private, 1)) == ["private"]


def test_connections_close_when_their_user_loses_the_vhost_and_spend_no_attempt(broker, api):
    queue = broker.queue({"x-retry-schedule": "1h"})
    add_user(api, "worker", "")
    busy, idle = log_in(broker, "worker"), log_in(broker, "worker")
    consume(busy, queue)
    broker.send(queue, "private")
    busy.expect(spec.Basic.Deliver)
    busy.content()
    assert api.call("DELETE", "permissions", "/", "worker").status_code == 204
    for wire in (busy, idle):
        assert "revoked" in wire.expect(spec.Connection.Close).reply_text
    assert bodies(broker.drain(queue, 1)) == ["private"]


@pytest.mark.parametrize(
    ("verb", "path", "body"),
    [
        ("DELETE", "guest", None),
        ("PUT", "guest", {"tags": "monitoring"}),
        ("PUT", "guest", {"password_hash": "", "tags": "administrator"}),
        ("POST", "bulk-delete", {"users": ["guest", "nobody"]}),
    ],
    ids=["deleted", "untagged", "without a password", "in bulk"],
)
def test_an_administrator_can_go_only_if_another_can_log_in(api, verb, path, body):
    api.put("users", "locked-out", password_hash="", tags="administrator")
    refusal = api.call(verb, "users", path, json=body)
    assert refusal.status_code == 400 and "last administrator" in refusal.text
    assert api.get("whoami")["tags"] == ["administrator"]
    add_user(api, "ops", "administrator")
    assert api.call(verb, "users", path, json=body).status_code == 204
    assert api.call("GET", "users").status_code == 401


def test_all_administrators_cannot_go_together(api):
    add_user(api, "ops", "administrator")
    assert api.call("POST", "users", "bulk-delete", json={"users": "ops,guest"}).status_code == 400
    assert len(api.get("users")) == 2


def test_a_wait_for_the_password_check_does_not_count_against_the_handshake(server, broker, api):
    api.put("users", "shop", password="right", tags="")
    api.put("permissions", "/", "shop", **EVERYTHING)
    server.flags += ["--handshake-timeout", "2s"]
    broker.restart("SIGTERM")
    # Checks run one at a time, and these take longer than the time-out together.
    ahead = [Wire(broker.params()) for _ in range(60)]
    for wire in ahead:
        wire.greet()
        wire.send(spec.Connection.StartOk({}, "PLAIN", "\0shop\0wrong", "en_US"), 0)
    wire = Wire(broker.params())
    wire.sock.settimeout(60)
    assert isinstance(wire.enter(wire.log_in("shop", "right")), spec.Connection.OpenOk)
    eventually(lambda: server.log.read_text().count("invalid credentials"), len(ahead))
