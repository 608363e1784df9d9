"""A client that has nothing to do with an incident, and times how long it is kept waiting.

It runs in a process of its own, so that the load does not share its interpreter.
"""

import contextlib
import dataclasses
import json
import math
import os
import select
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness import amqp
from harness.processes import Failure

REQUEST_EVERY, TIMER_EVERY = 0.002, 0.1  # seconds
GRACE = 5.0  # How many seconds an answer that is still owed at the end is waited for.
QUEUE, TIMERS, TTL_QUEUE = "bystander", "bystander.timers", "bystander.ttl"


@dataclass
class Moment:
    """Three clocks, in seconds."""

    clock: float
    core: float  # For how long the broker's core thread has run.
    unscheduled: float  # For how long the bystander has waited for a CPU.


class Clocks:
    def __init__(self, pid: int | None) -> None:
        self._own = os.open("/proc/self/schedstat", os.O_RDONLY)
        self._core = os.open(f"/proc/{pid}/task/{pid}/schedstat", os.O_RDONLY) if pid else None
        self._core_seconds = 0.0

    def now(self) -> Moment:
        if self._core is not None:
            with contextlib.suppress(ProcessLookupError):
                self._core_seconds = int(os.pread(self._core, 100, 0).split()[0]) / 1e9
        unscheduled = int(os.pread(self._own, 100, 0).split()[1]) / 1e9
        return Moment(time.monotonic(), self._core_seconds, unscheduled)


@dataclass
class Longest:
    """The longest of some waits, by each measure."""

    count: int = 0
    clock_ms: float = 0
    core_ms: float = 0

    def add(self, start: Moment, end: Moment) -> None:
        clock = end.clock - start.clock - (end.unscheduled - start.unscheduled)
        # The core cannot have run for longer than the broker kept the bystander waiting.
        core = min(end.core - start.core, clock)
        self.count += 1
        self.clock_ms = max(self.clock_ms, clock * 1000)
        self.core_ms = max(self.core_ms, core * 1000)


@dataclass
class Waits:
    confirms: Longest = field(default_factory=Longest)
    answers: Longest = field(default_factory=Longest)
    timers: Longest = field(default_factory=Longest)
    failures: list[str] = field(default_factory=list)


class Requests:
    """Sends one request at a time, every 2 ms unless the last is still unanswered."""

    def __init__(
        self, client: amqp.Client, request: bytes, answer: amqp.Method, waits: Longest
    ) -> None:
        self.client, self._request, self._answer, self._waits = client, request, answer, waits
        self._sent: Moment | None = None
        self._next = 0.0
        client.call(request, answer)

    def step(self, clocks: Clocks, sending: bool) -> float:
        """Returns when it next has something to do."""
        if sending and self._sent is None and time.monotonic() >= self._next:
            self._sent = clocks.now()
            self._next = self._sent.clock + REQUEST_EVERY
            self.client.send(self._request)
        return self._next if sending and self._sent is None else math.inf

    def take(self, frame: amqp.Frame, now: Moment) -> None:
        if frame.method == amqp.NACK:
            raise Failure("a publish was nacked")
        if frame.method == self._answer:
            self.end_waits(now)

    def waiting(self) -> bool:
        return self._sent is not None

    def end_waits(self, now: Moment) -> None:
        if self._sent:
            self._waits.add(self._sent, now)
        self._sent = None


class Timers:
    """Every 100 ms sets a timer for 100 ms later, and consumes it. Its body is its due time."""

    def __init__(self, client: amqp.Client, by_ttl: bool, waits: Longest) -> None:
        self.client, self._by_ttl, self._waits = client, by_ttl, waits
        self._pending: list[float] = []
        self._due: dict[float, Moment] = {}
        self._next = 0.0
        client.send(amqp.consume(TIMERS, auto_ack=True) + self._timer(0, 0))
        client.delivery()

    def _timer(self, due: float, delay_ms: int) -> bytes:
        body = f"due {due!r}".encode()
        if self._by_ttl:
            return amqp.Message(TTL_QUEUE, body, ttl_ms=delay_ms).encode()
        epoch_ms = round((due - time.monotonic() + time.time()) * 1000)
        return amqp.Message(TIMERS, body, headers={"x-opt-delivery-time": epoch_ms}).encode()

    def step(self, clocks: Clocks, sending: bool) -> float:
        now = time.monotonic()
        while self._pending and self._pending[0] <= now:
            due = self._pending.pop(0)
            self._due[due] = clocks.now()
        if sending and now >= self._next:
            # On a whole millisecond of the wall clock, which is all that the header can say.
            self._next = now + TIMER_EVERY - time.time() % 0.001
            self._pending.append(self._next)
            self.client.send(self._timer(self._next, round(TIMER_EVERY * 1000)))
        return min([*self._pending, self._next if sending else math.inf])

    def take(self, frame: amqp.Frame, now: Moment) -> None:
        if frame.method is None and frame.payload.startswith(b"due "):
            due = float(frame.payload[4:])
            if due in self._pending:
                self._pending.remove(due)
            self._waits.add(self._due.pop(due, now), now)

    def waiting(self) -> bool:
        return bool(self._pending or self._due)

    def end_waits(self, now: Moment) -> None:
        for since in self._due.values():
            self._waits.add(since, now)


def connect(port: int, by_ttl: bool, queue_type: str, waits: Waits) -> list[Requests | Timers]:
    """Each kind of wait has a connection of its own, and has been through it once."""
    publisher = amqp.Client(port)
    typed = {"x-queue-type": queue_type}
    to_timers = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": TIMERS}
    publisher.send(amqp.declare(QUEUE, {**typed, "x-max-length": 1}) + amqp.declare(TIMERS, typed))
    if by_ttl:
        publisher.send(amqp.declare(TTL_QUEUE, typed | to_timers))
    publisher.select_confirms()
    return [
        Requests(publisher, amqp.Message(QUEUE).encode(), amqp.ACK, waits.confirms),
        Requests(amqp.Client(port), amqp.qos(1), amqp.QOS_OK, waits.answers),
        Timers(amqp.Client(port), by_ttl, waits.timers),
    ]


def stand_by(probes: list[Requests | Timers], clocks: Clocks) -> None:
    """Until standard input ends, and then until nothing more is owed."""
    by_descriptor = {probe.client.socket.fileno(): probe for probe in probes}
    deadline = math.inf
    while (sending := deadline == math.inf) or any(probe.waiting() for probe in probes):
        if time.monotonic() > deadline:
            raise Failure(f"it was still waiting {GRACE:g} s after the end")
        wake = min(deadline, *(probe.step(clocks, sending) for probe in probes))
        watched = [*by_descriptor, *([0] if sending else [])]
        readable = select.select(watched, [], [], max(wake - time.monotonic(), 0))[0]
        now = clocks.now()
        for descriptor in readable:
            if (probe := by_descriptor.get(descriptor)) is None:
                deadline = now.clock + GRACE
                continue
            probe.client.receive()
            while frame := probe.client.take_frame():
                probe.take(frame, now)


def main(port: int, pid: int | None, queue_type: str) -> None:
    waits, clocks = Waits(), Clocks(pid)
    probes = connect(port, pid is None, queue_type, waits)
    # Without the right to go first, its waits for a CPU are still taken off by `Longest`.
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    print("ready", flush=True)
    os.read(0, 1)
    print("started", flush=True)
    try:
        stand_by(probes, clocks)
    except (Failure, OSError) as error:
        waits.failures.append(str(error))
        for probe in probes:
            probe.end_waits(clocks.now())
    print(json.dumps(dataclasses.asdict(waits)))


class Bystander:
    """Connects at once, and is silent until `start`. `pid` is Waybill's, or None for RabbitMQ."""

    def __init__(self, port: int, pid: int | None, queue_type: str) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-m", __name__, json.dumps([port, pid, queue_type])],
            cwd=Path(__file__).parents[1],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._expect(b"ready\n")

    def _expect(self, line: bytes) -> None:
        assert self._child.stdout
        if self._child.stdout.readline() != line:
            raise Failure("the bystander did not start")

    def start(self) -> None:
        assert self._child.stdin
        self._child.stdin.write(b"\n")
        self._expect(b"started\n")

    def stop(self) -> Waits:
        output = self._child.communicate(timeout=300)[0]
        if self._child.returncode != 0:
            raise Failure("the bystander crashed")
        report = json.loads(output)
        failures = report.pop("failures")
        return Waits(**{name: Longest(**of) for name, of in report.items()}, failures=failures)

    def close(self) -> None:
        self._child.kill()
        self._child.wait()


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
