"""Runs every kind of traffic at a steady pace, and checks that nothing is lost and nothing grows.

Memory, descriptors and disk count as flat if their peak in the last third of the run is no more
than a little above their peak in the middle third.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pika

from harness.brokers import ROOT, Waybill
from harness.processes import wait_until

LONGEST_DELAY_MS = 20_000
RECONNECT_SECONDS = 15
SAMPLE_SECONDS = 2

Table = dict[str, Any]


@dataclass
class Flow:
    """One queue with its publisher and its consumer, which counts the acks of each message."""

    name: str
    arguments: Table = field(default_factory=dict)
    per_second: float = 20
    body_bytes_max: int = 8192
    persistent: bool = True
    delay_header: str | None = None
    copies: int = 1  # how often each message is published
    rejects_first: bool = False
    waits_in: Table | None = None  # the arguments of a queue that dead-letters into this one
    confirmed: int = 0
    acked: Counter[int] = field(default_factory=Counter)
    early: int = 0

    def declare(self, channel: Any) -> tuple[str, str]:
        """Returns the exchange and the key to publish to."""
        channel.queue_declare(self.name, durable=True, arguments=self.arguments)
        if self.waits_in is not None:
            onward = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": self.name}
            channel.queue_declare(f"{self.name}.in", durable=True, arguments=self.waits_in | onward)
            return "", f"{self.name}.in"
        delayed = {"x-delayed-exchange": self.delay_header == "x-delay"}
        channel.exchange_declare(self.name, "topic", durable=True, arguments=delayed)
        channel.queue_bind(self.name, self.name, "soak.#")
        return self.name, "soak.message"

    def publish(self, url: str, route: tuple[str, str], until: float) -> None:
        with pika.BlockingConnection(pika.URLParameters(url)) as connection:
            channel = connection.channel()
            channel.confirm_delivery()
            while time.monotonic() < until:
                delay = random.randrange(LONGEST_DELAY_MS) if self.delay_header else 0
                headers: Table = {"due": int(time.time() * 1000) + delay}
                if self.delay_header:
                    headers |= {self.delay_header: delay, "x-schedule-key": str(self.confirmed)}
                if self.copies > 1 and not self.arguments:
                    headers["x-publish-id"] = str(self.confirmed)
                properties = pika.BasicProperties(
                    message_id=str(self.confirmed),
                    delivery_mode=2 if self.persistent else 1,
                    priority=random.randrange(10),
                    headers=headers,
                )
                body = bytes(random.randrange(self.body_bytes_max))
                for _ in range(self.copies):
                    channel.basic_publish(*route, body, properties)
                self.confirmed += 1
                connection.sleep(1 / self.per_second)

    def on_message(self, channel: Any, method: Any, properties: Any, _body: bytes) -> None:
        self.early += time.time() * 1000 < properties.headers["due"]
        if self.rejects_first and "x-delivery-count" not in properties.headers:
            channel.basic_reject(method.delivery_tag)
        else:
            channel.basic_ack(method.delivery_tag)
            self.acked[int(properties.message_id)] += 1

    def consume(self, url: str, finished: threading.Event) -> None:
        """Each connection also leaves an exclusive queue behind, with a message in it."""
        while not finished.is_set():
            with pika.BlockingConnection(pika.URLParameters(url)) as connection:
                channel = connection.channel()
                spare = channel.queue_declare("", exclusive=True).method.queue
                channel.basic_publish("", str(spare), "")
                channel.basic_qos(prefetch_count=50)
                channel.basic_consume(self.name, self.on_message)
                connection.sleep(random.uniform(0, RECONNECT_SECONDS))

    def faults(self) -> int:
        return sum(self.acked[number] != 1 for number in range(self.confirmed)) + self.early


def make_flows() -> list[Flow]:
    quorum = {"x-queue-type": "quorum"}
    return [
        Flow("transient", persistent=False),
        Flow("persistent"),
        Flow("priority", {"x-max-priority": 9}),
        Flow("large", per_second=0.3, body_bytes_max=4 << 20),
        Flow("delayed", quorum, delay_header="x-opt-delivery-delay"),
        Flow("delayed-exchange", delay_header="x-delay"),
        Flow("retried", quorum | {"x-retry-schedule": "2s,2s,2s,2s"}, rejects_first=True),
        Flow("dead-lettered", waits_in={"x-message-ttl": 5000}),
        Flow("deduplicated", {"x-dedup-window": "1m", "x-track": "1m"}, copies=2),
        Flow("resent", copies=2),
    ]


def gauges(broker: Waybill) -> dict[str, float]:
    descriptors = len(list(Path(f"/proc/{broker.process.child.pid}/fd").iterdir()))
    return {
        "memory, MiB": broker.process.anonymous_mib(),
        "descriptors": descriptors,
        "disk, MiB": broker.disk_mib(),
    }


def report_gauges(samples: list[dict[str, float]]) -> bool:
    third, all_flat = len(samples) // 3, True
    # The slack is what the log's segments and checkpoints make each of them swing by.
    for name, slack in (("memory, MiB", 8), ("descriptors", 12), ("disk, MiB", 48)):
        peaks = [max(s[name] for s in samples[at * third :][:third]) for at in range(3)]
        flat = peaks[2] <= peaks[1] + slack
        all_flat &= flat
        shown = ", ".join(f"{peak:.0f}" for peak in peaks)
        print(f"{name}: peaks of {shown} in the thirds of the run: {'flat' if flat else 'GROWING'}")
    return all_flat


def soak(broker: Waybill, seconds: float) -> bool:
    flows, samples, finished = make_flows(), [], threading.Event()
    with pika.BlockingConnection(pika.URLParameters(broker.url)) as connection:
        routes = [flow.declare(connection.channel()) for flow in flows]
    until = time.monotonic() + seconds
    with ThreadPoolExecutor(2 * len(flows)) as pool:
        publishers = [
            pool.submit(flow.publish, broker.url, route, until)
            for flow, route in zip(flows, routes, strict=True)
        ]
        consumers = [pool.submit(flow.consume, broker.url, finished) for flow in flows]
        try:
            while not all(publisher.done() for publisher in publishers):
                samples.append(gauges(broker))
                time.sleep(SAMPLE_SECONDS)
            wait_until(lambda: all(len(f.acked) >= f.confirmed for f in flows), 60, every=1)
        finally:
            finished.set()
    for client in publishers + consumers:
        client.result()
    for flow in flows:
        print(f"{flow.name}: {flow.confirmed:,} confirmed, {flow.faults()} lost, repeated or early")
    return report_gauges(samples) and not any(flow.faults() for flow in flows)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="default: 30")
    minutes = parser.parse_args().minutes
    if not minutes >= 0.5:
        parser.error("--minutes must be at least 0.5")
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as directory:
        broker = Waybill(Path(directory), ["--publish-id-window", "1m"], None)
        broker.start()
        with broker.process:
            return 0 if soak(broker, minutes * 60) else 1


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "BlockingConnection is deprecated")
    sys.exit(main())
