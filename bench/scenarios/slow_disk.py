"""Durable messages of 16 B when every sync takes 2 ms longer."""

import ctypes
import os
import tempfile
from collections.abc import Iterator

from harness.brokers import Broker, Waybill
from harness.lab import Lab, scenario
from harness.processes import seconds_of
from harness.rows import Row
from harness.workloads import QUORUM


def seconds_to_sync(lab: Lab) -> float:
    """For a small overwrite, which is the least that a confirm can wait for."""
    library = ctypes.CDLL(str(lab.slow_disk))
    with tempfile.TemporaryFile(dir=lab.directory) as file:

        def overwrite() -> None:
            os.pwrite(file.fileno(), os.urandom(64), 0)
            if library.fdatasync(file.fileno()) != 0:
                raise OSError(f"cannot sync a file in {lab.directory}")

        return seconds_of(overwrite, times=51)


def add(name: str, work: str, producers: int, window: int, share: float) -> None:
    arguments = f"{QUORUM} --producers {producers} --window {window} --ack-every 1"
    unconfirmed = producers * window

    @scenario(name, f"2 ms syncs, {work}")
    def measure(lab: Lab) -> Iterator[Row]:
        def run(broker: Broker) -> tuple[float, float, float]:
            syncs = broker.syncs if isinstance(broker, Waybill) else lambda: 0
            limit = unconfirmed / seconds_to_sync(lab)
            before = syncs()
            figures = broker.bench(f"{arguments} {lab.timed}")
            windows = figures["published"] / unconfirmed
            return figures["rate"], 100 * figures["rate"] / limit, (syncs() - before) / windows

        peer = lab.slow_peer
        with lab.waybill(preload=lab.slow_disk) as broker:
            ours, theirs = lab.by_turns(run, broker, peer)
        yield Row(f"2 ms syncs, {work}", ours[0], "/s", theirs[0])
        yield Row(
            "  share of the limit, one sync a window", ours[1], "%", theirs[1], at_least=share
        )
        yield Row("  syncs for each window", ours[2], "syncs")


add("slow-1", "1 unconfirmed", 1, 1, 90)
add("slow-100", "100 unconfirmed", 1, 100, 85)
add("slow-1000", "1,000 unconfirmed", 1, 1000, 80)
add("slow-connections", "200 connections that await each confirm", 200, 1, 80)
