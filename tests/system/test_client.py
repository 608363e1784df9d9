"""The C++ library on each kind of broker. The scenarios themselves are in client/."""

import pytest
import requests

from client_scenarios import run_scenarios


def run_on(broker, group):
    def on_request(verb, queue):
        path = f"{broker.vhost}/{queue}"
        method, path, body = {
            "delete": ("DELETE", f"queues/{path}", None),
            "replay": ("POST", f"queues/{path}/parked/replay", {}),
            "group": (
                "PUT",
                f"policies/{path}",
                {"pattern": queue, "definition": {"group-by": "routing_key"}},
            ),
        }[verb]
        url = f"{broker.api_url}/api/{path}"
        requests.request(method, url, json=body, timeout=60).raise_for_status()

    run_scenarios(group, on_request, BROKER_PORT=broker.amqp_port, BROKER_VHOST=broker.vhost)


@pytest.mark.parametrize("group", ["Connecting", "Publishing", "Consuming", "Failing"])
def test_scenarios(any_broker, group):
    run_on(any_broker, group)


def test_groups_and_pace(waybill_broker):
    run_on(waybill_broker, "Ordering")


def test_rabbitmq_is_not_left_to_ignore_groups_and_pace(rabbitmq):
    run_on(rabbitmq, "WithoutOrdering")


def test_tls(rabbitmq_node):
    tls = rabbitmq_node["tls"]
    run_scenarios("Tls", BROKER_TLS_PORT=tls["port"], BROKER_CA=tls["certificate"])
