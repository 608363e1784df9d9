"""Rounds of faults for three nodes and three members of etcd, each in its own network namespace.

    export PYTHONPATH=bench:tests
    unshare --map-root-user --net .venv/bin/python tests/system/cluster_rounds.py [ROUNDS [SEED]]

It must be given an empty network namespace, in which it builds a private network.
"""

import collections
import contextlib
import hashlib
import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from base64 import b64encode
from pathlib import Path

import pika
from pika import spec

from cluster_load import Faults, Load
from harness.cluster import Cluster, Etcd, Host
from harness.processes import Process
from support.waiting import eventually
from support.wire import Wire

NOWHERE = "02:00:00:00:00:ff"  # No interface has this address, so frames for it vanish.


def ip(command, host=None):
    subprocess.run([*(host.enter if host else ()), "ip", *command.split()], check=True)


def make_hosts(stack, directory, count):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == [], __doc__
    ip("link set lo up")
    ip("link add hub up type bridge")
    ip("address add 10.77.0.1/24 dev hub")
    for number in range(2, count + 2):
        holder = Process(["unshare", "--net", "sleep", "infinity"], directory / "holders.log")
        pid = stack.enter_context(holder).child.pid
        own = os.readlink("/proc/self/ns/net")
        eventually(lambda pid=pid, own=own: os.readlink(f"/proc/{pid}/ns/net") != own, True)
        host = Host(f"10.77.0.{number}", ["nsenter", "--net", "--target", str(pid)])
        ip(f"link add port{number} up master hub type veth peer name wire netns {pid}")
        for command in (
            f"address add {host.address}/24 dev wire",
            "link set wire up",
            "link set lo up",
        ):
            ip(command, host)
        yield host


@contextlib.contextmanager
def separated(one, others):
    pairs = [(one.host, other.host) for other in others]
    pairs += [(there, here) for here, there in pairs]
    for here, there in pairs:
        ip(f"neighbour replace {there.address} lladdr {NOWHERE} nud permanent dev wire", here)
    yield
    for here, there in pairs:
        ip(f"neighbour delete {there.address} dev wire", here)


class NetworkFaults(Faults):
    def __init__(self, cluster, etcd, seed):
        super().__init__(cluster, seed)
        self.etcd = etcd.members

    def isolate(self, node):
        return separated(node, [*self.cluster.followers(node), *self.etcd])

    def cut_from_nodes(self, node):
        return separated(node, self.cluster.followers(node))

    @contextlib.contextmanager
    def cut_from_etcd(self, node):
        with separated(node, self.etcd):
            time.sleep(4)
            yield

    @contextlib.contextmanager
    def kill_all(self, _node):
        for node in self.cluster.nodes:
            node.stop()
        for node in self.cluster.nodes:
            node.start()
        yield

    @contextlib.contextmanager
    def lose_etcd_majority(self, _node):
        members = self.random.sample(self.etcd, 2)
        for member in members:
            member.stop()
        time.sleep(4)
        yield
        for member in members:
            member.start()
        time.sleep(2)

    @contextlib.contextmanager
    def kill_while_etcd_is_paused(self, node):
        members = self.random.sample(self.etcd, 2)
        for member in members:
            member.send(signal.SIGSTOP)
        with self.kill(node):
            time.sleep(self.random.uniform(1, 4))
            for member in members:
                member.send(signal.SIGCONT)
            yield


def check_guest_is_refused(node):
    """This client is not on the node's loopback, whichever node it calls."""
    wire = Wire(pika.URLParameters(node.url))
    assert isinstance(wire.log_in("guest", "guest"), spec.Connection.Close)
    wire.drop()
    login, node.login = node.login, "guest:guest"
    assert node.sees("running") == set()
    node.login = login


def administrator(name, password):
    """With RabbitMQ's quick hash, so that logging in is no part of the times."""
    digest = b"salt" + hashlib.sha256(b"salt" + password.encode()).digest()
    return {"name": name, "password_hash": b64encode(digest).decode(), "tags": ["administrator"]}


def start_cluster(stack, directory):
    hosts = list(make_hosts(stack, directory, 6))
    etcd = stack.enter_context(Etcd(directory, hosts[3:]).start())
    definitions = directory / "definitions.json"
    users = [administrator("guest", "guest"), administrator("ops", "tests")]
    grant = {"user": "ops", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}
    definitions.write_text(json.dumps({"users": users, "permissions": [grant]}))
    flags = ["--definitions", str(definitions)]
    cluster = stack.enter_context(Cluster(directory, etcd, hosts[:3], flags))
    for node in cluster.nodes:
        node.login = "ops:tests"
    cluster.start()
    assert "guest" in [user["name"] for user in cluster.nodes[0].api("users")]
    for node in cluster.nodes:
        check_guest_is_refused(node)
    return cluster, etcd


def main(rounds=200, seed=1):
    gaps = collections.defaultdict(list)
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rounds-")))
        cluster, etcd = start_cluster(stack, directory)
        faults = NetworkFaults(cluster, etcd, seed)
        kinds = "kill kill wipe wipe pause terminate isolate cut_from_nodes cut_from_etcd kill_all"
        kinds += " lose_etcd_majority kill_while_etcd_is_paused"
        leader = cluster.await_in_sync()
        load = stack.enter_context(Load(cluster.nodes))
        stack.push(lambda error, *_: error and print(cluster.logs()))
        for number in range(1, rounds + 1):
            kind = faults.random.choice(kinds.split())
            victim = faults.random.choice([leader, *cluster.nodes])
            name = f"{kind}, {'leader' if victim is leader else 'follower'}"
            leader, gap = faults.round(load, getattr(faults, kind), victim)
            gaps[name].append(gap)
            print(f"{number}: {name}: {gap:.2f} s without a confirm", flush=True)
        load.check(leader)
    print(f"{load.confirmed} confirmed, {len(load.fired)} timers: none lost, doubled or early")
    for name, times in sorted(gaps.items()):
        median = statistics.median(times)
        print(f"{name}: {len(times)} times, median {median:.2f} s, worst {max(times):.2f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
