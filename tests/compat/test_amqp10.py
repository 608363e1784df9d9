"""AMQP 1.0 through Qpid Proton's stock client."""

import contextlib
import uuid
from urllib.parse import quote

import pika
import pytest
from proton import (
    UNDESCRIBED,
    Array,
    Condition,
    ConnectionException,
    Data,
    Described,
    int32,
    symbol,
    ulong,
)
from proton.utils import ConnectionClosed, LinkDetached

from compat.kit import QUIET, Inbox, bodies
from support.amqp10 import ACCEPTED, MODIFIED, REJECTED, RELEASED, message, settled, symbols
from support.waiting import eventually

QUORUM = {"x-queue-type": "quorum"}


def at(queue):
    return f"/queues/{quote(queue, safe='')}"


def texts(taken):
    return [one.message.body.decode() for one in taken]


@contextlib.contextmanager
def detached(condition):
    with pytest.raises(LinkDetached) as caught:
        yield
    assert caught.value.condition == f"amqp:{condition}"


def test_a_message_comes_back_with_its_sections(broker, client10):
    queue = broker.queue(label="a/b c")
    fields = {"id": uuid.uuid4(), "subject": "s", "correlation_id": ulong(7), "group_id": "g"}
    fields |= {"durable": True, "priority": 7, "properties": {"n": int32(1), "text": "é"}}
    client10.publish(at(queue), {"a": [1, None]}, {"x-mine": "kept"}, **fields)
    got = client10.receiver(at(queue)).accept()
    assert {name: getattr(got, name) for name in fields} == fields
    assert got.body == {"a": [1, None]}
    assert got.annotations == {"x-mine": "kept", "x-exchange": "", "x-routing-key": queue}
    assert (got.first_acquirer, got.delivery_count) == (True, 0)


@pytest.mark.parametrize("size", [0, 100, 200_000, 6_000_000])
@pytest.mark.parametrize("as_value", [False, True])
def test_a_body_of_any_size_is_whole(broker, connect10, size, as_value):
    queue, client = broker.queue(), connect10(max_frame_size=16384)
    text = "".join(f"{n:9}," for n in range(size // 10))
    body = text if as_value else text.encode()
    client.publish(at(queue), body, durable=True)
    assert client.receiver(at(queue)).accept().body == body


def test_exchanges_route_by_the_address(broker, client10):
    exchange = broker.exchange("topic")
    queue = broker.queue(bind=(exchange, "a/b.*"))
    client10.publish(f"/exchanges/{exchange}/a%2Fb.c", b"by target")
    client10.publish(None, b"by to", to=f"/exchanges/{exchange}/a%2Fb.d")
    client10.publish(None, b"to the queue", to=at(queue))
    assert client10.send(f"/exchanges/{exchange}", subject="a/b.c").remote_state == RELEASED
    assert bodies(broker.drain(queue, 3)) == ["by target", "by to", "to the queue"]


def test_the_anonymous_target_outlives_bad_addresses(broker, client10):
    missing = client10.send(None, to=f"/exchanges/{broker.exchange_name()}/k")
    assert (missing.remote_state, missing.remote.condition.name) == (REJECTED, "amqp:not-found")
    assert client10.send(None).remote_state == REJECTED
    assert client10.send(None, to=at(broker.queue_name())).remote_state == RELEASED
    assert client10.send(None, to=at(broker.queue())).remote_state == ACCEPTED


def test_a_full_queue_rejects(broker, client10):
    queue = broker.queue({"x-max-length": 1, "x-overflow": "reject-publish"})
    assert [client10.send(at(queue)).remote_state for _ in range(2)] == [ACCEPTED, REJECTED]


def test_a_refused_link_leaves_the_session(broker, client10):
    exclusive = broker.queue(exclusive=True)
    for attach, address, condition in [
        (client10.sender, at(broker.queue_name()), "not-found"),
        (client10.receiver, at(broker.queue_name()), "not-found"),
        (client10.sender, f"/exchanges/{broker.exchange_name()}", "not-found"),
        (client10.sender, f"/exchanges/{broker.exchange(internal=True)}", "unauthorized-access"),
        (client10.sender, "/exchanges/amq.default/q", "invalid-field"),
        (client10.receiver, at(exclusive), "resource-locked"),
    ]:
        with detached(condition):
            attach(address)
    with detached("unauthorized-access"):
        client10.send(at(broker.queue()), user_id=b"somebody else")
    client10.publish(at(broker.queue()), user_id=b"guest")


def test_deleting_a_queue_detaches_its_links(broker, client10):
    first, second = broker.queue(), broker.queue()
    receiver = client10.receiver(at(first), credit=1)
    client10.publish(at(second))
    broker.admin.queue_delete(first)
    with detached("resource-deleted"):
        receiver.take()
    broker.admin.queue_delete(second)
    with detached("resource-deleted"):
        client10.send(at(second))
        client10.idle(5)


@pytest.mark.parametrize("arguments", [None, QUORUM])
def test_credit_limits_deliveries_and_a_drain_uses_it_up(broker, client10, arguments):
    queue = broker.queue(arguments)
    receiver = client10.receiver(at(queue))
    assert receiver.drain() == []
    broker.fill(queue, "abcde")
    receiver.link.flow(2)
    assert [receiver.accept().body for _ in range(2)] == [b"a", b"b"]
    client10.idle(QUIET)
    assert receiver.taken == []
    assert texts(receiver.drain()) == ["c", "d", "e"]
    assert receiver.link.credit == 0


def test_outcomes_requeue_count_and_dead_letter(broker, client10):
    queue, dead = broker.dead_lettering(QUORUM)
    client10.publish(at(queue), durable=True)
    receiver = client10.receiver(at(queue))
    receiver.settle(receiver.take(), RELEASED)
    again = receiver.settle(receiver.take(), MODIFIED, failed=True, annotations={"x-opt-why": "x"})
    assert (again.first_acquirer, again.delivery_count) == (False, 0)
    last = receiver.settle(receiver.take(), REJECTED, condition=Condition("app:broken"))
    assert (last.delivery_count, last.annotations["x-opt-why"]) == (1, "x")
    letter = client10.receiver(at(dead)).accept()
    assert letter.delivery_count >= 1
    [death] = letter.annotations["x-opt-deaths"]
    assert (death["queue"], death["reason"], death["count"]) == (queue, "rejected", 1)


def test_a_detach_requeues_only_what_its_link_holds(broker, client10):
    queue = broker.queue()
    broker.fill(queue, "ab")
    first, second = client10.receiver(at(queue)), client10.receiver(at(queue))
    first.take()
    held = second.take()
    first.close()
    assert bodies(broker.drain(queue, 1)) == ["a"]
    second.settle(held)
    client10.close()
    assert broker.depth(queue) == 0


def test_settled_links_need_no_outcomes(broker, client10):
    queue = broker.queue()
    sender = client10.sender(at(queue), settled)
    for number in range(20_000):
        sender.link.send(message(b"%d" % number))
    receiver = client10.receiver(at(queue), settled, credit=20_000)
    client10.connection.wait(lambda: len(receiver.taken) == 20_000, 60)
    assert texts(receiver.taken) == [str(number) for number in range(20_000)]
    client10.close()
    assert broker.depth(queue) == 0


def test_a_receiver_of_higher_priority_is_served_first(broker, client10):
    def urgent(link):
        link.properties = symbols({"rabbitmq:priority": int32(5)})

    queue = broker.queue()
    low, high = (
        client10.receiver(at(queue), credit=5),
        client10.receiver(at(queue), urgent, credit=2),
    )
    client10.idle(QUIET)
    broker.fill(queue, "abc")
    assert texts([high.take(), high.take(), low.take()]) == ["a", "b", "c"]


def test_messages_cross_between_the_protocols(broker, client10):
    queue, id_ = broker.queue(), uuid.uuid4()
    client10.publish(at(queue), b"new", {"x-a": "b"}, id=id_, group_id="app", properties={"k": "v"})
    old = broker.take(queue)
    assert (old.body, old.props.app_id) == (b"new", "app")
    assert (old.props.message_id, old.props.headers) == (id_.urn, {"x-a": "b", "k": "v"})
    broker.publish("", queue, "old", reply_to="r", headers={"x-a": "b", "k": "v"})
    new = client10.receiver(at(queue)).accept()
    assert (new.body, new.reply_to, new.properties) == (b"old", "/queues/r", {"k": "v"})
    assert new.annotations["x-a"] == "b"


def test_a_stream_is_read_from_an_offset_through_a_filter(broker, client10):
    queue = broker.queue({"x-queue-type": "stream"})
    for number in range(5):
        client10.publish(at(queue), b"%d" % number, properties={"n": int32(number)})
    filters = {
        "rabbitmq:stream-offset-spec": Described(symbol("rabbitmq:stream-offset-spec"), ulong(1)),
        "sql-filter": Described(symbol("amqp:sql-filter"), "n % 2 = 0"),
    }
    receiver = client10.receiver(at(queue), filters=filters)
    assert [receiver.accept().annotations["x-stream-offset"] for _ in range(2)] == [2, 4]


def dynamic(capability):
    def setting(link):
        link.source.expiry_policy = link.source.EXPIRE_WITH_LINK
        link.source.capabilities.put_object(Array(UNDESCRIBED, Data.SYMBOL, symbol(capability)))

    return setting


def test_a_dynamic_source_is_a_queue_for_as_long_as_its_link(broker, client10):
    receiver = client10.receiver(None, dynamic("temporary-queue"))
    address = receiver.link.remote_source.address
    client10.publish(None, b"hello", to=address)
    assert receiver.accept().body == b"hello"
    receiver.close()
    eventually(lambda: client10.manage("GET", address)[0], 404)


def test_direct_replies_cross_the_protocols(broker, client10, connect10):
    queue, server = broker.queue(), connect10()
    replies = client10.receiver(None, settled, dynamic("rabbitmq:volatile-queue"), credit=2)
    address = replies.link.remote_source.address
    for _ in range(2):
        client10.publish(at(queue), reply_to=address)
    broker.publish("", broker.take(queue).props.reply_to, "from 0-9-1")
    assert server.manage("GET", address)[0] == 200
    server.publish(None, b"from 1.0", to=server.receiver(at(queue)).accept().reply_to)
    assert texts([replies.take(), replies.take()]) == ["from 0-9-1", "from 1.0"]
    replies.close()
    eventually(lambda: server.manage("GET", address)[0], 404)


def test_a_client_of_0_9_1_gets_a_direct_reply(broker, ch, client10):
    queue, pseudo_queue = broker.queue(), "amq.rabbitmq.reply-to"
    replies = Inbox(ch, pseudo_queue, auto_ack=True)
    ch.basic_publish("", queue, "request", pika.BasicProperties(reply_to=pseudo_queue))
    client10.publish(client10.receiver(at(queue)).accept().reply_to, b"reply")
    assert bodies(replies.wait(1)) == ["reply"]


def test_queues_are_managed(broker, client10):
    queue = broker.queue_name()
    wanted = {"arguments": {"x-max-length": 5}}
    status, made = client10.manage("PUT", at(queue), wanted)
    assert (status, made["name"], made["durable"], made["type"]) == (201, queue, True, "classic")
    assert client10.manage("PUT", at(queue), wanted)[0] == 200
    assert client10.manage("PUT", at(queue), {})[0] == 409
    broker.fill(queue, "ab")
    assert client10.manage("GET", at(queue))[1]["message_count"] == 2
    assert client10.manage("DELETE", at(queue) + "/messages") == (200, {"message_count": 2})
    assert client10.manage("DELETE", at(queue)) == (200, {"message_count": 0})
    assert client10.manage("GET", at(queue))[0] == 404


def test_exchanges_and_bindings_are_managed(broker, client10):
    exchange, queue = broker.exchange_name(), broker.queue()
    assert client10.manage("PUT", f"/exchanges/{exchange}", {"type": "headers"})[0] == 204
    assert client10.manage("PUT", f"/exchanges/{exchange}", {"type": "topic"})[0] == 409
    binding = {"source": exchange, "destination_queue": queue, "binding_key": "k"}
    binding["arguments"] = {"colour": "red"}
    assert client10.manage("POST", "/bindings", binding)[0] == 204
    client10.publish(f"/exchanges/{exchange}", properties={"colour": "red"})
    query = f"/bindings?src={exchange}&dstq={queue}&key=k"
    [found] = client10.manage("GET", query)[1]
    assert client10.manage("DELETE", found.pop("location"))[0] == 204
    assert found == binding
    assert client10.manage("GET", query) == (200, [])
    assert client10.manage("DELETE", f"/exchanges/{exchange}")[0] == 204
    assert not broker.exists("exchange", exchange)


def test_logins_and_vhosts(api, connect10):
    vhost, (user, password) = api.vhost(), api.user()
    api.grant(vhost, user)
    assert connect10((user, password), vhost).manage("PUT", "/queues/q", {})[1]["vhost"] == vhost
    assert connect10(None, vhost).manage("GET", "/queues/q")[0] == 200
    for login, where in [((user, "wrong"), vhost), ((user, password), "/"), (None, "missing")]:
        with pytest.raises(ConnectionException):
            connect10(login, where).idle(5)


def test_the_api_shows_sessions_and_links_and_closes_the_connection(api, connect10):
    vhost = api.vhost()
    client = connect10(vhost=vhost)
    client.manage("PUT", "/queues/q", {})
    client.publish("/queues/q")
    client.receiver("/queues/q", name="reader", credit=3).take()
    eventually(lambda: len(api.get("vhosts", vhost, "connections")), 1)
    [shown] = api.get("vhosts", vhost, "connections")
    assert (shown["protocol"], shown["auth_mechanism"]) == ("AMQP 1-0", "PLAIN")
    assert shown["container_id"] == client.connection.conn.container
    [session] = api.get("connections", shown["name"], "sessions")
    assert (session["channel_number"], session["outgoing_unsettled_deliveries"]) == (0, 1)
    [link] = [one for one in session["outgoing_links"] if one["link_name"] == "reader"]
    assert (link["source_address"], link["queue_name"]) == ("/queues/q", "q")
    assert (link["send_settled"], link["delivery_count"], link["credit"]) == (False, 1, 2)
    targets = {one["target_address"]: one["delivery_count"] for one in session["incoming_links"]}
    assert targets == {"/management": 1, "/queues/q": 1}
    api.call("DELETE", "connections", shown["name"])
    with pytest.raises(ConnectionClosed):
        client.idle(5)
