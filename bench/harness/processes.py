"""Child processes on loopback, and what the kernel says of them."""

import contextlib
import os
import signal
import socket
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

MIB = 1 << 20


class Failure(Exception):
    """A scenario cannot give a figure that means anything."""


def seconds_of(action: Callable[[], object], times: int = 1) -> float:
    """The median."""
    took = []
    for _ in range(times):
        start = time.monotonic()
        action()
        took.append(time.monotonic() - start)
    return statistics.median(took)


def wait_until(condition: Callable[[], bool], seconds: float, every: float = 0.1) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(every)
    return True


class Process:
    """A server in a process group of its own, which is killed on leaving a `with`."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, variables: Mapping[str, str] | None = None
    ) -> None:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("WAYBILL_")}
        self.log = log
        with log.open("ab") as output:
            self.child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**inherited, **(variables or {})},
                start_new_session=True,
            )

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_error: object) -> None:
        self.stop(signal.SIGKILL)

    def stop(self, how: signal.Signals) -> None:
        if self.child.poll() is None:
            os.killpg(self.child.pid, how)
        self.child.wait(120)

    def await_port(self, port: int) -> None:
        def listening() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_until(lambda: self.child.poll() is not None or listening(), 120, every=0.002)
        if not listening():
            raise Failure(f"a server did not start:\n{self.log.read_text()[-2000:]}")

    def anonymous_mib(self) -> float:
        """Memory that the kernel cannot take back, unlike the page cache."""
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.partition("RssAnon:")[2].split()[0]) / 1024

    def cpu_seconds(self) -> float:
        """Of every thread in its process group, since a script may have started the server."""
        total = 0.0
        for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
            with contextlib.suppress(OSError):
                if os.getpgid(pid) == self.child.pid:
                    total += time.clock_gettime(~pid << 3 | 2)  # As clock_getcpuclockid gives.
        return total

    def written_bytes(self) -> int:
        """What it has passed to `write` and its kin, which leaves out what it sends to sockets."""
        return int(Path(f"/proc/{self.child.pid}/io").read_text().partition("wchar:")[2].split()[0])

    @contextlib.contextmanager
    def sampling_memory(self) -> Iterator[list[float]]:
        """Fills the list with `anonymous_mib` every 20 ms, and once more at the end."""
        samples: list[float] = []
        finished = threading.Event()

        def sample() -> None:
            while not finished.wait(0.02) and self.child.poll() is None:
                samples.append(self.anonymous_mib())

        sampler = threading.Thread(target=sample)
        sampler.start()
        try:
            yield samples
        finally:
            finished.set()
            sampler.join()
        samples.append(self.anonymous_mib())

    @contextlib.contextmanager
    def counting_cpu(self) -> Iterator[list[int]]:
        """At the end, the list holds the nanoseconds for which each thread ran meanwhile."""

        def by_thread() -> dict[Path, int]:
            files = Path(f"/proc/{self.child.pid}/task").glob("*/schedstat")
            return {file: int(file.read_text().split()[0]) for file in files}

        spent: list[int] = []
        before = by_thread()
        yield spent
        spent.extend(total - before.get(thread, 0) for thread, total in by_thread().items())
