"""Waiting for a condition, in place of sleeping."""

import time

DEADLINE = 10.0  # seconds allowed for something that must happen


def eventually(probe, expected, timeout=DEADLINE, interval=0.02):
    """Poll until probe() equals expected; fail showing the last value seen."""
    deadline = time.monotonic() + timeout
    while (seen := probe()) != expected:
        assert time.monotonic() < deadline, f"expected {expected!r}, last saw {seen!r}"
        time.sleep(interval)


def sync(channel):
    """One round trip, so that the outcome of earlier one-way methods is known."""
    channel.exchange_declare("amq.direct", passive=True)
