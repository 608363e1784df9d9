"""Makes a scenario of an incident: runs it on each broker, and reports what the bystander saw."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass

from harness import stages
from harness.lab import SCENARIOS, Lab, Scenario
from harness.processes import Failure
from harness.rows import Row
from harness.scene import Outcome, Scene

WAIT_MS, LATENESS_MS, MEMORY_RATIO = 10, 20, 1.25

Play = Callable[[Scene], None]


@dataclass
class Incident:
    """Decorates a function that sets a scene up, and then acts within `scene.incident`."""

    name: str
    summary: str
    rabbitmq_share: float | None = None  # Of the size; None if RabbitMQ cannot do this work.
    clustered: bool = False
    memory_mib: int = 128
    disk_mib: Callable[[Lab], int] | None = None
    flags: tuple[str, ...] = ()

    def __call__(self, play: Play) -> Play:
        group = play.__module__.rpartition(".")[2]
        SCENARIOS.append(Scenario(self.name, group, self.summary, lambda lab: self.rows(lab, play)))
        return play

    def waybill(self, lab: Lab) -> AbstractContextManager[Scene]:
        flags = ["--memory-max", f"{self.memory_mib}MiB", *self.flags]
        if self.clustered:
            return stages.waybill_cluster(lab, flags)
        return stages.lone_waybill(lab, flags, self.disk_mib(lab) if self.disk_mib else None)

    def on_rabbitmq(self, lab: Lab, play: Play) -> Outcome | None:
        if self.rabbitmq_share is None or (server := lab.rabbitmq_server()) is None:
            return None
        try:
            with stages.rabbitmq(lab, server, self.rabbitmq_share, self.clustered) as scene:
                play(scene)
        except (Failure, OSError, subprocess.SubprocessError) as error:
            return Outcome(self.summary, failure=str(error))
        return scene.outcome

    def rows(self, lab: Lab, play: Play) -> Iterator[Row]:
        if self.disk_mib and not stages.can_have_small_disk(lab):
            yield Row(f"**{self.summary}**", remark="not run: `unshare` cannot mount a tmpfs here")
            return
        with self.waybill(lab) as scene:
            play(scene)
        outcome = scene.outcome
        yield Row(f"**{outcome.title}**")
        yield from wait_rows(outcome, self.on_rabbitmq(lab, play))
        work = f"Peak memory, against {self.memory_mib} MiB"
        yield Row(work, outcome.memory_mib / self.memory_mib, "x", at_most=MEMORY_RATIO)
        if outcome.leader_changes is not None:
            yield Row("Changes of leader", outcome.leader_changes, "times", at_most=0)
        yield Row("Refused by name", remark=outcome.refusal or "no")
        yield from outcome.rows
        failures = [f"the bystander failed: {failure}" for failure in outcome.waits.failures]
        if outcome.failure or failures:
            raise Failure("; ".join(filter(None, [outcome.failure, *failures])))


def wait_rows(outcome: Outcome, peer: Outcome | None) -> Iterator[Row]:
    ours, theirs = outcome.waits, None
    if peer and (trouble := peer.failure or peer.refusal or "; ".join(peer.waits.failures)):
        yield Row(f"RabbitMQ: {peer.title}", remark=f"did not finish: {trouble.splitlines()[0]}")
    elif peer:
        theirs = peer.waits
        if peer.title != outcome.title:
            yield Row(f"RabbitMQ: {peer.title}", remark="a smaller size")
    yield Row(
        "Longest wait for a confirm, in core time", ours.confirms.core_ms, "ms", at_most=WAIT_MS
    )
    yield Row(
        "The same by the clock",
        ours.confirms.clock_ms,
        "ms",
        theirs.confirms.clock_ms if theirs else None,
    )
    yield Row(
        "Longest wait that needs no disk, in core time", ours.answers.core_ms, "ms", at_most=WAIT_MS
    )
    yield Row("Latest timer, in core time", ours.timers.core_ms, "ms", at_most=LATENESS_MS)
    yield Row(
        "The same by the clock",
        ours.timers.clock_ms,
        "ms",
        theirs.timers.clock_ms if theirs else None,
    )
