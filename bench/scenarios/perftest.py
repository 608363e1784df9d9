"""RabbitMQ's own load generator, with the same flags for both. It needs Java and Maven."""

import functools
import itertools
import re
import subprocess
import uuid
from collections.abc import Iterator
from typing import NamedTuple

from harness.brokers import ROOT, Broker
from harness.lab import Lab, scenario
from harness.processes import Failure
from harness.rows import Row

JARS = ROOT / "build/perftest"
ONE_QUEUE = "--queue {name}"
TEN_QUEUES = "--queue-pattern {name}.%d --queue-pattern-from 1 --queue-pattern-to 10"
QUORUM = f"{ONE_QUEUE} --quorum-queue --qos 1000 --multi-ack-every 100"
PROGRESS = re.compile(r"time:? ([\d.]+) ?s, .*received: (\d+) msg/s")


class Sample(NamedTuple):
    seconds: float
    rate: int  # Of deliveries, since the sample before.
    cpu_seconds: float


@functools.cache
def install() -> None:
    for command in (
        ["tools/install-packages", "test"],
        [
            "mvn",
            "-q",
            "-f",
            "bench/perftest",
            "dependency:copy-dependencies",
            f"-DoutputDirectory={JARS}",
        ],
    ):
        subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


def samples(broker: Broker, flags: str, seconds: int) -> Iterator[Sample]:
    """One for each second. A quorum queue outlives its run, so each run has new names."""
    command = ["timeout", str(seconds + 120), "java", "-Duser.language=en", "-cp", f"{JARS}/*"]
    command += ["com.rabbitmq.perf.PerfTest", "--uri", broker.url, "--time", str(seconds)]
    command += flags.format(name=f"bench.{uuid.uuid4()}").split()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as perftest:
        for line in perftest.stdout or ():
            if found := PROGRESS.search(line):
                cpu_seconds = broker.server.cpu_seconds() if broker.server else 0
                yield Sample(float(found[1]), int(found[2]), cpu_seconds)
    if perftest.returncode != 0:
        raise Failure(f"PerfTest {flags} ended with status {perftest.returncode}")


def run(broker: Broker, flags: str, seconds: int) -> tuple[float, float]:
    """Deliveries a second, and microseconds of CPU for each, once Java has warmed up."""
    warm = [s for s in samples(broker, flags, seconds) if seconds / 5 < s.seconds < seconds + 0.5]
    delivered = sum(b.rate * (b.seconds - a.seconds) for a, b in itertools.pairwise(warm))
    if not delivered:
        raise Failure(f"PerfTest {flags} printed no deliveries")
    first, last = warm[0], warm[-1]
    cpu_seconds = last.cpu_seconds - first.cpu_seconds
    return delivered / (last.seconds - first.seconds), 1e6 * cpu_seconds / delivered


def compare(
    lab: Lab, work: str, flags: str, faster: float | None = None, cheaper: float | None = None
) -> Iterator[Row]:
    install()
    seconds = max(round(lab.seconds * 8 / 3), 3)
    peer = lab.peers.get(False)
    with lab.waybill() as broker:
        ours, theirs = lab.by_turns(lambda one: run(one, flags, seconds), broker, peer)
    yield Row(f"PerfTest, {work}", ours[0], "/s", theirs[0], faster)
    yield Row("  the broker's CPU for each", ours[1], "µs", theirs[1] or None, cheaper)


def add(name: str, work: str, flags: str, *targets: float) -> None:
    @scenario(f"perftest-{name}", f"PerfTest, {work}")
    def measure(lab: Lab) -> Iterator[Row]:
        return compare(lab, work, flags, *targets)


add("defaults", "defaults", ONE_QUEUE, 5, 25)
add("1k", "transient, 1 KiB, auto-ack", f"{ONE_QUEUE} --size 1024 --autoack")
add(
    "persistent",
    "persistent, 1 KiB, 1,000 unconfirmed",
    f"{ONE_QUEUE} --size 1024 --flag persistent --confirm 1000",
    6,
    25,
)
add(
    "queues",
    "persistent, 10 producers and queues, -c 50",
    f"{TEN_QUEUES} --producers 10 --consumers 10 --flag persistent --confirm 50",
    5,
    20,
)


@scenario("perftest-quorum", "PerfTest, the three durable headline rates")
def quorum(lab: Lab) -> Iterator[Row]:
    for work, flags in (
        ("16 B, 1 unconfirmed", "--size 16 --confirm 1"),
        ("16 B, 1,000 unconfirmed", "--size 16 --confirm 1000"),
        ("1 KiB, 1,000 unconfirmed", "--size 1024 --confirm 1000"),
    ):
        yield from compare(lab, f"durable, {work}", f"{QUORUM} {flags}")
