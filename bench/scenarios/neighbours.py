"""What one client's incident costs a bystander, and the broker's memory."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import amqp, stages
from harness.incidents import Incident
from harness.lab import Lab, scenario
from harness.processes import MIB, Failure, wait_until
from harness.rows import Row
from harness.scene import TIMEOUT, Scene, await_count, expect

# With the default of 256, the reserve would start the alarm, which blocks the bystander too.
DISK_ALARM_MIB = 200
MANY_QUEUES_MIB = 384


def mib(size: int) -> str:
    return f"{size / MIB:,.0f} MiB" if size >= 10 * MIB else f"{size / MIB:.2g} MiB"


def held(scene: Scene, queue: str, state: str) -> int:
    return int(scene.api("GET", f"queues/%2F/{queue}")[f"messages_{state}"])


def fanout(scene: Scene, count: int) -> list[str]:
    queues = scene.declare(count)
    scene.client.send(b"".join(amqp.bind(queue, "amq.fanout") for queue in queues))
    scene.client.depth(queues[-1])
    return queues


def drain(scene: Scene, where: str = "") -> None:
    queues = scene.declare(scene.scaled(1000))
    each = scene.scaled(4_000_000) // len(queues)
    scene.fill(queues, each)
    consumer = scene.connect()
    with scene.incident(f"Draining {len(queues):,} backlogs of {each:,}{where}"):
        consumer.send(b"".join(amqp.consume(queue, auto_ack=True) for queue in queues))
        consumer.skim(len(queues) * each)
        scene.await_depths(queues, 0)


@Incident("backlogs", "One consumer drains 1,000 backlogs", rabbitmq_share=0.1)
def backlogs(scene: Scene) -> None:
    drain(scene)


def delays_on_disk(scale: float) -> int:
    """How many of 128 KiB: 900 MiB of them at full size."""
    return max(round(7200 * scale), 10)


@Incident(
    "full-disk",
    "900 MiB of delays fall due on a disk of 1,200 MiB",
    disk_mib=lambda lab: delays_on_disk(lab.scale) // 8 + 300,
    flags=("--disk-free-min", f"{DISK_ALARM_MIB}MiB"),
)
def full_disk(scene: Scene) -> None:
    assert scene.node
    disk = f"/proc/{scene.pid}/root{scene.node.data}"
    free: list[float] = []

    def free_mib() -> float:
        status = os.statvfs(disk)
        free.append(status.f_bavail * status.f_frsize / MIB)
        return free[-1]

    def ready() -> int:
        free_mib()
        return scene.client.depth(queue)

    (queue,) = scene.declare(1)
    count, size = delays_on_disk(scene.scale), MIB // 8
    wanted_back = max(count // 8, DISK_ALARM_MIB)
    consumer = scene.connect(timeout=15)
    scene.schedule([queue], count, size)
    title = f"{mib(count * size)} of delays fall due with {count // 8 + 300:,} MiB of disk"
    with scene.incident(title, at_once=True):
        # The consumer comes only when all are released, or when the broker has had its chance.
        wait_until(lambda: ready() == count or free[-1] < 1, 15, every=0.02)
        consumer.send(amqp.consume(queue, auto_ack=True))
        consumer.skim(count)
        wait_until(lambda: free_mib() >= wanted_back, 30)
    scene.outcome.rows += [
        Row("Least free disk", min(free), "MiB"),
        Row("Free disk once they are consumed", free_mib(), "MiB", at_least=wanted_back),
    ]


@Incident("delayed-fanout", "A delayed message of 1 MiB goes to 500 queues")
def delayed_fanout(scene: Scene) -> None:
    queues = fanout(scene, scene.scaled(500))
    message = amqp.Message("", os.urandom(MIB), "amq.fanout", {"x-opt-delivery-delay": 200})
    before = scene.written_bytes()
    with scene.incident(f"A delayed message of 1 MiB to {len(queues):,} queues"):
        scene.client.send(message.encode())
        scene.await_depths(queues, 1)
    written = (scene.written_bytes() - before) / MIB
    scene.outcome.rows.append(Row("Bytes written, against its size", written, "x"))


@Incident("deploy", "150 consumers leave together", rabbitmq_share=1)
def deploy(scene: Scene) -> None:
    (queue,) = scene.declare(1)
    prefetch = scene.scaled(1000)
    consumers = [scene.connect() for _ in range(150)]
    for consumer in consumers:
        consumer.send(amqp.qos(prefetch) + amqp.consume(queue, auto_ack=False))
        consumer.depth(queue)
    scene.publish([queue], len(consumers) * prefetch)
    for consumer in consumers:
        consumer.skim(prefetch)
    with scene.incident(f"{len(consumers)} consumers leave, each holding {prefetch:,}"):
        for consumer in consumers:
            consumer.close()
        scene.await_depths([queue], len(consumers) * prefetch)


@Incident("dead-consumer", "A consumer that holds 1.5 GiB dies on a retry queue")
def dead_consumer(scene: Scene) -> None:
    (queue,) = scene.declare(1, {"x-retry-schedule": "1h"})
    count, size = scene.scaled(24_576), 64 * 1024
    scene.fill([queue], count, size)
    consumer = scene.connect()
    consumer.send(amqp.consume(queue, auto_ack=False))
    consumer.skim(count)
    with scene.incident(f"A consumer dies with {mib(count * size)} on a retry queue"):
        consumer.close()
        await_count("waiting for a retry", lambda: held(scene, queue, "scheduled"), count)


@Incident("interleaved", "Messages of 30 MiB interleave on 40 channels", rabbitmq_share=0.5)
def interleaved(scene: Scene) -> None:
    (queue,) = scene.declare(1)
    message = amqp.Message(queue, amqp.body_of(scene.scaled(30 * MIB)))
    channels = range(2, 42)
    for channel in channels:
        scene.client.open_channel(channel)
    title = f"Messages of {mib(len(message.body))} interleave on {len(channels)} channels"
    with scene.incident(title, refusable=True):
        for frames in zip(*(message.frames(channel) for channel in channels), strict=True):
            scene.client.send(b"".join(frames))
        scene.await_depths([queue], len(channels))


@Incident("wide-fanout", "A burst of 2,000 messages to 5,000 queues", rabbitmq_share=0.2)
def wide_fanout(scene: Scene) -> None:
    queues = fanout(scene, scene.scaled(5000))
    count = scene.scaled(2000)
    burst = amqp.Message("", exchange="amq.fanout", persistent=False).encode() * count
    with scene.incident(f"A burst of {count:,} to {len(queues):,} queues", refusable=True):
        scene.client.send(burst)
        scene.await_depths(queues, count)


@Incident("large-json", "One JSON body of 57 MiB", rabbitmq_share=0.1)
def large_json(scene: Scene) -> None:
    body = b'{"durable": true, "extra": [' + b"0, " * scene.scaled(20_000_000) + b"0]}"
    with scene.incident(f"One JSON body of {mib(len(body))}", refusable=True):
        with scene.request("PUT", "/api/queues/%2F/declared", body) as response:
            expect("the status", response.status, 201)
        scene.client.depth("declared")


def flip_a_byte(directory: Path, after: bytes) -> None:
    for path in sorted(path for path in directory.rglob("*") if path.is_file()):
        with contextlib.suppress(FileNotFoundError), path.open("r+b") as file:
            if (found := file.read().find(after)) >= 0:
                at = found + len(after)
                os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, at)[0] ^ 0xFF]), at)
                return
    raise Failure("the message to damage is in none of the leader's files")


@Incident("damage", "A byte flips on the leader, and the followers are replaced", clustered=True)
def damage(scene: Scene) -> None:
    assert scene.cluster and scene.node
    queue, filler = scene.declare(2)
    count = scene.scaled(2000)
    bodies = [f"message {number:06}".encode().ljust(16_000, b".") for number in range(count)]
    for body in bodies:
        scene.client.send(amqp.Message(queue, body).encode())
    # What follows them leaves them in an old segment, which no node reads as it starts.
    scene.fill([filler], scene.scaled(150), MIB)
    scene.await_quiet()
    whole: set[bytes] = set()
    with scene.incident(f"A byte of {count:,} messages flips; followers are replaced"):
        flip_a_byte(scene.node.data, bodies[count // 20][:500])
        for follower in scene.cluster.followers(scene.node):
            follower.wipe()
            scene.cluster.await_in_sync()
            follower.start()
            scene.cluster.await_in_sync(TIMEOUT)
        consumer = scene.connect(timeout=10)
        consumer.send(amqp.consume(queue, auto_ack=True))
        for _ in range(count):
            whole.add(consumer.delivery()[1])
        expect("whole messages", len(whole.intersection(bodies)), count)
    consumed = len(whole.intersection(bodies))
    scene.outcome.rows.append(Row("Consumed whole", consumed, "messages", at_least=count))


def long_queue(scene: Scene) -> tuple[str, int]:
    (queue,) = scene.declare(1)
    count = scene.scaled(10_000_000)
    scene.fill([queue], count)
    return queue, count


@Incident("purge", "Purging 10M messages", rabbitmq_share=0.05)
def purge(scene: Scene) -> None:
    queue, count = long_queue(scene)
    with scene.incident(f"Purging {count:,} messages"):
        expect("purged", scene.client.purge(queue), count)


@Incident("delete", "Deleting a queue of 10M messages", rabbitmq_share=0.05)
def delete(scene: Scene) -> None:
    queue, count = long_queue(scene)
    with scene.incident(f"Deleting a queue of {count:,} messages"):
        expect("deleted", scene.client.delete(queue), count)


@Incident("search", "Searching 10M messages, and bodies of 30 MiB")
def search(scene: Scene) -> None:
    queue, count = long_queue(scene)
    large = amqp.body_of(scene.scaled(30 * MIB))
    for ending in (b"", b"", b"needle"):
        scene.client.send(amqp.Message(queue, large + ending).encode())
    scene.await_depths([queue], count + 3)
    with scene.incident(f"Searching {count:,} messages, and three of {mib(len(large))}"):
        expect("found", len(scene.search(queue, "needle")), 1)


@Incident("move", "Moving 10M messages to another queue")
def move(scene: Scene) -> None:
    queue, count = long_queue(scene)
    scene.client.send(amqp.declare("target"))
    scene.client.depth("target")
    with scene.incident(f"Moving {count:,} messages"):
        started = time.monotonic()
        moved = scene.api("POST", f"queues/%2F/{queue}/ready/move", {"to": "target"})["count"]
        scene.outcome.rows.append(Row("Moved", moved / (time.monotonic() - started), "/s"))
        expect("moved", (moved, scene.client.depth("target")), (count, count))


@Incident("regroup", "A policy groups a queue of 10M messages")
def regroup(scene: Scene) -> None:
    (queue,) = scene.declare(1)
    keys = scene.scaled(100_000)
    one_round = b"".join(amqp.Message(queue, headers={"k": key}).encode() for key in range(keys))
    for _ in range(100):
        scene.client.send(one_round)
    scene.await_depths([queue], 100 * keys)
    with scene.incident(f"Grouping {100 * keys:,} messages by {keys:,} keys"):
        scene.api(
            "PUT", "policies/%2F/by", {"pattern": queue, "definition": {"group-by": "header:k"}}
        )
        listed = scene.api("GET", f"queues/%2F/{queue}/groups?limit=10")["items"]
        expect("ready for each key", [group["ready"] for group in listed], [100] * 10)


def many_queues(scene: Scene) -> list[str]:
    before = scene.memory_mib()
    queues = scene.declare(scene.scaled(100_000))
    scene.await_quiet()
    each = (scene.memory_mib() - before) * MIB / len(queues)
    scene.outcome.rows.append(Row("Memory for each idle queue", each, "B"))
    return queues


def expect_all_named(scene: Scene, queues: list[str], path: str, port: int | None = None) -> None:
    with scene.request("GET", path, port=port) as response:
        answer = response.read()
    expect("queues in the answer", len(set(re.findall(rb'"q\d{6}"', answer))), len(queues))


@Incident("policy", "A policy for 100,000 queues", 0.02, memory_mib=MANY_QUEUES_MIB)
def policy(scene: Scene) -> None:
    queues = many_queues(scene)
    sample = [*queues[:: len(queues) // 10], queues[-1]]

    def covered() -> int:
        return sum(scene.api("GET", f"queues/%2F/{q}").get("policy") == "limit" for q in sample)

    with scene.incident(f"A policy for {len(queues):,} queues"):
        scene.api("PUT", "policies/%2F/limit", {"pattern": "^q", "definition": {"max-length": 9}})
        await_count("sampled queues with the policy", covered, len(sample))


@Incident("listing", "Listing 100,000 queues", 0.02, memory_mib=MANY_QUEUES_MIB)
def listing(scene: Scene) -> None:
    queues = many_queues(scene)
    with scene.incident(f"Listing {len(queues):,} queues", refusable=True):
        expect_all_named(scene, queues, "/api/queues")


@Incident("scrape", "The metrics of 100,000 queues", 0.02, memory_mib=MANY_QUEUES_MIB)
def scrape(scene: Scene) -> None:
    queues = many_queues(scene)
    port, path = scene.metrics
    with scene.incident(f"The metrics of {len(queues):,} queues", refusable=True):
        expect_all_named(scene, queues, path, port)


@Incident("history", "Reading the history of 10,000 busy queues", 0.05)
def history(scene: Scene) -> None:
    queues = scene.declare(scene.scaled(10_000), {"x-max-length": 5})
    ranges = "lengths_age=600&lengths_incr=5&msg_rates_age=600&msg_rates_incr=5"
    rounds = 0

    def keep_busy(seconds: float) -> None:
        """Gives each queue about one message a second, evenly: other incidents have bursts."""
        nonlocal rounds
        end = time.monotonic() + seconds
        while rounds == 0 or time.monotonic() < end:
            for start in range(0, len(queues), 100):
                scene.publish(queues[start : start + 100], 1)
                time.sleep(0.007)
            rounds += 1

    def newest_total() -> int:
        stats = scene.api("GET", f"queues/%2F/{queues[-1]}?{ranges}").get("message_stats", {})
        samples = stats.get("publish_details", {}).get("samples")
        return int(samples[0]["sample"]) if samples else 0

    keep_busy(0)
    title = f"Reading the history of {len(queues):,} busy queues"
    with scene.incident(title), ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy, 15 * scene.scale)
        while not busy.done():
            expect_all_named(scene, queues, f"/api/queues?{ranges}")
            scene.api("GET", f"overview?{ranges}")
        busy.result()
        await_count("publishes in the newest sample", newest_total, rounds)


@Incident("vhost", "Deleting a vhost: 10,000 queues, 50,000 bindings, 1M messages", 0.05)
def vhost(scene: Scene) -> None:
    scene.api("PUT", "vhosts/tenant", {})
    scene.api("PUT", "permissions/tenant/guest", {"configure": ".*", "write": ".*", "read": ".*"})
    scene.client = scene.connect("tenant")
    queues = scene.declare(scene.scaled(10_000))
    for queue in queues:
        scene.client.send(
            b"".join(amqp.bind(queue, "amq.topic", f"{queue}.{n}.*") for n in range(5))
        )
    scene.fill(queues, 100)
    scene.client.close()
    with scene.incident(f"Deleting a vhost of {len(queues):,} queues, bound and filled"):
        scene.api("DELETE", "vhosts/tenant")
        expect("vhosts", [each["name"] for each in scene.api("GET", "vhosts")], ["/"])


@Incident("many-timers", "A million timers over 2,000 queues fall due at once")
def many_timers(scene: Scene) -> None:
    queues = scene.declare(scene.scaled(2000))
    each = scene.scaled(1_000_000) // len(queues)
    scene.schedule(queues, each)
    with scene.incident(f"{each * len(queues):,} timers in {len(queues):,} queues", at_once=True):
        scene.await_depths(queues, each)


def gibibyte(scene: Scene) -> int:
    """Stores that much at full size, and returns the bytes of the bodies."""
    queues = scene.declare(10)
    each = scene.scaled(MIB // 10)
    scene.fill(queues, each, 1024)
    return len(queues) * each * 1024


@Incident("backup", "A backup of 1 GiB")
def backup(scene: Scene) -> None:
    stored, copied = gibibyte(scene), 0
    with scene.incident(f"A backup of {mib(stored)}"):
        with scene.request("POST", "/api/backup") as response:
            while part := response.read(MIB):
                copied += len(part)
        if copied < stored:
            raise Failure(f"the backup has {copied} bytes, for {stored} of messages")


@Incident("join", "A node joins a cluster that holds 1 GiB", clustered=True)
def join(scene: Scene) -> None:
    assert scene.cluster and scene.node
    newcomer = scene.cluster.followers(scene.node)[0]
    newcomer.wipe()
    scene.cluster.await_in_sync()
    stored = gibibyte(scene)
    with scene.incident(f"A node joins, and copies {mib(stored)}"):
        newcomer.start()
        scene.cluster.await_in_sync(TIMEOUT)
        assert newcomer.process
        if (copied := newcomer.process.written_bytes()) < stored:
            raise Failure(f"the new node wrote {copied} bytes, for {stored} of messages")


@Incident("cluster-drain", "One consumer drains 1,000 backlogs in a cluster", 0.05, clustered=True)
def cluster_drain(scene: Scene) -> None:
    drain(scene, " in a cluster")


@scenario("written-once", "Bytes written for 10 MiB that is delayed, retried, parked and moved")
def written_once(lab: Lab) -> Iterator[Row]:
    body = os.urandom(10 * MIB)
    with stages.lone_waybill(lab, ["--memory-max", "128MiB"]) as scene:
        client = scene.client
        (queue,) = scene.declare(1, {"x-retry-schedule": ",".join(["20ms"] * 6)})
        client.send(amqp.declare("dead") + amqp.consume(queue, auto_ack=False))
        before = scene.written_bytes()
        client.send(amqp.Message(queue, body, headers={"x-opt-delivery-delay": 100}).encode())
        for _ in range(7):
            client.send(amqp.reject(client.delivery()[0], requeue=True))
        await_count("parked", lambda: held(scene, queue, "parked"), 1)
        to_dead = {"dead-letter-exchange": "", "dead-letter-routing-key": "dead"}
        scene.api("PUT", "policies/%2F/dead", {"pattern": queue, "definition": to_dead})
        expect("replayed", scene.api("POST", f"queues/%2F/{queue}/parked/replay", {})["count"], 1)
        client.send(amqp.reject(client.delivery()[0], requeue=False))
        client.send(amqp.consume("dead", auto_ack=False))
        if client.delivery()[1] != body:
            raise Failure("the dead letter has another body")
        # Any copying that the broker puts off comes with its next checkpoints.
        time.sleep(2 * lab.seconds)
        written = (scene.written_bytes() - before) / len(body)
    yield Row("**10 MiB: delay, six retries, park, replay, dead letter**")
    yield Row("Bytes written, against its size", written, "x", at_most=1.2)
