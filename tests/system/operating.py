"""What the tests of the HTTP API, the commands and the console share."""

import base64
import hashlib

import pika
import pytest

from features.kit import Api, Broker, publish
from support.waiting import sync

EVERYTHING = {"configure": ".*", "write": ".*", "read": ".*"}


@pytest.fixture(name="broker")
def broker_fixture(server):
    instance = Broker(server)
    instance.start()
    return instance


@pytest.fixture(name="api")
def api_fixture(broker):
    return Api(broker.server)


def add_user(api, name, tags, vhost="/", **permission):
    """The password is the name. It gets RabbitMQ's quick hash, which keeps the tests quick."""
    digest = base64.b64encode(b"salt" + hashlib.sha256(b"salt" + name.encode()).digest())
    api.put("users", name, password_hash=digest.decode(), tags=tags)
    api.put("permissions", vhost, name, **(EVERYTHING | permission))
    return name, name


def connect(server, login, vhost="/"):
    return pika.BlockingConnection(
        pika.ConnectionParameters(
            "127.0.0.1", server.amqp_port, vhost, pika.PlainCredentials(*login)
        )
    )


def park(broker, queue, *message_ids):
    """For a queue whose delivery limit is 0. Each body is the message's id."""
    channel = broker.channel()
    for message_id in message_ids:
        broker.send(queue, message_id, message_id=message_id)
        broker.answer(queue, channel, "nack")


def park_with_error(channel, queue, error):
    """Parks the next message by a failure note."""
    tag = channel.basic_get(queue)[0].delivery_tag
    publish(channel, "amq.waybill.failure", str(tag), error, {"x-park": True})
    channel.basic_reject(tag)
    sync(channel)
