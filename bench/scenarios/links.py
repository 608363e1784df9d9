"""Shovels and federation between two brokers of a kind."""

import contextlib
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import amqp
from harness.brokers import Broker, call_api, run_rabbitmq_nodes
from harness.lab import Lab, scenario
from harness.ports import free_ports
from harness.processes import Failure
from harness.rows import Row

PLUGINS = ["rabbitmq_management", "rabbitmq_shovel", "rabbitmq_federation"]
BACKLOG = "bench.backlog"  # The queue that `bench fill` fills.
PATIENCE = 600  # seconds


@dataclass
class End:
    broker: Broker
    http_port: int

    @property
    def port(self) -> int:
        return int(self.broker.url.rpartition(":")[2])

    def api(self, method: str, path: str, body: object = None) -> None:
        call_api(self.http_port, method, path, body)

    def set(self, component: str, value: dict[str, object]) -> None:
        self.api("PUT", f"parameters/{component}/%2F/bench", {"value": value})

    def remove(self, component: str) -> None:
        self.api("DELETE", f"parameters/{component}/%2F/bench")


def await_depth(client: amqp.Client, queue: str, is_reached: Callable[[int], bool]) -> int:
    deadline = time.monotonic() + PATIENCE
    while not is_reached(depth := client.depth(queue)):
        if time.monotonic() > deadline:
            raise Failure(f"{queue} has stayed at {depth} messages")
        time.sleep(0.02)
    return depth


def arrival_rate(target: End, count: int, start: Callable[[], None]) -> float:
    """From the first message on, so that connecting is not counted."""
    client = amqp.Client(target.port)
    start()
    first = await_depth(client, "arrived", lambda depth: depth > 0)
    began = time.monotonic()
    last = await_depth(client, "arrived", lambda depth: depth >= count)
    took = time.monotonic() - began
    if last != count:
        raise Failure(f"{last} messages have arrived, not {count}")
    client.purge("arrived")
    client.close()
    return (count - first) / took


def shovel_rate(source: End, target: End, count: int, size: str) -> float:
    source.broker.bench(f"fill --count {count} --size {size}")
    value: dict[str, object] = {"src-uri": "amqp://", "src-queue": BACKLOG}
    value |= {"dest-uri": target.broker.url, "dest-queue": "arrived"}
    rate = arrival_rate(target, count, lambda: source.set("shovel", value))
    source.remove("shovel")
    return rate


def federation_rate(source: End, target: End, count: int, size: str) -> float:
    """The link works off what its upstream queue has gathered while it was down."""
    upstream: dict[str, object] = {"uri": source.broker.url, "resource-cleanup-mode": "never"}
    target.set("federation-upstream", upstream)
    bindings = "exchanges/%2F/amq.fanout/bindings/source"
    while not call_api(source.http_port, "GET", bindings):
        time.sleep(0.1)
    target.remove("federation-upstream")
    time.sleep(1)
    source.broker.bench(f"fill --count {count} --size {size}")
    feed: dict[str, object] = {"src-uri": "amqp://", "src-queue": BACKLOG, "dest-uri": "amqp://"}
    source.set("shovel", feed | {"dest-exchange": "amq.fanout", "src-delete-after": count})
    while call_api(source.http_port, "GET", "parameters/shovel"):
        time.sleep(0.1)
    rate = arrival_rate(target, count, lambda: target.set("federation-upstream", upstream))
    target.remove("federation-upstream")
    return rate


def link_rates(lab: Lab, source: End, target: End, count: int, size: str) -> list[float]:
    target.api("PUT", "queues/%2F/arrived", {"durable": True})
    target.api("POST", "bindings/%2F/e/amq.fanout/q/arrived", {})
    policy = {"pattern": r"^amq\.fanout$", "definition": {"federation-upstream": "bench"}}
    target.api("PUT", "policies/%2F/bench", policy)
    return [
        statistics.median(rate(source, target, count, size) for _ in range(lab.runs))
        for rate in (shovel_rate, federation_rate)
    ]


@contextlib.contextmanager
def two_rabbitmqs(lab: Lab, server: Path) -> Iterator[list[End]]:
    ports = free_ports(2)
    settings = [f"management.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {port}\n" for port in ports]
    with (
        tempfile.TemporaryDirectory(dir=lab.directory) as home,
        run_rabbitmq_nodes(server, Path(home), settings, PLUGINS, clustered=False) as brokers,
    ):
        yield [End(broker, port) for broker, port in zip(brokers, ports, strict=True)]


@scenario("links", "A shovel and a federation link move persistent messages, with confirms")
def links(lab: Lab) -> Iterator[Row]:
    server = lab.rabbitmq_server()
    for size, count in (("16B", lab.scaled(2_000_000)), ("1KiB", lab.scaled(1_000_000))):
        with lab.waybill() as one, lab.waybill() as other:
            for broker in (one, other):
                broker.api("GET", "overview")
            ours = link_rates(
                lab, End(one, one.http_port), End(other, other.http_port), count, size
            )
        theirs: list[float] | list[None] = [None, None]
        if server:
            with two_rabbitmqs(lab, server) as (source, target):
                theirs = link_rates(lab, source, target, count // 10, size)
        for name, rate, peer in zip(["A shovel", "A federation link"], ours, theirs, strict=True):
            yield Row(f"{name}, {size}", rate, "/s", peer, times_better=10)
