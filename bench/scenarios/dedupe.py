"""More dedupe keys than memory holds."""

import statistics
from collections.abc import Iterator

from harness.lab import Lab, scenario
from harness.rows import Row
from harness.workloads import quorum_publish_rate


def remember(lab: Lab, count: int, via: str) -> Iterator[Row]:
    arguments = f"dedupe --name keys --keep --via {via} --count {count}"
    peer = quorum_publish_rate(lab)
    fills = lab.on_fresh_brokers(f"{arguments} --phase fill")
    with lab.waybill() as broker:
        with broker.process.sampling_memory() as memory:
            fills.append(broker.bench(f"{arguments} --phase fill"))
        rate = statistics.median(fill["rate"] for fill in fills)
        yield Row(f"Accepting {count:,} keys, by {via}", rate, "/s", peer, 14)
        yield Row("Peak memory meanwhile", max(memory), "MiB", at_most=256)
        yield Row("Serving again after a kill", broker.seconds_to_recover(), "s")
        resent = broker.bench(f"{arguments} --phase verify")
        yield Row("Then recognising every one of them", resent["resend_rate"], "/s")


@scenario("dedupe-10m", "Rate and memory with 10M keys, all still known after a kill")
def ten_million(lab: Lab) -> Iterator[Row]:
    return remember(lab, lab.scaled(10_000_000), "window")


@scenario("dedupe-50m", "The same with 50M, which must take no more memory")
def fifty_million(lab: Lab) -> Iterator[Row]:
    return remember(lab, lab.scaled(50_000_000), "window")


@scenario("publish-id", "The same with 10M values of x-publish-id")
def publish_ids(lab: Lab) -> Iterator[Row]:
    return remember(lab, lab.scaled(10_000_000), "publish-id")
