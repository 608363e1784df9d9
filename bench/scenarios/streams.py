"""Streams: a log that many read."""

import statistics
import time
from collections.abc import Iterator

from harness import amqp
from harness.brokers import Broker, Waybill
from harness.incidents import Incident
from harness.lab import Lab, scenario
from harness.processes import MIB, Failure
from harness.rows import Row
from harness.scene import Scene

STREAM = "--queue-type stream"
ROUNDS = 50


def fill_and_replay(broker: Broker, count: int, size: str) -> tuple[float, float]:
    """Their rates. Only Waybill's cache is emptied between the two."""
    work = f"{STREAM} --count {count} --size {size}"
    filled = broker.bench(f"fill {work} --window 10000")["rate"]
    if isinstance(broker, Waybill):
        broker.restart_cold()
    return filled, broker.bench(f"drain {work} --prefetch 10000 --ack-every 1000")["rate"]


@scenario("stream", "Publishing to a stream with confirms, and replaying it from a cold cache")
def rates(lab: Lab) -> Iterator[Row]:
    for size, count in (("16B", 10_000_000), ("1KiB", 2_000_000)):
        runs = []
        for _ in range(lab.runs):
            with lab.waybill() as broker:
                runs.append(fill_and_replay(broker, lab.scaled(count), size))
        filled, replayed = map(statistics.median, zip(*runs, strict=True))
        peer = lab.peers.get(False)
        theirs = fill_and_replay(peer, lab.scaled(count // 10), size) if peer else (None, None)
        yield Row(f"Publishing {size} with confirms", filled, "/s", theirs[0], times_better=10)
        yield Row("Replaying them from a cold disk", replayed, "/s", theirs[1], times_better=10)


def seek_ms(broker: Waybill, age_seconds: int) -> float:
    client = amqp.Client(broker.port)
    client.call(amqp.qos(1), amqp.QOS_OK)
    start = {"x-stream-offset": f"{age_seconds}s"}
    asked = time.monotonic()
    client.send(amqp.consume("bench.backlog", auto_ack=False, arguments=start))
    client.delivery()
    waited = time.monotonic() - asked
    client.close()
    return waited * 1000


@scenario("stream-20g", "Memory and seeks with a stream of 20 GiB; needs that much disk")
def long_stream(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(20 * MIB)
    work = f"{STREAM} --count {count} --size 1KiB"
    with lab.waybill() as broker:
        began = time.time()
        with broker.process.sampling_memory() as memory:
            broker.bench(f"fill {work}")
        ended = time.time()
        yield Row(f"Peak memory while {count:,} of 1 KiB arrive", max(memory), "MiB", at_most=32)
        broker.restart_cold()
        times = [began + (ended - began) * step / 25 for step in range(20)]
        seeks = [seek_ms(broker, int(time.time() - at) + 1) for at in times]
        yield Row(
            "A seek by time on a cold disk, median", statistics.median(seeks), "ms", at_most=10
        )
        yield Row("The longest of 20", max(seeks), "ms")
        with broker.process.sampling_memory() as memory:
            broker.bench(f"drain --keep {work}")
        yield Row("Peak memory while it is replayed", max(memory), "MiB", at_most=32)


@Incident("stream-readers", "1,000 readers replay one stream", rabbitmq_share=0.2)
def readers(scene: Scene) -> None:
    prefetch, size = scene.scaled(100), 256
    count = ROUNDS * prefetch
    scene.client.send(amqp.declare("log", {"x-queue-type": "stream"}))
    scene.fill(["log"], count, size)
    clients = [scene.connect() for _ in range(scene.scaled(1000))]
    start = amqp.qos(prefetch) + amqp.consume("log", False, {"x-stream-offset": "first"})
    scene.await_quiet()
    before = scene.written_bytes() if scene.node else 0
    with scene.incident(f"{len(clients):,} readers replay a stream of {count:,}"):
        for client in clients:
            client.send(start)
        for client in clients * ROUNDS:
            client.skim(prefetch)
            client.send(amqp.ack_all())
        if scene.client.depth("log") != count:
            raise Failure("reading has changed the stream")
    if scene.node:
        written = (scene.written_bytes() - before) / (count * size * len(clients))
        scene.outcome.rows.append(Row("Bytes written, against those read", written, "x"))
