"""The limits of vhosts and users."""

import pika
import pytest
from pika.exceptions import AMQPConnectionError

from compat.kit import channel_error, connection_error
from support.waiting import eventually


def limit(api, kind, name, key, value):
    assert api.call("PUT", f"{kind}-limits", name, key, json={"value": value}).status_code == 204


def try_to_connect(broker, **options):
    """The refusal, or else the connection."""
    try:
        return broker.connect(**options)
    except AMQPConnectionError as error:
        return repr(error)


def connects(broker, **options):
    return not isinstance(try_to_connect(broker, **options), str)


@pytest.fixture
def login(api):
    """The name of a new user, and how it connects to a new vhost."""
    vhost, (name, password) = api.vhost(), api.user()
    api.grant(vhost, name)
    return name, {"virtual_host": vhost, "credentials": pika.PlainCredentials(name, password)}


@pytest.mark.parametrize(("kind", "other"), [("vhost", "max-queues"), ("user", "max-channels")])
def test_limits_are_set_listed_and_cleared_one_by_one(api, kind, other):
    name = api.vhost() if kind == "vhost" else api.user()[0]
    assert api.get(f"{kind}-limits", name) == []
    limit(api, kind, name, "max-connections", -1)
    limit(api, kind, name, other, 5)
    expected = {kind: name, "value": {"max-connections": -1, other: 5}}
    assert api.get(f"{kind}-limits", name) == [expected]
    assert expected in api.get(f"{kind}-limits")
    assert api.call("DELETE", f"{kind}-limits", name, other).status_code == 204
    assert api.get(f"{kind}-limits", name)[0]["value"] == {"max-connections": -1}
    assert api.call("DELETE", f"{kind}-limits", name, "max-connections").status_code == 204
    assert api.get(f"{kind}-limits", name) == []


def test_only_an_administrator_sets_a_limit(api):
    vhost, auth = api.vhost(), api.user("policymaker")
    api.grant(vhost, auth[0])
    for path in [("vhost-limits", vhost), ("user-limits", auth[0])]:
        answer = api.call("PUT", *path, "max-connections", json={"value": 1}, auth=auth)
        assert answer.status_code == 401


def test_one_queue_too_many_is_refused_on_every_path(api, broker):
    vhost = api.vhost()
    limit(api, "vhost", vhost, "max-queues", 1)
    channel = broker.channel(virtual_host=vhost)
    for _ in range(2):
        channel.queue_declare("first", durable=True)
    with channel_error(406, "PRECONDITION_FAILED - cannot declare queue 'second': queue limit"):
        channel.queue_declare("second", durable=True)
    assert api.call("PUT", "queues", vhost, "second", json={"durable": True}).status_code == 400
    queue = {"name": "second", "durable": True, "auto_delete": False, "arguments": {}}
    assert api.call("POST", "definitions", vhost, json={"queues": [queue]}).status_code == 400
    channel = broker.channel(virtual_host=vhost)
    channel.queue_delete("first")
    channel.queue_declare("second", durable=True)


@pytest.mark.parametrize("kind", ["vhost", "user"])
def test_one_connection_too_many_is_refused_until_another_closes(api, broker, login, kind):
    user, options = login
    name = user if kind == "user" else options["virtual_host"]
    limit(api, kind, name, "max-connections", 0)
    assert "530" in try_to_connect(broker, **options)
    limit(api, kind, name, "max-connections", 1)
    first = broker.connect(**options)
    eventually(lambda: connects(broker, **options), False)
    assert "connection limit (1) is reached" in try_to_connect(broker, **options)
    first.close()
    eventually(lambda: connects(broker, **options), True)


def test_the_channels_of_a_user_count_over_all_its_connections(api, broker, login):
    user, options = login
    limit(api, "user", user, "max-channels", 2)
    first, second = broker.connect(**options), broker.connect(**options)
    first.channel()
    second.channel()
    second.sleep(0.3)
    with connection_error(530, "NOT_ALLOWED - number of channels opened for user"):
        second.channel()
    first.sleep(0.3)
    assert first.channel().is_open


def test_limits_are_part_of_the_definitions(api, login):
    user, options = login
    vhost = options["virtual_host"]
    limit(api, "vhost", vhost, "max-queues", 3)
    limit(api, "user", user, "max-channels", 4)
    exported = api.get("definitions")
    own = {
        "users": [item for item in exported["users"] if item["name"] == user],
        "parameters": [item for item in exported["parameters"] if item["vhost"] == vhost],
    }
    assert own["users"][0]["limits"] == {"max-channels": 4}
    assert [(p["component"], p["name"]) for p in own["parameters"]] == [("vhost-limits", "limits")]
    api.call("DELETE", "vhost-limits", vhost, "max-queues")
    api.call("DELETE", "users", user)
    assert api.call("POST", "definitions", json=own).status_code == 204
    assert api.get("vhost-limits", vhost)[0]["value"] == {"max-queues": 3}
    assert api.get("user-limits", user)[0]["value"] == {"max-channels": 4}
