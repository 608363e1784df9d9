"""What a scenario is given, and how it makes itself known."""

import contextlib
import functools
import shlex
import signal
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.brokers import (
    BINARY,
    Broker,
    Certificate,
    Figures,
    Waybill,
    install_rabbitmq,
    run_rabbitmq,
)
from harness.cluster import Cluster, Etcd, Node
from harness.rows import Row


@dataclass
class Lab:
    directory: Path
    runs: int
    seconds: float
    scale: float
    alone: bool
    rabbitmq: str | None
    serve_flags: str
    binary: Path = BINARY  # Serves. The load always comes from BINARY.
    cleanup: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def scaled(self, count: int) -> int:
        return max(round(count * self.scale), 10)

    @property
    def timed(self) -> str:
        """The argument that bounds a run by time."""
        return f"--duration {round(self.seconds * 1000)}ms"

    @contextlib.contextmanager
    def waybill(self, tls: bool = False) -> Iterator[Waybill]:
        """A running broker with an empty data directory."""
        with tempfile.TemporaryDirectory(dir=self.directory) as directory:
            flags = shlex.split(self.serve_flags)
            broker = Waybill(Path(directory), flags, self.certificate if tls else None, self.binary)
            try:
                broker.start()
                yield broker
            finally:
                broker.process.stop(signal.SIGKILL)

    @contextlib.contextmanager
    def three_nodes(self, flags: Sequence[str] = ()) -> Iterator[tuple[Cluster, Node]]:
        """A running cluster, and its leader."""
        flags = [*flags, *shlex.split(self.serve_flags)]
        with (
            tempfile.TemporaryDirectory(dir=self.directory) as directory,
            Etcd(Path(directory)).start() as etcd,
            Cluster(Path(directory), etcd, flags=flags, binary=self.binary) as cluster,
        ):
            yield cluster, cluster.start()

    def on_fresh_brokers(self, arguments: str) -> list[Figures]:
        """All runs but one, for work that leaves its broker full. The caller makes the last."""
        figures = []
        for _ in range(self.runs - 1):
            with self.waybill() as broker:
                figures.append(broker.bench(arguments))
        return figures

    def peer_median(self, arguments: str, figure: str = "rate", tls: bool = False) -> float | None:
        """None if there is no RabbitMQ to compare with."""
        peer = self.peers.get(tls)
        return self.median(peer, arguments, figure, tls) if peer else None

    def median(
        self, broker: Broker, arguments: str, figure: str = "rate", tls: bool = False
    ) -> float:
        if tls:
            arguments += f" --ca-file {shlex.quote(str(self.certificate.file))}"
        return statistics.median(broker.bench(arguments)[figure] for _ in range(self.runs))

    def rabbitmq_server(self) -> Path | None:
        """None if RabbitMQ is left out, or runs already."""
        if self.alone or (self.rabbitmq or "").startswith("amqp://"):
            return None
        return Path(self.rabbitmq).absolute() if self.rabbitmq else install_rabbitmq()

    @functools.cached_property
    def certificate(self) -> Certificate:
        return Certificate.create(self.directory)

    @functools.cached_property
    def peers(self) -> dict[bool, Broker]:
        """Started at the first use, and warmed up, since Erlang loads its code on demand."""
        if self.alone:
            return {}
        if (server := self.rabbitmq_server()) is None:
            peers = {False: Broker(str(self.rabbitmq))}
        else:
            home = Path(tempfile.mkdtemp(dir=self.directory))
            peers = self.cleanup.enter_context(run_rabbitmq(server, home, self.certificate))
        for queue_type in ("classic", "quorum"):
            peers[False].bench(f"--count 20000 --window 1000 --queue-type {queue_type}")
        return peers


Measure = Callable[[Lab], Iterator[Row]]


@dataclass
class Scenario:
    name: str
    group: str
    summary: str
    measure: Measure


SCENARIOS: list[Scenario] = []


def scenario(name: str, summary: str) -> Callable[[Measure], Measure]:
    """Registers a generator of rows, in the group that its file's name gives."""

    def register(measure: Measure) -> Measure:
        SCENARIOS.append(Scenario(name, measure.__module__.rpartition(".")[2], summary, measure))
        return measure

    return register
