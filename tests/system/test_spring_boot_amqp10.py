"""examples/spring-boot-amqp10: Spring Boot 4.2 on each of its AMQP 1.0 starters."""

import re

import pytest

from features.kit import Api, Broker, not_early
from maven import QUICK_START, package
from relays import wait_for
from support.server import ROOT


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return package(ROOT / "examples/spring-boot-amqp10", tmp_path_factory)


@pytest.mark.parametrize("starter", ["amqp", "amqp-rabbitmq"])
def test_an_application_sends_listens_delays_retries_and_parks(project, server, spawn, starter):
    broker, api = Broker(server), Api(server)
    broker.start()
    if starter == "amqp":
        broker.queue({"x-retry-schedule": "300ms,600ms"}, name="charges")
    prefix = f"--spring.{starter.replace('-', '.')}"
    application = spawn(
        *["java", *QUICK_START.split(), "-jar", project / starter / "target/charges.jar"],
        *[f"{prefix}.host=127.0.0.1", f"{prefix}.port={server.amqp_port}"],
    )

    def times(event):
        return [int(at) for at in re.findall(rf"^(\d+) {event}$", application.output(), re.M)]

    def charges():
        return [
            len(times(f"charging {order}")) for order in ("now", "later", "declined", "invalid")
        ]

    wait_for(charges, [1, 1, 3, 1])
    api.wait_parked("charges", [("declined", "delivery_limit"), ("invalid", "rejected")])
    not_early(times("charging later")[0] + 1, times("sending later")[0] + 500)
    first, second, third = times("charging declined")
    not_early(second + 1, first + 300)
    not_early(third + 1, second + 600)

    assert api.act("charges", "parked/replay", match="invalid") == 1
    wait_for(charges, [1, 1, 3, 2])
