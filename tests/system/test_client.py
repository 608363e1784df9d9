"""The C++ library on each kind of broker. The scenarios themselves are in client/."""

import pytest

from client_scenarios import run_scenarios


@pytest.mark.parametrize("group", ["Connecting", "Publishing", "Consuming"])
def test_scenarios(any_broker, group):
    def delete(_verb, queue):
        with any_broker.channel() as channel:
            channel.queue_delete(queue)

    run_scenarios(group, delete, BROKER_PORT=any_broker.amqp_port, BROKER_VHOST=any_broker.vhost)


def test_tls(rabbitmq_node):
    tls = rabbitmq_node["tls"]
    run_scenarios("Tls", BROKER_TLS_PORT=tls["port"], BROKER_CA=tls["certificate"])
