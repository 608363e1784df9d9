"""Everything that needs three RabbitMQ nodes, in one file so that they start once."""

import pytest

import outbox_kills
from client_scenarios import run_scenarios


def test_the_library_loses_nothing_with_a_node(rabbitmq_cluster):
    victim = rabbitmq_cluster.nodes[0]

    def kill(_verb):
        victim.kill()
        victim.spawn()  # RabbitMQ 3.10 may hold dead letters back until the node returns.

    run_scenarios("Failover", kill, BROKER_URLS=rabbitmq_cluster.urls)
    victim.wait()


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_outbox_and_inbox_take_effect_once_whatever_is_killed(outbox, rabbitmq_cluster, spawn):
    # A node takes seconds to start, so the short run kills only the one that leads the queues.
    victims = rabbitmq_cluster.nodes[: None if outbox_kills.TRANSACTIONS >= 10_000 else 1]
    outbox_kills.run(outbox.database, rabbitmq_cluster.urls, victims, spawn)
