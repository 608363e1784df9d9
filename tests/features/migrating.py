"""A second broker, and `waybill migrate` from the first to it."""

import json

import pytest

from features.kit import Broker
from support.server import Server


def command(source, target, source_user="guest", target_user="guest"):
    def as_user(url, user):
        return url.replace("guest:", f"{user}:", 1)

    return [
        *["migrate", "--json", "--from", as_user(source.amqp_url, source_user)],
        *["--from-api", as_user(source.api_url, source_user)],
        *["--to", as_user(target.amqp_url, target_user)],
    ]


@pytest.fixture
def target(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("target")) as server:
        instance = Broker(server)
        instance.start()
        yield instance


@pytest.fixture
def migrate(server, target, waybill):
    """Gives the rows of the report by name, and what it said besides."""

    def run(*arguments, status=0, **ends):
        done = waybill(*command(server, target.server, **ends), *arguments, status=status)
        rows = json.loads(done.stdout)
        return {row.get("queue") or row["exchange"]: row for row in rows}, done.stderr

    return run


@pytest.fixture
def queue_in_both(broker, target):
    return lambda arguments=None: target.queue(arguments, name=broker.queue(arguments))
