"""A Celery application with default settings, but for where its broker is and its queue's type."""

import os
import time

from celery import Celery


def make_app(broker_url, queue_type):
    made = Celery("celery_tasks", broker=broker_url, backend="rpc://")
    made.conf.task_default_queue_type = queue_type
    if queue_type == "quorum":
        # Celery's own condition for countdowns on quorum queues.
        made.conf.task_default_exchange_type = "topic"

    @made.task(name="now")
    def now():
        return time.time()

    @made.task(name="flaky", bind=True)
    def flaky(self, failures):
        if self.request.retries < failures:
            raise self.retry(countdown=1)
        return self.request.retries

    return made


if "TASKS_BROKER" in os.environ:
    app = make_app(os.environ["TASKS_BROKER"], os.environ["TASKS_QUEUE_TYPE"])
