"""Topology building, publishing, timing and the HTTP API. Clock times are epoch milliseconds."""

import contextlib
import itertools
import re
import time
from collections import namedtuple
from urllib.parse import quote

import pika
import pytest
import requests
from pika.exceptions import ChannelClosedByBroker, NackError, UnroutableError

from support.waiting import DEADLINE, eventually, sync

QUIET = 0.3  # seconds spent watching for something that must not happen
LATE = 3000  # milliseconds that a timer may be late on a busy machine
SOON = 1500  # a timer that a test can get ahead of, and can also afford to wait for
HOUR = 3_600_000  # a timer that never fires during a test
DAY = 24 * HOUR

DELAY, TIME = "x-opt-delivery-delay", "x-opt-delivery-time"
KEY, CANCEL = "x-schedule-key", "x-schedule-cancel"
CRON, ZONE = "x-schedule-cron", "x-schedule-zone"
PUBLISH_ID, DEDUP_KEY = "x-publish-id", "x-deduplication-header"
QUORUM = {"x-queue-type": "quorum"}


class Message(namedtuple("Message", "method props body at")):
    @property
    def headers(self):
        return self.props.headers or {}

    @property
    def count(self):
        return self.headers.get("x-delivery-count", 0)

    @property
    def reason(self):
        return self.headers["x-death"][0]["reason"]


def now():
    return time.time() * 1000


def sleep_until(moment):
    time.sleep(max(0, moment - now()) / 1000)


def not_early(moment, due):
    """The one millisecond is the resolution of times on the wire."""
    assert moment > due - 1, f"{due - moment:.1f} ms early"


def on_time(moment, due):
    not_early(moment, due)
    assert moment < due + LATE, f"{moment - due:.0f} ms late"


def bodies(messages):
    return [message.body for message in messages]


def payloads(items):
    return [item["payload"] for item in items]


@contextlib.contextmanager
def refused(naming):
    with pytest.raises(ChannelClosedByBroker) as caught:
        yield
    assert caught.value.reply_code == 406, caught.value
    assert naming in caught.value.reply_text


def publish(channel, exchange, key, body="m", headers=None, mandatory=False, **props):
    """Publish, as persistent unless told otherwise. Returns the time just before sending."""
    properties = pika.BasicProperties(headers=headers, **{"delivery_mode": 2, **props})
    sent = now()
    channel.basic_publish(exchange, key, body, properties, mandatory)
    return sent


def settle(channel, message, how):
    """Answer with "ack", "nack" or "reject" (both requeue) or "drop". Returns the time before."""
    tag, sent = message.method.delivery_tag, now()
    if how == "ack":
        channel.basic_ack(tag)
    elif how == "nack":
        channel.basic_nack(tag, requeue=True)
    else:
        channel.basic_reject(tag, requeue={"reject": True, "drop": False}[how])
    sync(channel)
    return sent


class Inbox:
    """A consumer that notes when each delivery arrives and settles nothing by itself."""

    def __init__(self, channel, queue):
        self.channel = channel
        self._unread = []
        channel.basic_consume(queue, self._record)

    def _record(self, _channel, method, props, body):
        self._unread.append(Message(method, props, body.decode(), now()))

    def next(self):
        deadline = time.monotonic() + DEADLINE
        while not self._unread:
            assert time.monotonic() < deadline, "nothing was delivered"
            self.channel.connection.process_data_events(0.05)
        return self._unread.pop(0)

    def quiet(self, until=0):
        """Check that nothing more is delivered, up to a given time and a little beyond."""
        self.channel.connection.sleep(max(0, until - now()) / 1000 + QUIET)
        assert not self._unread, f"extra deliveries: {bodies(self._unread)}"

    def exactly(self, count, until=0):
        messages = [self.next() for _ in range(count)]
        self.quiet(until)
        return messages

    def settle(self, message, how):
        return settle(self.channel, message, how)

    def retry(self, waits, how="nack"):
        """Return the next delivery once per wait, timing each. Gives all the deliveries."""
        seen = [self.next()]
        for wait in waits:
            returned = self.settle(seen[-1], how)
            seen.append(self.next())
            on_time(seen[-1].at, returned + wait)
        return seen


class Broker:
    """Sets a test up through a confirming channel of its own, which follows restarts."""

    def __init__(self, server):
        self.server = server
        self._serial = itertools.count(1)
        self._connections = []

    def start(self):
        self.server.start()
        self.admin = self.channel(confirm=True)

    def restart(self, how="SIGKILL", down_until=0):
        self.server.stop(how)
        sleep_until(down_until)
        self.start()

    def params(self, vhost="/"):
        return pika.ConnectionParameters("127.0.0.1", self.server.amqp_port, vhost)

    def channel(self, confirm=False, tx=False, vhost="/"):
        """A channel on a new connection."""
        self._connections.append(pika.BlockingConnection(self.params(vhost)))
        channel = self._connections[-1].channel()
        if confirm:
            channel.confirm_delivery()
        if tx:
            channel.tx_select()
        return channel

    def inbox(self, queue):
        return Inbox(self.channel(), queue)

    def queue(self, arguments=None, bind=None, name=None):
        """Declare a durable queue; bind is (exchange, key)."""
        name = name or f"q{next(self._serial)}"
        self.admin.queue_declare(name, durable=True, arguments=arguments)
        if bind:
            self.admin.queue_bind(name, *bind)
        return name

    def exchange(self, kind="direct", arguments=None, name=None):
        name = name or f"x{next(self._serial)}"
        self.admin.exchange_declare(name, kind, durable=True, arguments=arguments)
        return name

    def delayed_exchange(self, kind="direct", name=None):
        return self.exchange("x-delayed-message", {"x-delayed-type": kind}, name)

    def dead_lettering(self, arguments=None, dead_arguments=None):
        """Return (queue, dead-letter queue), joined by a fanout exchange."""
        dlx = self.exchange("fanout")
        dead = self.queue(dead_arguments, bind=(dlx, ""))
        return self.queue({"x-dead-letter-exchange": dlx, **(arguments or {})}), dead

    def publish(self, exchange, key, body="m", headers=None, **options):
        """Publish and require an ack. Returns the time just before sending."""
        return publish(self.admin, exchange, key, body, headers, **options)

    def send(self, queue, body="m", headers=None, **options):
        return self.publish("", queue, body, headers, **options)

    def offer(self, exchange, key, body="m", headers=None, **props):
        """Publish as mandatory. Returns "ack", "nack", or the code of a basic.return."""
        try:
            self.publish(exchange, key, body, headers, mandatory=True, **props)
        except NackError:
            return "nack"
        except UnroutableError as error:
            return error.messages[0].method.reply_code
        return "ack"

    def cancel(self, exchange, key, schedule_key):
        return self.offer(exchange, key, "", {KEY: schedule_key, CANCEL: True})

    def depth(self, queue):
        return self.admin.queue_declare(queue, passive=True).method.message_count

    def wait_depth(self, queue, count):
        eventually(lambda: self.depth(queue), count)

    def take(self, queue, channel=None):
        """Poll basic.get. Given a channel, the message stays unacknowledged on it."""
        deadline = time.monotonic() + DEADLINE
        while time.monotonic() < deadline:
            method, props, body = (channel or self.admin).basic_get(queue, auto_ack=not channel)
            if method:
                return Message(method, props, body.decode(), now())
            time.sleep(0.01)
        raise AssertionError(f"nothing arrived in {queue}")

    def answer(self, queue, channel, how):
        """Get one message and settle it. Returns the time just before settling."""
        return settle(channel, self.take(queue, channel), how)

    def drain(self, queue, count):
        """Wait until exactly count messages are ready, and remove them."""
        self.wait_depth(queue, count)
        return [self.take(queue) for _ in range(count)]

    def _succeeds(self, call, otherwise):
        channel = self.admin.connection.channel()
        try:
            call(channel)
        except ChannelClosedByBroker as error:
            assert error.reply_code == otherwise, error
            return False
        channel.close()
        return True

    def exists(self, queue):
        return self._succeeds(lambda channel: channel.queue_declare(queue, passive=True), 404)

    def delete_if_empty(self, queue):
        """False if anything is ready, held or parked: the AMQP way to see the last two."""
        return self._succeeds(lambda channel: channel.queue_delete(queue, if_empty=True), 406)


class Api:
    """The HTTP API. Each positional argument is one path segment, quoted here."""

    def __init__(self, server):
        self.server = server
        self._ready = None

    def fetch(self, verb, path, **options):
        if self._ready is not self.server.process:
            self.server.wait_for(self.server.http_port)
            self._ready = self.server.process
        options.setdefault("auth", ("guest", "guest"))
        with requests.Session() as session:
            session.trust_env = False
            url = f"http://127.0.0.1:{self.server.http_port}{path}"
            return session.request(verb, url, timeout=30, **options)

    def call(self, verb, *path, **options):
        return self.fetch(verb, "/api/" + "/".join(quote(s, safe="") for s in path), **options)

    def get(self, *path, **params):
        response = self.call("GET", *path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def put(self, *path, **body):
        response = self.call("PUT", *path, json=body)
        assert response.status_code in (201, 204), response.text

    def policy(self, queue, definition):
        """Create or change the policy that matches this queue only."""
        body = {"pattern": f"^{re.escape(queue)}$", "definition": definition, "apply-to": "queues"}
        self.put("policies", "/", f"for-{queue}", **body)
        eventually(lambda: self.get("queues", "/", queue).get("policy"), f"for-{queue}")

    def figures(self, queue):
        """(ready, scheduled, parked)"""
        found = self.get("queues", "/", queue)
        return tuple(found[f"messages_{state}"] for state in ("ready", "scheduled", "parked"))

    def peek(self, name, state, kind="queues", limit=100):
        """Every item in one state, following the cursor."""
        items, cursor = [], None
        for _ in range(1000):
            page = self.get(kind, "/", name, "messages", state=state, limit=limit, after=cursor)
            assert len(page["items"]) <= limit
            items += page["items"]
            if (cursor := page["next"]) is None:
                return items
        raise AssertionError("the cursor never ends")

    def wait_parked(self, name, expected, kind="queues"):
        """Wait until exactly these (payload, reason) pairs are parked, in any order."""

        def parked():
            items = self.peek(name, "parked", kind)
            return sorted((item["payload"], item["reason"]) for item in items)

        eventually(parked, sorted(expected))

    def act(self, name, action, kind="queues", **body):
        """POST an action such as "parked/replay" and return its count."""
        response = self.call("POST", kind, "/", name, *action.split("/"), json=body)
        assert response.status_code == 200, response.text
        return response.json()["count"]

    def trace(self, message_id, *expected):
        """Wait until the trace has these events in this order, perhaps among others."""

        def missing():
            response = self.call("GET", "trace", "/", message_id)
            events = response.json()["events"] if response.ok else []
            names = (event["event"] for event in events)
            return [name for name in expected if name not in names]

        eventually(missing, [])
        return self.get("trace", "/", message_id)["events"]
