"""x-queue-type=stream, over AMQP 0-9-1."""

import time
from datetime import UTC, datetime

import pytest
from pika import spec

from compat.kit import VHOST, Inbox, bodies, channel_error, connection_error
from support.waiting import eventually
from support.wire import typed_headers

STREAM = {"x-queue-type": "stream"}
OFFSET, FILTER, VALUE = "x-stream-offset", "x-stream-filter", "x-stream-filter-value"
INVALID = "PRECONDITION_FAILED - invalid arg"


def read(broker, stream, start="first", prefetch=100, arguments=None):
    arguments = ({} if start is None else {OFFSET: start}) | (arguments or {})
    return Inbox(broker.channel(prefetch=prefetch), stream, arguments=arguments)


def offsets(messages):
    return [message.props.headers[OFFSET] for message in messages]


@pytest.fixture
def stream(broker):
    name = broker.queue(STREAM)
    broker.fill(name, "abcd")
    return name


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ({"durable": False}, "non-durable"),
        ({"durable": True, "auto_delete": True}, "auto-delete"),
        ({"durable": True, "exclusive": True}, "exclusive-owner"),
    ],
)
def test_stream_must_be_long_lived(broker, ch, flags, problem):
    with channel_error(406, f"PRECONDITION_FAILED - invalid property '{problem}' for queue"):
        ch.queue_declare(broker.queue_name(), arguments=STREAM, **flags)


def test_stream_needs_a_name(ch):
    with channel_error(406, "PRECONDITION_FAILED - Cannot declare a server-named queue"):
        ch.queue_declare("", durable=True, arguments=STREAM)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x-message-ttl", 1000),
        ("x-expires", 60_000),
        ("x-max-length", 5),
        ("x-overflow", "reject-publish"),
        ("x-max-priority", 2),
        ("x-dead-letter-exchange", "amq.fanout"),
        ("x-single-active-consumer", False),
        ("x-delivery-limit", 3),
        ("x-queue-mode", "lazy"),
        ("x-max-in-memory-length", 1),
        ("x-max-age", "7d"),
        ("x-max-age", "0s"),
        ("x-max-age", "1h30m"),
        ("x-max-age", 1000),
        ("x-initial-cluster-size", 0),
        ("x-stream-max-segment-size-bytes", -1),
    ],
)
def test_stream_refuses_an_argument_by_name(broker, ch, name, value):
    with channel_error(406, f"{INVALID} '{name}' for queue"):
        ch.queue_declare(broker.queue_name(), durable=True, arguments=STREAM | {name: value})


def test_other_queues_refuse_what_is_for_streams(broker):
    with channel_error(406, f"{INVALID} 'x-max-age' for queue"):
        broker.channel().queue_declare(
            broker.queue_name(), durable=True, arguments={"x-max-age": "1h"}
        )
    with channel_error(406, f"{INVALID} '{OFFSET}' for queue"):
        read(broker, broker.queue())


def test_declare_must_repeat_the_type_and_the_arguments(broker):
    arguments = STREAM | {
        "x-max-age": "100Y",
        "x-max-length-bytes": 20_000_000_000,
        "x-stream-max-segment-size-bytes": 100_000_000,
        "x-initial-cluster-size": 1,
        "x-queue-leader-locator": "balanced",
    }
    name = broker.queue(arguments)
    broker.admin.queue_declare(name, durable=True, arguments=arguments)
    for key, value in (("x-queue-type", "quorum"), ("x-max-age", "1D")):
        with channel_error(406, "PRECONDITION_FAILED - inequivalent arg"):
            broker.channel().queue_declare(name, durable=True, arguments=arguments | {key: value})


def test_consumer_needs_a_prefetch_of_its_own(broker, stream):
    shared = broker.channel()
    shared.basic_qos(prefetch_count=5, global_qos=True)
    for channel in (broker.channel(), shared):
        with channel_error(406, "PRECONDITION_FAILED - consumer prefetch count is not set"):
            Inbox(channel, stream)


def test_what_would_take_messages_out_closes_the_connection(broker, stream):
    with connection_error(540, "NOT_IMPLEMENTED - automatic acknowledgement not supported"):
        Inbox(broker.channel(prefetch=5), stream, auto_ack=True)
    with connection_error(540, "NOT_IMPLEMENTED - basic.get not supported by stream queues"):
        broker.channel().basic_get(stream)
    with connection_error(540, "NOT_IMPLEMENTED - queue.purge not supported by stream queues"):
        broker.channel().queue_purge(stream)
    channel = broker.channel(prefetch=5)
    channel.basic_qos(prefetch_count=5, global_qos=True)
    with connection_error(540, "NOT_IMPLEMENTED - queue"):
        Inbox(channel, stream)
    assert bodies(read(broker, stream).exactly(4)) == list("abcd")


@pytest.mark.parametrize(("name", "value"), [(OFFSET, "5"), (OFFSET, "7d"), ("x-priority", 1)])
def test_bad_consumer_argument_is_refused(broker, stream, name, value):
    with channel_error(406, f"{INVALID} '{name}' for queue"):
        read(broker, stream, None, arguments={name: value})


def test_every_reader_gets_every_message_and_acks_remove_none(broker, stream):
    for _ in range(2):
        inbox = read(broker, stream)
        messages = inbox.wait(4)
        assert (bodies(messages), offsets(messages)) == (list("abcd"), [0, 1, 2, 3])
        assert not any(message.method.redelivered for message in messages)
        inbox.channel.basic_ack(4, multiple=True)
    broker.wait_depth(stream, 4)


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (None, "e"),
        ("next", "e"),
        ("last", "de"),
        (0, "abcde"),
        (2, "cde"),
        (4, "e"),
        ("1D", "abcde"),
    ],
)
def test_reader_starts_where_it_asks_and_then_follows(broker, stream, start, expected):
    inbox = read(broker, stream, start)
    broker.fill(stream, "e")
    assert bodies(inbox.exactly(len(expected))) == list(expected)


def test_offset_past_the_end_is_waited_for(broker, stream):
    inbox = read(broker, stream, 6)
    broker.fill(stream, "efgh")
    assert offsets(inbox.exactly(2)) == [6, 7]


def test_timestamp_starts_at_what_arrived_since(broker, stream):
    second = int(time.time()) + 1
    time.sleep(second + 0.05 - time.time())
    broker.fill(stream, "ef")
    since = read(broker, stream, datetime.fromtimestamp(second, UTC))
    future = read(broker, stream, datetime.fromtimestamp(second + 3600, UTC))
    broker.fill(stream, "g")
    assert bodies(since.exactly(3)) == list("efg")
    assert bodies(future.exactly(1)) == ["g"]


def test_any_answer_only_gives_credit(broker, stream):
    inbox = read(broker, stream, prefetch=1)
    inbox.exactly(1)
    inbox.channel.basic_nack(1, requeue=True)
    inbox.wait(2)
    inbox.channel.basic_reject(2, requeue=False)
    inbox.wait(3)
    inbox.channel.basic_ack(3)
    assert bodies(inbox.exactly(4)) == list("abcd")


def test_delivery_keeps_its_address_and_properties_and_gains_a_long(broker, wire):
    exchange = broker.exchange("topic")
    name = broker.queue(STREAM, bind=(exchange, "#"))
    headers = {"a": "b", OFFSET: 77}
    broker.publish(exchange, "x.y", content_type="text/plain", headers=headers, expiration="1")
    broker.publish(exchange, "z", content_encoding="gzip", message_id="id")
    time.sleep(0.05)
    wire.call(spec.Basic.Qos(prefetch_count=2), spec.Basic.QosOk)
    wire.call(spec.Basic.Consume(queue=name, arguments={OFFSET: 0}), spec.Basic.ConsumeOk)
    for offset, key in enumerate(("x.y", "z")):
        deliver = wire.expect(spec.Basic.Deliver)
        assert (deliver.exchange, deliver.routing_key) == (exchange, key)
        assert typed_headers(wire.content().properties)[OFFSET] == ("l", offset)
    first, second = (message.props for message in read(broker, name).wait(2))
    assert (first.content_type, first.headers) == ("text/plain", {"a": "b", OFFSET: 0})
    assert (second.content_encoding, second.message_id) == ("gzip", "id")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({FILTER: "red"}, [0, 4]),
        ({FILTER: ["red", "blue"]}, [0, 3, 4]),
        ({FILTER: "red", "x-stream-match-unfiltered": True}, [0, 2, 4]),
    ],
)
def test_filter_goes_by_the_filter_value(broker, arguments, expected):
    name = broker.queue(STREAM)
    for value in ("red", "green", None, "blue", "red"):
        broker.publish("", name, headers={VALUE: value} if value else None)
    assert offsets(read(broker, name, arguments=arguments).exactly(len(expected))) == expected


def test_only_a_committed_transaction_reaches_a_stream(broker, ch):
    name = broker.queue(STREAM)
    ch.tx_select()
    ch.basic_publish("", name, "lost")
    ch.tx_rollback()
    ch.basic_publish("", name, "kept")
    ch.tx_commit()
    messages = read(broker, name).exactly(1)
    assert (bodies(messages), offsets(messages)) == (["kept"], [0])


def test_dead_letters_go_into_a_stream(broker, ch):
    name = broker.queue(STREAM)
    queue = broker.queue({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": name})
    broker.fill(queue, "a")
    broker.reject(queue, ch)
    headers = read(broker, name).wait(1)[0].props.headers
    assert (headers["x-first-death-queue"], headers[OFFSET]) == (queue, 0)


def test_deleting_a_stream_cancels_its_readers_and_a_new_one_starts_at_0(broker, stream):
    inbox, cancels = read(broker, stream), []
    inbox.channel.add_on_cancel_callback(cancels.append)
    inbox.wait(4)
    broker.admin.queue_delete(stream)
    eventually(lambda: inbox.count() and len(cancels), 1)
    inbox.channel.basic_ack(4, multiple=True)
    broker.admin.queue_declare(stream, durable=True, arguments=STREAM)
    broker.fill(stream, "z")
    assert offsets(read(broker, stream).exactly(1)) == [0]


def test_api_shows_a_stream_and_refuses_to_empty_it(stream, api):
    assert api.get("queues", VHOST, stream)["type"] == "stream"
    get = {"count": 1, "ackmode": "ack_requeue_true", "encoding": "auto"}
    for response in (
        api.call("POST", "queues", VHOST, stream, "get", json=get),
        api.call("DELETE", "queues", VHOST, stream, "contents"),
    ):
        assert response.status_code == 400
        assert "not supported by stream queues" in response.json()["reason"]


def test_policy_with_a_key_for_other_queues_is_passed_over(stream, api):
    api.policy(stream, {"message-ttl": 1000}, priority=2)
    api.policy(stream, {"max-length-bytes": 1000}, apply_to="quorum_queues", priority=1)
    fitting = api.policy(stream, {"max-age": "1D"}, apply_to="streams")
    eventually(lambda: api.get("queues", VHOST, stream).get("policy"), fitting, timeout=20)


def test_stream_can_be_a_vhosts_default_type(broker, api):
    vhost = api.vhost()
    api.call("PUT", "vhosts", vhost, json={"default_queue_type": "stream"})
    channel = broker.channel(virtual_host=vhost)
    channel.queue_declare("log", durable=True)
    channel.queue_declare("own", exclusive=True)
    types = {name: api.get("queues", vhost, name)["type"] for name in ("log", "own")}
    assert types == {"log": "stream", "own": "classic"}
    with channel_error(406, "PRECONDITION_FAILED - Cannot declare a server-named queue"):
        channel.queue_declare("", durable=True)
