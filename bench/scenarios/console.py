"""What an open console costs the broker."""

from collections.abc import Iterator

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


@scenario("console", "The CPU that an open console takes from a broker with 10,000 queues")
def console(lab: Lab) -> Iterator[Row]:
    """One thread moves all messages, so this share of a core bounds the throughput lost."""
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
