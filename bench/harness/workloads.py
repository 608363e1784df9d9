"""Arguments of `waybill bench`, and comparisons, that several groups use."""

import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness.brokers import Broker
from harness.lab import Lab, scenario
from harness.programs import build_client
from harness.rows import Row

QUORUM = "--persistent --queue-type quorum"
DURABLE = f"{QUORUM} --window 1000 --ack-every 100"


def compare_rates(
    lab: Lab, work: str, arguments: str, times_better: float | None = None, tls: bool = False
) -> Iterator[Row]:
    arguments += f" {lab.timed}"
    if tls:
        arguments += f" --ca-file {shlex.quote(str(lab.certificate.file))}"
    peer = lab.peers.get(tls)
    with lab.waybill(tls) as broker:
        ours, theirs = lab.by_turns(lambda one: [one.bench(arguments)["rate"]], broker, peer)
    yield Row(work, ours[0], "/s", theirs[0], times_better)


def add_rate(group: str, name: str, work: str, arguments: str, target: float) -> None:
    """Registers a scenario of one rate beside RabbitMQ's."""
    scenario(name, work, group=group)(lambda lab: compare_rates(lab, work, arguments, target))


def compare_with_plain(lab: Lab, work: str, size: int, through: str | None, target: float) -> Row:
    """Transient messages, beside the same through "relay" or the port of a NATS server."""
    plain: Broker | Path | None = None if through is None else build_client("plain_bench")

    def rate(side: Broker | Path) -> list[float]:
        if isinstance(side, Broker):
            return [side.bench(f"--size {size} {lab.timed}")["rate"]]
        command = map(str, (side, through, size, lab.milliseconds))
        return [float(subprocess.check_output(list(command), timeout=1800))]

    with lab.waybill() as broker:
        ours, theirs = lab.by_turns(rate, broker, plain)
    return Row(work, ours[0], "/s", theirs[0], target)


def quorum_publish_rate(lab: Lab) -> float | None:
    """Plain confirmed publishing to RabbitMQ, which has no delays or dedupe to compare with."""
    return lab.peer_median(f"fill --keep=false {QUORUM} --count {lab.scaled(200_000)}")
