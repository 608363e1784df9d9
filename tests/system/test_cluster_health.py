"""What a cluster says of its nodes and its etcd is true, whichever node is asked."""

import json
import subprocess

import requests

from cluster_load import declare
from clusters import await_log, make_certificate, make_leader, publish
from harness.cluster import PATIENCE, Etcd
from harness.ports import free_port
from support.waiting import eventually

QUORUM = "node-is-quorum-critical"


def get(node, path):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"{node.api_url}/{path}", timeout=10)


def checks(nodes, name):
    return [get(node, f"api/health/checks/{name}").status_code for node in nodes]


def etcdctl(etcd, command, check=True, **options):
    words = ["etcdctl", "--endpoints", etcd.urls, *command.split()]
    return subprocess.run(words, check=check, capture_output=True, text=True, **options)


def revision(etcd):
    return json.loads(etcdctl(etcd, "get none -w json").stdout)["header"]["revision"]


def test_a_node_is_quorum_critical_if_the_rest_are_too_few(make_cluster):
    cluster = make_cluster()
    leader = cluster.start()
    spare, follower = cluster.followers(leader)
    eventually(lambda: checks(cluster.nodes, QUORUM), [200, 200, 200])
    spare.stop()
    eventually(lambda: checks([leader, follower], QUORUM), [503, 503])
    assert follower.name in get(follower, f"api/health/checks/{QUORUM}").json()["reason"]
    assert leader.api(f"nodes/{spare.name}/memory") == {"memory": "not_available"}


def test_a_primary_is_quorum_critical_only_without_its_standby(make_cluster):
    cluster = make_cluster(2, ["--min-copies", "1"])
    primary = cluster.start()
    eventually(lambda: checks(cluster.nodes, QUORUM), [200, 200])
    cluster.followers(primary)[0].stop()
    eventually(lambda: checks([primary], QUORUM), [503])


def test_a_follower_is_checked_and_measured_for_itself(make_cluster, tmp_path):
    cluster = make_cluster(2)
    leader, follower = cluster.nodes
    cluster.init()
    leader.start()
    cluster.await_in_sync()
    certificate, key = make_certificate(tmp_path, days=10)
    flags = ["--amqps", f"127.0.0.1:{free_port()}", "--tls-cert", certificate, "--tls-key", key]
    follower.start(*flags, "--disk-free-min", "1000000TB")
    assert cluster.await_in_sync() is leader

    for name, statuses in {
        "certificate-expiration/2/weeks": [200, 503],
        "certificate-expiration/1/weeks": [200, 200],
        f"port-listener/{follower.amqp_port}": [503, 200],
        "protocol-listener/amqps": [503, 200],
        "local-alarms": [200, 503],
        "alarms": [503, 503],
        "below-node-connection-limit": [200, 200],
    }.items():
        eventually(lambda name=name: checks(cluster.nodes, name), statuses)
    for node in cluster.nodes:
        row = leader.api(f"nodes/{node.name}")
        assert row["os_pid"] == str(node.process.child.pid)
        assert 0 < row["fd_used"] < row["fd_total"]
        assert leader.api(f"nodes/{node.name}/memory")["memory"]["total"]["rss"] > 0


def test_a_full_etcd_shows_everywhere_until_it_has_room(make_cluster, waybill, tmp_path):
    with Etcd(tmp_path).start("--quota-backend-bytes", "1000000") as etcd:
        cluster = make_cluster(etcd=etcd)
        leader = cluster.start()
        follower, other = cluster.followers(leader)
        declare(leader, "q")
        api = ["--api", leader.api_url]
        while etcdctl(etcd, "put filler", check=False, input="x" * 300_000).returncode == 0:
            pass

        await_log(leader, "database space exceeded")
        assert "space exceeded" in waybill("cluster", "status", *api, status=1).stdout
        assert "etcd" in waybill("status", *api, status=1).stdout
        assert "space exceeded" in leader.api("cluster")["etcd_error"]
        assert "waybill_cluster_etcd_reachable 0" in get(leader, "metrics").text
        assert checks(cluster.nodes, "alarms") == checks(cluster.nodes, QUORUM) == [503] * 3
        assert checks(cluster.nodes, "local-alarms") == [200] * 3
        # No successor could be recorded, so the leader must stay.
        assert "space exceeded" in waybill("cluster", "handover", *api, status=1).stderr
        publish(follower, b"while all nodes run")
        other.stop()
        eventually(lambda: get(leader, "readyz").status_code, 503)

        etcdctl(etcd, "del filler")
        for command in (f"compact {revision(etcd)} --physical", "defrag", "alarm disarm"):
            etcdctl(etcd, command)
        await_log(leader, "etcd takes changes again")
        eventually(lambda: checks([leader], "alarms"), [200])
        publish(follower, b"after")


def test_an_etcd_login_works_as_authentication_goes_on_and_off(make_cluster, tmp_path):
    (tmp_path / "password").write_text("word")
    login = ["--etcd-user", "waybill", "--etcd-password-file", str(tmp_path / "password")]
    with Etcd(tmp_path).start("--bcrypt-cost", "4") as etcd:
        cluster = make_cluster(2, [*login, "--min-copies", "1"], etcd)
        cluster.init(*login)
        leader = cluster.start()
        for command in (
            "user add root:root",
            "user add waybill:word",
            "role add waybill",
            "role grant-permission waybill --prefix readwrite /waybill/",
            "user grant-role waybill waybill",
        ):
            etcdctl(etcd, command)

        for command in ("auth enable", "auth disable --user root:root", "auth enable"):
            etcdctl(etcd, command)
            # Both nodes have to read etcd for this, and the leader to write to it.
            (successor,) = cluster.followers(leader)
            make_leader(successor)
            leader = cluster.await_in_sync()
        assert "cannot use etcd" not in cluster.logs()

        etcdctl(etcd, "role grant-permission waybill --prefix read /waybill/ --user root:root")
        eventually(
            lambda: "permission denied" in str(leader.api("cluster")["etcd_error"]), True, PATIENCE
        )
