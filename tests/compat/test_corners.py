"""Small rules of RabbitMQ that few applications meet, and that break those few."""

import socket

import pika
import pytest
from pika import spec

from compat.kit import Inbox, bodies, channel_error
from support.waiting import eventually, sync
from support.wire import BODY, HEADER, METHOD

REPLY_QUEUE = "amq.rabbitmq.reply-to"
EMPTY_CONTENT = b"\x00\x3c\x00\x00" + bytes(10)


def closing(wire):
    close = wire.expect(spec.Connection.Close)
    return close.reply_code, close.class_id, close.method_id


def test_update_secret_is_accepted(wire):
    wire.call(spec.Connection.UpdateSecret("new", "renewal"), spec.Connection.UpdateSecretOk, 0)


def test_anonymous_login_is_that_of_guest(dial):
    wire = dial()
    wire.greet()
    wire.call(spec.Connection.StartOk({}, "ANONYMOUS", "", "en_US"), spec.Connection.Tune, 0)


def test_client_without_the_capability_is_not_told_why_its_login_failed(dial):
    wire = dial()
    wire.greet()
    wire.send(spec.Connection.StartOk({}, "PLAIN", "\0guest\0wrong", "en_US"), 0)
    assert wire.frame() is None


@pytest.mark.parametrize(
    ("method", "channel", "expected"),
    [
        (spec.Queue.Declare(queue="q"), 0, (504, 50, 10)),
        (spec.Connection.Open("/"), 0, (504, 10, 40)),
        (spec.Queue.Declare(queue="q"), 5, (504, 50, 10)),
        (spec.Channel.Open(), 1, (504, 20, 10)),
        (spec.Basic.GetEmpty(), 1, (503, 60, 72)),
        (spec.Channel.Flow(False), 1, (540, 20, 20)),
        (spec.Basic.Qos(prefetch_size=1), 1, (540, 60, 10)),
        (spec.Basic.Recover(requeue=False), 1, (540, 60, 110)),
    ],
)
def test_method_out_of_place_closes_the_connection(wire, method, channel, expected):
    wire.send(method, channel)
    assert closing(wire) == expected


@pytest.mark.parametrize(
    ("publishing", "kind", "payload", "expected"),
    [
        (False, BODY, b"x", (505, 0, 0)),
        (False, HEADER, EMPTY_CONTENT, (505, 0, 0)),
        (False, 9, b"", (501, 0, 0)),
        (False, METHOD, b"\x00\x32\x00\x0a\x00", (501, 50, 10)),
        (True, BODY, b"x", (505, 60, 40)),
        (True, METHOD, b"\x00\x5a\x00\x0a", (505, 60, 40)),
    ],
)
def test_frame_out_of_place_closes_the_connection(wire, publishing, kind, payload, expected):
    if publishing:
        wire.send(spec.Basic.Publish())
    wire.send_frame(kind, 1, payload)
    assert closing(wire) == expected


def test_name_that_is_not_utf8_closes_the_connection(wire):
    wire.send(spec.Queue.Declare(queue=b"wb.\xff"))
    assert closing(wire)[0] == 501


def test_exclusive_queue_may_be_redeclared_with_another_durability(broker, ch):
    name = broker.queue_name()
    ch.queue_declare(name, exclusive=True, durable=True)
    assert ch.queue_declare(name, exclusive=True).method.queue == name


def test_generated_name_can_only_be_declared_passively(ch):
    name = ch.queue_declare("", exclusive=True).method.queue
    ch.queue_declare(name, passive=True)
    with channel_error(403, f"ACCESS_REFUSED - queue name '{name}' contains reserved prefix"):
        ch.queue_declare(name, exclusive=True)


def test_passive_declare_does_not_mean_the_last_queue(ch):
    ch.queue_declare("", exclusive=True)
    with channel_error(404, "NOT_FOUND - no queue ''"):
        ch.queue_declare("", passive=True)


def test_quorum_queue_needs_a_name(ch):
    with channel_error(406, "PRECONDITION_FAILED - Cannot declare a server-named queue"):
        ch.queue_declare("", durable=True, arguments={"x-queue-type": "quorum"})


def test_queue_without_a_type_is_classic(broker, ch):
    broker.queue({"x-queue-type": "undefined"})
    queue = broker.queue()
    text = f"queue '{queue}' in vhost '/': received 'quorum' but current is 'classic'"
    with channel_error(406, f"PRECONDITION_FAILED - inequivalent arg 'x-queue-type' for {text}"):
        ch.queue_declare(queue, durable=True, arguments={"x-queue-type": "quorum"})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x-queue-mode", "idle"),
        ("x-queue-version", 3),
        ("x-queue-leader-locator", "nearest"),
        ("x-message-ttl", 315_360_000_001),
    ],
)
def test_bad_argument_is_named(broker, ch, name, value):
    with channel_error(406, f"PRECONDITION_FAILED - invalid arg '{name}'"):
        ch.queue_declare(broker.queue_name(), durable=True, arguments={name: value})


def test_consumer_timeout_is_left_out_of_equivalence(broker, ch):
    queue = broker.queue()
    declared = ch.queue_declare(queue, durable=True, arguments={"x-consumer-timeout": 600_000})
    assert declared.method.queue == queue


def test_trace_exchange_exists_and_is_internal(ch):
    ch.exchange_declare("amq.rabbitmq.trace", "topic", durable=True, internal=True)
    with channel_error(403, "ACCESS_REFUSED - cannot publish to internal exchange"):
        ch.basic_publish("amq.rabbitmq.trace", "", "m")
        sync(ch)


def test_empty_alternate_exchange_is_none(broker):
    exchange = broker.exchange(arguments={"alternate-exchange": ""})
    with pytest.raises(pika.exceptions.UnroutableError):
        broker.admin.basic_publish(exchange, broker.queue(), "m", mandatory=True)


def test_returned_message_does_not_show_its_bcc(broker):
    properties = pika.BasicProperties(headers={"CC": ["wb.shown"], "BCC": ["wb.hidden"]})
    with pytest.raises(pika.exceptions.UnroutableError) as caught:
        broker.admin.basic_publish("", "wb.nowhere", "m", properties, mandatory=True)
    assert caught.value.messages[0].properties.headers == {"CC": ["wb.shown"]}


def test_new_dead_letter_key_keeps_cc_but_ends_its_routing(broker, ch):
    exchange, later = broker.exchange(), broker.exchange()
    first = broker.queue({"x-dead-letter-exchange": exchange, "x-dead-letter-routing-key": "new"})
    second = broker.queue({"x-dead-letter-exchange": later}, bind=(exchange, "new"))
    third = broker.queue(bind=(later, "new"))
    copies = broker.queue(bind=(exchange, "wb.copy"))
    ch.queue_bind(copies, later, "wb.copy")
    broker.publish("", first, headers={"CC": ["wb.copy"]})
    broker.reject(first, ch)
    broker.reject(second, ch)
    assert broker.take(third).props.headers["CC"] == ["wb.copy"]
    assert broker.depth(copies) == 0


def test_headers_match_among_many(broker):
    exchange = broker.exchange("headers")
    queue = broker.queue(bind=(exchange, "", {"h7": 7, "h70": 70}))
    many = {f"h{number}": number for number in range(100)}
    broker.publish(exchange, "", "match", headers=many)
    broker.publish(exchange, "", "lacks one", headers={k: v for k, v in many.items() if v != 70})
    assert bodies(broker.drain(queue, 1)) == ["match"]


def test_reply_to_a_client_that_has_left_is_not_returned(broker, ch):
    queue = broker.queue()
    replies = Inbox(ch, REPLY_QUEUE, auto_ack=True)
    ch.basic_publish("", queue, "request", pika.BasicProperties(reply_to=REPLY_QUEUE))
    address = broker.take(queue).props.reply_to
    ch.basic_cancel(replies.tag)
    broker.admin.basic_publish("", address, "reply", mandatory=True)
    assert not broker.exists("queue", address)


def test_prefetch_for_each_consumer_lifts_the_global_one(broker, ch):
    queue = broker.queue()
    broker.fill(queue, "abcde")
    ch.basic_qos(prefetch_count=1, global_qos=True)
    ch.basic_qos(prefetch_count=3)
    assert bodies(Inbox(ch, queue).exactly(3)) == ["a", "b", "c"]


def test_higher_priority_takes_over_a_quorum_queue_once_all_is_acked(broker, ch):
    queue = broker.queue({"x-queue-type": "quorum", "x-single-active-consumer": True})
    low = Inbox(ch, queue)
    broker.fill(queue, "a")
    low.wait(1)
    high = Inbox(broker.channel(), queue, arguments={"x-priority": 5})
    broker.fill(queue, "b")
    high.exactly(0)
    ch.basic_ack(1)
    assert bodies(high.wait(1)) == ["b"]
    high.channel.basic_ack(1)
    high.channel.basic_cancel(high.tag)
    broker.fill(queue, "c")
    assert bodies(low.wait(2)) == ["a", "c"]


def test_single_active_consumer_is_followed_by_the_highest_priority(broker, ch):
    queue = broker.queue({"x-single-active-consumer": True})
    first, _, high = (Inbox(ch, queue, arguments={"x-priority": rank}) for rank in (0, 0, 5))
    broker.fill(queue, "a")
    first.wait(1)
    ch.basic_cancel(first.tag)
    broker.fill(queue, "b")
    assert bodies(high.wait(1)) == ["b"]


def test_consumers_of_one_queue_share_a_global_prefetch(broker, ch):
    queue = broker.queue()
    ch.basic_qos(prefetch_count=1, global_qos=True)
    inboxes = [Inbox(ch, queue), Inbox(ch, queue)]
    broker.fill(queue, "abcd")
    for tag in range(1, 5):
        eventually(lambda: sum(inbox.count() for inbox in inboxes), tag)
        ch.basic_ack(tag)
    assert all(inbox.count() > 0 for inbox in inboxes)


def test_a_used_up_global_prefetch_also_stops_consumers_without_acks(broker, ch):
    acked, unacked = broker.queue(), broker.queue()
    ch.basic_qos(prefetch_count=1, global_qos=True)
    broker.fill(acked, "a")
    Inbox(ch, acked).wait(1)
    broker.fill(unacked, "b")
    inbox = Inbox(ch, unacked, auto_ack=True)
    inbox.exactly(0)
    ch.basic_ack(1)
    assert bodies(inbox.wait(1)) == ["b"]


def test_zero_ttl_message_is_not_for_a_get_right_behind_it(broker, wire):
    queue = broker.queue({"x-message-ttl": 0})
    wire.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
    wire.publish("", queue)
    wire.call(spec.Basic.Get(queue=queue), spec.Basic.GetEmpty)
