"""Nodes of a cluster and their etcd, for the benchmarks, the tests and `./dev cluster`."""

import contextlib
import json
import secrets
import shutil
import signal
import subprocess
import urllib.request
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.brokers import BINARY, Broker
from harness.ports import free_ports
from harness.processes import Failure, Process, wait_until

PATIENCE = 30.0  # seconds


@dataclass
class Host:
    address: str = "127.0.0.1"
    enter: Sequence[str] = ()  # What comes before a command, to run it there.


@dataclass(eq=False)
class Service:
    """A server that can be started, signalled and wiped any number of times."""

    host: Host
    data: Path
    command: list[str] = field(default_factory=list)
    process: Process | None = None

    @property
    def log(self) -> Path:
        return self.data.with_suffix(".log")

    def running(self) -> bool:
        return self.process is not None and self.process.child.poll() is None

    def start(self, *flags: str) -> None:
        self.process = Process([*self.host.enter, *self.command, *flags], self.log)

    def send(self, how: signal.Signals) -> None:
        assert self.process
        self.process.child.send_signal(how)

    def stop(self, how: signal.Signals = signal.SIGKILL) -> int:
        if self.process is None:
            return 0
        self.process.stop(how)
        return self.process.child.returncode

    def wipe(self) -> None:
        self.stop()
        shutil.rmtree(self.data, ignore_errors=True)


class Etcd:
    def __init__(
        self, directory: Path, hosts: Sequence[Host] = (Host(),), scheme: str = "http"
    ) -> None:
        ports = iter(free_ports(2 * len(hosts)))
        clients = [f"{scheme}://{host.address}:{next(ports)}" for host in hosts]
        peers = [f"http://{host.address}:{next(ports)}" for host in hosts]
        everyone = ",".join(f"etcd{at}={url}" for at, url in enumerate(peers))
        self.urls = ",".join(clients)
        self.members = [Service(host, directory / f"etcd{at}") for at, host in enumerate(hosts)]
        for member, client, peer in zip(self.members, clients, peers, strict=True):
            member.command = ["etcd", "--name", member.data.name, "--data-dir", str(member.data)]
            member.command += ["--listen-client-urls", client, "--advertise-client-urls", client]
            member.command += ["--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer]
            member.command += ["--initial-cluster", everyone]

    def __enter__(self) -> "Etcd":
        return self

    def __exit__(self, *_error: object) -> None:
        for member in self.members:
            member.stop()

    def start(self, *flags: str) -> "Etcd":
        for member in self.members:
            member.start(*flags)
        return self


class Node(Service):
    def __init__(
        self,
        host: Host,
        data: Path,
        ports: Sequence[int],
        flags: Sequence[str],
        binary: Path = BINARY,
    ) -> None:
        self.amqp_port, self.http_port, peer_port = ports
        self.name = f"{host.address}:{peer_port}"
        self.login = "guest:guest"
        self.alone = [str(binary), "serve", "--data", str(data)]
        self.alone += ["--amqp", f"{host.address}:{self.amqp_port}"]
        self.alone += ["--http", f"{host.address}:{self.http_port}"]
        super().__init__(host, data, [*self.alone, "--peer", self.name, *flags])

    @property
    def url(self) -> str:
        return f"amqp://{self.login}@{self.host.address}:{self.amqp_port}/%2F"

    @property
    def api_url(self) -> str:
        return f"http://{self.login}@{self.host.address}:{self.http_port}"

    def bench(self, arguments: str) -> dict[str, float]:
        return Broker(self.url).bench(arguments)

    def api(self, path: str, method: str = "GET", timeout: float = 5) -> Any:
        request = urllib.request.Request(
            f"http://{self.host.address}:{self.http_port}/api/{path}",
            headers={"Authorization": "Basic " + b64encode(self.login.encode()).decode()},
            method=method,
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=timeout) as response:
            return json.loads(response.read() or "null")

    def sees(self, flag: str) -> set[str]:
        """The nodes that it says are `running`, `leader` or `in_sync`; none if it cannot say."""
        with contextlib.suppress(OSError):
            return {node["name"] for node in self.api("nodes") if node[flag]}
        return set()


class Cluster:
    """Nothing runs before `start`, and on leaving a `with` every node is killed."""

    def __init__(
        self,
        directory: Path,
        etcd: Etcd,
        hosts: Sequence[Host] = (Host(), Host(), Host()),
        flags: Sequence[str] = (),
        ports: Sequence[int] = (),
        binary: Path = BINARY,
    ) -> None:
        self.binary = binary
        self.secret = directory / "secret"
        if not self.secret.exists():
            self.secret.touch(0o600)
            self.secret.write_text(secrets.token_hex(32) + "\n")
        self.etcd_flags = ["--etcd", etcd.urls, "--cluster", directory.name]
        flags = [*self.etcd_flags, "--peer-secret-file", str(self.secret), *flags]
        ports = ports or free_ports(3 * len(hosts))
        self.nodes = [
            Node(host, directory / f"node{at}", ports[3 * at : 3 * at + 3], flags, binary)
            for at, host in enumerate(hosts)
        ]

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *_error: object) -> None:
        for node in self.nodes:
            node.stop()

    def init(self, *flags: str) -> None:
        """Waits for etcd to come up."""
        command = [str(self.binary), "cluster", "init", *self.etcd_flags, *flags]
        if not wait_until(
            lambda: subprocess.run(command, capture_output=True).returncode == 0, PATIENCE
        ):
            subprocess.run(command, check=True)

    def start(self) -> Node:
        self.init()
        for node in self.nodes:
            node.start()
        return self.await_in_sync()

    def await_in_sync(self, seconds: float = PATIENCE) -> Node:
        """Waits until each running node says that just those are in sync. Returns the leader."""
        running = {node.name: node for node in self.nodes if node.running()}
        leaders: set[str] = set()

        def settled() -> bool:
            if any(node.sees("in_sync") != running.keys() for node in running.values()):
                return False
            leaders.clear()
            leaders.update(*(node.sees("leader") or {""} for node in running.values()))
            return len(leaders) == 1 and leaders <= running.keys()

        if not wait_until(settled, seconds):
            raise Failure(f"the nodes are not in sync:\n{self.logs()}")
        return running[leaders.pop()]

    def followers(self, leader: Node) -> list[Node]:
        return [node for node in self.nodes if node is not leader]

    def logs(self) -> str:
        logged = [node for node in self.nodes if node.log.exists()]
        return "\n".join(f"{node.name}:\n{node.log.read_text()[-3000:]}" for node in logged)
