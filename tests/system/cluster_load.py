"""A paced load that checks a cluster's promises, and the faults that it has to outlast."""

import collections
import contextlib
import itertools
import random
import signal
import threading
import time

import pika
from pika import spec

from support.waiting import eventually
from support.wire import Wire

BATCH = 10
PAUSE = 0.04  # seconds between batches
CLIENT_PATIENCE = 1.0  # seconds before a client tries another node
LOST_CONNECTION = (OSError, AssertionError)  # How a Wire fails.


def dial(node, timeout=10):
    wire = Wire(pika.URLParameters(node.url), persistent=True)
    wire.sock.settimeout(timeout)
    try:
        return wire.open()
    except BaseException:
        wire.drop()
        raise


def declare(node, *queues):
    with pika.BlockingConnection(pika.URLParameters(node.url)) as connection:
        for queue in queues:
            connection.channel().queue_declare(queue, durable=True)


def drain(node, queue):
    """Takes every ready message, and returns the bodies."""
    wire = dial(node)
    count = wire.call(
        spec.Queue.Declare(queue=queue, passive=True), spec.Queue.DeclareOk
    ).message_count
    wire.call(spec.Basic.Consume(queue=queue, no_ack=True), spec.Basic.ConsumeOk)
    bodies = []
    for _ in range(count):
        wire.expect(spec.Basic.Deliver)
        bodies.append(b"".join(wire.content().chunks))
    wire.drop()
    return bodies


class Load:
    """Publishes numbers with x-publish-id through any node, and resends until each is confirmed.
    Most stay in a queue. One of each batch is delayed, and is consumed meanwhile."""

    def __init__(self, nodes):
        self.nodes = nodes
        self.confirmed = 0
        self.confirmed_at = [time.monotonic()]
        self.due = {}
        self.fired = collections.defaultdict(list)
        self.publishing = self.consuming = True
        declare(nodes[0], "kept", "timers")
        self.threads = [threading.Thread(target=run) for run in (self._publish, self._consume)]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_error):
        self.publishing = self.consuming = False
        for thread in self.threads:
            thread.join()

    def _connections(self, wanted):
        for node in itertools.cycle(self.nodes):
            if not wanted():
                return
            try:
                wire = dial(node, CLIENT_PATIENCE)
            except LOST_CONNECTION:
                time.sleep(0.02)
                continue
            yield wire
            with contextlib.suppress(OSError):
                wire.drop()

    def _send_batch(self, wire):
        for number in range(self.confirmed, self.confirmed + BATCH):
            headers, queue = {"x-publish-id": ("S", str(number))}, "kept"
            if number % BATCH == 0:
                delay_ms = 100 + number * 7 % 3000
                self.due.setdefault(number, time.time() + delay_ms / 1000)
                headers["x-opt-delivery-delay"], queue = ("l", delay_ms), "timers"
            wire.publish("", queue, str(number).encode().ljust(200), headers)

    def _publish(self):
        for wire in self._connections(lambda: self.publishing):
            with contextlib.suppress(*LOST_CONNECTION):
                wire.confirming()
                for last_tag in itertools.count(BATCH, BATCH):
                    self._send_batch(wire)
                    while wire.expect(spec.Basic.Ack).delivery_tag < last_tag:
                        pass
                    self.confirmed += BATCH
                    self.confirmed_at.append(time.monotonic())
                    if not self.publishing:
                        break
                    time.sleep(PAUSE)

    def _consume(self):
        for wire in self._connections(lambda: self.consuming):
            with contextlib.suppress(*LOST_CONNECTION):
                wire.call(spec.Basic.Consume(queue="timers"), spec.Basic.ConsumeOk)
                while self.consuming:
                    delivery = wire.expect(spec.Basic.Deliver)
                    number = int(b"".join(wire.content().chunks))
                    self.fired[number].append((time.time(), delivery.redelivered))
                    wire.send(spec.Basic.Ack(delivery.delivery_tag))

    def await_confirms(self):
        """Of a batch that was first sent from now on."""
        wanted = self.confirmed + 2 * BATCH
        eventually(lambda: self.confirmed >= wanted, True, timeout=60)

    def longest_gap(self, since):
        times = [since, *(at for at in self.confirmed_at if at > since)]
        return max(later - earlier for earlier, later in itertools.pairwise(times))

    def check(self, node):
        """Nothing confirmed is lost, nothing is stored twice, and no timer has fired early."""
        self.await_confirms()
        self.publishing = False
        self.threads[0].join()
        timers = set(range(0, self.confirmed, BATCH))
        eventually(lambda: timers - set(self.fired), set(), timeout=30)
        for number, firings in list(self.fired.items()):
            assert min(at for at, _ in firings) >= self.due[number], f"{number} fired early"
            assert sum(not again for _, again in firings) <= 1, f"{number} was stored twice"
        kept = [int(body) for body in drain(node, "kept")]
        assert len(set(kept)) == len(kept), "a message was stored twice"
        assert set(range(self.confirmed)) - timers <= set(kept), "a confirmed message is lost"


class Faults:
    """Each is a context, within which the cluster has to confirm again."""

    def __init__(self, cluster, seed):
        self.cluster, self.random = cluster, random.Random(seed)

    @contextlib.contextmanager
    def kill(self, node):
        node.stop()
        yield
        node.start()

    @contextlib.contextmanager
    def wipe(self, node):
        node.wipe()
        node.start()
        yield

    @contextlib.contextmanager
    def pause(self, node):
        node.send(signal.SIGSTOP)
        yield
        node.send(signal.SIGCONT)

    @contextlib.contextmanager
    def terminate(self, node):
        assert node.stop(signal.SIGTERM) == 0
        yield
        node.start()

    def round(self, load, fault, victim):
        """Returns the new leader, and the longest time without a confirm."""
        began = time.monotonic()
        with fault(victim):
            load.await_confirms()
        leader = self.cluster.await_in_sync(60)
        load.await_confirms()
        assert all(node.running() for node in self.cluster.nodes), self.cluster.logs()
        return leader, load.longest_gap(began)
