"""The commands and the HTTP API, each on a small and a large input."""

import functools
from collections.abc import Iterator

from harness.lab import Lab, scenario
from harness.processes import Failure, seconds_of
from harness.rows import Row
from harness.workloads import DURABLE


@scenario("commands", "publish, consume, status and backup, from the start of the process")
def commands(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(2_000_000)
    lines = b"".join(b"%0100d\n" % number for number in range(count))
    large = b"x" * lab.scaled(100 << 20)
    with lab.waybill() as broker:

        def took(arguments: str, given: bytes = b"", times: int = 1) -> float:
            return seconds_of(lambda: broker.command(arguments, given), times)

        broker.command("queues declare work")
        yield Row("status", took("status", times=11) * 1000, "ms")
        yield Row("publish, one message", took("publish work hello", times=11) * 1000, "ms")
        yield Row("consume, one message", took("consume work --count 1", times=11) * 1000, "ms")
        size = f"{len(large) / (1 << 20):.3g} MiB"
        yield Row(f"publish, {size}", took("publish work", large), "s")
        yield Row(f"consume, {size}", took("consume work --count 1"), "s")
        yield Row(f"publish --lines, {count:,}", count / took("publish work --lines", lines), "/s")
        seconds = took(f"backup {broker.data}-copy")
        yield Row(f"backup of those {count:,}", seconds, "s")
        yield Row("  which take", broker.disk_mib(), "MiB")
        yield Row(f"consume, {count:,}", count / took(f"consume work --count {count}"), "/s")


@scenario("http", "Publishing, getting and tracing through the HTTP API")
def http(lab: Lab) -> Iterator[Row]:
    with lab.waybill() as broker:

        def publish(payload: str) -> None:
            message = {"routing_key": "work", "payload": payload, "payload_encoding": "string"}
            properties = {"delivery_mode": 2, "message_id": "4711"}
            broker.api(
                "POST", "exchanges/%2F/amq.default/publish", message | {"properties": properties}
            )

        def get(count: int = 1) -> None:
            how = {"count": count, "ackmode": "ack_requeue_false", "encoding": "auto"}
            if len(got := broker.api("POST", "queues/%2F/work/get", how)) != count:
                raise Failure(f"{len(got)} messages came, not {count}")

        broker.api("PUT", "policies/%2F/traced", {"pattern": "", "definition": {"track": "1h"}})
        broker.api("PUT", "queues/%2F/work", {"durable": True})
        for size, payload in (("16 B", "x" * 16), ("10 MB", "x" * lab.scaled(10_000_000))):
            took = seconds_of(functools.partial(publish, payload), 11)
            yield Row(f"Publishing {size}", took * 1000, "ms")
            yield Row(f"Getting {size}", seconds_of(get, 11) * 1000, "ms")
        broker.command("publish work --lines", b"hello\n" * 11_000)
        yield Row("Getting 1,000 at once", seconds_of(lambda: get(1000), 11) * 1000, "ms")
        count = lab.scaled(10_000_000)
        broker.bench(f"{DURABLE} --message-ids --count {count}")
        took = seconds_of(lambda: broker.api("GET", "trace/%2F/4711"), 11)
        yield Row(f"One trace out of {count:,}", took * 1000, "ms")
