"""Fixtures for every process-level suite."""

import subprocess

import pytest

from support.amqp10 import Client, Peer
from support.server import WAYBILL, Server, environment
from support.wire import Wire


def pytest_addoption(parser):
    parser.addoption(
        "--peer",
        metavar="AMQP_PORT,HTTP_PORT[,METRICS_PORT]",
        help="run tests/compat against a broker that already runs on loopback, as guest",
    )


@pytest.fixture
def server(tmp_path_factory):
    """A broker with a directory of its own, not yet started."""
    with Server(tmp_path_factory.mktemp("broker")) as instance:
        yield instance


@pytest.fixture
def waybill(tmp_path):
    """Runs one command to its end. It must exit with `status`, unless that is None."""

    def run(*arguments, status=0, variables=None, timeout=60, **options):
        done = subprocess.run(
            [WAYBILL, *map(str, arguments)],
            cwd=tmp_path,
            env=environment(variables),
            capture_output=True,
            text=True,
            timeout=timeout,
            **options,
        )
        assert status in (None, done.returncode), f"status {done.returncode}: {done.stderr}"
        return done

    return run


@pytest.fixture
def ch(broker):
    """A plain channel that the test is free to break. It does not outlive a restart."""
    return broker.channel()


@pytest.fixture
def dial(wire_options):
    """Makes frame-level connections that have not sent a byte yet."""
    made = []

    def make():
        made.append(Wire(**wire_options()))
        return made[-1]

    yield make
    for connection in made:
        connection.drop()


@pytest.fixture
def wire(dial):
    """A logged-in frame-level connection with channel 1 open."""
    return dial().open()


def _closing(kind, request):
    made = []

    def make(*arguments, port=None, **options):
        port = port or request.getfixturevalue("wire_options")()["params"].port
        made.append(kind(port, *arguments, **options))
        return made[-1]

    yield make
    for connection in made:
        connection.close()


@pytest.fixture
def connect10(request):
    """Makes AMQP 1.0 connections through Proton's stock client."""
    yield from _closing(Client, request)


@pytest.fixture
def client10(connect10):
    return connect10()


@pytest.fixture
def dial10(request):
    """Makes frame-level AMQP 1.0 connections that have not sent a byte yet."""
    yield from _closing(Peer, request)
