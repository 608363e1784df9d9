"""The tests' throwaway database servers."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from urllib.parse import urlsplit

from harness.brokers import ROOT


@contextlib.contextmanager
def served(dialect: str) -> Iterator[str]:
    """The URL of an empty database on a server that syncs its commits."""
    with subprocess.Popen(
        [ROOT / ".venv/bin/python", ROOT / "tests/system/databases.py", dialect],
        env={**os.environ, "PYTHONPATH": f"{ROOT}/tests:{ROOT}/bench"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        assert server.stdout
        yield server.stdout.readline().strip()


def jdbc_url(database_url: str) -> str:
    url = urlsplit(database_url)
    driver = url.scheme.replace("mysql", "mariadb")
    login = f"user={url.username}&password={url.password}"
    return f"jdbc:{driver}://{url.hostname}:{url.port}{url.path}?{login}"
