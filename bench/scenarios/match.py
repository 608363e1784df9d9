"""How fast `match` reads a backlog."""

import statistics
import time
from collections.abc import Iterator

from harness import amqp, stages
from harness.lab import Lab, scenario
from harness.processes import MIB
from harness.rows import Row
from harness.scene import Scene, await_count, expect


def seconds_to_search(lab: Lab, scene: Scene, queue: str, state: str = "ready") -> float:
    """The text is only in one more message, which is the last."""
    headers = {"x-opt-delivery-delay": 7_200_000} if state == "scheduled" else None
    path = f"queues/%2F/{queue}"
    scene.client.depth(queue)
    before = scene.api("GET", path)[f"messages_{state}"]
    scene.client.send(amqp.Message(queue, b"for order-4711", headers=headers).encode())
    await_count(state, lambda: scene.api("GET", path)[f"messages_{state}"], before + 1)
    scene.await_quiet()
    spans = []
    for _ in range(lab.runs):
        started = time.monotonic()
        expect("found", len(scene.search(queue, "ORDER-4711", state)), 1)
        spans.append(time.monotonic() - started)
    return statistics.median(spans)


@scenario("match", "The rate at which a search reads small messages, and large bodies")
def match(lab: Lab) -> Iterator[Row]:
    with stages.lone_waybill(lab, []) as scene:
        plain, with_headers, delayed, large = scene.declare(4)
        thousands = lab.scaled(2000)
        count = thousands * 1000
        body = b'{"order": "order-1234", "customer": "Acme Ltd", "total": 99.5}'.ljust(128)
        headers: amqp.Table = {"tenant": "acme", "__TypeId__": "com.example.Order", "version": 3}
        for title, queue, message in (
            ("16 B", plain, amqp.Message(plain)),
            ("128 B and 3 headers", with_headers, amqp.Message(with_headers, body, "", headers)),
            (
                "16 B, delayed",
                delayed,
                amqp.Message(delayed, headers={"x-opt-delivery-delay": 3_600_000}),
            ),
        ):
            thousand = message.encode() * 1000
            for _ in range(thousands):
                scene.client.send(thousand)
            seconds = seconds_to_search(
                lab, scene, queue, "scheduled" if queue == delayed else "ready"
            )
            yield Row(
                f"Searching {count:,} messages of {title}", count / seconds, "/s", at_least=1e6
            )
        bodies = lab.scaled(50)
        scene.fill([large], bodies, 4 * MIB)
        rate = bodies * 4 / seconds_to_search(lab, scene, large)
        yield Row(f"Searching {bodies} bodies of 4 MiB", rate, "MiB/s")
