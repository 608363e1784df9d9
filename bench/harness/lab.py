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
from typing import TypeVar

from harness.brokers import (
    BINARY,
    Broker,
    Certificate,
    Figures,
    Waybill,
    install_rabbitmq,
    preloading,
    run_rabbitmq,
    run_rabbitmq_nodes,
)
from harness.cluster import Cluster, Etcd, Node
from harness.programs import build_slow_disk
from harness.rows import Row

Side = TypeVar("Side")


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
    def milliseconds(self) -> int:
        return round(self.seconds * 1000)

    @property
    def timed(self) -> str:
        """The argument that bounds a run by time."""
        return f"--duration {self.milliseconds}ms"

    @contextlib.contextmanager
    def waybill(self, tls: bool = False, preload: Path | None = None) -> Iterator[Waybill]:
        """A running broker with an empty data directory."""
        with tempfile.TemporaryDirectory(dir=self.directory) as directory:
            flags = shlex.split(self.serve_flags)
            broker = Waybill(Path(directory), flags, self.certificate if tls else None, self.binary)
            broker.variables = preloading(preload)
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

    def peer_median(self, arguments: str, figure: str = "rate") -> float | None:
        """None if there is no RabbitMQ to compare with."""
        peer = self.peers.get(False)
        return self.median(peer, arguments, figure) if peer else None

    def median(self, broker: Broker, arguments: str, figure: str = "rate") -> float:
        return statistics.median(broker.bench(arguments)[figure] for _ in range(self.runs))

    def by_turns(
        self, run: Callable[[Side], Sequence[float]], ours: Side, theirs: Side | None
    ) -> tuple[list[float], Sequence[float | None]]:
        """The median of each figure, for each side. Runs alternate, as a machine's speed drifts."""
        sides = [ours] if theirs is None else [ours, theirs]
        rounds = [[run(side) for side in sides] for _ in range(self.runs)]
        own, *other = (
            [statistics.median(figure) for figure in zip(*runs, strict=True)]
            for runs in zip(*rounds, strict=True)
        )
        return own, other[0] if other else [None] * len(own)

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
        """Started at the first use."""
        if self.alone:
            return {}
        if (server := self.rabbitmq_server()) is None:
            peers = {False: Broker(str(self.rabbitmq))}
        else:
            home = Path(tempfile.mkdtemp(dir=self.directory))
            peers = self.cleanup.enter_context(run_rabbitmq(server, home, self.certificate))
        warm_up(peers[False])
        return peers

    @functools.cached_property
    def slow_disk(self) -> Path:
        """The library that makes syncs slow."""
        return build_slow_disk(self.directory)

    @functools.cached_property
    def slow_peer(self) -> Broker | None:
        """A second RabbitMQ, with that library."""
        if (server := self.rabbitmq_server()) is None:
            return None
        home = Path(tempfile.mkdtemp(dir=self.directory))
        nodes = run_rabbitmq_nodes(server, home, [""], preload=self.slow_disk)
        (peer,) = self.cleanup.enter_context(nodes)
        warm_up(peer)
        return peer


def warm_up(rabbitmq: Broker) -> None:
    """Erlang loads its code on demand."""
    for queue_type in ("classic", "quorum"):
        rabbitmq.bench(f"--count 20000 --window 1000 --queue-type {queue_type}")


Measure = Callable[[Lab], Iterator[Row]]


@dataclass
class Scenario:
    name: str
    group: str
    summary: str
    measure: Measure
    peer: str = "RabbitMQ"  # Whose figures stand beside Waybill's.


SCENARIOS: list[Scenario] = []


def scenario(
    name: str, summary: str, peer: str = "RabbitMQ", group: str = ""
) -> Callable[[Measure], Measure]:
    """Registers a generator of rows, by default in the group that its file's name gives."""

    def register(measure: Measure) -> Measure:
        module = group or measure.__module__
        SCENARIOS.append(Scenario(name, module.rpartition(".")[2], summary, measure, peer))
        return measure

    return register
