"""How soon the console's pages can be used on a large broker, and what an open one costs."""

import contextlib
import dataclasses
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait

from playwright.sync_api import Page, Request

from harness.brokers import Waybill
from harness.chromium import run_chromium
from harness.lab import Lab, scenario
from harness.processes import Failure, seconds_of, wait_until
from harness.rows import Row

COPIES = 50  # Of one message, in each of the many queues.

# Each page's address, and what is on it once it can be used.
PAGES = {
    "overview": ("overview", ".tile"),
    "queue list": ("queues", "tbody tr"),
    "queue list by growth": ("queues?sort=messages_ready_details.rate&descending=1", "tbody tr"),
    "queue list, filtered": ("queues?name=orders.7", "tbody tr"),
    "ready messages": ("queues/%2F/ready", ".preview button"),
    "scheduled messages": ("queues/%2F/scheduled", ".preview button"),
    "parked messages by cause": ("queues/%2F/parked", ".causes tbody tr"),
    "exchange with every queue bound": ("exchanges/%2F/everyone", "tbody tr"),
    "trace": ("messages?id=needle", ".place button"),
    "recurring messages": ("recurring", "tbody tr"),
    "topology": ("topology", ".node"),
    "topology, filtered": ("topology?name=parked", ".node"),
}

# When a tab asked for what.
Requests = list[tuple[float, str]]


def populate(broker: Waybill, queue_count: int) -> None:
    """With 100 messages for each queue: half spread over all, and half in three large ones."""
    names = [f"orders.{number}" for number in range(queue_count)]
    arguments = {
        **{name: {"x-dead-letter-exchange": "amq.direct"} for name in names},
        "ready": {},
        "scheduled": {},
        "parked": {"x-message-ttl": 0, "x-dead-letter-exchange": "missing"},
        "traced": {"x-track": "1d"},
    }
    binding = {"source": "everyone", "destination_type": "queue", "routing_key": ""}
    definitions = {
        "exchanges": [{"name": "everyone", "type": "fanout"}],
        "queues": [{"name": name, "arguments": own} for name, own in arguments.items()],
        "bindings": [{**binding, "destination": name} for name in names],
    }
    broker.api("POST", "definitions/%2F", definitions)
    line = b'{"order":10401}\n'
    broker.command("publish --lines --exchange everyone all", line * COPIES)
    broker.command("publish --lines ready", line * 30 * queue_count)
    broker.command("publish --lines --delay 1d scheduled", line * 10 * queue_count)
    broker.command("publish --lines parked", line * 10 * queue_count)
    broker.command("publish traced x --message-id needle")
    broker.command("publish traced x --cron @yearly --schedule-key report")

    def parked() -> bool:
        return bool(broker.api("GET", "queues/%2F/parked")["messages_parked"] == 10 * queue_count)

    if not wait_until(parked, 120):
        raise Failure("the messages were not parked")


@contextlib.contextmanager
def signed_in_tab(broker: Waybill) -> Iterator[Page]:
    with run_chromium() as browser:
        page = browser.new_page(base_url=f"http://127.0.0.1:{broker.http_port}/")
        page.goto("/")
        for label in ("User", "Password"):
            page.get_by_label(label).fill("guest")
        page.keyboard.press("Enter")
        page.wait_for_selector(".tile")
        yield page


def seconds_to_open(page: Page, address: str, sign: str) -> float:
    page.goto("#/none")
    page.wait_for_selector("text=no such page")

    def show() -> None:
        page.goto(f"#/{address}")
        page.wait_for_function("sign => document.querySelector(sign)", arg=sign)

    return seconds_of(show)


def watch(page: Page, seconds: float) -> Requests:
    requests: Requests = []
    start = time.monotonic()

    def note(request: Request) -> None:
        requests.append((time.monotonic() - start, request.url.partition("/api/")[2]))

    page.on("request", note)
    page.wait_for_timeout(seconds * 1000)
    page.remove_listener("request", note)
    return requests


def rate_beside(broker: Waybill, seconds: float, requests: Requests) -> float:
    """They are played back, since a browser here would take the load's own cores."""
    with ThreadPoolExecutor() as pool:
        start = time.monotonic()
        running = pool.submit(broker.bench, f"--duration {round(seconds * 1000)}ms")
        for at, path in requests:
            if not wait([running], timeout=max(start + at - time.monotonic(), 0)).done:
                broker.api("GET", path)
    return running.result()["rate"]


@scenario("console", "The console in Chromium, with 100,000 queues and 10M messages")
def console(lab: Lab) -> Iterator[Row]:
    watched = 7 * lab.seconds  # By default, longer than the slowest page takes to reload.
    costs: dict[str, tuple[float, Requests]] = {}
    # The background check of the files comes and goes, and would count as some page's cost.
    unchecked = dataclasses.replace(lab, serve_flags=f"--scrub-rate 0 {lab.serve_flags}")
    with unchecked.waybill() as broker:
        populate(broker, lab.scaled(100_000))
        with signed_in_tab(broker) as page:
            for name, view in PAGES.items():
                took = statistics.median(seconds_to_open(page, *view) for _ in range(lab.runs))
                yield Row(f"Opening: {name}", took, "s", at_most=1)
                with broker.process.counting_cpu() as spent:
                    requests = watch(page, watched)
                costs[name] = (sum(spent) / watched / 1e7, requests)
        with broker.process.counting_cpu() as spent:
            time.sleep(watched)
        yield Row("CPU with no console", sum(spent) / watched / 1e7, "%")
        for name, (cost, _) in costs.items():
            yield Row(f"CPU with an open {name}", cost, "%")

        worst = max(costs, key=lambda name: costs[name][0])
        # In pairs, since the machine's speed drifts by more than the cost.
        kept = [
            rate_beside(broker, watched, costs[worst][1]) / rate_beside(broker, watched, [])
            for _ in range(lab.runs)
        ]
        lost = 100 * (1 - statistics.median(kept))
        yield Row(f"Throughput lost to an open {worst}", lost, "%", at_most=3)
