"""Runs etcd and three nodes on loopback, until it is interrupted."""

import contextlib
import signal
import sys
import time

from harness.brokers import ROOT
from harness.cluster import Cluster, Etcd
from harness.processes import Failure

PORTS = [port + node for node in range(3) for port in (5672, 15672, 25672)]


def run(flags: list[str]) -> None:
    directory = ROOT / "build/cluster/dev"
    directory.mkdir(parents=True, exist_ok=True)
    with (
        Etcd(directory).start() as etcd,
        Cluster(directory, etcd, flags=flags, ports=PORTS) as nodes,
    ):
        leader = nodes.start()
        print(f"etcd {etcd.urls}; data and logs in {directory}")
        for node in nodes.nodes:
            assert node.process
            role = "leader" if node is leader else "follower"
            print(
                f"{node.name}  {role:8}  pid {node.process.child.pid}  {node.url}  {node.api_url}"
            )
        print(
            "Kill any of them; it is started again after ten seconds. Ctrl-C stops all.", flush=True
        )
        while True:
            stopped = [node for node in nodes.nodes if not node.running()]
            time.sleep(10 if stopped else 0.5)
            for node in stopped:
                print(f"starting {node.name} again", flush=True)
                node.start()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            run(sys.argv[1:])
    except Failure as failure:
        sys.exit(f"cluster: {failure}")
