"""A replica at another site, behind a link that is slow or cut."""

import os
import signal

import pytest
import requests

from cluster_load import declare, dial, drain
from clusters import await_log, publish
from far_link import FarLink
from harness.cluster import PATIENCE, Etcd
from support.waiting import eventually

MIB = 1 << 20
CHURN_MIB = int(os.environ.get("CHURN_MIB", "700"))


def get(node, path):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"{node.api_url}/{path}", timeout=10)


def syncz(node):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"http://127.0.0.1:{node.http_port}/syncz", timeout=10).status_code


def in_sync_checks(node):
    return syncz(node), get(node, "api/health/checks/node-in-sync").status_code


def use_etcd(node, urls):
    node.command[node.command.index("--etcd") + 1] = urls


class Sites:
    """One node at the main site, and a replica behind a link."""

    def __init__(self, cluster, link):
        self.cluster, self.link = cluster, link
        self.leader, self.replica = cluster.nodes
        use_etcd(self.replica, link.urls)
        cluster.init()
        self.leader.start()
        cluster.await_in_sync()
        self.replica.start("--replica")
        declare(self.leader, "q")
        self.await_level()

    def row(self):
        rows = self.leader.api("nodes")
        return next((row for row in rows if row["name"] == self.replica.name), {})

    def await_level(self):
        eventually(lambda: self.row().get("lag_bytes"), 0, 2 * PATIENCE)

    def promote(self, waybill, directory, *flags):
        """Loses the main site with its etcd, and returns what the replica has."""
        self.leader.wipe()
        self.link.cut()
        self.replica.stop()
        directory.mkdir()
        with Etcd(directory).start() as etcd:
            self.cluster.etcd_flags[1] = etcd.urls
            eventually(lambda: self.reaches(etcd), True, PATIENCE)
            waybill("cluster", "recover", *self.cluster.etcd_flags, "--data", self.replica.data)
            use_etcd(self.replica, etcd.urls)
            self.replica.start(*flags)
            assert self.cluster.await_in_sync() is self.replica
            assert [row["replica"] for row in self.replica.api("nodes")] == [False]
            publish(self.replica, b"after")
            *bodies, last = drain(self.replica, "q")
        assert last == b"after"
        return bodies

    @staticmethod
    def reaches(etcd):
        with requests.Session() as session:
            session.trust_env = False
            try:
                return session.get(f"{etcd.urls}/health", timeout=5).ok
            except OSError:
                return False


@pytest.fixture
def sites(make_cluster, etcd):
    with FarLink(etcd) as link:
        yield Sites(make_cluster(2, ["--min-copies", "1"]), link)


def numbered(start, end, size=10_000):
    return [str(number).encode().ljust(size) for number in range(start, end)]


def test_a_promoted_replica_has_all_up_to_its_lag(sites, waybill, tmp_path):
    leader, replica = sites.leader, sites.replica
    api = ["--api", leader.api_url]
    assert {"replica": True, "in_sync": False, "following": True}.items() <= sites.row().items()
    assert "REPLICA" in waybill("cluster", "status", *api).stdout
    assert "is in sync" in waybill("cluster", "handover", *api, status=1).stderr
    assert in_sync_checks(leader) == (200, 200)
    assert in_sync_checks(replica) == (503, 503)
    assert get(replica, "api/health/checks/node-is-quorum-critical").status_code == 200

    # Every confirm comes while the link has carried only a part of the messages.
    sites.link.bytes_per_second = 200_000
    sent = numbered(0, 2000)
    for start in range(0, len(sent), 25):  # The lag falls by whole batches, so they are kept small.
        publish(leader, *sent[start : start + 25])
    first = sites.row()["lag_bytes"]
    assert first > 10 * MIB
    eventually(lambda: sites.row()["lag_bytes"] < first - 100_000, True, PATIENCE)
    sites.link.cut()
    sent += numbered(2000, 2100)
    publish(leader, *sent[2000:])
    eventually(lambda: sites.row()["following"], False)
    waybill("cluster", "status", *api, status=1)
    lag = sites.row()["lag_bytes"]
    metrics = get(leader, "metrics").text
    assert f'waybill_node_replica{{node="{replica.name}"}} 1' in metrics
    assert f'waybill_node_lag_bytes{{node="{replica.name}"}} {lag}' in metrics

    # The flag may be left over in its settings.
    kept = sites.promote(waybill, tmp_path / "second-site", "--replica")
    assert kept == sent[: len(kept)]
    assert 0 < sum(map(len, sent[len(kept) :])) <= lag
    await_log(replica, "so it is no replica")


def test_a_replica_that_is_cut_off_costs_no_disk_and_keeps_its_data(sites, waybill, tmp_path):
    leader, link = sites.leader, sites.link
    kept = numbered(0, 1000)
    publish(leader, *kept)
    sites.await_level()
    declare(leader, "churn")

    link.cut()
    wire = dial(leader, PATIENCE).confirming()
    for _ in range(CHURN_MIB // 20):
        for _ in range(20):
            wire.publish("", "churn", bytes(MIB))
        assert set(wire.confirms(20).values()) == {"ack"}
        leader.api("queues/%2F/churn/contents", "DELETE", PATIENCE)
    wire.drop()
    await_log(leader, "it needs a new copy")
    assert sites.row()["lag_bytes"] > (CHURN_MIB - 20) * MIB
    assert sites.row()["replica"]
    assert leader.api(f"nodes/{leader.name}")["mem_used"] < 200 * MIB

    def stored():
        return sum(entry.stat().st_size for entry in os.scandir(leader.data))

    eventually(lambda: stored() < 200 * MIB, True, PATIENCE, interval=0.5)

    link.mend()
    link.bytes_per_second = 2 * MIB
    eventually(lambda: any(sites.replica.data.glob("incoming-*")), True, PATIENCE)
    assert sites.promote(waybill, tmp_path / "second-site") == kept


def test_a_replica_catches_up_with_a_new_leader(sites):
    sites.link.cut()
    sent = numbered(0, 500)
    publish(sites.leader, *sent)
    sites.leader.stop(signal.SIGTERM)
    sites.leader.start()
    eventually(lambda: sites.leader.sees("leader"), {sites.leader.name}, PATIENCE)
    assert (sites.row()["replica"], sites.row()["lag_bytes"]) == (True, None)
    sites.link.mend()
    sites.await_level()
    assert sites.link.carried > sum(map(len, sent))
    assert drain(sites.replica, "q") == sent


def test_each_node_says_whether_it_is_in_sync(make_cluster):
    cluster = make_cluster(2)
    leader = cluster.start()
    (follower,) = cluster.followers(leader)
    for node in cluster.nodes:
        eventually(lambda node=node: in_sync_checks(node), (200, 200))

    # It needs no leader to answer.
    leader.send(signal.SIGSTOP)
    follower.wipe()
    follower.start()
    eventually(lambda: follower.log.read_text().count("listening for AMQP"), 2)
    assert syncz(follower) == 503
    leader.send(signal.SIGCONT)
    eventually(lambda: in_sync_checks(follower), (200, 200), PATIENCE)


def test_a_lone_broker_is_in_sync_and_cannot_be_a_replica(server, waybill):
    assert in_sync_checks(server.start()) == (200, 200)
    assert "--etcd" in waybill("serve", "--replica", status=2).stderr
