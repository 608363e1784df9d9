"""The headline rates over AMQP 1.0."""

import statistics
from collections.abc import Iterator

from harness.lab import Lab, scenario
from harness.rows import Row
from harness.workloads import DURABLE


def add(name: str, work: str, arguments: str, target: float) -> None:
    @scenario(f"amqp10-{name}", f"AMQP 1.0: {work}")
    def measure(lab: Lab) -> Iterator[Row]:
        over_091 = f"{arguments} {lab.timed}"
        over_10 = f"{over_091} --protocol 1.0"
        with lab.waybill() as broker:
            # By turns, so that a change in the machine's speed hits both.
            runs = [
                [broker.bench(each)["rate"] for each in (over_10, over_091)]
                for _ in range(lab.runs)
            ]
        rate, rate_091 = map(statistics.median, zip(*runs, strict=True))
        yield Row(f"AMQP 1.0: {work}", rate, "/s", lab.peer_median(over_10), target)
        yield Row("The same on Waybill over 0-9-1", rate_091, "/s")
        yield Row("Its rate over 1.0, against that", 100 * rate / rate_091, "%", at_least=70)


add("transient-16", "transient, 16 B", "", 20)
add("durable-16", "durable, 16 B, 1,000 unconfirmed", DURABLE, 20)
add("durable-1k", "durable, 1 KiB, 1,000 unconfirmed", f"{DURABLE} --size 1KiB", 10)
