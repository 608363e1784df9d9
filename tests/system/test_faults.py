"""A real broker on a machine that fails it: no false confirm, a clear line, and recovery."""

import contextlib
import os
import re
import resource
import select
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from pika import spec

from features.kit import DELAY, Api, Broker, bodies
from harness.ports import free_port
from support.server import WAYBILL, environment
from support.waiting import eventually
from support.wire import Wire

MIB = 1 << 20


@pytest.fixture
def fault(server, preload):
    """`with fault(NAME)` lasts as one of the faults in faults.c."""
    server.variables = {"LD_PRELOAD": preload, "FAULTS": str(server.directory)}

    @contextlib.contextmanager
    def lasting(name):
        (server.directory / name).touch()
        yield
        (server.directory / name).unlink()

    return lasting


@pytest.fixture
def broker(server, fault):
    """Has the queue "q", with the confirmed message "before"."""
    instance = Broker(server)
    server.flags += ["--memory-max", "64MiB"]
    instance.start()
    instance.send(instance.queue(name="q"), "before")
    return instance


def publisher(broker):
    wire = Wire(broker.params(), persistent=True)
    return wire.open(capabilities={"connection.blocked": True}).confirming()


def logs(server, text):
    eventually(lambda: text in server.log.read_text(), True)


def hears_nothing(wire):
    return not select.select([wire.sock], [], [], 0.2)[0]


def expect_blocked(wire, reason):
    wire.publish("", "q", b"blocked")
    assert reason in wire.expect(spec.Connection.Blocked).reason


def expect_resumed(wire, through):
    """Confirms and the end of the block may come in either order."""
    unblocked, confirmed = False, 0
    while not unblocked or confirmed < through:
        method = wire.expect((spec.Connection.Unblocked, spec.Basic.Ack))
        unblocked |= isinstance(method, spec.Connection.Unblocked)
        confirmed = getattr(method, "delivery_tag", confirmed)


def survivors(broker):
    broker.restart()
    return bodies(broker.drain("q", broker.depth("q")))


def test_a_low_disk_blocks_publishers_while_consumers_drain(broker, server, fault):
    wire = publisher(broker)
    with fault("low"):
        logs(server, "of disk is free, and disk-free-min is")
        expect_blocked(wire, "disk")
        assert bodies(broker.drain("q", 1)) == ["before"]
        assert hears_nothing(wire)
    expect_resumed(wire, 1)
    assert survivors(broker) == ["blocked"]


def test_low_memory_blocks_publishers_while_consumers_drain(broker, server):
    wire, hoarder = publisher(broker), Wire(broker.params()).open()
    hoarder.call(spec.Tx.Select(), spec.Tx.SelectOk)
    hoarder.publish("", "q", bytes(80 * MIB))
    logs(server, "of memory is in use, and memory-max is")
    expect_blocked(wire, "memory")
    assert bodies(broker.drain("q", 1)) == ["before"]
    hoarder.call(spec.Tx.Rollback(), spec.Tx.RollbackOk)
    expect_resumed(wire, 1)
    assert survivors(broker) == ["blocked"]


@pytest.fixture
def limited(server):
    """`with limited(RESOURCE, VALUE)` lowers a limit of the running broker."""

    @contextlib.contextmanager
    def lasting(kind, value):
        before = resource.prlimit(server.process.pid, kind)
        resource.prlimit(server.process.pid, kind, (value, before[1]))
        yield
        resource.prlimit(server.process.pid, kind, before)

    return lasting


@pytest.mark.parametrize("cause", ["No space left", "Input/output error", "File too large"])
def test_nothing_is_confirmed_while_writes_fail(broker, server, fault, limited, cause):
    wire = publisher(broker)
    failing = {
        "No space left": lambda: fault("full"),
        "Input/output error": lambda: fault("broken"),
        "File too large": lambda: limited(resource.RLIMIT_FSIZE, MIB // 2),
    }
    with failing[cause]():
        wire.publish("", "q", b"u" * MIB)
        # A full disk also starts a checkpoint, whose index file may be the first to be refused.
        logs(server, f": {cause}" if cause == "No space left" else f"0000000001.log: {cause}")
        expect_blocked(wire, "disk")
        assert hears_nothing(wire)
    expect_resumed(wire, 2)
    logs(server, "the disk takes writes again")
    assert survivors(broker) == ["before", "u" * MIB, "blocked"]


@pytest.mark.parametrize(
    ("close", "reply", "channel"),
    [
        (spec.Channel.Close, spec.Channel.CloseOk, 1),
        (spec.Connection.Close, spec.Connection.CloseOk, 0),
    ],
)
def test_a_close_waits_for_its_acks_while_writes_fail(broker, server, fault, close, reply, channel):
    closing = close(200, "bye", 0, 0)
    worker, bystander = Wire(broker.params()).open(), Wire(broker.params()).open()
    worker.get("q", no_ack=False)
    with fault("full"):
        worker.send(spec.Basic.Ack(1))
        logs(server, "No space left")
        worker.send(closing, channel)
        bystander.call(closing, reply, channel)  # It has nothing to make safe.
        assert hears_nothing(worker)
    worker.expect(reply)
    assert survivors(broker) == []


def test_a_client_that_leaves_while_writes_fail_gives_its_deliveries_back(broker, server, fault):
    broker.send("q", "second")
    worker = Wire(broker.params()).open()
    for _ in range(2):
        worker.get("q", no_ack=False)
    with fault("full"):
        worker.send(spec.Basic.Ack(1))
        logs(server, "No space left")
        worker.call(spec.Channel.Open(), spec.Channel.OpenOk, 2)
        worker.send(spec.Channel.Close(200, "bye", 0, 0), 2)
        worker.drop()
        broker.wait_depth("q", 1)


def test_replays_that_cannot_become_safe_do_not_use_up_the_http_threads(broker, server, fault):
    api, wire = Api(server), publisher(broker)
    path = ("queues", "/", "q", "parked", "replay")
    with ThreadPoolExecutor(5) as pool, fault("full"):
        wire.publish("", "q", b"u" * MIB)
        logs(server, "No space left")
        replays = [pool.submit(api.call, "POST", *path, json={}) for _ in range(5)]
        assert next(as_completed(replays)).result().status_code == 503
    assert sorted(replay.result().status_code for replay in replays) == [200] * 4 + [503]


def test_a_delete_is_made_while_other_changes_are_refused(broker, server, fault):
    api, wire = Api(server), publisher(broker)
    broker.queue(name="spare")
    with ThreadPoolExecutor(6) as pool, fault("full"):
        wire.publish("", "q", b"u" * MIB)
        logs(server, "No space left")
        files = [{"queues": [{"vhost": "/", "name": f"new{number}"}]} for number in range(5)]
        imports = [pool.submit(api.call, "POST", "definitions", json=file) for file in files]
        assert next(as_completed(imports)).result().status_code == 503
        pool.submit(api.call, "DELETE", "queues", "/", "spare")
        eventually(lambda: api.call("GET", "queues", "/", "spare").status_code, 404)


def test_a_failed_sync_stops_the_broker_without_a_confirm(broker, server, fault):
    wire = publisher(broker)
    with fault("unsyncable"):
        wire.publish("", "q", b"in doubt")
        assert wire.frame() is None
        assert server.process.wait(10) == 1
    assert "cannot sync" in server.log.read_text().splitlines()[-1]
    broker.start()
    assert survivors(broker) in (["before"], ["before", "in doubt"])


def test_running_out_of_descriptors_holds_work_up_and_loses_none(broker, server, limited):
    wire, big = publisher(broker), "b" * (9 * MIB)
    with limited(resource.RLIMIT_NOFILE, 3):
        late = Wire(broker.params())
        logs(server, "new connections have to wait")
        wire.publish("", "q", big.encode())  # The log now wants its next segment.
        wire.expect(spec.Basic.Ack)
        logs(server, "Too many open files")
        expect_blocked(wire, "disk")
    expect_resumed(wire, 2)
    late.open()
    assert survivors(broker) == ["before", big, "blocked"]


def test_delays_follow_the_wall_clock_and_connections_outlast_its_jumps(broker, fault):
    beating = Wire(broker.params()).open(heartbeat=60)
    for body, minutes in (("soon", 30), ("late", 90)):
        broker.send("q", body, {DELAY: minutes * 60_000})
    with fault("ahead"):
        broker.wait_depth("q", 2)
    with fault("behind"):
        broker.send("q", "new", {DELAY: 200})
        broker.wait_depth("q", 3)
    beating.call(spec.Basic.Qos(), spec.Basic.QosOk)
    assert survivors(broker) == ["before", "soon", "new"]


def test_a_jump_of_the_wall_clock_does_not_end_a_queue_that_was_just_used(broker, fault):
    queue = broker.queue({"x-expires": 30 * 60_000})
    broker.send("q", "timer", {DELAY: 45 * 60_000})
    with fault("ahead"):
        broker.wait_depth("q", 2)
        assert broker.exists(queue)


def snapshot(directory):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in directory.iterdir()}


def refusal(data, *flags):
    """Starts a broker that must refuse, and returns its one line."""
    before = snapshot(data)
    command = [WAYBILL, "serve", "--data", data]
    for name in {"--amqp", "--http"} - set(flags):
        command += [name, f"127.0.0.1:{free_port()}"]
    if os.geteuid() == 0:  # Root may write anywhere, unless it gives that up.
        command[:0] = ["setpriv", "--bounding-set=-dac_override"]
    done = subprocess.run(
        [*command, *flags], env=environment(), capture_output=True, text=True, timeout=20
    )
    assert done.returncode == 1
    assert snapshot(data) == before
    [line] = (done.stdout + done.stderr).splitlines()
    return line


@pytest.fixture
def data(broker, server):
    """The directory of a broker that was killed."""
    broker.send("q", "after")
    server.stop("SIGKILL")
    return server.directory / "data"


def flip(path, text, count=1):
    """Changes the first `count` bytes of `text` where it lies, also under a running broker."""
    at = path.read_bytes().index(text)
    with path.open("r+b") as file:
        file.seek(at)
        file.write(bytes(byte ^ 1 for byte in text[:count]))


@pytest.mark.parametrize("flag", ["--amqp", "--http"])
def test_a_port_in_use_is_refused(data, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        line = refusal(data, flag, address)
    assert address in line and "in use" in line


def test_a_locked_directory_is_refused(broker, server, waybill):
    data = server.directory / "data"
    server.process.send_signal(signal.SIGSTOP)  # Its own writes must not look like the other's.
    os.waitid(os.P_PID, server.process.pid, os.WSTOPPED)
    assert "another process" in refusal(data)
    server.process.send_signal(signal.SIGCONT)
    assert "another process" in waybill("repair", "--data", data, status=1).stderr
    assert survivors(broker) == ["before"]


def test_an_unwritable_directory_is_refused(data):
    data.chmod(0o500)
    line = refusal(data)
    data.chmod(0o700)
    assert str(data) in line and "Permission denied" in line


def test_a_newer_format_is_refused(data, waybill):
    checkpoint = max(data.glob("*.checkpoint"))
    checkpoint.write_bytes(b"WAYBILL\0\xff\x7f" + checkpoint.read_bytes()[10:])
    assert "newer" in refusal(data)
    assert "newer" in waybill("repair", "--data", data, status=1).stderr


def test_a_missing_segment_is_refused_until_it_is_back(broker, data):
    (data / "0000000001.log").rename(data / "elsewhere")
    assert "0000000001.log is missing" in refusal(data)
    (data / "elsewhere").rename(data / "0000000001.log")
    broker.start()
    assert survivors(broker) == ["before", "after"]


def test_a_damaged_log_is_refused_and_repair_salvages_the_rest(broker, server, data, waybill):
    assert waybill("repair", "--data", data).stdout == "whole: 2 messages\n"
    flip(data / "0000000001.log", b"before", 4)
    line = refusal(data)
    assert "0000000001.log" in line and "waybill repair" in line

    before, salvaged = snapshot(data), server.directory / "salvaged"
    assert "damaged: 0000000001.log" in waybill("repair", "--data", data, status=1).stdout
    report = waybill("repair", "--data", data, "--into", f"{salvaged}/").stdout
    assert "lost: " in report and "salvaged: 1 message" in report
    assert "exists" in waybill("repair", "--data", data, "--into", salvaged, status=1).stderr
    assert snapshot(data) == before
    server.flags = ["--data", str(salvaged)]
    broker.start()
    assert survivors(broker) == ["after"]


def parked(server):
    return [message["reason"] for message in Api(server).peek("q", "parked")]


def metric(server, name):
    text = Api(server).fetch("GET", "/metrics").text
    return int(re.search(rf"^waybill_{name} (\d+)", text, re.MULTILINE)[1])


@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL"])
def test_a_damaged_message_is_parked_and_the_broker_goes_on(broker, server, waybill, how):
    data = server.directory / "data"
    broker.send("q", "after")
    server.stop(how)
    flip(data / "0000000001.log", b"before")
    report = waybill("repair", "--data", data, status=1).stdout
    assert "lost: " in report and "whole: 1 message" in report
    broker.start()
    assert broker.take("q").body == "after"
    assert parked(server) == ["damaged"]
    assert "0000000001.log has a bad message" in server.log.read_text()


def test_a_damaged_body_is_not_streamed_to_a_consumer(broker, server):
    broker.send("q", "s" * (20 * MIB) + "the end")
    broker.send("q", "after")
    server.stop("SIGTERM")
    flip(server.directory / "data/0000000001.log", b"the end")
    broker.start()
    assert [broker.take("q").body for _ in range(2)] == ["before", "after"]
    assert parked(server) == ["damaged"]


def test_a_consumer_is_cut_off_if_a_body_is_damaged_while_it_is_streamed(broker, server):
    broker.drain("q", 1)
    broker.send("q", "s" * (30 * MIB) + "the end")
    wire = Wire(broker.params()).open()
    wire.call(spec.Basic.Get(queue="q"), spec.Basic.GetOk)
    flip(server.directory / "data/0000000001.log", b"the end")
    received = 0
    with contextlib.suppress(ConnectionResetError):
        while piece := wire.sock.recv(MIB):
            received += len(piece)
            assert b"he end" not in piece
    assert received > 0
    broker.send("q", "after")
    assert broker.take("q").body == "after"
    eventually(lambda: parked(server), ["damaged"])


def test_the_background_check_finds_damage_that_nobody_reads(broker, server):
    broker.restart("SIGTERM")
    segment = server.directory / "data/0000000001.log"
    header = segment.read_bytes()[:40]
    flip(segment, header)
    flip(segment, b"before")
    eventually(lambda: metric(server, "disk_damage_found_total"), 2, timeout=20)
    assert metric(server, "disk_damage_mended_total") == 1
    assert metric(server, "disk_checked_bytes_total") > 0
    assert segment.read_bytes()[:40] == header


def test_repair_makes_no_directory_where_there_is_none(waybill, tmp_path):
    assert "no data directory" in waybill("repair", "--data", "typo", status=1).stderr
    assert list(tmp_path.iterdir()) == []
