"""Fixtures and steps for tests of real nodes and a real etcd, on loopback."""

import contextlib
import hashlib
import subprocess
from base64 import b64encode

import pytest
import requests

from cluster_load import dial
from harness.cluster import PATIENCE, Cluster, Etcd, Host
from harness.ports import free_ports
from support.waiting import eventually


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    with Etcd(tmp_path_factory.mktemp("etcd")).start() as running:
        yield running


@pytest.fixture
def make_cluster(etcd, tmp_path):
    made = []

    def make(size=3, flags=(), etcd=etcd):
        made.append(Cluster(tmp_path, etcd, [Host()] * size, flags, free_ports(3 * size)))
        return made[-1]

    yield make
    for cluster in made:
        cluster.__exit__()
        print(cluster.logs())
        for node in cluster.nodes:
            node.wipe()


def publish(node, *bodies, queue="q"):
    wire = dial(node).confirming()
    for body in bodies:
        wire.publish("", queue, body)
    assert set(wire.confirms(len(bodies)).values()) == {"ack"}
    wire.drop()


def digests(directory):
    return {file.name: hashlib.sha256(file.read_bytes()).digest() for file in directory.iterdir()}


def etcd_call(etcd, path, **fields):
    encoded = {name: b64encode(value.encode()).decode() for name, value in fields.items()}
    with requests.Session() as session:
        session.trust_env = False
        return session.post(f"{etcd.urls}/v3/kv/{path}", json=encoded, timeout=10).json()


def await_log(node, text):
    eventually(lambda: text in node.log.read_text(), True, PATIENCE)


def make_certificate(directory, days=30):
    """Without a common name, which etcd's gateway refuses in a client's."""
    certificate, key = str(directory / "certificate"), str(directory / "key")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /O=tests"
    request += f" -days {days}"
    request += f" -addext subjectAltName=IP:127.0.0.1 -out {certificate} -keyout {key}"
    subprocess.run(["openssl", *request.split()], check=True, capture_output=True)
    return certificate, key


def make_leader(node):
    """Asks until it leads, since a node that has been silent for a moment is not chosen."""

    def leaders():
        with contextlib.suppress(OSError):
            node.api(f"cluster/handover?to={node.name}", "POST")
        return node.sees("leader")

    eventually(leaders, {node.name}, PATIENCE, interval=0.2)
