"""The servers that the system tests share."""

import subprocess

import pytest

from browser import chromium, console, tab  # noqa: F401
from clusters import etcd, make_cluster  # noqa: F401
from containers import image  # noqa: F401
from databases import database, mysql_server, postgresql_server, redis  # noqa: F401
from rabbitmq import (  # noqa: F401
    any_broker,
    rabbitmq,
    rabbitmq_cluster,
    rabbitmq_node,
    waybill_broker,
)
from relays import broker_url, outbox, queue, relay, shared_waybill, spawn  # noqa: F401
from support.server import ROOT


@pytest.fixture(scope="session")
def preload(tmp_path_factory):
    """The library that makes the faults of faults.c."""
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    source = ROOT / "tests/system/faults.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return str(library)
