"""Loopback ports that stay free until they are used, and while their server is down.

A port that the kernel has picked may be picked again for any socket once it is closed. These lie
below the kernel's range, and each process has a block of them to itself.
"""

import contextlib
import functools
import itertools
import socket
from collections.abc import Iterator

FIRST, END, BLOCK = 12_000, 22_000, 250
API_PORT_OFFSET = 10_000  # As from 5672 to 15672, which `waybill migrate` relies on.


@functools.cache
def _own_block() -> tuple[socket.socket, Iterator[int]]:
    """A name that only one process can hold claims the block, until that process ends."""
    claim = socket.socket(socket.AF_UNIX)
    for first in range(FIRST, END, BLOCK):
        with contextlib.suppress(OSError):
            claim.bind(f"\0waybill-test-ports-{first}")
            return claim, itertools.cycle(range(first, first + BLOCK))
    raise OSError("every block of ports is taken")


def free_port() -> int:
    """The port that lies API_PORT_OFFSET above it is the caller's too."""
    _claim, ports = _own_block()
    for port in itertools.islice(ports, BLOCK):
        with contextlib.suppress(OSError):
            for each in (port, port + API_PORT_OFFSET):
                socket.create_server(("127.0.0.1", each)).close()
            return port
    raise OSError("no port is free")


def free_ports(count: int) -> list[int]:
    return [free_port() for _ in range(count)]
