"""A broker and its clients on the machine: locks, open files and names with several addresses."""

import contextlib
import fcntl
import os
import re
import resource
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from features.kit import Api, Broker, bodies
from harness.ports import free_port
from support.server import ROOT, WAYBILL, Server, environment
from support.waiting import eventually

ANY_PORTS = ["--amqp", "127.0.0.1:0", "--http", "127.0.0.1:0"]


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@contextlib.contextmanager
def locked(path):
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@pytest.mark.parametrize("name", ["lock", "."], ids=["file", "directory"])
def test_the_lock_is_on_both_a_file_and_the_directory(server, waybill, name):
    """Only the file's lock reaches another machine of a network file system."""
    data = server.start().directory / "data"
    with pytest.raises(BlockingIOError), locked(data / name):
        pass
    server.stop("SIGKILL")
    with locked(data / name):
        for command in (["serve", *ANY_PORTS], ["repair"]):
            assert "another process" in waybill(*command, "--data", data, status=1).stderr
    server.start()


def test_checking_and_restoring_a_backup_leave_it_as_it_was(server, waybill, tmp_path_factory):
    broker = Broker(server)
    broker.start()
    broker.send(broker.queue(name="q"), "kept")
    manual = (ROOT / "docs/monitoring.md").read_text().split("## Backup")[1]
    back_up, *copy, serve = (
        line.split("#")[0] for line in re.findall(r"```sh\n(.*?)```", manual, re.S)[0].splitlines()
    )

    with Server(tmp_path_factory.mktemp("restored")) as restored:
        backup = restored.directory / back_up.split()[-1]
        waybill("backup", backup, "--api", server.api_url)
        before = contents(backup)
        assert "lock" not in before
        assert waybill("repair", "--data", backup).stdout == "whole: 1 message\n"
        subprocess.run("\n".join(copy), shell=True, check=True, cwd=restored.directory)
        restored.flags = serve.split()[2:]
        broker = Broker(restored)
        broker.start()
        assert bodies(broker.drain("q", 1)) == ["kept"]
        assert contents(backup) == before


def test_a_node_tells_its_memory_and_open_files(server):
    api = Api(server.start())
    (before,) = api.get("nodes")
    assert api.get("nodes", before["name"], "memory")["memory"]["total"]["rss"] > 1 << 20
    assert before["fd_total"] == resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.ExitStack() as clients:
        for _ in range(50):
            clients.enter_context(socket.create_connection(("127.0.0.1", server.amqp_port)))
        eventually(lambda: api.get("nodes")[0]["sockets_used"], 50)
        really_open = len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))
        assert api.get("nodes")[0]["fd_used"] == pytest.approx(really_open, abs=5)


def test_the_connection_limit_shows_in_the_health_checks(server, tmp_path, monkeypatch):
    limited = tmp_path / "limited"
    limited.write_text(f'#!/bin/sh\nulimit -n 128 && exec {WAYBILL} "$@"\n')
    limited.chmod(0o700)
    monkeypatch.setattr("support.server.WAYBILL", str(limited))
    api = Api(server.start())

    def statuses():
        names = ("below-node-connection-limit", "ready-to-serve-clients")
        return [api.call("GET", "health", "checks", name).status_code for name in names]

    assert statuses() == [200, 200]
    with contextlib.ExitStack() as clients:
        for _ in range(70):
            clients.enter_context(socket.create_connection(("127.0.0.1", server.amqp_port)))
        eventually(statuses, [503, 503])
    eventually(statuses, [200, 200])


@pytest.fixture
def by_name(tmp_path):
    """Runs a command for which "brokers.test" is 127.0.0.2, then .3, and last 127.0.0.1."""
    hosts = tmp_path / "hosts"
    hosts.write_text("".join(f"127.0.0.{last} brokers.test\n" for last in (2, 3, 1)))
    # The wrapper keeps the file's order, which the C library would sort.
    variables = environment({"LD_PRELOAD": "libnss_wrapper.so", "NSS_WRAPPER_HOSTS": str(hosts)})

    def run(*arguments):
        command = [WAYBILL, *arguments]
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=30)

    return run


@contextlib.contextmanager
def failing(how, port, lasts=(2, 3)):
    """Those addresses drop what is sent to them, accept and say nothing, or hang up."""

    def hang_up(listener):
        with contextlib.suppress(OSError):
            while True:
                listener.accept()[0].close()

    with contextlib.ExitStack() as stack:
        for address in ((f"127.0.0.{last}", port) for last in lasts):
            listener = stack.enter_context(socket.create_server(address, backlog=0))
            if how == "dead":  # Linux ignores further calls while the backlog is full.
                stack.enter_context(socket.create_connection(address))
            if how == "closing":
                stack.callback(listener.shutdown, socket.SHUT_RDWR)
                threading.Thread(target=hang_up, args=[listener]).start()
        yield


@pytest.mark.parametrize("how", ["dead", "mute", "closing"])
def test_the_client_goes_on_to_a_names_next_address(server, by_name, how):
    broker = Broker(server)
    broker.start()
    broker.queue(name="q")
    url = f"amqp://brokers.test:{server.amqp_port}?connection_timeout=1500"
    with failing(how, server.amqp_port):
        done = by_name("publish", "q", "arrived", "--broker", url)
    assert done.returncode == 0, done.stderr
    assert bodies(broker.drain("q", 1)) == ["arrived"]


def test_the_bench_goes_on_to_a_names_next_address(server, by_name):
    port = server.start().amqp_port
    with failing("dead", port):
        done = by_name("bench", "--count", "10", "--broker", f"amqp://brokers.test:{port}")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("how", ["dead", "mute"])
def test_etcd_is_tried_at_a_names_next_address(etcd, make_cluster, by_name, how):
    make_cluster().init()
    port = int(etcd.urls.rpartition(":")[2])
    with failing(how, port):
        done = by_name("cluster", "init", "--etcd", f"brokers.test:{port}", "--cluster", how)
    assert done.returncode == 0, done.stderr


def test_a_name_with_only_dead_addresses_times_out(by_name):
    port = free_port()
    url = f"amqp://brokers.test:{port}?connection_timeout=300"
    with failing("dead", port, (1, 2, 3)):
        assert "no answer within 300 ms" in by_name("publish", "q", "m", "--broker", url).stderr
