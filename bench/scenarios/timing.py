"""How long confirms take, and how exactly timers fire."""

from collections.abc import Iterator

from harness.lab import Lab, scenario
from harness.rows import Row
from harness.workloads import QUORUM


def confirm_latency(lab: Lab, work: str, arguments: str) -> Row:
    arguments = f"latency {QUORUM} --rate 10000 {arguments}"
    with lab.waybill() as broker:
        p99 = lab.median(broker, arguments, "confirm_p99_ms")
    return Row(work, p99, "ms", lab.peer_median(arguments, "confirm_p99_ms"), times_better=4)


@scenario("latency", "Confirm latency at 10,000 durable messages a second")
def latency(lab: Lab) -> Iterator[Row]:
    yield confirm_latency(lab, "p99 confirm at 10,000/s, 16 B", lab.timed)


@scenario("latency-churn", "The same with 600 MB a run, so that checkpoints and compaction happen")
def latency_with_churn(lab: Lab) -> Iterator[Row]:
    arguments = f"--size 4KiB --count {lab.scaled(150_000)}"
    yield confirm_latency(lab, "p99 confirm at 10,000/s, 4 KiB", arguments)


@scenario("ttl", "Lateness of dead letters with random TTLs of 1-5 s in one queue")
def ttl(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(100_000)
    arguments = f"lateness --via ttl --count {count}"
    with lab.waybill() as broker:
        p99 = lab.median(broker, arguments, "lateness_p99_ms")
    peer = lab.peer_median(arguments, "lateness_p99_ms")
    yield Row(f"p99 lateness, {count:,} TTLs", p99, "ms", peer, at_most=5)


@scenario("burst", "A million messages due at one instant")
def burst(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(1_000_000)
    with lab.waybill() as broker:
        figures = broker.bench(f"burst --count {count} --delay {2000 + count // 200}ms")
    yield Row(f"Release of {count:,} due at once, in order", figures["rate"], "/s")
    yield Row(
        "p99 latency of another queue meanwhile", figures["other_queue_p99_ms"], "ms", at_most=10
    )
