"""The brokers under test."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import time
import urllib.request
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.ports import free_ports
from harness.processes import MIB, Failure, Process

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("WAYBILL", ROOT / "build/waybill")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))

HASH_PLUGIN = "rabbitmq_consistent_hash_exchange"

Figures = dict[str, float]


def call_http(port: int, method: str, path: str, body: object = None) -> bytes:
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/{path}",
        data=None if body is None else json.dumps(body).encode(),
        headers={"Authorization": "Basic " + b64encode(b"guest:guest").decode()},
        method=method,
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(request, timeout=600) as response:
        return bytes(response.read())


def call_api(port: int, method: str, path: str, body: object = None) -> Any:
    return json.loads(call_http(port, method, f"api/{path}", body) or "null")


@dataclass(frozen=True)
class Certificate:
    file: Path
    key: Path

    @staticmethod
    def create(directory: Path) -> "Certificate":
        made = Certificate(directory / "certificate.pem", directory / "key.pem")
        request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost"
        command = ["openssl", *request.split(), "-out", str(made.file), "-keyout", str(made.key)]
        subprocess.run(command, check=True, capture_output=True)
        return made


@dataclass
class Broker:
    url: str
    server: Process | None = None  # Unless it was running already.

    def bench(self, arguments: str) -> Figures:
        """Runs `waybill bench ARGUMENTS`. A lost, repeated or early message is a `Failure`."""
        done = subprocess.run(
            [BINARY, "bench", *shlex.split(arguments), "--json"],
            env={**os.environ, "WAYBILL_BROKER": self.url},
            capture_output=True,
            text=True,
            timeout=1800,
        )
        if done.returncode != 0:
            raise Failure(f"bench {arguments}: {done.stderr.strip()}")
        figures: Figures = json.loads(done.stdout)
        return figures


def preloading(library: Path | None) -> dict[str, str]:
    return {"LD_PRELOAD": str(library)} if library else {}


def loopback_url(port: int, tls: bool) -> str:
    return f"amqps://localhost:{port}" if tls else f"amqp://127.0.0.1:{port}"


class Waybill(Broker):
    def __init__(
        self, directory: Path, flags: Sequence[str], tls: Certificate | None, binary: Path = BINARY
    ) -> None:
        self.binary = binary
        self.variables: dict[str, str] = {}
        self.port, self.tls_port, self.http_port = free_ports(3)
        super().__init__(loopback_url(self.tls_port if tls else self.port, tls is not None))
        self.data = directory / "data"
        self.log = directory / "waybill.log"
        self.flags = [*flags, "--data", str(self.data), "--amqp", f"127.0.0.1:{self.port}"]
        self.flags += ["--http", f"127.0.0.1:{self.http_port}"]
        if tls:
            self.flags += ["--amqps", f"127.0.0.1:{self.tls_port}"]
            self.flags += ["--tls-cert", str(tls.file), "--tls-key", str(tls.key)]

    def start(self) -> None:
        command: list[str | Path] = [self.binary, "serve", *self.flags]
        self.process = self.server = Process(command, self.log, self.variables)
        self.process.await_port(self.port)

    def seconds_to_recover(self) -> float:
        """From a kill until a new persistent message has been confirmed and delivered."""
        self.process.stop(signal.SIGKILL)
        killed = time.monotonic()
        self.start()
        self.bench("--count 1 --persistent --window 1")
        return time.monotonic() - killed

    def restart_cold(self) -> None:
        """Restarts with none of the data in the page cache."""
        self.process.stop(signal.SIGTERM)
        for path in self.data.rglob("*"):
            descriptor = os.open(path, os.O_RDONLY)
            os.fsync(descriptor)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
            os.close(descriptor)
        self.start()

    def disk_mib(self) -> float:
        blocks = 0
        for folder, _, names in os.walk(self.data):
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    blocks += Path(folder, name).stat().st_blocks
        return blocks * 512 / MIB

    def disk_mib_at_rest(self) -> float:
        """Compaction takes two checkpoints, which come once the broker is quiet."""
        time.sleep(8)
        return self.disk_mib()

    def api(self, method: str, path: str, body: object = None) -> Any:
        self.process.await_port(self.http_port)
        return call_api(self.http_port, method, path, body)

    def syncs(self) -> int:
        self.process.await_port(self.http_port)
        metrics = call_http(self.http_port, "GET", "metrics")
        return int(metrics.partition(b"\nwaybill_disk_syncs_total ")[2].split()[0])

    def command(self, arguments: str, given: bytes = b"") -> None:
        """Runs `waybill ARGUMENTS` with `given` as its input, and drops its output."""
        api = f"http://guest:guest@127.0.0.1:{self.http_port}"
        subprocess.run(
            [self.binary, *shlex.split(arguments)],
            env={**os.environ, "WAYBILL_BROKER": self.url, "WAYBILL_API": api},
            input=given,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def expect_scheduled(self, queue: str, count: int) -> None:
        held = self.api("GET", f"queues/%2F/{queue}")["messages_scheduled"]
        if held != count:
            raise Failure(f"{queue} holds {held} delayed messages, not {count}")


def install_rabbitmq() -> Path:
    prefix = CACHE / "rabbitmq-4.2"
    if not (prefix / "bin/rabbitmq-server").exists():
        if not shutil.which("micromamba"):
            raise SystemExit(
                "bench: RabbitMQ 4.2 is needed. Install micromamba, or give --rabbitmq or --alone."
            )
        print(f"bench: installing RabbitMQ 4.2 from conda-forge into {prefix}", flush=True)
        create = "micromamba create -y -q -c conda-forge rabbitmq-server=4.2 -p"
        subprocess.run([*create.split(), str(prefix)], check=True)
    return prefix / "bin/rabbitmq-server"


@contextlib.contextmanager
def run_rabbitmq_nodes(
    server: Path,
    directory: Path,
    settings: Sequence[str],
    plugins: Sequence[str] = (),
    clustered: bool = True,
    preload: Path | None = None,
) -> Iterator[list[Broker]]:
    """A node for each text of `settings`, otherwise with the defaults."""
    epmd_port, *ports = free_ports(1 + 2 * len(settings))
    (directory / "enabled_plugins").write_text(f"[{','.join(plugins)}].\n")
    variables = {
        "PATH": f"{server.parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(directory),
        "ERL_EPMD_ADDRESS": "127.0.0.1",
        "ERL_EPMD_PORT": str(epmd_port),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(directory / "enabled_plugins"),
        "RABBITMQ_MNESIA_BASE": str(directory / "data"),
        "RABBITMQ_LOG_BASE": str(directory / "log"),
    }
    log = directory / "rabbitmq.log"
    brokers = []
    with contextlib.ExitStack() as running:
        # Left to itself, Erlang would start a port mapper that outlives the run.
        running.enter_context(Process(["epmd"], log, variables)).await_port(epmd_port)
        for number, own in enumerate(settings):
            port, node_port = ports[2 * number : 2 * number + 2]
            file = directory / f"rabbitmq{number}.conf"
            file.write_text(
                f"listeners.tcp.1 = 127.0.0.1:{port}\n"
                f"distribution.listener.interface = 127.0.0.1\n{own}"
            )
            variables["RABBITMQ_NODENAME"] = f"bench{number}@localhost"
            variables["RABBITMQ_DIST_PORT"] = str(node_port)
            variables["RABBITMQ_CONFIG_FILE"] = str(file)
            node = running.enter_context(Process([server], log, variables | preloading(preload)))
            node.await_port(port)
            brokers.append(Broker(loopback_url(port, False), node))
        if clustered and len(settings) > 1:
            control = [
                str(server.with_name("rabbitmqctl")),
                "await_online_nodes",
                str(len(settings)),
            ]
            subprocess.run(control, env=os.environ | variables, check=True, capture_output=True)
        yield brokers


@contextlib.contextmanager
def run_rabbitmq(server: Path, directory: Path, tls: Certificate) -> Iterator[dict[bool, Broker]]:
    """One node, by whether it is reached over TLS."""
    (tls_port,) = free_ports(1)
    settings = (
        f"listeners.ssl.1 = 127.0.0.1:{tls_port}\n"
        f"ssl_options.certfile = {tls.file}\n"
        f"ssl_options.keyfile = {tls.key}\n"
        "ssl_options.verify = verify_none\n"
    )
    with run_rabbitmq_nodes(server, directory, [settings], [HASH_PLUGIN]) as (plain,):
        yield {False: plain, True: Broker(loopback_url(tls_port, True))}


@contextlib.contextmanager
def run_rabbitmq_cluster(server: Path, directory: Path) -> Iterator[Broker]:
    """The first of three nodes, which leads the queues that are declared through it."""
    join = "cluster_formation.peer_discovery_backend = classic_config\n"
    join += "cluster_formation.classic_config.nodes.1 = bench0@localhost\n"
    itself = "cluster_formation.classic_config.nodes.2 = bench{}@localhost\n"
    settings = ["", join + itself.format(1), join + itself.format(2)]
    with run_rabbitmq_nodes(server, directory, settings) as brokers:
        yield brokers[0]
