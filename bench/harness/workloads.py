"""Arguments of `waybill bench` that several groups use."""

from collections.abc import Iterator

from harness.lab import Lab
from harness.rows import Row

QUORUM = "--persistent --queue-type quorum"
DURABLE = f"{QUORUM} --window 1000 --ack-every 100"


def compare_rates(
    lab: Lab, work: str, arguments: str, times_better: float | None = None, tls: bool = False
) -> Iterator[Row]:
    arguments += f" {lab.timed}"
    with lab.waybill(tls) as broker:
        rate = lab.median(broker, arguments, tls=tls)
    yield Row(work, rate, "/s", lab.peer_median(arguments, tls=tls), times_better)


def quorum_publish_rate(lab: Lab) -> float | None:
    """Plain confirmed publishing to RabbitMQ, which has no delays or dedupe to compare with."""
    return lab.peer_median(f"fill --keep=false {QUORUM} --count {lab.scaled(200_000)}")
