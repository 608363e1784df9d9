"""Where an incident happens: a broker, a bystander, and the means to set it up and to watch it."""

import contextlib
import functools
import http.client
import json
import re
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import amqp
from harness.bystander import Bystander, Waits
from harness.cluster import Cluster, Node
from harness.processes import MIB, Failure, wait_until
from harness.rows import Row

TIMEOUT = 120.0  # How many seconds any one step may take.
NAMES_A_LIMIT = re.compile(r"\b(max|limit|memory)\b")


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failure(f"{what}: {found}, not {wanted}")


def await_count(what: str, count: Callable[[], int], wanted: int) -> None:
    if not wait_until(lambda: count() == wanted, TIMEOUT, every=0.05):
        expect(what, count(), wanted)


@dataclass
class Outcome:
    title: str = ""
    waits: Waits = field(default_factory=Waits)
    memory_mib: float = 0
    leader_changes: int | None = None
    refusal: str | None = None
    failure: str | None = None
    rows: list[Row] = field(default_factory=list)  # Figures that only this incident has.


@dataclass
class Scene:
    """On RabbitMQ there is no `node`. In a cluster it is the one that leads at the start."""

    amqp_port: int
    http_port: int
    metrics: tuple[int, str]
    scale: float
    quiet_seconds: float
    queue_type: str = "classic"
    node: Node | None = None
    cluster: Cluster | None = None
    outcome: Outcome = field(default_factory=Outcome)

    def __enter__(self) -> "Scene":
        with contextlib.ExitStack() as opened:
            self._opened = opened
            self._bystander = Bystander(
                self.amqp_port, self.pid if self.node else None, self.queue_type
            )
            opened.callback(self._bystander.close)
            self.client = self.connect()
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_error: object) -> None:
        self._opened.close()

    @property
    def pid(self) -> int:
        assert self.node and self.node.process
        return self.node.process.child.pid

    def scaled(self, count: int) -> int:
        return max(round(count * self.scale), 10)

    def connect(self, vhost: str = "/", timeout: float = TIMEOUT) -> amqp.Client:
        client = amqp.Client(self.amqp_port, vhost, timeout)
        self._opened.callback(client.close)
        return client

    def declare(self, count: int, arguments: amqp.Table | None = None) -> list[str]:
        queues = [f"q{number:06}" for number in range(count)]
        typed = {"x-queue-type": self.queue_type, **(arguments or {})}
        for start in range(0, count, 1000):
            some = queues[start : start + 1000]
            self.client.send(b"".join(amqp.declare(queue, typed) for queue in some))
            self.client.depth(some[-1])
        return queues

    def publish(self, queues: Sequence[str], each: int, size: int = 16, due_ms: int = 0) -> None:
        """Sends `each` persistent messages to every queue, going round them."""
        headers = {"x-opt-delivery-time": due_ms} if due_ms else None
        body = amqp.body_of(size)
        one_round = b"".join(amqp.Message(name, body, "", headers).encode() for name in queues)
        rounds = max(MIB // len(one_round), 1)
        for done in range(0, each, rounds):
            self.client.send(one_round * min(rounds, each - done))
        self.client.depth(queues[-1])

    def fill(self, queues: Sequence[str], each: int, size: int = 16) -> None:
        self.publish(queues, each, size)
        self.await_depths(queues, each)

    def schedule(self, queues: Sequence[str], each: int, size: int = 16) -> None:
        """Leaves messages that all fall due at one instant, and returns just before it."""
        seconds = 1 + len(queues) * each * (size + 1000) / 200e6
        for _ in range(4):
            due = time.time() + seconds
            self.publish(queues, each, size, round(due * 1000))
            if (left := due - time.time()) > 0.3:
                time.sleep(left - 0.3)
                return
            # They came too late to be seen falling due, so try again with more time.
            for queue in queues:
                self.client.purge(queue)
            seconds = 2 * (seconds - left) + 1
        raise Failure("the delayed messages could not be published before they were due")

    def await_depths(self, queues: Sequence[str], each: int) -> None:
        for queue in queues:
            await_count(f"ready in {queue}", functools.partial(self.client.depth, queue), each)

    @contextlib.contextmanager
    def request(
        self, verb: str, path: str, body: bytes | None = None, port: int | None = None
    ) -> Iterator[http.client.HTTPResponse]:
        headers = {
            "Authorization": "Basic " + b64encode(b"guest:guest").decode(),
            "Content-Type": "application/json",
        }
        connection = http.client.HTTPConnection("127.0.0.1", port or self.http_port, TIMEOUT)
        with contextlib.closing(connection):
            connection.connect()
            # A refusal may come, and the socket close, before the whole body is sent.
            with contextlib.suppress(ConnectionError):
                connection.request(verb, path, body, headers)
            try:
                response = connection.getresponse()
                if response.status >= 400:
                    raise amqp.Refusal(f"{response.status} {response.read().decode()}")
                yield response
            except http.client.HTTPException as error:
                raise Failure(f"{verb} {path}: {error!r}") from error

    def api(self, verb: str, path: str, body: object = None) -> Any:
        encoded = None if body is None else json.dumps(body).encode()
        with self.request(verb, f"/api/{path}", encoded) as response:
            return json.loads(response.read() or "null")

    def search(self, queue: str, text: str, state: str = "ready") -> list[int]:
        """The ids of all that match, from as many pages as it takes."""
        path = f"queues/%2F/{queue}/messages?state={state}&match={text}&truncate=0&after="
        ids: list[int] = []
        cursor = ""
        while cursor is not None:
            page = self.api("GET", path + cursor)
            ids += [item["id"] for item in page["items"]]
            cursor = page["next"]
        return ids

    def written_bytes(self) -> int:
        assert self.node and self.node.process
        return self.node.process.written_bytes()

    def memory_mib(self) -> float:
        """The anonymous memory of the node that has most."""
        most = 0.0
        for node in self.cluster.nodes if self.cluster else [self.node]:
            if node and node.process and node.running():
                with contextlib.suppress(OSError, IndexError):  # It has just ended.
                    most = max(most, node.process.anonymous_mib())
        return most

    def await_quiet(self) -> None:
        """Until the broker's threads use under a fifth of a CPU, or for 30 s."""

        def cpu_seconds() -> float:
            files = Path(f"/proc/{self.pid}/task").glob("*/schedstat") if self.node else []
            with contextlib.suppress(OSError):
                return sum(int(file.read_text().split()[0]) for file in files) / 1e9
            return 0

        def quiet() -> bool:
            before = cpu_seconds()
            time.sleep(self.quiet_seconds)
            return cpu_seconds() - before < self.quiet_seconds / 5

        wait_until(quiet, 30, every=0)

    @contextlib.contextmanager
    def incident(
        self, title: str, refusable: bool = False, at_once: bool = False
    ) -> Iterator[None]:
        """Measures the block, and the work that the broker puts off until after it.

        A failure in the block is kept in `outcome`, so that the figures are shown all the same.
        """
        outcome = self.outcome
        outcome.title = title
        if not at_once:
            self.await_quiet()
        epoch = self._epoch()
        with self._sampling_memory():
            self._bystander.start()
            try:
                yield
            except (Failure, OSError) as error:
                named = isinstance(error, amqp.Refusal) and NAMES_A_LIMIT.search(str(error))
                if refusable and named:
                    outcome.refusal = str(error)
                else:
                    outcome.failure = str(error)
            self.await_quiet()
            outcome.waits = self._bystander.stop()
        if epoch is not None:
            # A cluster that no longer answers has lost its leader at least once.
            outcome.leader_changes = (self._epoch() or epoch + 1) - epoch

    def _epoch(self) -> int | None:
        for node in self.cluster.nodes if self.cluster else []:
            with contextlib.suppress(OSError):
                return int(node.api("cluster")["epoch"])
        return None

    @contextlib.contextmanager
    def _sampling_memory(self) -> Iterator[None]:
        finished = threading.Event()

        def sample() -> None:
            while not finished.wait(0.005):
                self.outcome.memory_mib = max(self.outcome.memory_mib, self.memory_mib())

        sampler = threading.Thread(target=sample)
        sampler.start()
        try:
            yield
        finally:
            finished.set()
            sampler.join()
