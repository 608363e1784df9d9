"""Transient messages beside core NATS: one publisher, one subscriber."""

import contextlib
from collections.abc import Iterator

from harness.lab import Lab, scenario
from harness.ports import free_port
from harness.processes import Process
from harness.programs import install_nats
from harness.rows import Row
from harness.workloads import compare_with_plain


@contextlib.contextmanager
def run_nats(lab: Lab) -> Iterator[str]:
    """Gives its port."""
    port = free_port()
    command = [str(install_nats()), "--addr", "127.0.0.1", "--port", str(port)]
    with Process(command, lab.directory / "nats.log") as server:
        server.await_port(port)
        yield str(port)


def add(name: str, work: str, size: int, target: float) -> None:
    @scenario(name, f"{work}, beside NATS", "NATS")
    def measure(lab: Lab) -> Iterator[Row]:
        with contextlib.nullcontext() if lab.alone else run_nats(lab) as port:
            yield compare_with_plain(lab, work, size, port, target)


add("nats-16", "Transient, 16 B", 16, 2)
add("nats-1k", "Transient, 1 KiB", 1024, 1.6)
add("nats-64k", "Transient, 64 KiB", 65_536, 1.3)
