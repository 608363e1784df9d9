"""A real Celery worker, on classic and on quorum queues."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from celery_tasks import make_app
from support.server import environment


@pytest.fixture(params=["classic", "quorum"])
def app(request, server):
    url = f"amqp://guest:guest@127.0.0.1:{server.start().amqp_port}//"
    worker = subprocess.Popen(
        [sys.executable, "-m", "celery", "-A", "celery_tasks", "worker", "--concurrency", "1"],
        cwd=Path(__file__).parent,
        env=environment({"TASKS_BROKER": url, "TASKS_QUEUE_TYPE": request.param}),
        start_new_session=True,
    )
    try:
        with make_app(url, request.param) as made:
            yield made
    finally:
        os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()


def outcome(result):
    return result.get(timeout=60)


def test_countdowns_retries_and_results(app):
    now, flaky = app.tasks["now"], app.tasks["flaky"]
    assert outcome(now.delay()) <= time.time()

    # More than the worker's prefetch of 4, which it has to raise while it holds them.
    distant = [now.apply_async(countdown=3600) for _ in range(10)]
    sent = time.time()
    soon, retried = now.apply_async(countdown=3), flaky.delay(failures=2)
    assert outcome(retried) == 2
    assert outcome(soon) >= sent + 2
    assert not any(result.ready() for result in distant)
    assert len(app.control.ping(timeout=30, limit=1)) == 1
