"""Everything that needs three RabbitMQ nodes, in one file so that they start once."""

from client_scenarios import run_scenarios


def test_the_library_loses_nothing_with_a_node(rabbitmq_cluster):
    victim = rabbitmq_cluster.nodes[0]

    def on_line(line):
        if line == "kill":
            victim.kill()

    run_scenarios("Failover", on_line, BROKER_URLS=rabbitmq_cluster.urls)
    victim.start()
