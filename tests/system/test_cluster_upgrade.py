"""Clusters of different releases, with a real etcd.

The archive was written by 0.1.0: the directories of three nodes that were killed, and etcd's
record. The third had dropped out before the last message. The queue "q" holds the numbers up to 49.
"""

import json
import shutil
import signal
import struct

from cluster_load import Load, drain
from clusters import await_log, digests, etcd_call, make_leader, publish
from harness.cluster import PATIENCE
from support.server import ROOT
from support.waiting import eventually

NEXT_RELEASE = str(ROOT / "build/tests/waybill_next")


def member_format(node):
    return struct.unpack_from("<I", (node.data / "cluster-member").read_bytes())[0]


def stamps(node):
    """The format versions of its member file, checkpoints, runs and batches."""
    found = {member_format(node)}
    for path in node.data.glob("*.checkpoint"):
        found.add(struct.unpack_from("<H", path.read_bytes(), 8)[0])
    for path in node.data.glob("*.run"):
        found.add(struct.unpack("<H", path.read_bytes()[-12:-10])[0])
    log = (node.data / "0000000001.log").read_bytes()
    at = 0
    while log[at : at + 8] == log[:8]:
        version, _flags, size = struct.unpack_from("<HHI", log, at + 24)
        found.add(version)
        at += 40 + size
    return found


def test_a_cluster_is_upgraded_one_node_at_a_time_under_load(make_cluster, waybill):
    cluster = make_cluster()
    cluster.start()
    first, second, last = cluster.nodes
    this_release = first.command[0]

    def restart(node, release):
        assert node.stop(signal.SIGTERM) == 0
        node.command[0] = release
        node.start()

    def go_on_under(leader):
        cluster.await_in_sync()
        make_leader(leader)
        cluster.await_in_sync()
        load.await_confirms()
        return leader.api("cluster")["format"]

    with Load(cluster.nodes) as load:
        restart(first, NEXT_RELEASE)
        assert [go_on_under(first), go_on_under(last)] == [2, 2]
        restart(second, NEXT_RELEASE)
        assert go_on_under(second) == 2

        # A node that is down still counts, and can come back to all that was written meanwhile.
        last.wipe()
        assert go_on_under(first) == 2
        last.start()
        assert go_on_under(last) == 2
        assert [node["newest_format"] for node in last.api("nodes")].count(3) == 2
        assert last.stop(signal.SIGTERM) == 0
        assert first.stop(signal.SIGTERM) == 0
        assert stamps(first) == stamps(last) == {2}
        first.start()

        restart(last, NEXT_RELEASE)
        leader = cluster.await_in_sync()
        eventually(lambda: leader.api("cluster")["format"], 3)
        load.await_confirms()
        eventually(lambda: member_format(last), 3)
        assert "format 3" in waybill("cluster", "status", "--api", last.api_url).stdout
        load.check(leader)

    assert last.stop(signal.SIGTERM) == 0
    assert stamps(last) == {2, 3}
    before = digests(last.data)
    refusal = "format version 3, and this release reads only up to 2"
    assert refusal in waybill(*last.command[1:], status=1).stderr
    assert digests(last.data) == before
    last.wipe()
    last.command[0] = this_release
    last.start()
    await_log(last, refusal)
    assert [path.name for path in last.data.iterdir()] == ["lock"]
    eventually(lambda: first.sees("running"), {first.name, second.name})


def test_a_cluster_of_the_first_release_opens_whole_once_all_of_it_has_stopped(
    make_cluster, etcd, tmp_path
):
    shutil.unpack_archive(ROOT / "tests/system/dumps/0.1.0/cluster.tar.xz", tmp_path)
    cluster = make_cluster()
    member, _, stale = cluster.nodes
    prefix = f"/waybill/{cluster.etcd_flags[-1]}/"
    etcd_call(etcd, "put", key=prefix + "record", value=(tmp_path / "record.json").read_text())
    running = json.dumps({"name": "old", "address": "127.0.0.1:1", "id": 1, "run": 1})
    etcd_call(etcd, "put", key=prefix + "nodes/old", value=running)
    for node in cluster.nodes:
        (node.data / "lock").touch()
    before = [digests(node.data) for node in cluster.nodes]

    member.start()
    await_log(member, "old runs a release with format 1")
    member.stop()
    etcd_call(etcd, "deleterange", key=prefix + "nodes/old")
    stale.start()
    await_log(stale, "waiting for a node that is in sync")
    stale.stop()
    assert [digests(node.data) for node in cluster.nodes] == before

    leader = cluster.start()
    assert leader.api("cluster")["format"] == 2
    publish(leader, b"50")
    # 0.1.0 refuses a member file of this format, as it does the record.
    eventually(lambda: {member_format(node) for node in cluster.nodes}, {2}, PATIENCE)
    make_leader(stale)
    assert drain(stale, "q") == [str(number).encode() for number in range(51)]
