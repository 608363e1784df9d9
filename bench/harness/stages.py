"""Starts the brokers that an incident needs, each time afresh, and gives a scene on them."""

import contextlib
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from harness.brokers import run_rabbitmq_cluster, run_rabbitmq_nodes
from harness.cluster import Host, Node
from harness.lab import Lab
from harness.ports import free_ports
from harness.processes import Process
from harness.scene import Scene


def small_disk(directory: Path, size_mib: int) -> list[str]:
    """Runs the command that follows with a file system over `directory`, which only it sees."""
    mount = 'mount -t tmpfs -o "size=$0" tmpfs "$1" && shift && exec "$@"'
    return [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        mount,
        f"{size_mib}m",
        str(directory),
    ]


def can_have_small_disk(lab: Lab) -> bool:
    with contextlib.suppress(FileNotFoundError):
        command = [*small_disk(lab.directory, 1), "true"]
        return subprocess.run(command, capture_output=True).returncode == 0
    return False


def scene_on(node: Node, lab: Lab) -> Scene:
    metrics = (node.http_port, "/metrics")
    return Scene(node.amqp_port, node.http_port, metrics, lab.scale, lab.seconds / 3, node=node)


@contextlib.contextmanager
def lone_waybill(lab: Lab, flags: Sequence[str], disk_mib: int | None = None) -> Iterator[Scene]:
    with tempfile.TemporaryDirectory(dir=lab.directory) as directory:
        disk = Path(directory, "disk")
        disk.mkdir()
        node = Node(Host(), disk / "data", free_ports(3), [], lab.binary)
        enter = small_disk(disk, disk_mib) if disk_mib else []
        command = [*enter, *node.alone, *flags, *shlex.split(lab.serve_flags)]
        with Process(command, Path(directory, "waybill.log")) as node.process:
            node.process.await_port(node.amqp_port)
            node.process.await_port(node.http_port)
            with scene_on(node, lab) as scene:
                yield scene


@contextlib.contextmanager
def waybill_cluster(lab: Lab, flags: Sequence[str]) -> Iterator[Scene]:
    with lab.three_nodes(flags) as (cluster, leader), scene_on(leader, lab) as scene:
        scene.cluster = cluster
        yield scene


@contextlib.contextmanager
def rabbitmq(lab: Lab, server: Path, share: float, clustered: bool) -> Iterator[Scene]:
    """A lone node has classic queues and the HTTP plugins. A cluster has quorum queues."""
    http_port, metrics_port = free_ports(2)
    settings = "".join(
        f"{plugin}.tcp.ip = 127.0.0.1\n{plugin}.tcp.port = {port}\n"
        for plugin, port in (("management", http_port), ("prometheus", metrics_port))
    )
    plugins = ["rabbitmq_management", "rabbitmq_prometheus"]
    with contextlib.ExitStack() as running:
        home = Path(running.enter_context(tempfile.TemporaryDirectory(dir=lab.directory)))
        if clustered:
            broker = running.enter_context(run_rabbitmq_cluster(server, home))
        else:
            (broker,) = running.enter_context(run_rabbitmq_nodes(server, home, [settings], plugins))
        queue_type = "quorum" if clustered else "classic"
        broker.bench(f"--count 20000 --persistent --window 1000 --queue-type {queue_type}")
        port = urlsplit(broker.url).port
        assert port
        metrics = (metrics_port, "/metrics/per-object")
        with Scene(
            port, http_port, metrics, lab.scale * share, lab.seconds / 3, queue_type
        ) as scene:
            yield scene
