"""Real nodes and a real etcd, on loopback."""

import json
import signal
import socket
import ssl
import subprocess
import tarfile
import time
from base64 import b64decode

import pika
import pytest
import requests
from pika import spec

from cluster_load import Faults, Load, declare, dial, drain
from clusters import await_log, digests, etcd_call, make_certificate, make_leader, publish
from harness.cluster import PATIENCE, Etcd
from harness.ports import free_port
from support.waiting import eventually


def test_nothing_confirmed_is_lost_to_a_kill_wipe_pause_or_stop(make_cluster):
    cluster = make_cluster()
    leader = cluster.start()
    faults = Faults(cluster, seed=1)
    with Load(cluster.nodes) as load:
        for fault in (faults.kill, faults.wipe, faults.pause, faults.terminate):
            leader, _ = faults.round(load, fault, leader)
        leader, _ = faults.round(load, faults.wipe, cluster.followers(leader)[0])
        load.check(leader)


def test_a_definitions_file_never_stops_a_takeover(make_cluster, tmp_path):
    file = tmp_path / "definitions.json"
    queue = {"vhost": "/", "name": "q", "arguments": {"x-max-length": 5}}
    file.write_text(json.dumps({"queues": [queue]}))
    cluster = make_cluster(2, ["--definitions", str(file)])
    leader = cluster.start()
    (follower,) = cluster.followers(leader)
    leader.api("queues/%2F/q", "DELETE")
    declare(leader, "q")
    file.unlink()
    make_leader(follower)
    await_log(follower, "not imported: queue 'q'")
    assert "x-max-length" not in follower.api("queues/%2F/q")["arguments"]


def test_a_takeover_brings_back_no_user_or_policy_that_was_deleted(make_cluster, tmp_path):
    file = tmp_path / "definitions.json"
    users = [
        {"name": name, "password": name, "tags": "administrator"} for name in ("guest", "left")
    ]
    rights = {"vhost": "/", "user": "guest", "configure": ".*", "write": ".*", "read": ".*"}
    policy = {"vhost": "/", "name": "short", "pattern": "", "definition": {"max-length": 1}}
    file.write_text(json.dumps({"users": users, "permissions": [rights], "policies": [policy]}))
    cluster = make_cluster(2, ["--definitions", str(file)])
    leader = cluster.start()
    (follower,) = cluster.followers(leader)
    for path in ("users/left", "policies/%2F/short"):
        leader.api(path, "DELETE")
    make_leader(follower)
    await_log(follower, "not imported: user 'left': it has been deleted")
    assert [user["name"] for user in follower.api("users")] == ["guest"]
    assert follower.api("policies") == []


def test_a_follower_forwards_tls_clients_to_a_leader_with_io_threads(make_cluster, tmp_path):
    certificate, key = make_certificate(tmp_path)
    cluster = make_cluster(2, ["--io-threads", "2"])
    leader, follower = cluster.nodes
    cluster.init()
    leader.start()
    cluster.await_in_sync()
    port = free_port()
    follower.start("--amqps", f"127.0.0.1:{port}", "--tls-cert", certificate, "--tls-key", key)
    cluster.await_in_sync()
    tls = pika.SSLOptions(ssl.create_default_context(cafile=certificate), "127.0.0.1")
    with pika.BlockingConnection(
        pika.ConnectionParameters("127.0.0.1", port, ssl_options=tls)
    ) as client:
        channel = client.channel()
        channel.queue_declare("q", durable=True)
        body = bytes(range(256)) * 8000
        channel.basic_publish("", "q", body, pika.BasicProperties(delivery_mode=2))
        assert channel.basic_get("q")[2] == body
        assert [connection["ssl"] for connection in leader.api("connections")] == [True]
    eventually(lambda: leader.api("connections"), [])


@pytest.mark.parametrize("flags", [[], ["--peer-tls=false"]], ids=["tls", "plain"])
def test_any_node_serves_clients_under_their_own_address(make_cluster, waybill, tmp_path, flags):
    cluster = make_cluster(flags=flags)
    leader = cluster.start()
    follower = cluster.followers(leader)[0]
    declare(follower, "q")
    large = bytes(range(256)) * 40_000
    publish(follower, b"small", large)

    wire = dial(follower)
    name = f"127.0.0.1:{wire.sock.getsockname()[1]} -> 127.0.0.1:{follower.amqp_port}"
    assert name in [connection["name"] for connection in follower.api("connections")]
    assert follower.sees("running") == {node.name for node in cluster.nodes}
    metrics = requests.get(f"{follower.api_url}/metrics", timeout=10).text
    assert f'waybill_node_in_sync{{node="{follower.name}"}} 1' in metrics
    assert f'waybill_node_lag_bytes{{node="{follower.name}"}}' in metrics
    stranger = f"http://guest:wrong@127.0.0.1:{follower.http_port}/api/definitions"
    assert requests.post(stranger, data=b" " * 100_000, timeout=10).status_code == 401

    backup = requests.post(f"{follower.api_url}/api/backup", timeout=30).content
    (tmp_path / "backup.tar").write_bytes(backup)
    with tarfile.open(tmp_path / "backup.tar") as archive:
        assert sum(member.size for member in archive) > len(large)

    # A handover tells clients why, and flags only what had been delivered.
    wire.get("q", no_ack=False)
    waybill("cluster", "handover", "--to", follower.name, "--api", leader.api_url)
    assert wire.expect(spec.Connection.Close).reply_code == 320
    assert cluster.await_in_sync() is follower
    wire = dial(leader)
    for body, redelivered in ((b"small", True), (large, False)):
        got = wire.call(spec.Basic.Get(queue="q", no_ack=True), spec.Basic.GetOk)
        assert (b"".join(wire.content().chunks), got.redelivered) == (body, redelivered)
    wire.drop()

    waybill("cluster", "status", "--api", follower.api_url)
    remove = ("cluster", "remove", leader.name, "--api", follower.api_url)
    assert "stop it first" in waybill(*remove, status=1).stderr
    assert leader.stop(signal.SIGTERM) == 0
    eventually(lambda: waybill(*remove, status=None).returncode, 0)
    status = json.loads(waybill("cluster", "status", "--json", "--api", follower.api_url).stdout)
    assert len(status["nodes"]) == 2


def test_with_too_few_copies_publishers_are_blocked_and_a_stale_node_waits(make_cluster):
    cluster = make_cluster()
    leader = cluster.start()
    stale, second = cluster.followers(leader)
    declare(leader, "q")
    stale.stop()
    publish(leader, b"confirmed")
    second.stop()
    eventually(
        lambda: [alarm["resource"] for alarm in leader.api("overview")["alarms"]], ["copies"]
    )
    with pika.BlockingConnection(pika.URLParameters(leader.url)) as connection:
        blocked = []
        connection.add_on_connection_blocked_callback(lambda _, frame: blocked.append(frame))
        connection.channel().basic_publish("", "q", b"blocked")
        eventually(lambda: connection.process_data_events(0.05) or len(blocked), 1)
        assert leader.stop(signal.SIGTERM) == 0
        with pytest.raises(pika.exceptions.AMQPConnectionError):
            connection.sleep(10)

    stale.start()
    await_log(stale, "may lack confirmed messages")
    assert requests.get(f"{stale.api_url}/healthz", timeout=10).status_code == 200
    assert requests.get(f"{stale.api_url}/api/nodes", timeout=10).status_code == 503
    second.start()
    assert cluster.await_in_sync() is second
    assert drain(stale, "q") == [b"confirmed"]


def test_a_last_survivor_serves_what_is_safe_and_nothing_else(make_cluster):
    cluster = make_cluster(2)
    leader = cluster.start()
    (follower,) = cluster.followers(leader)
    declare(leader, "q")
    publish(leader, b"safe")
    wire = dial(leader)
    wire.get("q", no_ack=False)
    follower.send(signal.SIGSTOP)
    wire.publish("", "q", b"on one disk")
    wire.call(spec.Basic.Get(queue="q"), spec.Basic.GetEmpty)
    wire.drop()

    leader.stop()
    leader.start()
    eventually(lambda: leader.sees("leader"), {leader.name}, PATIENCE)
    declare(leader, "q")
    wire = dial(leader)
    assert wire.get("q").chunks == [b"safe"]
    wire.call(spec.Basic.Get(queue="q"), spec.Basic.GetEmpty)
    wire.drop()


def damage(node, text):
    for path in node.data.glob("*.log"):
        if (at := path.read_bytes().find(text)) >= 0:
            with path.open("r+b") as file:
                file.seek(at)
                file.write(b"B")
            return
    raise AssertionError(f"{node.name} does not hold it")


def holds(node, text):
    return any(text in path.read_bytes() for path in node.data.glob("*.log"))


def await_metric(node, line):
    url = f"{node.api_url}/metrics"
    eventually(lambda: line in requests.get(url, timeout=10).text, True, PATIENCE, interval=0.2)


BODIES = [f"body {number:03} ".encode() * 7000 for number in range(150)]  # More than is cached.


def test_a_consumer_waits_for_a_good_copy_and_without_one_the_message_is_parked(make_cluster):
    cluster = make_cluster(flags=["--scrub-rate", "0"])
    leader = cluster.start()
    first, second = cluster.followers(leader)
    declare(leader, "q")
    large = b"large" + bytes(9 << 20)
    publish(leader, large, *BODIES)
    for nodes, body in (
        ([leader], large),
        ([leader, first], BODIES[0]),
        ([leader, second], BODIES[1]),
        (cluster.nodes, BODIES[2]),
    ):
        for node in nodes:
            damage(node, body)

    wire = dial(leader)
    for body in [large, *BODIES[:2], *BODIES[3:]]:
        assert b"".join(wire.get("q").chunks) == body
    wire.drop()
    assert leader.api("queues/%2F/q")["messages_parked"] == 1
    first.wipe()
    first.start()
    assert cluster.await_in_sync() is leader
    assert leader.api("cluster")["epoch"] == 1


def test_every_node_finds_its_own_damage_and_mends_it_from_another(make_cluster):
    cluster = make_cluster()
    leader = cluster.start()
    declare(leader, "q")
    publish(leader, *BODIES)
    for node, body in zip(cluster.nodes, BODIES, strict=False):
        damage(node, body)
    for node, body in zip(cluster.nodes, BODIES, strict=False):
        await_metric(leader, f'waybill_node_damage_mended_total{{node="{node.name}"}} 1')
        assert holds(node, body)
    assert leader.api("cluster")["epoch"] == 1


def test_a_busy_leader_keeps_the_lead_and_a_stuck_one_loses_it(make_cluster, preload, tmp_path):
    cluster = make_cluster()
    leader, *followers = cluster.nodes
    leader.command[:0] = ["env", f"LD_PRELOAD={preload}", f"FAULTS={tmp_path}"]
    cluster.start()
    make_leader(leader)
    cluster.await_in_sync()
    epoch = leader.api("cluster")["epoch"]
    declare(leader, "q")
    wire = dial(followers[0]).confirming()

    (tmp_path / "busy").touch()
    wire.publish("", "q", b"held up")
    time.sleep(5.5)  # Longer than a lease, and than a follower waits for a leader that is gone.
    (tmp_path / "busy").unlink()
    assert set(wire.confirms(1).values()) == {"ack"}
    wire.drop()
    assert leader.api("cluster")["epoch"] == epoch
    assert "no longer" not in leader.log.read_text().rpartition("this node leads")[2]

    (tmp_path / "busy").touch()
    eventually(lambda: f"epoch {epoch + 1}" in followers[0].log.read_text(), True, PATIENCE)
    (tmp_path / "busy").unlink()
    assert drain(cluster.await_in_sync(), "q") == [b"held up"]


def test_a_single_node_becomes_a_primary_with_a_standby(make_cluster, waybill):
    cluster = make_cluster(2, ["--min-copies", "1"])
    standby, primary = cluster.nodes
    in_cluster, primary.command = primary.command, primary.alone
    primary.start()
    primary.process.await_port(primary.amqp_port)
    declare(primary, "q")
    publish(primary, b"before")
    primary.stop()
    primary.command = in_cluster
    cluster.init()
    primary.start()
    cluster.await_in_sync()
    publish(primary, b"alone")
    standby.start()
    assert cluster.await_in_sync() is primary
    publish(standby, b"mirrored")

    primary.stop()
    assert "belongs to a cluster" in waybill(*primary.alone[1:], status=1).stderr
    cluster.await_in_sync()
    publish(standby, b"after")
    assert drain(standby, "q") == [b"before", b"alone", b"mirrored", b"after"]


def test_a_node_that_is_set_up_wrongly_says_so_and_touches_no_data(make_cluster, etcd, tmp_path):
    cluster = make_cluster()
    node = cluster.followers(cluster.start())[0]
    assert node.stop(signal.SIGTERM) == 0
    before = digests(node.data)
    (tmp_path / "wrong").write_text("another secret")
    etcd_call(etcd, "put", key="/waybill/later/record", value='{"format": 99}')
    command = node.command

    def start_with(flag, value):
        node.command = list(command)
        node.command[command.index(flag) + 1] = value
        node.start()

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for flag, value, complaint in (
            ("--peer-secret-file", str(tmp_path / "wrong"), "the peer secret is wrong"),
            ("--cluster", "misspelt", "etcd has no cluster named 'misspelt'"),
            ("--cluster", "later", "has format version 99"),
            ("--etcd", f"http://127.0.0.1:{unused.getsockname()[1]}", "unreachable"),
        ):
            start_with(flag, value)
            await_log(node, complaint)
            assert node.stop(signal.SIGTERM) == 0
            assert digests(node.data) == before

    node.command = command
    node.start("--peer-tls=false")
    await_log(node, "peer-tls")
    node.stop()
    assert cluster.secret.read_text().strip() not in cluster.logs()
    cluster.secret.write_bytes(b"\xef\xbb\xbf" + cluster.secret.read_bytes().strip() + b"\r\n")
    node.start()
    cluster.await_in_sync()


def test_a_node_with_default_settings_joins_one_that_insists_on_peer_tls(make_cluster):
    cluster = make_cluster(2)
    cluster.init()
    cluster.nodes[0].start("--peer-tls")
    cluster.nodes[1].start()
    assert len(cluster.await_in_sync().sees("in_sync")) == 2


@pytest.mark.parametrize(
    ("leader_tls", "follower_tls", "complaint"),
    [
        ("true", "false", "peer-tls is on at one node and off at the other"),
        ("false", "true", "peer-tls is on at one node and off at the other"),
        ("true", "true", "the peer secret is wrong"),
        ("false", "false", "the peer secret is wrong"),
    ],
)
def test_both_nodes_log_why_they_do_not_match(make_cluster, leader_tls, follower_tls, complaint):
    cluster = make_cluster(2, ["--min-copies", "1"])
    leader, follower = cluster.nodes
    cluster.init()
    leader.start(f"--peer-tls={leader_tls}")
    cluster.await_in_sync()
    if leader_tls == follower_tls:
        cluster.secret.write_text("another secret")
    follower.start(f"--peer-tls={follower_tls}")
    for node in cluster.nodes:
        await_log(node, complaint)
    assert leader.sees("in_sync") == {leader.name}


def test_tls_files_for_etcd_are_refused_with_a_plain_url(waybill):
    flags = ["--etcd", f"127.0.0.1:{free_port()}", "--cluster", "c", "--etcd-ca", "ca.pem"]
    assert "https://" in waybill("cluster", "init", *flags, status=2).stderr


def test_after_etcd_has_lost_its_data_only_an_operator_goes_on(make_cluster, etcd, waybill):
    cluster = make_cluster(2)
    chosen = cluster.start()
    declare(chosen, "q")
    publish(chosen, b"kept")
    key = f"/waybill/{cluster.etcd_flags[-1]}/record"

    def cluster_id():
        return json.loads(b64decode(etcd_call(etcd, "range", key=key)["kvs"][0]["value"]))[
            "cluster_id"
        ]

    first = cluster_id()
    assert "exists already" in waybill("cluster", "init", *cluster.etcd_flags).stdout
    assert cluster_id() == first

    etcd_call(etcd, "deleterange", key=key)
    await_log(chosen, "cluster recover")
    cluster.init()
    for node in cluster.nodes:
        await_log(node, "belongs to another cluster")
        assert node.stop(signal.SIGTERM) == 0
    waybill("cluster", "recover", *cluster.etcd_flags, "--data", chosen.data)
    assert cluster.start() is chosen
    assert drain(chosen, "q") == [b"kept"]


def test_etcd_may_need_tls_and_a_login(make_cluster, waybill, tmp_path):
    certificate, key = make_certificate(tmp_path)
    password = str(tmp_path / "password")
    (tmp_path / "password").write_text("s3cret-word\n")
    tls = ["--etcd-ca", certificate, "--etcd-cert", certificate, "--etcd-key", key]
    login = ["--etcd-user", "root", "--etcd-password-file", password]
    secured = ["--cert-file", certificate, "--key-file", key, "--bcrypt-cost", "4"]
    secured += ["--client-cert-auth", "--trusted-ca-file", certificate]

    with Etcd(tmp_path, scheme="https").start(*secured) as etcd:
        cluster = make_cluster(1, [*tls, *login, "--min-copies", "1"], etcd)
        cluster.init(*tls)
        etcdctl = ["etcdctl", "--endpoints", etcd.urls, "--cacert", certificate]
        etcdctl += ["--cert", certificate, "--key", key]
        for command in ("user add root:s3cret-word", "auth enable"):
            subprocess.run([*etcdctl, *command.split()], check=True, capture_output=True)
        init = ["cluster", "init", *cluster.etcd_flags]
        assert "certificate" in waybill(*init, status=1).stderr
        assert "user name is empty" in waybill(*init, *tls, status=1).stderr

        (node,) = cluster.nodes
        node.start()
        cluster.await_in_sync()
        # A restart of etcd ends its tokens.
        etcd.members[0].stop()
        eventually(lambda: node.api("cluster")["etcd_reachable"], False, interval=0.2)
        declare(node, "q")
        etcd.start(*secured)
        eventually(lambda: node.api("cluster")["etcd_reachable"], True, PATIENCE, interval=0.2)
        assert "s3cret" not in cluster.logs()
