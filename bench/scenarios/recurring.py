"""A million recurring messages, of which over a thousand fall due at each second."""

import bisect
import itertools
import re
import statistics
import time
from collections.abc import Iterator

from harness import amqp
from harness.brokers import Waybill
from harness.lab import Lab, scenario
from harness.processes import Failure
from harness.rows import Row

QUEUE = "bench.recurring"
PERIOD_SECONDS = 900
RUN_ID = re.compile(rb"job-(\d+)@(\d{13})")


def schedule(broker: Waybill, count: int) -> None:
    """Each runs every quarter of an hour. Those of one second lie far apart on the disk."""

    def template(second: int) -> list[bytes]:
        cron = f"{second % 60} {second // 60}/15 * * * *"
        headers = {"x-schedule-key": "job-#######", "x-schedule-cron": cron}
        headers["x-schedule-zone"] = "Europe/Berlin"
        return amqp.Message(QUEUE, headers=headers).encode().split(b"#######")

    templates = [template(second) for second in range(PERIOD_SECONDS)]
    client = amqp.Client(broker.port)
    client.send(amqp.declare(QUEUE))
    for first in range(0, count, PERIOD_SECONDS):
        batch = zip(range(first, count), templates, strict=False)
        client.send(b"".join((b"%07d" % number).join(parts) for number, parts in batch))
    client.depth(QUEUE)
    client.close()


def lateness_ms(broker: Waybill, count: int, seconds: int) -> list[float]:
    """Of each run in so many whole seconds, as a consumer gets it."""
    client = amqp.Client(broker.port)
    client.purge(QUEUE)
    client.send(amqp.consume(QUEUE, auto_ack=True))
    first = int(time.time()) + 2
    arrivals, chunks = [], []
    client.socket.settimeout(0.2)
    # Parsing waits until the end, so that it delays no arrival.
    while time.time() < first + seconds:
        try:
            chunks.append(client.socket.recv(amqp.FRAME_MAX - 1024))
            arrivals.append(time.time() * 1000)
        except TimeoutError:
            continue
    client.close()

    ends = list(itertools.accumulate(map(len, chunks)))
    runs = [
        (int(found[1]), int(found[2]), arrivals[bisect.bisect_left(ends, found.end())])
        for found in RUN_ID.finditer(b"".join(chunks))
        if first <= int(found[2]) // 1000 < first + seconds
    ]
    expected = [
        (number, second * 1000)
        for second in range(first, first + seconds)
        for number in range(second % PERIOD_SECONDS, count, PERIOD_SECONDS)
    ]
    if sorted(run[:2] for run in runs) != sorted(expected) or any(at < due for _, due, at in runs):
        raise Failure(f"of {len(expected)} runs, some were lost, doubled or early")
    return [at - due for _, due, at in runs]


@scenario("recurring", "Memory, lateness and restart with a million recurring messages")
def recurring(lab: Lab) -> Iterator[Row]:
    count = max(lab.scaled(1_000_000), 2 * PERIOD_SECONDS)
    with lab.waybill() as broker:
        with broker.process.sampling_memory() as memory:
            schedule(broker, count)
            started = time.monotonic()
            schedule(broker, count)
            rate = count / (time.monotonic() - started)
            late = lateness_ms(broker, count, max(round(lab.runs * lab.seconds), 1))
        yield Row(f"Publishing {count:,} recurring messages again", rate, "/s")
        yield Row("Peak memory with them", max(memory), "MiB", at_most=128)
        work = f"p99 lateness, {count // PERIOD_SECONDS:,} due at each second"
        p99 = statistics.quantiles(late, n=100, method="inclusive")[-1]
        yield Row(work, p99, "ms", at_most=5)
        yield Row("Serving again after a kill", broker.seconds_to_recover(), "s", at_most=1)
        broker.expect_scheduled(QUEUE, count)
