"""The relay and the inbox, with 256-byte bodies and each database's default settings."""

import contextlib
import functools
import statistics
import subprocess
import tempfile
from collections.abc import Iterator

from harness.brokers import ROOT
from harness.databases import served
from harness.lab import Lab, scenario
from harness.processes import Failure
from harness.rows import Row

NAMES = {"postgresql": "PostgreSQL", "mysql": "MariaDB", "sqlite": "SQLite"}


@functools.cache
def build() -> None:
    for command in (
        "tools/install-packages test",
        "cmake --preset test",
        "cmake --build build --target outbox_bench",
    ):
        subprocess.run(command.split(), cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


@contextlib.contextmanager
def empty_database(lab: Lab, dialect: str) -> Iterator[str]:
    build()
    if dialect == "sqlite":
        with tempfile.TemporaryDirectory(dir=lab.directory) as directory:
            yield f"sqlite:{directory}/bench.db"
        return
    with served(dialect) as url:
        yield url


def once(lab: Lab, measure: str, database: str, count: int) -> float:
    with lab.waybill() as broker:
        command = [str(ROOT / "build/outbox_bench"), measure, database, broker.url, str(count)]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise Failure(f"outbox_bench {measure} exited with {done.returncode}")
    return float(done.stdout)


def median(lab: Lab, measure: str, database: str, count: int) -> float:
    return statistics.median(once(lab, measure, database, count) for _ in range(lab.runs))


def latency(lab: Lab, database: str, title: str, measure: str = "latency") -> Row:
    p99 = median(lab, measure, database, round(lab.seconds * 1000))
    return Row(f"{title}: commit to consumer, 1,000/s, p99", p99, "ms", at_most=10)


def speed(lab: Lab, dialect: str) -> Iterator[Row]:
    name, backlog, targeted = NAMES[dialect], lab.scaled(100_000), dialect == "postgresql"
    with empty_database(lab, dialect) as database:
        yield latency(lab, database, name)
        quiet = median(lab, "latency-quiet", database, 20)
        yield Row("  slowest of 20 rows a second apart", quiet, "ms", at_most=10)
        yield Row(
            "  the database's CPU while idle", median(lab, "idle", database, 5), "% of a core"
        )
        loop = median(lab, "loop", database, lab.scaled(2_000))
        yield Row(f"{name}: publish-confirm-update loop", loop, "/s")
        alone = median(lab, "alone", database, backlog)
        yield Row(f"{name}: reading and marking, no broker", alone, "/s")
        drain = median(lab, "drain", database, backlog)
        yield Row(f"{name}: relay drains a backlog", drain, "/s")
        yield Row("  against the loop", drain / loop, "x", at_least=20 if targeted else None)
        yield Row("  against no broker", drain / alone, "x", at_least=0.5 if targeted else None)
        yield Row("  with 1,000 ordering keys", median(lab, "drain-keyed", database, backlog), "/s")
        yield Row(f"{name}: inbox, one worker", median(lab, "inbox", database, 2_000), "/s")
        receipts = median(lab, "receipts", database, lab.scaled(10_000))
        yield Row(f"{name}: the checker records receipts", receipts, "/s")
        held = once(lab, "hold", database, backlog)
        yield Row(f"{name}: a row beyond {backlog:,} newly held", held, "ms")
        yield latency(lab, database, f"  with {backlog:,} held")
    if dialect != "sqlite":
        with empty_database(lab, dialect) as database:
            yield latency(lab, database, f"{name} under an old snapshot", "latency-snapshot")


def history(lab: Lab, dialect: str) -> Iterator[Row]:
    name, backlog, sent = NAMES[dialect], lab.scaled(100_000), lab.scaled(10_000_000)
    with empty_database(lab, dialect) as database:
        yield Row(f"{name}: drain, new table", median(lab, "drain", database, backlog), "/s")
        once(lab, "history", database, sent)
        title = f"  {sent:,} sent rows"
        yield Row(f"{title}: drain", median(lab, "drain", database, backlog), "/s")
        yield latency(lab, database, title)


for each, label in NAMES.items():
    scenario(each, f"The relay's latency and drain rate on {label}")(
        functools.update_wrapper(functools.partial(speed, dialect=each), speed)
    )
    scenario(f"{each}-10m", f"The same with ten million sent rows in {label}")(
        functools.update_wrapper(functools.partial(history, dialect=each), history)
    )
