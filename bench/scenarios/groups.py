"""Order by key, and pace."""

import statistics
import time
from collections.abc import Iterator

from harness import amqp
from harness.brokers import Waybill
from harness.lab import Lab, scenario
from harness.rows import Row
from harness.scene import await_count
from harness.workloads import QUORUM

QUEUE = "bench.backlog"
MEMORY_MIB, RESTART_SECONDS = 128, 1


def set_policy(broker: Waybill, definition: dict[str, str]) -> None:
    broker.api("PUT", "policies/%2F/bench", {"pattern": "^bench", "definition": definition})


@scenario("group-rates", "16 consumers that keep each key in order")
def group_rates(lab: Lab) -> Iterator[Row]:
    for title, keys in (("10", 10), ("10,000", 10_000), ("all distinct", 0)):
        arguments = f"groups {QUORUM} {lab.timed} --keys {keys}"
        with lab.waybill() as broker:
            rounds = [
                [broker.bench(f"{arguments} --via {via}")["rate"] for via in ("group", "none")]
                for _ in range(lab.runs)
            ]
        grouped, plain = map(statistics.median, zip(*rounds, strict=True))
        peer = lab.peer_median(f"{arguments} --via hash")
        yield Row(f"Grouped, keys: {title}", grouped, "/s", peer, 10)
        yield Row("Against a queue that keeps no order", grouped / plain, "x", at_least=0.5)
        if keys == 10:
            yield Row("The round trip, which is the limit there", keys / grouped * 1000, "ms")


def round_trip_ms(broker: Waybill, first_key: int) -> float:
    """The median time from a publish with a new key to its delivery."""
    client, times = amqp.Client(broker.port), []
    client.send(amqp.consume(QUEUE, auto_ack=True))
    for key in range(first_key, first_key + 2000):
        message = amqp.Message(QUEUE, headers={"key": key}).encode()
        start = time.perf_counter()
        client.send(message)
        client.delivery()
        times.append(time.perf_counter() - start)
    client.close()
    return statistics.median(times) * 1000


@scenario("blocked-key", "Another key's message, behind 10M of one that is blocked")
def blocked_key(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(10_000_000)
    with lab.waybill() as broker:
        set_policy(broker, {"retry-schedule": "1h"})
        broker.bench("fill --via group --keys 1 --count 1")
        fail_all(broker, 1)
        empty = round_trip_ms(broker, 1)
        broker.bench(f"fill --via group --keys 1 --count {count}")
        time.sleep(lab.seconds)
        yield Row("Publish to delivery, with nothing ahead", empty, "ms")
        yield Row(f"The same with {count:,} ahead", round_trip_ms(broker, 10_000), "ms")
        seconds = broker.seconds_to_recover()
        yield Row("Serving again after a kill", seconds, "s", at_most=RESTART_SECONDS)
        yield Row("Publish to delivery then", round_trip_ms(broker, 20_000), "ms")


def fail_all(broker: Waybill, count: int) -> None:
    """Consumers die with that many messages, which then wait for their retries."""
    for done in range(0, count, 50_000):
        some, client = min(count - done, 50_000), amqp.Client(broker.port)
        client.send(amqp.qos(some) + amqp.consume(QUEUE, auto_ack=False))
        for _ in range(some):
            client.expect(amqp.DELIVER)
        client.close()
    await_count(
        "retries", lambda: broker.api("GET", f"queues/%2F/{QUEUE}")["messages_scheduled"], count
    )


def restart_rows(broker: Waybill, memory: list[float]) -> Iterator[Row]:
    yield Row("Peak memory meanwhile", max(memory), "MiB", at_most=MEMORY_MIB)
    seconds = broker.seconds_to_recover()
    yield Row("Serving again after a kill", seconds, "s", at_most=RESTART_SECONDS)


@scenario("many-keys", "Memory and restart with 10M distinct keys")
def many_keys(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(10_000_000)
    with lab.waybill() as broker:
        with broker.process.sampling_memory() as memory:
            filled = broker.bench(f"fill --via group --count {count}")
        yield Row(f"Queueing {count:,} distinct keys", filled["rate"], "/s")
        yield from restart_rows(broker, memory)
        with broker.process.sampling_memory() as memory:
            drained = broker.bench(f"drain --via group --count {count}")
        yield Row("Consuming them", drained["rate"], "/s")
        yield Row("Peak memory meanwhile", max(memory), "MiB", at_most=MEMORY_MIB)


@scenario("retrying-keys", "The same with 1M keys that each wait for a retry")
def retrying_keys(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(1_000_000)
    with lab.waybill() as broker:
        set_policy(broker, {"retry-schedule": "1h"})
        with broker.process.sampling_memory() as memory:
            broker.bench(f"fill --via group --keys {count} --count {2 * count}")
            fail_all(broker, count)
        yield Row(f"**{count:,} keys wait for a retry, each with a message behind it**")
        yield from restart_rows(broker, memory)


@scenario("delivery-rate", "How closely x-delivery-rate is held")
def delivery_rate(lab: Lab) -> Iterator[Row]:
    for rate in (100, 100_000):
        count = round(rate * 2 * lab.seconds)
        with lab.waybill() as broker:
            set_policy(broker, {"delivery-rate": f"{rate}/s"})
            broker.bench(f"fill --count {count}")
            reached = broker.bench(f"drain --count {count}")["rate"]
        yield Row(f"Off a rate of {rate:,}/s by", abs(reached / rate - 1) * 100, "%", at_most=1)
