"""Queues far larger than memory."""

from collections.abc import Iterator

from harness.lab import Lab, scenario
from harness.rows import Row


def hold(lab: Lab, count: int, memory_mib: float, restart_seconds: float) -> Iterator[Row]:
    with lab.waybill() as broker:
        with broker.process.sampling_memory() as memory:
            filled = broker.bench(f"fill --count {count}")
        yield Row(f"Queueing {count:,} persistent messages", filled["rate"], "/s")
        yield Row("Peak memory meanwhile", max(memory), "MiB", at_most=memory_mib)
        yield Row("Disk with them queued", broker.disk_mib(), "MiB")
        seconds = broker.seconds_to_recover()
        yield Row("Serving again after a kill", seconds, "s", at_most=restart_seconds)
        yield Row("Consuming them", broker.bench(f"drain --keep --count {count}")["rate"], "/s")
        yield Row("Disk once consumed", broker.disk_mib_at_rest(), "MiB", at_most=256)


@scenario("backlog-20m", "Memory, restart and disk with 20M queued messages")
def twenty_million(lab: Lab) -> Iterator[Row]:
    return hold(lab, lab.scaled(20_000_000), memory_mib=64, restart_seconds=1)


@scenario("backlog-100m", "The same with 100M; needs about 10 GB of disk")
def hundred_million(lab: Lab) -> Iterator[Row]:
    return hold(lab, lab.scaled(100_000_000), memory_mib=24, restart_seconds=0.25)


@scenario("cold", "A backlog of 2 GB, read from the disk and not from the page cache")
def cold(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(2_000_000)
    with lab.waybill() as broker:
        broker.bench(f"fill --count {count} --size 1KiB")
        broker.restart_cold()
        drained = broker.bench(f"drain --count {count} --size 1KiB")
    yield Row(f"Consuming {count:,} of 1 KiB from a cold disk", drained["rate"], "/s")
