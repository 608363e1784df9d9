"""Dynamic shovels."""

import time

import pytest

from compat.kit import bodies
from support.waiting import eventually

TEXTS = [str(number) for number in range(50)]
QUEUES = {"src_queue": "in", "dest_queue": "out"}


def ends(here, there, direction):
    """The source, the target, and the keys that lead to them."""
    if direction == "push":
        return here, there, {"src_uri": here.local, "dest_uri": there.uri}
    if direction == "pull":
        return there, here, {"src_uri": there.uri, "dest_uri": here.local}
    if direction == "relay":
        return there, here, {"src_uri": there.uri, "dest_uri": here.uri}
    return here, here, {"src_uri": here.local, "dest_uri": here.local}


@pytest.mark.parametrize("direction", ["push", "pull", "relay", "local"])
def test_a_shovel_declares_its_queues_and_moves_messages_unchanged(here, there, direction):
    source, target, uris = ends(here, there, direction)
    here.shovel(**uris, **QUEUES)
    texts = [*TEXTS, "", "large" * 100_000]
    source.fill("in", texts, delivery_mode=2, content_type="text/plain")
    source.publish("", "in", "last", headers={"a": 1}, priority=3)
    *plain, last = target.drain("out", len(texts) + 1)
    assert bodies(plain) == texts
    assert {(m.props.delivery_mode, m.props.content_type) for m in plain} == {(2, "text/plain")}
    assert not any(message.props.headers for message in plain)
    assert (last.props.headers, last.props.priority) == ({"a": 1}, 3)
    target.declare("out")  # It is durable, and has no arguments.
    here.remove("parameters", "shovel", "s")
    eventually(lambda: source.consumers("in"), 0)
    assert (source.depth("in"), here.status()) == (0, {})


@pytest.mark.parametrize("mode", ["on-publish", "no-ack"])
def test_the_weaker_ack_modes_move_messages(here, there, mode):
    here.shovel(src_uri=there.uri, dest_uri=here.local, ack_mode=mode, **QUEUES)
    there.fill("in", TEXTS)
    assert bodies(here.drain("out", len(TEXTS))) == TEXTS


def test_an_exchange_as_source_gets_a_queue_that_goes_with_the_shovel(here, there):
    here.subscriber("amq.topic", "#")
    here.shovel(
        src_uri=there.uri, src_exchange="amq.topic", src_exchange_key="a.*", dest_uri=here.local
    )
    for key in ["b.1", "a.1"]:
        there.publish("amq.topic", key, key)
    [message] = here.drain("out", 1)
    assert (message.method.exchange, message.method.routing_key) == ("amq.topic", "a.1")
    assert len(there.names("queues")) == 1
    here.remove("parameters", "shovel", "s")
    eventually(lambda: there.names("queues"), [])


def test_a_shovel_readdresses_and_marks_messages(here, there):
    there.subscriber("amq.topic", "new")
    here.shovel(
        src_uri=here.local,
        src_queue="in",
        dest_uri=there.uri,
        dest_exchange="amq.topic",
        dest_exchange_key="new",
        dest_add_forward_headers=True,
        dest_add_timestamp_header=True,
        dest_publish_properties={"delivery_mode": 2, "app_id": "moved"},
    )
    here.publish("", "in", app_id="own", type="kept", headers={"x-shovelled": [{"old": 1}]})
    props = there.take("out").props
    assert (props.delivery_mode, props.app_id, props.type) == (2, "moved", "kept")
    assert abs(props.headers["x-shovelled-timestamp"] - time.time()) < 60
    assert props.headers["x-shovelled"] == [
        {
            "shovelled-by": here.api.get("cluster-name")["name"],
            "shovel-type": "dynamic",
            "shovel-name": "s",
            "shovel-vhost": here.vhost,
            "src-uri": here.local,
            "dest-uri": there.shown,
            "src-queue": "in",
            "dest-exchange": "amq.topic",
            "dest-exchange-key": "new",
        },
        {"old": 1},
    ]


@pytest.mark.parametrize("direction", ["push", "pull"])
@pytest.mark.parametrize(("after", "moved"), [(20, 20), ("queue-length", 50)])
def test_a_shovel_deletes_itself_after_so_many(here, there, direction, after, moved):
    source, target, uris = ends(here, there, direction)
    source.declare("in")
    target.declare("out")
    source.fill("in", TEXTS)
    here.shovel(**uris, **QUEUES, src_delete_after=after, src_prefetch_count=7, state=None)
    eventually(lambda: here.api.get("parameters", "shovel", here.vhost), [])
    assert bodies(target.drain("out", moved)) == TEXTS[:moved]
    assert bodies(source.drain("in", len(TEXTS) - moved)) == TEXTS[moved:]


def test_queue_arguments_apply_only_to_a_missing_queue(here, there):
    here.declare("in", **{"x-max-length": 9})
    arguments = {"x-max-length": 5}
    keys = {"src_queue_args": arguments, "dest_queue_args": arguments}
    here.shovel(src_uri=here.local, dest_uri=there.uri, **QUEUES, **keys)
    assert there.api.get("queues", there.vhost, "out")["arguments"]["x-max-length"] == 5
    assert here.api.get("queues", here.vhost, "in")["arguments"]["x-max-length"] == 9


def test_the_status_has_no_login(here, there):
    here.shovel(src_uri=there.uri, dest_uri=here.local, **QUEUES)
    status = here.status()
    expected = {"vhost": here.vhost, "type": "dynamic", "src_uri": there.shown, **QUEUES}
    assert status == status | expected
    restart = ("shovels", "vhost", here.vhost)
    assert here.api.call("DELETE", *restart, "s", "restart").status_code == 204
    assert here.api.call("DELETE", *restart, "other", "restart").status_code == 404
    there.publish("", "in")
    here.wait_depth("out", 1)
    assert here.api.call("GET", "shovels", auth=here.api.user("management")).status_code == 401


def test_a_shovel_that_cannot_log_in_says_so_and_recovers(here, there):
    user, password = there.api.user()
    here.shovel(
        src_uri=there.uri_of(user, password), dest_uri=here.local, **QUEUES, state="terminated"
    )
    assert here.status()["reason"]
    there.api.grant(there.vhost, user)
    here.await_shovel("running")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"src-queue": None}, "src-queue"),
        ({"src-uri": None}, "src-uri"),
        ({"src-exchange": "x"}, "src-exchange"),
        ({"dest-exchange": "x"}, "dest-exchange"),
        ({"colour": "red"}, "colour"),
        ({"ack-mode": "never"}, "ack-mode"),
        ({"ack-mode": "no-ack", "src-delete-after": 3}, "no-ack"),
        ({"src-delete-after": "soon"}, "delete-after"),
        ({"dest-uri": "http://127.0.0.1"}, "URI|URL"),
        ({"dest-uri": "amqp:///nowhere"}, "nowhere"),
        ({"dest-publish-properties": {"size": 1}}, "size"),
    ],
)
def test_a_bad_definition_is_refused(here, change, named):
    value = {"src-uri": here.local, "src-queue": "a", "dest-uri": here.local, "dest-queue": "b"}
    answer = here.put("shovel", "s", {k: v for k, v in (value | change).items() if v is not None})
    assert answer.status_code == 400
    assert answer.json()["reason"].startswith("Validation failed")
    assert any(word in answer.text for word in named.split("|"))
