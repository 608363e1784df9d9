"""What an open console costs the broker."""

import itertools
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait

from harness.brokers import Waybill
from harness.lab import Lab, scenario
from harness.rows import Row

SECONDS = 100
COUNTS = "messages_ready,messages_unacknowledged,messages_scheduled,messages_parked"

# What console/src asks for on each page, and how many seconds apart.
EVERY_PAGE = {"overview": 2}
PAGES = {
    "overview": {"nodes": 5},
    "queue list": {"queues?page=1&page_size=50&sort=messages_ready&sort_reverse=true": 5},
    "topology": {
        f"queues/%2F?columns=name,arguments,effective_policy_definition,{COUNTS}": 20,
        "exchanges/%2F": 20,
        "bindings/%2F": 20,
    },
}


def rate_while_polled(broker: Waybill, arguments: str, requests: dict[str, int]) -> float:
    with ThreadPoolExecutor() as pool:
        running = pool.submit(broker.bench, arguments)
        for second in itertools.count():
            for path, interval in requests.items():
                if second % interval == 0:
                    broker.api("GET", path)
            if wait([running], timeout=1).done:
                break
    return running.result()["rate"]


@scenario("console", "What an open console takes from a broker with 10,000 queues")
def console(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(10_000)
    with lab.waybill() as broker:
        queues = [{"name": f"orders.{number}", "durable": True} for number in range(count)]
        broker.api("POST", "definitions/%2F", {"queues": queues})
        for page, requests in PAGES.items():
            with broker.process.counting_cpu() as spent:
                for path, interval in (EVERY_PAGE | requests).items():
                    for _ in range(SECONDS // interval):
                        broker.api("GET", path)
            work = f"CPU for an open {page}, {count:,} queues"
            yield Row(work, sum(spent) / SECONDS / 1e7, "%", at_most=3)
        # In pairs, since the machine's speed drifts by more than the cost.
        kept = [
            rate_while_polled(broker, lab.timed, EVERY_PAGE | PAGES["queue list"])
            / rate_while_polled(broker, lab.timed, {})
            for _ in range(3 * lab.runs)
        ]
        lost = 100 * (1 - statistics.median(kept))
        yield Row("Throughput lost to an open queue list", lost, "%", at_most=3)
