"""A real broker on a small file system that fills up: it gets the space back by itself."""

import errno
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from pika import spec

from cluster_load import declare
from clusters import await_log, make_leader, publish
from features.kit import DELAY, Api, Broker
from support.waiting import eventually
from support.wire import Wire

MIB = 1 << 20
BODY_BYTES = 4000  # Small enough that a move copies it.
MESSAGES = 20_000
BACKLOG = MESSAGES * BODY_BYTES


@pytest.fixture
def disk(tmp_path_factory):
    """A file system of 144 MiB, in a mount namespace that ends with the test."""
    place = tmp_path_factory.mktemp("disk")
    script = f"mount -t tmpfs -o size=144m tmpfs {place} && echo mounted && exec cat"
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    command = ["unshare", "--mount", *as_root, "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield Path(f"/proc/{holder.pid}/root{place}")


@pytest.fixture
def broker(disk, server):
    instance = Broker(server)
    server.flags = ["--data", str(disk / "data"), "--disk-free-min", "16MiB"]
    instance.start()
    return instance


def publish_backlog(broker, queues, headers=lambda: None):
    wire = Wire(broker.params(), persistent=True).open().confirming()
    for number in range(MESSAGES):
        body = str(number).encode().ljust(BODY_BYTES)
        wire.publish("", queues[number % len(queues)], body, headers())
    assert set(wire.confirms(MESSAGES).values()) == {"ack"}


def consume(broker, queue, count):
    """Returns the numbers of the messages, once their acks are safe."""
    wire, numbers = Wire(broker.params()).open(), []
    wire.call(spec.Basic.Qos(prefetch_count=200), spec.Basic.QosOk)
    wire.call(spec.Basic.Consume(queue=queue), spec.Basic.ConsumeOk)
    for _ in range(count):
        wire.send(spec.Basic.Ack(wire.expect(spec.Basic.Deliver).delivery_tag))
        numbers.append(int(b"".join(wire.content().chunks)))
    wire.call(spec.Channel.Close(200, "done", 0, 0), spec.Channel.CloseOk)
    return numbers


def fill_up(disk):
    with pytest.raises(OSError) as full, (disk / "other").open("ab", buffering=0) as other:
        while True:
            other.write(bytes(MIB))
    assert full.value.errno == errno.ENOSPC


@pytest.mark.parametrize("how", ["consume", "purge", "delete"])
def test_a_restart_on_a_full_disk_gives_back_half_of_every_file(broker, server, disk, how):
    gone, kept = broker.queue(name="gone"), broker.queue(name="kept")
    publish_backlog(broker, [gone, kept])
    server.stop("SIGKILL")
    fill_up(disk)
    broker.start()

    if how == "consume":
        assert consume(broker, gone, MESSAGES // 2) == list(range(0, MESSAGES, 2))
    else:
        getattr(broker.admin, f"queue_{how}")(gone)
    eventually(lambda: shutil.disk_usage(disk).free > BACKLOG // 3, True)
    broker.send(broker.queue(), "publishers go on")
    broker.restart()
    assert consume(broker, kept, MESSAGES // 2) == list(range(1, MESSAGES, 2))


def test_more_delays_fall_due_than_there_is_room_to_copy(broker, server, disk):
    queue, chance = broker.queue(), random.Random(1)
    publish_backlog(broker, [queue], lambda: {DELAY: ("I", chance.randrange(2000, 4000))})
    assert shutil.disk_usage(disk).free < BACKLOG

    broker.wait_depth(queue, MESSAGES)
    assert "No space left" not in server.log.read_text()
    assert sorted(consume(broker, queue, MESSAGES)) == list(range(MESSAGES))


def metric(server, name):
    lines = Api(server).fetch("GET", "/metrics").text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"waybill_{name} "))


def block_publishers(server, disk):
    fill_up(disk)
    eventually(lambda: metric(server, "disk_alarm"), 1)


def test_a_requeue_loop_on_a_full_disk_writes_nothing_and_still_counts(broker, server, disk):
    queue = broker.queue({"x-track": "1d", "x-delivery-limit": 1000})
    broker.send(queue, message_id="spins")
    inbox = broker.inbox(queue)
    message = inbox.next()
    block_publishers(server, disk)
    eventually(lambda: "the disk is full" in server.log.read_text(), True)

    written = metric(server, "disk_written_bytes_total")
    for _ in range(500):
        inbox.settle(message, "reject")
        message = inbox.next()
    assert message.count == 500
    assert metric(server, "trace_events_dropped_total") == 1000
    assert metric(server, "disk_written_bytes_total") - written < 10_000


def test_recurring_runs_wait_for_space_and_then_become_one(broker, server, disk):
    queue, api = broker.queue(), Api(server)
    broker.send(queue, headers={"x-schedule-key": "tick", "x-schedule-cron": "@every 1s"})
    block_publishers(server, disk)
    (listed,) = api.get("schedules", "/")["items"]
    runs = metric(server, "recurring_runs_total")
    eventually(
        lambda: api.get("schedules", "/")["items"][0]["due_at"] > listed["due_at"] + 3000, True
    )
    assert metric(server, "recurring_runs_total") == runs

    (disk / "other").unlink()
    inbox = broker.inbox(queue)
    times = [inbox.next().headers["x-opt-delivery-time"] for _ in range(int(runs) + 2)]
    assert times[-2] > listed["due_at"] + 2000
    assert times[-1] - times[-2] == 1000


def test_a_follower_that_outgrew_its_disk_rejoins_once_the_queue_is_drained(disk, make_cluster):
    cluster = make_cluster()
    leader, _, small = cluster.nodes
    small.command[small.command.index("--data") + 1] = str(disk / "data")
    cluster.start()
    make_leader(leader)
    declare(leader, "q")
    declare(leader, "kept")
    publish(leader, b"kept", queue="kept")
    publish(leader, *[bytes(MIB)] * 160)
    await_log(small, "No space left")

    leader.api("queues/%2F/q/contents", "DELETE")
    cluster.await_in_sync()
    eventually(lambda: shutil.disk_usage(disk).free > 100 * MIB, True)
    make_leader(small)
    assert small.api("queues/%2F/kept")["messages"] == 1
