"""Three nodes and an etcd, all on this machine."""

import contextlib
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness.brokers import Broker, run_rabbitmq_cluster
from harness.cluster import Node
from harness.lab import Lab, scenario
from harness.processes import Failure
from harness.rows import Row
from harness.workloads import DURABLE

WORK = f"{DURABLE} --size 1KiB"


def rabbitmq_rate(lab: Lab, arguments: str) -> float | None:
    server = lab.rabbitmq_server()
    if server is None:
        return None
    with (
        tempfile.TemporaryDirectory(dir=lab.directory) as directory,
        run_rabbitmq_cluster(server, Path(directory)) as broker,
    ):
        broker.bench(f"{DURABLE} --count 20000")
        return lab.median(broker, arguments)


@scenario("cluster-1k", "Three nodes, 1 KiB, 1,000 unconfirmed")
def rate(lab: Lab) -> Iterator[Row]:
    arguments = f"{WORK} {lab.timed}"
    peer = rabbitmq_rate(lab, arguments)
    with lab.three_nodes() as (_, leader):
        direct = lab.median(Broker(leader.url), arguments)
    yield Row("Three nodes, 1 KiB, 1,000 unconfirmed", direct, "/s", peer, 5)


@scenario("cluster-follower", "The same through a follower, and against the leader's rate")
def through_follower(lab: Lab) -> Iterator[Row]:
    with lab.three_nodes() as (cluster, leader):
        nodes = (cluster.followers(leader)[0], leader)
        (forwarded, direct), _ = lab.by_turns(
            lambda both: [node.bench(f"{WORK} {lab.timed}")["rate"] for node in both], nodes, None
        )
    yield Row("Three nodes, 1 KiB, through a follower", forwarded, "/s")
    yield Row("  on the leader", direct, "/s")
    yield Row("  the follower's share of that", 100 * forwarded / direct, "%", more_is_better=True)


def seconds_to_confirm(node: Node, since: float) -> float:
    """The client may be cut off once, if it is forwarded to the leader that is going."""
    with contextlib.suppress(Failure):
        node.bench("--count 1 --persistent --window 1")
        return time.monotonic() - since
    node.bench("--count 1 --persistent --window 1")
    return time.monotonic() - since


@scenario("failover", "Kills and handovers of the leader, with 10M messages and 10M timers")
def failover(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(10_000_000)
    kills, handovers = [], []
    with lab.three_nodes() as (cluster, leader):
        leader.bench(f"fill --count {count}")
        leader.bench(f"fill --name timers --via header --count {count}")
        for _ in range(lab.runs):
            follower, began = cluster.followers(leader)[0], time.monotonic()
            leader.stop()
            kills.append(seconds_to_confirm(follower, began))
            leader.start()
            leader = cluster.await_in_sync()

            follower, began = cluster.followers(leader)[0], time.monotonic()
            leader.api("cluster/handover", "POST")
            handovers.append(seconds_to_confirm(follower, began))
            leader = cluster.await_in_sync()

        follower = cluster.followers(leader)[0]
        follower.wipe()
        began = time.monotonic()
        follower.start()
        cluster.await_in_sync(600)
        copied = time.monotonic() - began
        totals = leader.api("overview")["queue_totals"]
    if (totals["messages_ready"], totals["messages_scheduled"]) != (count, count):
        raise Failure(f"the cluster holds {totals}")
    yield Row(f"Confirming after a kill, {2 * count:,} stored; worst", max(kills), "s", at_most=5)
    yield Row("The same; median", statistics.median(kills), "s")
    yield Row("Confirming after a handover; worst", max(handovers), "s", at_most=1)
    yield Row("Until a wiped node is in sync", copied, "s")


@scenario("cluster-busy", "Changes of leader in ten minutes at 20,000 messages a second")
def busy(lab: Lab) -> Iterator[Row]:
    seconds = lab.scaled(600)
    with lab.three_nodes() as (_, leader):
        epoch = leader.api("cluster")["epoch"]
        figures = leader.bench(
            f"latency --persistent --size 1KiB --rate 20000 --duration {seconds}s"
        )
        changes = leader.api("cluster")["epoch"] - epoch
    yield Row(f"Changes of leader in {seconds} s", changes, "times", at_most=0)
    yield Row("p99 time to a confirm meanwhile", figures["confirm_p99_ms"], "ms")
