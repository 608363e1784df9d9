"""Between Waybills, a link loses and repeats nothing when either end is killed or fails over."""

import contextlib
import os
import random
import struct
import threading
import time
from collections import Counter

import pika
from pika import spec

from clusters import make_leader
from compat.sites import make_site  # noqa: F401
from support.server import Server
from support.waiting import eventually
from support.wire import Wire

KILLS = int(os.environ.get("LINK_KILLS", 8))
WINDOW = 100
TARGETS = ["pushed", "pulled", "streamed", "federated"]


class Publisher(threading.Thread):
    """Sends a window again until it is confirmed. Its ids keep that from making copies."""

    def __init__(self, *uris):
        super().__init__(daemon=True)
        self.uris, self.confirmed, self.stopping = uris, 0, False

    def run(self):
        while True:
            with contextlib.suppress(OSError, AssertionError):
                wire = Wire(pika.URLParameters(random.choice(self.uris)), persistent=True)
                with contextlib.closing(wire.sock):
                    return self.publish(wire.open().confirming())
            time.sleep(0.01)

    def publish(self, wire):
        sent = 0
        while sent == 0 or not self.stopping:
            for number in range(self.confirmed, self.confirmed + WINDOW):
                body = struct.pack(">Q", number) * (1 + number % 40)
                wire.publish("events", "", body, {"x-publish-id": ("l", number)})
            sent += WINDOW
            while wire.expect(spec.Basic.Ack).delivery_tag < sent:
                pass
            self.confirmed += WINDOW

    def finish(self):
        self.stopping = True
        self.join(60)
        assert not self.is_alive()
        return self.confirmed


def link(source, target, source_uri, target_uri):
    """One link of each kind, from the exchange `events` to the queues `TARGETS`."""
    quick = {"reconnect_delay": 0.01}
    source.declare("log", **{"x-queue-type": "stream"})
    source.admin.exchange_declare("events", "fanout", durable=True)
    source.admin.queue_bind("log", "events")
    for queue in ["push", "pull"]:
        source.subscriber("events", "", kind="fanout", queue=queue)
    target.subscriber("events", "", kind="fanout", queue="federated")
    push = {"src_uri": source.local, "dest_uri": target_uri, **quick}
    source.shovel("push", **push, src_queue="push", dest_queue="pushed")
    source.shovel("log", **push, src_queue="log", dest_queue="streamed")
    pull = {"src_uri": source_uri, "dest_uri": target.local, **quick}
    target.shovel("pull", **pull, src_queue="pull", dest_queue="pulled")
    target.federate("^events$", source_uri, **quick)


def expect_each_once(source, target, count):
    def left():
        queues = source.api.get("queues", source.vhost)
        return sum(queue["messages"] for queue in queues if queue["name"] != "log")

    eventually(left, 0, 60)
    target.reconnect()
    for queue in TARGETS:
        eventually(lambda queue=queue: target.depth(queue), count, 60)
        wire = Wire(pika.URLParameters(target.uri)).open()
        wire.send(spec.Basic.Consume(queue=queue, consumer_tag="c", no_ack=True, nowait=True))
        seen = Counter()
        for _ in range(count):
            wire.expect(spec.Basic.Deliver)
            seen[struct.unpack_from(">Q", wire.content().chunks[0])[0]] += 1
        wire.drop()
        assert seen.keys() == set(range(count)), queue


def test_kills_of_either_end_lose_and_repeat_nothing(server, tmp_path_factory, make_site):  # noqa: F811
    seed = random.randrange(2**32)
    print("seed", seed)
    chance = random.Random(seed)
    with Server(tmp_path_factory.mktemp("target")) as other:
        for one in (server, other):
            one.start().wait_for(one.http_port)
        source, target = make_site(server), make_site(other)
        link(source, target, source.uri, target.uri)
        publisher = Publisher(source.uri)
        publisher.start()
        for _ in range(KILLS):
            before = publisher.confirmed
            eventually(lambda before=before: publisher.confirmed > before, True, 30, 0.005)
            time.sleep(chance.uniform(0, 0.15))
            victim = chance.choice([server, other])
            victim.stop("SIGKILL")
            victim.start(same_ports=True).wait_for(victim.http_port)
        count = publisher.finish()
        print(count, "messages over each link")
        expect_each_once(source, target, count)


def test_links_follow_the_leader(make_cluster, server, make_site):  # noqa: F811
    cluster = make_cluster()
    first = cluster.start()
    second, third = cluster.followers(first)
    server.start().wait_for(server.http_port)
    source, target = make_site(third), make_site(server)
    uris = [
        source.uri.replace(f":{third.amqp_port}/", f":{node.amqp_port}/") for node in cluster.nodes
    ]
    link(source, target, uris, target.uri)
    publisher = Publisher(*uris)
    publisher.start()
    for step in [lambda: make_leader(second), second.stop, lambda: None]:
        before = publisher.confirmed
        eventually(lambda before=before: publisher.confirmed > before + WINDOW, True, 30)
        step()
    expect_each_once(source, target, publisher.finish())

    def from_the_cluster():
        names = [
            x["client_properties"].get("connection_name") for x in target.api.get("connections")
        ]
        return len([name for name in names if name])

    eventually(from_the_cluster, 2)
