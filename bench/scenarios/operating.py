"""Looking inside a large broker, and what that costs its clients."""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness.brokers import Waybill
from harness.lab import Lab, scenario
from harness.processes import Failure, seconds_of, wait_until
from harness.rows import Row
from harness.workloads import DURABLE

BACKLOG = "queues/%2F/bench.backlog"


def answer_ms(broker: Waybill, path: str) -> float:
    """The median of 11 requests, each on a new connection, with the parsing of the answer."""
    return seconds_of(lambda: broker.api("GET", path), 11) * 1000


@scenario("pages", "The HTTP API with 10M scheduled messages, and with 10,000 queues")
def pages(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(10_000_000)
    with lab.waybill() as broker:
        broker.bench(f"fill --via header --count {count}")
        page = f"{BACKLOG}/messages?state=scheduled&limit=100"
        times = []
        for _ in range(11):
            start = time.monotonic()
            cursor = broker.api("GET", page)["next"] or ""
            times.append(time.monotonic() - start)
            page = f"{page.partition('&after')[0]}&after={cursor}"
        work = f"A page of 100 out of {count:,} scheduled"
        yield Row(work, statistics.median(times) * 1000, "ms", at_most=50)
        yield Row("The slowest of 11 such pages", max(times) * 1000, "ms")
        yield Row("What falls due when", answer_ms(broker, f"{BACKLOG}/due?step=43200000"), "ms")

    count = lab.scaled(10_000)
    with lab.waybill() as broker:
        queues = [{"name": f"orders.{number}", "durable": True} for number in range(count)]
        start = time.monotonic()
        broker.api("POST", "definitions/%2F", {"queues": queues})
        yield Row(f"Importing {count:,} queues", (time.monotonic() - start) * 1000, "ms")
        page = "queues?page=1&page_size=100"
        yield Row(
            f"A page of 100 out of {count:,} queues", answer_ms(broker, page), "ms", at_most=50
        )
        by_parked = answer_ms(broker, f"{page}&sort=messages_parked&sort_reverse=true")
        yield Row("The same, sorted by parked messages", by_parked, "ms", at_most=50)
        yield Row("All of them at once", answer_ms(broker, "queues"), "ms")
        yield Row("The overview", answer_ms(broker, "overview"), "ms")


@scenario("replay", "Replaying 1M parked messages, and the latency of other traffic meanwhile")
def replay(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(1_000_000)
    with lab.waybill() as broker, ThreadPoolExecutor() as pool:
        nowhere = {"dead-letter-exchange": "", "dead-letter-routing-key": "rescued"}
        policy = {"pattern": "backlog", "definition": {"message-ttl": 0, **nowhere}}
        broker.api("PUT", "policies/%2F/park", policy)
        broker.bench(f"fill --count {count}")
        wait_until(lambda: broker.api("GET", BACKLOG)["messages_parked"] == count, 60)
        broker.api("PUT", "queues/%2F/rescued", {"durable": True})

        traffic = "latency --rate 2000 --duration 3s"
        alone = broker.bench(traffic)
        running = pool.submit(broker.bench, traffic)
        wait_until(lambda: broker.api("GET", "overview")["object_totals"]["consumers"] > 0, 10)
        start = time.monotonic()
        if (replayed := broker.api("POST", f"{BACKLOG}/parked/replay", {})["count"]) != count:
            raise Failure(f"{replayed} were replayed, not {count}")
        yield Row(f"Replaying {count:,} parked messages", time.monotonic() - start, "s")
        for name, figures in (("without", alone), ("around", running.result())):
            for figure in ("p99", "max"):
                work = f"Delivery latency of 2,000/s {name} the replay, {figure}"
                yield Row(work, figures[f"delivery_{figure}_ms"], "ms")


@scenario("tracing", "The throughput of a queue with x-track, against the same without")
def tracing(lab: Lab) -> Iterator[Row]:
    for kind, arguments in (("transient", "--ack-every 100"), ("durable", DURABLE)):
        rates = []
        for traced in (False, True):
            with lab.waybill() as broker:
                if traced:
                    policy = {"pattern": "", "definition": {"track": "1h"}}
                    broker.api("PUT", "policies/%2F/traced", policy)
                rates.append(lab.median(broker, f"{arguments} --message-ids {lab.timed}"))
        yield Row(f"Untraced, {kind}", rates[0], "/s")
        yield Row(f"Traced, {kind}", rates[1], "/s")
        yield Row("Throughput lost", 100 * (1 - rates[1] / rates[0]), "%", at_most=50)
