"""Request and reply through the amq.rabbitmq.reply-to pseudo-queue."""

import pika

from compat.kit import Inbox, channel_error
from support.waiting import sync

REPLY_TO = "amq.rabbitmq.reply-to"


def test_reply_reaches_the_requesting_channel(broker, ch):
    queue = broker.queue()
    replies = Inbox(ch, REPLY_TO, auto_ack=True)
    ch.basic_publish("", queue, "ping", pika.BasicProperties(reply_to=REPLY_TO))
    address = broker.take(queue).props.reply_to
    assert address.startswith(REPLY_TO + ".")
    broker.publish("", address, "pong", correlation_id="c-1")
    (reply,) = replies.wait(1)
    assert (reply.body, reply.props.correlation_id) == (b"pong", "c-1")
    assert (reply.method.exchange, reply.method.routing_key) == ("", address)


def test_reply_consumer_must_use_auto_ack(ch):
    with channel_error(406, "PRECONDITION_FAILED - reply consumer cannot acknowledge"):
        Inbox(ch, REPLY_TO)


def test_request_needs_a_reply_consumer_on_the_same_channel(broker, ch):
    with channel_error(406, "PRECONDITION_FAILED - fast reply consumer does not exist"):
        ch.basic_publish("", broker.queue(), "ping", pika.BasicProperties(reply_to=REPLY_TO))
        sync(ch)
