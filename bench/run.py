"""Measures Waybill beside RabbitMQ on loopback, and prints a Markdown table of the results."""

import argparse
import dataclasses
import importlib
import itertools
import json
import pkgutil
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import scenarios
from harness import baseline, chart
from harness.brokers import ROOT
from harness.lab import SCENARIOS, Lab, Scenario
from harness.processes import Failure
from harness.rows import Row, heading

HEADLINE = "throughput"


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError(text)
    return float(text)


def program(text: str) -> Path:
    if (found := shutil.which(text)) is None:
        raise argparse.ArgumentTypeError(f"'{text}' is not a program")
    return Path(found).resolve()


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = made.add_argument
    add(
        "names", nargs="*", metavar="NAME", help=f"a scenario, a group or all (default: {HEADLINE})"
    )
    add("--list", action="store_true", help="show the groups and their scenarios")
    add("--runs", type=int, choices=range(1, 100), default=3, metavar="N", help="for each median")
    add("--seconds", type=positive, default=3, help="the length of a timed run (default: 3)")
    add("--scale", type=positive, default=1, help="multiplies every count, such as 0.1")
    add("--alone", action="store_true", help="leave RabbitMQ, NATS and the relay out")
    add("--rabbitmq", metavar="PATH|URL", help="a rabbitmq-server to start, or an amqp:// URL")
    add("--beside", type=program, metavar="BINARY", help="another Waybill, in place of RabbitMQ")
    add("--serve", default="", metavar="'FLAGS'", help="further options for waybill serve")
    add("--directory", type=Path, default=ROOT / "build/bench", help="for data and results.json")
    add("--chart", type=Path, metavar="SVG", help=f"draw the latest {HEADLINE} results")
    return made


def choose(names: list[str]) -> list[Scenario]:
    for name in names:
        if not any(name in (s.name, s.group, "all") for s in SCENARIOS):
            parser().error(f"there is no scenario or group '{name}'; see --list")
    return [s for s in SCENARIOS if {s.name, s.group, "all"} & set(names)]


def load_results(file: Path) -> dict[str, list[Row]]:
    saved = json.loads(file.read_text()) if file.exists() else {}
    return {name: [Row(**row) for row in rows] for name, rows in saved.items()}


def measure(chosen: Scenario, lab: Lab, other: Path | None, results_file: Path) -> bool:
    rows = []
    try:
        for row in baseline.beside(chosen, lab, other) if other else chosen.measure(lab):
            print(row.markdown(), flush=True)
            rows.append(row)
    except (Failure, OSError, subprocess.SubprocessError) as error:
        print(f"bench: {chosen.name} failed: {error}", file=sys.stderr)
        return False
    results = load_results(results_file) | {chosen.name: rows}
    results_file.write_text(json.dumps(results, default=dataclasses.asdict, indent=1))
    return True


def measure_all(chosen: list[Scenario], options: argparse.Namespace, results_file: Path) -> bool:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory(dir=options.directory) as directory:
        lab = Lab(
            directory=Path(directory).resolve(),
            runs=options.runs,
            seconds=options.seconds,
            scale=options.scale,
            alone=options.alone,
            rabbitmq=options.rabbitmq,
            serve_flags=options.serve,
        )
        with lab.cleanup:
            outcomes: list[bool] = []
            tables = itertools.groupby(chosen, lambda s: "Baseline" if options.beside else s.peer)
            for peer, table in tables:
                print(("\n" if outcomes else "") + heading(peer), flush=True)
                outcomes += [measure(one, lab, options.beside, results_file) for one in table]
    return all(outcomes)


def main() -> int:
    options = parser().parse_args()
    if options.beside and (options.chart or options.rabbitmq):
        parser().error("--beside leaves RabbitMQ out, so it cannot go with --chart or --rabbitmq")
    modules = [module.name for module in pkgutil.iter_modules(scenarios.__path__)]
    for module in sorted(modules, key=lambda name: name != HEADLINE):
        importlib.import_module(f"scenarios.{module}")
    if options.list:
        for one in SCENARIOS:
            print(f"{one.group:<12}{one.name:<21}{one.summary}")
        return 0

    options.directory.mkdir(parents=True, exist_ok=True)
    results_file = options.directory / ("beside.json" if options.beside else "results.json")
    chosen = choose(options.names or ([] if options.chart else [HEADLINE]))
    succeeded = not chosen or measure_all(chosen, options, results_file)
    if options.chart:
        results = load_results(results_file)
        rows = [row for one in choose([HEADLINE]) for row in results.get(one.name, [])]
        if not any(row.peer for row in rows):
            sys.exit(f"bench: there is nothing to draw; run {HEADLINE} beside RabbitMQ first")
        options.chart.write_text(chart.svg(rows))
    return 0 if succeeded else 1


if __name__ == "__main__":
    # The brokers are in process groups of their own, and are stopped by unwinding.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")
