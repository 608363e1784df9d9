"""Clients that misbehave, on a broker that has 512 MiB: the others must keep working.

The broker is given the `--memory-max` that it would choose in a control group of that size, and
the peak of its resident memory, as the kernel records it, must stay under the 512 MiB.
"""

import contextlib
import os
import re
import resource
import socket
import struct
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pika
import pytest
from pika import spec

from compat.kit import Broker, bodies, unique
from support.amqp10 import message
from support.server import WAYBILL
from support.waiting import eventually
from support.wire import BODY, HEADER, METHOD, PROTOCOL_HEADER, Wire

MIB = 1 << 20
CAP = 512 * MIB
PATIENCE = 120  # seconds, for steps that move hundreds of megabytes


def status_bytes(server, field):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def descriptors(server):
    return len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))


@pytest.fixture
def memory_max():
    return CAP * 3 // 5


@pytest.fixture
def broker(server, memory_max):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    server.flags += ["--memory-max", str(memory_max)]
    instance = Broker(server.start().amqp_url)
    yield instance
    assert_others_work(instance)
    assert status_bytes(server, "VmHWM") < CAP


@pytest.fixture
def wire_options(server, broker):
    return lambda: {"params": pika.URLParameters(server.amqp_url)}


def assert_others_work(broker):
    newcomer = Broker(broker.amqp_url + "?blocked_connection_timeout=10")
    queue = newcomer.queue()
    newcomer.publish("", queue, "still here", delivery_mode=2)
    assert bodies(newcomer.drain(queue, 1)) == ["still here"]
    newcomer.clean_up()


def consuming(dial, queue, no_ack=False):
    """A consumer that reads nothing more until the test does."""
    wire = dial()
    wire.sock.settimeout(PATIENCE)
    wire.open().call(spec.Basic.Consume(queue=queue, no_ack=no_ack), spec.Basic.ConsumeOk)
    return wire


def publish_all(dial, exchange, key, texts, persistent=False):
    wire = dial()
    wire.sock.settimeout(PATIENCE)
    wire.persistent = persistent
    wire.open().confirming()
    for text in texts:
        wire.publish(exchange, key, text)
    assert set(wire.confirms(len(texts)).values()) == {"ack"}
    wire.drop()


def next_checksum(wire):
    wire.expect(spec.Basic.Deliver)
    checksum = 0
    for chunk in wire.content().chunks:
        checksum = zlib.crc32(chunk, checksum)
    return checksum


def patterned(size, seed=0):
    """Its period of 251 bytes shows a piece that is out of place."""
    return (bytes((seed + at) % 256 for at in range(251)) * (size // 251 + 1))[:size]


def begin_publish(wire, queue, size, sent):
    wire.send(spec.Basic.Publish(routing_key=queue))
    wire.send_frame(HEADER, 1, struct.pack(">HHQH", 60, 0, size, 0))
    for _ in range(sent // (64 << 10)):
        wire.send_frame(BODY, 1, bytes(64 << 10))


@pytest.mark.parametrize(
    ("membership", "limit_file"),
    [("0::/a/b", "a/memory.max"), ("4:memory:/a/b\n0::/", "memory/a/memory.limit_in_bytes")],
)
def test_the_limit_of_a_control_group_sets_the_default(tmp_path, membership, limit_file):
    """The command reads these files for the kernel's, in a mount namespace of its own."""
    (tmp_path / "membership").write_text(membership + "\n")
    limit = tmp_path / "groups" / limit_file
    limit.parent.mkdir(parents=True)
    limit.write_text(f"{500 * MIB}\n")
    script = "mount --bind groups /sys/fs/cgroup && mount --bind membership /proc/$$/cgroup"
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]  # A chroot refuses that flag.
    command = ["unshare", "--mount", *as_root, "sh", "-c", f'{script} && exec "$@"', "sh"]
    shown = subprocess.check_output([*command, WAYBILL, "serve", "--help"], cwd=tmp_path, text=True)
    assert re.search(r"--memory-max .*default: 300 MiB", shown)


def test_100_mib_messages_from_several_publishers_reach_slow_and_fast_consumers(broker, dial):
    exchange = broker.exchange("fanout")
    queues = [broker.queue(bind=(exchange, "")) for _ in range(8)]
    fast, *stalled = (consuming(dial, queue, no_ack=True) for queue in queues)
    body = patterned(100 * MIB)
    with ThreadPoolExecutor() as pool:
        sending = [
            pool.submit(publish_all, dial, exchange, "", [body], persistent)
            for persistent in (True, False, True, False)
        ]
        assert_others_work(broker)
        assert [next_checksum(fast) for _ in sending] == [zlib.crc32(body)] * 4
    for publisher in sending:
        publisher.result()
    # A delivery that has begun outlasts its queue, and what comes after it waits its turn.
    for queue in queues:
        broker.admin.queue_delete(queue)
    assert next_checksum(stalled[0]) == zlib.crc32(body)
    stalled[0].expect(spec.Basic.Cancel)


@pytest.mark.parametrize("persistent", [False, True])
def test_consumers_that_never_read_large_messages(broker, dial, persistent):
    exchange = broker.exchange("fanout")
    stalled = [consuming(dial, broker.queue(bind=(exchange, ""))) for _ in range(80)]
    texts = [patterned(8 * MIB, seed) for seed in range(2)]
    publish_all(dial, exchange, "", texts, persistent)
    assert_others_work(broker)
    for wire in (stalled[0], stalled[-1]):
        assert [next_checksum(wire) for _ in texts] == list(map(zlib.crc32, texts))


def test_thousands_of_consumers_that_never_read(io_threads, server, broker, dial):
    exchange, count = broker.exchange("fanout"), 2000
    for _ in range(count):
        wire = dial().open()
        wire.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        queue = unique("q")
        wire.send(spec.Queue.Declare(queue=queue, exclusive=True, nowait=True))
        wire.send(spec.Queue.Bind(queue=queue, exchange=exchange, nowait=True))
        wire.call(spec.Basic.Consume(queue=queue, no_ack=True), spec.Basic.ConsumeOk)
    publish_all(dial, exchange, "", [bytes(30 << 10)] * 20)
    assert_others_work(broker)
    assert status_bytes(server, "VmHWM") < CAP // 3


def test_consumers_that_never_ack(server, broker, dial):
    exchange, count = broker.exchange("fanout"), 100_000
    queues = [broker.queue(bind=(exchange, "")) for _ in range(40)]
    greedy = [consuming(dial, queue) for queue in queues]

    def discard(wire):
        with contextlib.suppress(OSError):
            while wire.sock.recv(MIB):
                pass

    def frame(kind, payload):
        return struct.pack(">BHI", kind, 1, len(payload)) + payload + b"\xce"

    method = b"".join(spec.Basic.Publish(exchange=exchange).encode())
    empty = frame(METHOD, b"\x00\x3c\x00\x28" + method) + frame(HEADER, b"\x00\x3c" + bytes(12))
    with ThreadPoolExecutor(len(greedy)) as pool, contextlib.ExitStack() as ending:
        for wire in greedy:
            ending.callback(wire.sock.shutdown, socket.SHUT_RDWR)
            pool.submit(discard, wire)
        publisher = dial().open()
        publisher.sock.settimeout(PATIENCE)
        publisher.sock.sendall(empty * count)
        publisher.call(spec.Basic.Qos(), spec.Basic.QosOk)
        assert_others_work(broker)
        assert sum(map(broker.depth, queues)) > count * len(queues) // 2
        # A consumer that acks is served, however much the others hold.
        queue = broker.queue()
        broker.fill(queue, ["m"] * 300)
        honest = consuming(dial, queue)
        for tag in range(1, 301):
            next_checksum(honest)
            honest.send(spec.Basic.Ack(tag))
    eventually(lambda: sum(map(broker.depth, queues)), count * len(queues), PATIENCE)


@pytest.fixture(params=["0", "2"])
def io_threads(request, server):
    server.flags += ["--io-threads", request.param]


@pytest.mark.parametrize("memory_max", [128 * MIB])
def test_a_mix_of_loads_stays_near_memory_max(io_threads, server, broker, dial):
    exchange, queue = broker.exchange("fanout"), broker.queue()
    for _ in range(300):
        wire = consuming(dial, broker.queue(bind=(exchange, "")))
        wire.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)

    def transact():
        wire = dial().open()
        wire.sock.settimeout(PATIENCE)
        wire.call(spec.Tx.Select(), spec.Tx.SelectOk)
        for _ in range(200):
            wire.publish("", queue, bytes(100_000))
        wire.call(spec.Tx.Commit(), spec.Tx.CommitOk)

    loads = [[bytes(30 * MIB)] * 2, [bytes(3 * MIB)] * 10] + [[bytes(500_000)] * 10] * 10
    with ThreadPoolExecutor(30) as pool:
        work = [pool.submit(transact) for _ in range(3)]
        work.append(pool.submit(publish_all, dial, exchange, "", [bytes(30 << 10)] * 40))
        for texts in loads:
            work += [pool.submit(publish_all, dial, "", queue, texts, p) for p in (False, True)]
    for one in work:
        one.result()
    assert broker.depth(queue) == 600 + 2 * sum(map(len, loads))
    assert status_bytes(server, "VmHWM") - status_bytes(server, "RssFile") < 160 * MIB


@pytest.mark.parametrize("kind", [bytes, str], ids=["data", "value"])
def test_large_amqp_1_0_messages_take_turns(broker, dial10, kind):
    """Only a data section says how long it is."""
    queue, body = broker.queue(), "x" * (40 * MIB)
    encoded = message(body if kind is str else body.encode(), durable=True).encode()
    peers = [dial10().open(window=1 << 30) for _ in range(12)]

    def publish(peer):
        peer.sock.settimeout(PATIENCE)
        peer.attach(queue)
        peer.deliver(encoded, piece=131_000)
        return peer.expect("disposition").state.kind

    with ThreadPoolExecutor(len(peers)) as pool:
        assert set(pool.map(publish, peers)) == {"accepted"}
    for peer in peers:
        peer.attach(queue, 1, receives=True)
        peer.flow(handle=1, count=0, credit=1)
    assert b"".join(frame.payload for frame in peers[-1].delivery()).endswith(body.encode())


def test_a_stalled_large_publish_gives_way(broker, dial):
    queue, stalled = broker.queue(), dial().open()
    begin_publish(stalled, queue, 100 * MIB, sent=32 * MIB)
    publish_all(dial, "", queue, [bytes(2 * MIB)])
    stalled.sock.settimeout(0.1)
    with pytest.raises(TimeoutError):
        stalled.sock.recv(1)
    publish_all(dial, "", queue, [bytes(40 * MIB)])
    stalled.sock.settimeout(PATIENCE)
    assert stalled.expect(spec.Connection.Close).reply_code == 506
    assert broker.depth(queue) == 2


def test_publishers_that_never_read_their_returns_give_way(server, broker, dial):
    body = bytes(55 * MIB)
    for _ in range(7):
        wire = dial().open()
        wire.sock.settimeout(PATIENCE)
        wire.publish("", "nowhere", body, mandatory=True)
    eventually(lambda: "it does not read its answers" in server.log.read_text(), True)


@pytest.fixture
def impatient(server):
    server.flags += ["--handshake-timeout", "5s"]


def test_half_open_and_slow_handshakes_are_dropped(impatient, server, broker, dial):
    before = descriptors(server)
    openings = [b"", PROTOCOL_HEADER[:4], PROTOCOL_HEADER, PROTOCOL_HEADER + b"\x01\0\0\0\0\x3f\0"]
    for opening in openings * 500:
        dial().sock.sendall(opening)
    assert_others_work(broker)
    slow = dial()
    slow.sock.sendall(openings[-1])

    def is_dropped():
        try:
            slow.sock.sendall(b"x")
        except ConnectionError:
            return True
        return False

    eventually(is_dropped, True, PATIENCE, interval=0.1)
    eventually(lambda: descriptors(server) <= before + 4, True)


def test_churn_of_connections_and_queues_leaves_nothing(server, broker, wire_options):
    def churn(rounds):
        for _ in range(rounds):
            wire = Wire(**wire_options()).open()
            for flags in ({"exclusive": True}, {"auto_delete": True, "durable": True}):
                queue = unique("q")
                wire.send(spec.Queue.Declare(queue=queue, nowait=True, **flags))
                wire.send(spec.Queue.Bind(queue=queue, exchange="amq.topic", nowait=True))
                wire.publish("", queue, bytes(4096))
                wire.send(spec.Basic.Consume(queue=queue, nowait=True))
            wire.expect(spec.Basic.Deliver), wire.content(), wire.expect(spec.Basic.Deliver)
            wire.drop()
        eventually(lambda: broker.exists("queue", queue), False)

    churn(200)
    files, memory = descriptors(server), status_bytes(server, "RssAnon")
    churn(1000)
    eventually(lambda: descriptors(server) <= files + 4, True)
    eventually(lambda: status_bytes(server, "RssAnon") < memory + 4 * MIB, True)


def test_a_binding_of_many_wildcards_matches_at_once(broker):
    exchange = broker.exchange("topic")
    queue = broker.queue(bind=(exchange, "#." * 126 + "end"))
    broker.admin.queue_bind(queue, exchange, "#.a." * 62 + "end")
    for _ in range(100):
        broker.publish(exchange, "a." * 127 + "b")
    broker.publish(exchange, "a." * 126 + "end", "match")
    assert bodies(broker.drain(queue, 1)) == ["match"]


def test_thousands_of_cc_keys_make_one_copy_for_each_queue(server, broker, wire):
    queues = [unique("q") for _ in range(2000)]
    for queue in queues:
        wire.send(spec.Queue.Declare(queue=queue, exclusive=True, nowait=True))
        wire.send(spec.Queue.Bind(queue=queue, exchange="amq.direct", routing_key="k", nowait=True))
    wire.publish("amq.direct", "k", headers={"CC": ("A", [("S", "k")] * 20_000)})
    last = wire.call(spec.Queue.Declare(queue=queues[-1], passive=True), spec.Queue.DeclareOk)
    assert last.message_count == 1
    assert status_bytes(server, "VmHWM") < CAP // 8


def test_input_past_each_limit_costs_no_memory(server, broker, dial):
    queue = broker.queue()
    nested = b""
    for _ in range(15_000):
        nested = b"\x01kF" + struct.pack(">I", len(nested)) + nested
    declare = b"\x00\x32\x00\x0a\x00\x00\x01q\x00" + struct.pack(">I", len(nested)) + nested
    offences = [
        lambda wire: begin_publish(wire, queue, 1 << 62, sent=MIB),
        lambda wire: wire.sock.sendall(b"\x03\x00\x01\xff\xff\xff\xff"),
        lambda wire: wire.send_frame(METHOD, 1, declare),
        lambda wire: wire.send(spec.Channel.Open(), 2048),
    ]
    for offend in offences * 50:
        wire = dial().open()
        offend(wire)
        wire.expect((spec.Channel.Close, spec.Connection.Close))
    http = b"POST /api/definitions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n"
    with socket.create_connection(("127.0.0.1", server.http_port), timeout=10) as client:
        client.sendall(http + b"Authorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 413"
    assert status_bytes(server, "VmHWM") < CAP // 8
