"""What a message and a connection cost the broker."""

import time
from collections.abc import Iterator

from harness.lab import Lab, scenario
from harness.rows import Row
from harness.workloads import DURABLE


def cpu_per_message(lab: Lab, arguments: str) -> list[float]:
    """Nanoseconds, for each of the broker's threads."""
    with lab.waybill() as broker, broker.process.counting_cpu() as spent:
        messages = broker.bench(f"{arguments} {lab.timed}")["delivered"]
    return [nanoseconds / messages for nanoseconds in spent]


@scenario("cpu", "CPU time for each message")
def cpu(lab: Lab) -> Iterator[Row]:
    for work, arguments in (("transient", ""), ("durable", DURABLE)):
        threads = cpu_per_message(lab, arguments)
        yield Row(f"CPU for a {work} 16 B message, busiest thread", max(threads), "ns")
        yield Row(f"CPU for a {work} 16 B message, all threads", sum(threads), "ns")


@scenario("growth", "CPU time for each message as queues and bindings grow tenfold")
def growth(lab: Lab) -> Iterator[Row]:
    for what in ("queues", "bindings"):
        for count in (100, 1000, 10_000):
            # A run of one message gives the cost of declaring and deleting, to be taken off.
            with lab.waybill() as broker:
                with broker.process.counting_cpu() as setting_up:
                    broker.bench(f"--{what} {count} --count 1")
                with broker.process.counting_cpu() as spent:
                    messages = broker.bench(f"--{what} {count} {lab.timed}")["delivered"]
            cost = (sum(spent) - sum(setting_up)) / messages
            yield Row(f"CPU for a transient message, {count:,} {what}", cost, "ns")


@scenario("idle", "CPU with nothing to do, and the memory of idle connections")
def idle(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(5000)
    with lab.waybill() as broker:
        broker.bench(f"--count 1000 {DURABLE}")
        time.sleep(1)
        with broker.process.counting_cpu() as spent:
            time.sleep(lab.seconds)
        yield Row("CPU of an idle broker", sum(spent) / lab.seconds / 1e7, "%", at_most=0.1)
        with broker.process.sampling_memory() as memory:
            broker.bench(f"idle --count {count} --duration 1s")
        yield Row(f"Peak memory, {count:,} idle connections", max(memory), "MiB", at_most=40)
