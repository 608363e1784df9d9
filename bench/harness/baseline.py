"""Runs a scenario on two builds of Waybill in turn, so that both meet the same machine."""

import dataclasses
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness.lab import Lab, Scenario
from harness.rows import Row

WITHIN_A_TENTH = 0.9

# A row's work, and how many rows of that scenario had the same before it.
RowKey = tuple[str, int]


def keyed(rows: Iterator[Row]) -> Iterator[tuple[RowKey, Row]]:
    seen: Counter[str] = Counter()
    for row in rows:
        yield (row.work, seen[row.work]), row
        seen[row.work] += 1


def median(rows: list[Row]) -> float | None:
    values = [row.value for row in rows if row.value is not None]
    return statistics.median(values) if values else None


def beside(chosen: Scenario, lab: Lab, baseline: Path) -> Iterator[Row]:
    """Each figure is the median of `lab.runs` rounds. The build that goes first alternates."""
    ours: dict[RowKey, list[Row]] = defaultdict(list)
    theirs: dict[RowKey, list[Row]] = defaultdict(list)
    turns = [(lab.binary, ours), (baseline, theirs)]
    for _ in range(lab.runs):
        for binary, results in turns:
            once = dataclasses.replace(lab, binary=binary, runs=1, alone=True)
            for key, row in keyed(chosen.measure(once)):
                results[key].append(row)
        turns.reverse()
    for key, rows in ours.items():
        row = dataclasses.replace(rows[0], value=median(rows), peer=median(theirs[key]))
        row.times_better = WITHIN_A_TENTH if row.unit == "/s" else None
        yield row
