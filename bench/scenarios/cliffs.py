"""Less usual work, none of which should be far slower than the headline rates."""

from collections.abc import Iterator

from harness.lab import Lab, scenario
from harness.rows import Row
from harness.workloads import DURABLE, compare_rates

CLASSIC = "--persistent --window 1000 --ack-every 100"


def add(name: str, work: str, arguments: str, tls: bool = False) -> None:
    @scenario(name, work)
    def measure(lab: Lab) -> Iterator[Row]:
        return compare_rates(lab, work, arguments, tls=tls)


add("transient-8k", "Transient, 8 KiB", "--size 8KiB")
add("transient-1m", "Transient, 1 MiB", "--size 1MiB")
add("durable-64k", "Durable, 64 KiB, 1,000 unconfirmed", f"{DURABLE} --size 64KiB")
add("single-acks", "Durable, 16 B, an ack for each", f"{DURABLE} --ack-every 1")
add("prefetch-1", "Transient, 16 B, prefetch 1", "--ack-every 1 --prefetch 1 --ahead 64KiB")
add("prefetch-10", "Transient, 16 B, prefetch 10", "--ack-every 1 --prefetch 10 --ahead 1MiB")
add("headers", "Transient, 16 B, 20 headers", "--headers 20")
add("priorities", "Persistent, classic, 16 B, 10 priorities", f"{CLASSIC} --priorities 10")
add("queues", "Transient, 16 B, 1,000 queues", "--queues 1000")
add("durable-queues", "Persistent, classic, 16 B, 1,000 queues", f"{CLASSIC} --queues 1000")
add(
    "connections",
    "Transient, 16 B, 1,000 connections, 500 queues",
    "--producers 500 --consumers 500 --queues 500",
)
add("tls-16", "Transient, 16 B, TLS", "", tls=True)
add("tls-1k", "Durable, 1 KiB, 1,000 unconfirmed, TLS", f"{DURABLE} --size 1KiB", tls=True)
