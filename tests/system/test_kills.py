"""A broker that is killed again and again under load keeps every promise that it made."""

import os
import random
import struct
import threading
from collections import Counter

from pika import spec

from features.kit import DELAY, Api, Broker
from support.waiting import eventually
from support.wire import Wire

KILLS = int(os.environ.get("KILLS", 100))
WINDOW = 24
HELD = "messages_scheduled"


def body_of(number):
    """Large messages that are consumed lie among small ones that stay, which calls for packs."""
    return struct.pack(">Q", number) * (1 + number * 7919 % (8000 if number % 4 < 2 else 20))


def ends_in_done(number):
    """It is rejected, expires or is delayed, and so moves once."""
    return number % 4 >= 2 or number % 64 == 0


class Ledger:
    def __init__(self):
        self.sent = 0
        self.confirmed = set()
        self.acked = set()
        self.answered_safely = set()  # A confirm has followed the ack or reject.
        self.faults = []

    def number_in(self, content):
        body = b"".join(content.chunks)
        [number] = struct.unpack_from(">Q", body)
        if body != body_of(number):
            self.faults.append(f"{number} is torn")
        return number

    def publish(self, wire):
        number, self.sent = self.sent, self.sent + 1
        queue = ("work", "work", "expiring", "done")[number % 4]
        wire.publish("", queue, body_of(number), {DELAY: ("I", 30)} if queue == "done" else {})

    def answer(self, wire, delivery):
        number = self.number_in(wire.content())
        if number in self.answered_safely or (number in self.acked and not delivery.redelivered):
            self.faults.append(f"{number} has come back")
        if ends_in_done(number):
            wire.send(spec.Basic.Reject(delivery.delivery_tag, requeue=False))
        else:
            self.acked.add(number)
            wire.send(spec.Basic.Ack(delivery.delivery_tag))
        return number

    def work(self, wire):
        """Publishes and consumes until the connection breaks."""
        wire.send(spec.Basic.Consume(queue="work", consumer_tag="c", nowait=True))
        first, confirmed, answered = self.sent, self.sent, []
        while True:
            answered_before, answered = answered, []
            for _ in range(WINDOW):
                self.publish(wire)
            while confirmed < self.sent:
                method = wire.expect((spec.Basic.Ack, spec.Basic.Deliver))
                if isinstance(method, spec.Basic.Deliver):
                    answered.append(self.answer(wire, method))
                    continue
                self.confirmed.update(range(confirmed, first + method.delivery_tag))
                confirmed = first + method.delivery_tag
            self.answered_safely.update(answered_before)

    def drain(self, broker, queue):
        count = broker.depth(queue)
        wire = Wire(broker.params()).open()
        wire.call(spec.Basic.Consume(queue=queue, no_ack=True), spec.Basic.ConsumeOk)
        numbers = Counter()
        for _ in range(count):
            wire.expect(spec.Basic.Deliver)
            numbers[self.number_in(wire.content())] += 1
        return numbers


def work_until_killed(broker, ledger, seconds):
    wire = Wire(broker.params(), persistent=True).open().confirming()
    killing = threading.Event()

    def kill():
        killing.set()
        broker.server.stop("SIGKILL")

    killer = threading.Timer(seconds, kill)
    killer.start()
    try:
        ledger.work(wire)
    except (AssertionError, OSError):  # The stream ends anywhere.
        if not killing.is_set():
            raise
    finally:
        killer.join()
        wire.drop()


def test_no_kill_loses_a_confirmed_message_repeats_a_move_or_tears_a_body(server):
    broker, ledger, moments = Broker(server), Ledger(), random.Random(1)
    broker.start()
    to_done = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "done"}
    broker.queue(name="done")
    broker.queue(to_done, name="work")
    broker.queue(to_done | {"x-message-ttl": 20}, name="expiring")
    for _ in range(KILLS):
        work_until_killed(broker, ledger, moments.uniform(0.005, 0.1))
        server.start()

    broker.admin = broker.channel()
    api = Api(server)
    eventually(lambda: (broker.depth("expiring"), api.get("queues", "/", "done")[HELD]), (0, 0))
    left, done = ledger.drain(broker, "work"), ledger.drain(broker, "done")
    print(f"{len(ledger.confirmed)} confirmed, {done.total()} moved")
    assert ledger.faults == []
    assert ledger.confirmed and ledger.answered_safely
    assert ledger.confirmed - ledger.acked - set(left + done) == set()
    assert [number for number, count in (left + done).items() if count > 1] == []
    assert ledger.answered_safely & set(left) == set()
    assert all(map(ends_in_done, done))
