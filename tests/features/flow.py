"""For groups, pace and failure notes. A message called "a2" is the second of the key "a"."""

import time

from features.kit import QUIET, Message, bodies, not_early, now, publish, settle
from support.waiting import DEADLINE, eventually

FAILURE = "amq.waybill.failure"
TICK = 10  # milliseconds by which a paced delivery may be ahead, to make up for a late one
GROUPED = {"x-group-by": "header:k"}


def key_of(name):
    return name.rstrip("0123456789")


def fill(broker, queue, names, headers=None, **props):
    """Send "a1 a2 b1 -1", where "-" stands for no key."""
    for name in names.split():
        key = {} if key_of(name) == "-" else {"k": key_of(name)}
        broker.send(queue, name, key | (headers or {}), **props)


def series(key, count):
    return " ".join(f"{key}{number}" for number in range(1, count + 1))


def paced(messages, since, gap, burst=1):
    """Check the rate's bound for each span that starts at since. Slow receiving cannot break it."""
    for number, moment in enumerate(sorted(message.at for message in messages), 1):
        not_early(moment + TICK, since + (number - burst) * gap)


class Worker:
    """Uses basic.get on a connection of its own, and knows what it holds by body."""

    def __init__(self, broker, queue, **options):
        self.broker, self.queue, self.held = broker, queue, {}
        self.channel = broker.channel(**options)

    def take(self):
        message = self.broker.take(self.queue, self.channel)
        self.held[message.body] = message
        return message

    def gets_nothing(self):
        method, _, body = self.channel.basic_get(self.queue)
        assert method is None, f"{body.decode()} was let out"

    def gets(self, names, any_order=False):
        """Check that these can be had, and then no more."""
        expected, arrange = names.split(), sorted if any_order else list
        got = [self.take().body for _ in expected]
        assert arrange(got) == arrange(expected), f"expected {expected}, got {got}"
        self.gets_nothing()

    def settle(self, name, how):
        return settle(self.channel, self.held.pop(name), how)

    def ack(self, names):
        for name in names.split():
            self.settle(name, "ack")

    def gets_one_by_one(self, names):
        """Check that each of these goes out alone, once the one before it is acked."""
        for name in names.split():
            self.gets(name)
            self.ack(name)
        self.gets_nothing()


class Crowd:
    """Consumers on separate connections, whose deliveries are read as one sequence."""

    def __init__(self, broker, queue, size=3, prefetch=0, auto_ack=False):
        self.broker, self.queue, self.prefetch, self.auto_ack = broker, queue, prefetch, auto_ack
        self.channels, self.unread, self.home = [], [], {}
        for _ in range(size):
            self.join()

    def join(self):
        channel = self.broker.channel()
        channel.basic_qos(prefetch_count=self.prefetch)
        channel.basic_consume(self.queue, self._record, auto_ack=self.auto_ack)
        self.channels.append(channel)

    def _record(self, channel, method, props, body):
        self.unread.append(Message(method, props, body.decode(), now()))
        self.home[body.decode()] = channel

    def poll(self):
        for channel in self.channels:
            channel.connection.process_data_events(0)
        time.sleep(0.002)

    def next(self):
        deadline = time.monotonic() + DEADLINE
        while not self.unread:
            assert time.monotonic() < deadline, "nothing was delivered"
            self.poll()
        return self.unread.pop(0)

    def exactly(self, count):
        messages = [self.next() for _ in range(count)]
        time.sleep(QUIET)
        self.poll()
        assert not self.unread, f"extra deliveries: {bodies(self.unread)}"
        return messages

    def settle(self, message, how):
        return settle(self.home[message.body], message, how)


def groups(api, queue, limit=100, **params):
    """{key: (ready, out, state)}, following the cursor."""
    found, cursor = {}, None
    for _ in range(1000):
        page = api.get("queues", "/", queue, "groups", limit=limit, after=cursor, **params)
        assert len(page["items"]) <= limit
        for item in page["items"]:
            assert item["key"] not in found, f"{item['key']} is listed twice"
            found[item["key"]] = (item["ready"], item["out"], item["state"])
        if (cursor := page["next"]) is None:
            return found
    raise AssertionError("the cursor never ends")


def switch(api, queue, action, **body):
    """Pause or resume. Returns the time just before asking."""
    asked = now()
    response = api.call("PUT", "queues", "/", queue, action, json=body or None)
    assert response.status_code == 204, response.text
    return asked


def wait_state(api, queue, state):
    eventually(lambda: api.get("queues", "/", queue)["state"], state)


def note(channel, message, text="", headers=None):
    publish(channel, FAILURE, str(message.method.delivery_tag), text, headers)


def fail(broker, queue, channel, text, how="nack", headers=None):
    """Get one message, publish a note on it and settle it. Returns the time before settling."""
    message = broker.take(queue, channel)
    note(channel, message, text, headers)
    return settle(channel, message, how)


def last_error(message):
    return message.headers.get("x-last-error")
