"""Throwaway RabbitMQ nodes from Debian's package. Every port, Erlang's too, is on loopback."""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import socket
import subprocess
import time
import uuid
from dataclasses import dataclass

import pika
import pytest
import requests

from harness.ports import API_PORT_OFFSET, free_port
from support.server import Server

SERVER = "/usr/lib/rabbitmq/bin/rabbitmq-server"
START_PATIENCE = 180.0  # seconds
LEAN_ERLANG = "+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none"


def start_epmd():
    """Erlang's name server, which the nodes would otherwise leave behind as a daemon."""
    port = free_port()
    process = subprocess.Popen(
        ["epmd", "-address", "127.0.0.1", "-port", str(port)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    return process, port


def node_name(amqp_port):
    return f"rabbit{amqp_port}@localhost"


class Node:
    """One node, which a test may kill and start again on the same ports."""

    def __init__(self, folder, epmd_port, settings=(), plugins="", amqp_port=None):
        self.folder, self.epmd_port, self.process = folder, epmd_port, None
        self.amqp_port, self.distribution_port = amqp_port or free_port(), free_port()
        self.name = node_name(self.amqp_port)
        self.url = f"amqp://guest:guest@127.0.0.1:{self.amqp_port}/%2F"
        folder.mkdir(parents=True, exist_ok=True)
        lines = [
            f"listeners.tcp.1 = 127.0.0.1:{self.amqp_port}",
            "distribution.listener.interface = 127.0.0.1",
            *settings,
        ]
        (folder / "rabbitmq.conf").write_text("\n".join(lines) + "\n")
        (folder / "plugins").write_text(f"[{plugins}].\n")

    def spawn(self):
        variables = {
            "NODENAME": self.name,
            "DIST_PORT": self.distribution_port,
            "CONF_ENV_FILE": self.folder / "none",
            "CONFIG_FILE": self.folder / "rabbitmq.conf",
            "ADVANCED_CONFIG_FILE": self.folder / "none.config",
            "ENABLED_PLUGINS_FILE": self.folder / "plugins",
            "MNESIA_BASE": self.folder / "data",
            "LOG_BASE": self.folder,
            "LOGS": "-",
            "SERVER_ADDITIONAL_ERL_ARGS": f"{LEAN_ERLANG} -start_epmd false -setcookie tests "
            "-kernel inet_dist_use_interface {127,0,0,1} "
            "-rabbit dead_letter_worker_publisher_confirm_timeout 1000",  # Three minutes otherwise.
        }
        environment = {f"RABBITMQ_{name}": str(value) for name, value in variables.items()} | {
            "PATH": "/usr/bin:/bin",
            "HOME": str(self.folder),
            "ERL_EPMD_PORT": str(self.epmd_port),
            "RUNNING_UNDER_SYSTEMD": "true",  # The script then becomes the node: one process.
        }
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [SERVER], cwd=self.folder, env=environment, stdout=log, stderr=log
            )
        return self

    def wait(self):
        deadline = time.monotonic() + START_PATIENCE
        while time.monotonic() < deadline and self.process.poll() is None:
            with contextlib.suppress(OSError):
                return socket.create_connection(("127.0.0.1", self.amqp_port)).close()
            time.sleep(0.1)
        raise AssertionError((self.folder / "log").read_text(errors="replace")[-3000:])

    def start(self):
        self.spawn().wait()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@dataclass
class Broker:
    """An empty vhost, with guest as its user. `server` is set only for Waybill."""

    kind: str
    amqp_port: int
    http_port: int
    vhost: str = "%2F"
    server: Server | None = None

    @property
    def url(self):
        return f"amqp://guest:guest@127.0.0.1:{self.amqp_port}/{self.vhost}"

    @property
    def api_url(self):
        return f"http://guest:guest@127.0.0.1:{self.http_port}"

    @contextlib.contextmanager
    def channel(self):
        with pika.BlockingConnection(pika.URLParameters(self.url)) as connection:
            channel = connection.channel()
            channel.confirm_delivery()
            yield channel


def start_single_node(folder):
    amqp_port = free_port()
    http_port = amqp_port + API_PORT_OFFSET
    epmd, epmd_port = start_epmd()
    tls_port = free_port()
    folder.mkdir()
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost"
    subprocess.run(["openssl", *request.split()], cwd=folder, check=True, capture_output=True)
    settings = [
        "management.tcp.ip = 127.0.0.1",
        f"management.tcp.port = {http_port}",
        f"listeners.ssl.1 = 127.0.0.1:{tls_port}",
        f"ssl_options.certfile = {folder}/cert.pem",
        f"ssl_options.keyfile = {folder}/key.pem",
    ]
    plugins = "rabbitmq_management,rabbitmq_shovel_management,rabbitmq_federation_management"
    node = Node(folder, epmd_port, settings, plugins, amqp_port)
    try:
        node.start()
    except BaseException:
        node.kill()
        epmd.kill()
        raise
    return {
        "ports": [amqp_port, http_port],
        "tls": {"port": tls_port, "certificate": str(folder / "cert.pem")},
        "pids": [node.process.pid, epmd.pid],
        "users": 0,
    }


@contextlib.contextmanager
def locked_state(path):
    with path.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        state = json.loads(file.read() or "{}")
        yield state
        file.truncate(0)
        file.write(json.dumps(state))


@pytest.fixture(scope="session")
def rabbitmq_node(tmp_path_factory):
    """One node for all of pytest's workers: the first starts it and the last ends it."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with locked_state(shared / "rabbitmq.json") as state:
        state.update(state or start_single_node(shared / "rabbitmq"))
        state["users"] += 1
    yield state
    with locked_state(shared / "rabbitmq.json") as state:
        state["users"] -= 1
        if state["users"] == 0:
            for pid in state["pids"]:
                os.kill(pid, signal.SIGKILL)
            shutil.rmtree(shared / "rabbitmq", ignore_errors=True)
            state.clear()


def fresh_vhost(rabbitmq_node):
    broker = Broker("rabbitmq", *rabbitmq_node["ports"], vhost=uuid.uuid4().hex)
    everything = dict.fromkeys(["configure", "write", "read"], ".*")
    for path, body in [("vhosts/{}", {}), ("permissions/{}/guest", everything)]:
        url = f"{broker.api_url}/api/{path.format(broker.vhost)}"
        requests.put(url, json=body, timeout=60).raise_for_status()
    return broker


@pytest.fixture
def rabbitmq(rabbitmq_node):
    """A fresh vhost on the shared node, which a test must not stop."""
    return fresh_vhost(rabbitmq_node)


@pytest.fixture
def waybill_broker(server):
    server.start()
    return Broker("waybill", server.amqp_port, server.http_port, server=server)


@pytest.fixture(params=["waybill_broker", "rabbitmq"])
def any_broker(request):
    return request.getfixturevalue(request.param)


@dataclass
class Cluster:
    nodes: list[Node]

    @property
    def urls(self):
        return ",".join(node.url for node in self.nodes)


@pytest.fixture(scope="module")
def rabbitmq_cluster(tmp_path_factory):
    """Three nodes. It is slow to start, so its tests share one file, and each of them starts again
    whatever it has killed."""
    folder = tmp_path_factory.mktemp("cluster")
    with contextlib.ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        epmd, epmd_port = start_epmd()
        stack.callback(epmd.wait)
        stack.callback(epmd.kill)
        ports = [free_port() for _ in range(3)]
        settings = ["cluster_formation.peer_discovery_backend = classic_config"] + [
            f"cluster_formation.classic_config.nodes.{port} = {node_name(port)}" for port in ports
        ]
        nodes = [Node(folder / str(port), epmd_port, settings, amqp_port=port) for port in ports]
        for node in nodes:
            stack.callback(node.spawn().kill)
        for node in nodes:
            node.wait()
        yield Cluster(nodes)
