"""Delays by the million, and by the year."""

import statistics
from collections.abc import Iterator

from harness.lab import Lab, scenario
from harness.rows import Row
from harness.workloads import DURABLE, quorum_publish_rate


@scenario("delays-10m", "Rate, memory, restart and lateness with 10M delays pending")
def pending(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(10_000_000)
    peer = quorum_publish_rate(lab)
    filling = f"fill --via header --count {count}"
    fills = lab.on_fresh_brokers(filling)
    with lab.waybill() as broker:
        with broker.process.sampling_memory() as memory:
            fills.append(broker.bench(filling))
        rate = statistics.median(fill["rate"] for fill in fills)
        yield Row(f"Accepting {count:,} random delays", rate, "/s", peer, 10)
        kept_up = statistics.median(
            fill["rate_last_tenth"] / fill["rate_first_tenth"] for fill in fills
        )
        yield Row("Rate of the last tenth against the first", kept_up, "x")
        yield Row("Peak memory meanwhile", max(memory), "MiB", at_most=128)
        yield Row("Serving again after a kill", broker.seconds_to_recover(), "s", at_most=1)
        for via in ("header", "exchange", "ttl"):
            arguments = f"lateness --via {via} --count {lab.scaled(100_000)}"
            p99 = lab.median(broker, arguments, "lateness_p99_ms")
            yield Row(f"p99 lateness of further delays, by {via}", p99, "ms", at_most=5)
        broker.expect_scheduled("bench.backlog", count)


@scenario("year", "Disk left by one message delayed for a year among 10 GB of traffic")
def year(lab: Lab) -> Iterator[Row]:
    half = lab.scaled(5_000_000_000 // 16_384)
    traffic = f"{DURABLE} --size 16KiB --count {half}"
    with lab.waybill() as broker:
        broker.bench(traffic)
        broker.bench("fill --via header --count 1 --delay-min 365d --delay-max 365d")
        broker.bench(traffic)
        work = f"Disk with a year's delay among {2 * half * 16_384 / 1e9:.3g} GB consumed"
        yield Row(work, broker.disk_mib_at_rest(), "MiB", at_most=256)
        broker.expect_scheduled("bench.backlog", 1)


@scenario("cancel", "Replacing and cancelling by key, with 1,000 and with 10M pending")
def cancel(lab: Lab) -> Iterator[Row]:
    for count in (1000, lab.scaled(10_000_000)):
        with lab.waybill() as broker:
            figures = broker.bench(f"keys --keep --pending {count} --count {lab.scaled(200_000)}")
        for verb in ("replace", "cancel"):
            work = f"{verb.capitalize()} by key, {count:,} pending"
            yield Row(f"{work}, to its confirm", figures[f"{verb}_p50_ms"], "ms")
            yield Row(f"{work}, flat out", figures[f"{verb}_rate"], "/s")
