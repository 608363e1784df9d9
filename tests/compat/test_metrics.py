"""Prometheus's series, and the figures of channels and connections."""

import pytest
from pika.exceptions import UnroutableError

from compat.kit import Inbox
from support.metrics import Scrape
from support.waiting import eventually, sync

STATISTICS_DELAY = 20  # RabbitMQ gathers them every five seconds.

OCTETS = ("recv_oct", "send_oct")
DASHBOARD = [
    "identity_info",
    "build_info",
    "erlang_uptime_seconds",
    "connections",
    "channels",
    "queues",
    "queue_messages_ready",
    "queue_messages_unacked",
    "global_consumers",
    "global_publishers",
    "connections_opened_total",
    "connections_closed_total",
    "channels_opened_total",
    "channels_closed_total",
    "queues_declared_total",
    "queues_created_total",
    "queues_deleted_total",
    "message_size_bytes_bucket",
    "message_size_bytes_sum",
    "message_size_bytes_count",
    "process_resident_memory_bytes",
    "resident_memory_limit_bytes",
    "disk_space_available_bytes",
    "disk_space_available_limit_bytes",
    "process_open_fds",
    "process_max_fds",
]

# What `make_traffic` adds to each global_messages_*_total, and its name in message_stats.
TRAFFIC = {
    "received": (8, "publish"),
    "received_confirm": (8, None),
    "confirmed": (8, "confirm"),
    "routed": (6, None),
    "unroutable_dropped": (1, "drop_unroutable"),
    "unroutable_returned": (1, "return_unroutable"),
    "delivered": (7, "deliver_get"),
    "delivered_get_manual_ack": (2, "get"),
    "delivered_get_auto_ack": (1, "get_no_ack"),
    "delivered_consume_manual_ack": (3, "deliver"),
    "delivered_consume_auto_ack": (1, "deliver_no_ack"),
    "get_empty": (1, "get_empty"),
    "redelivered": (1, "redeliver"),
    "acknowledged": (4, "ack"),
}


def make_traffic(channel, queue):
    channel.basic_get(queue)
    channel.basic_publish("amq.direct", "nowhere", b"")
    with pytest.raises(UnroutableError):
        channel.basic_publish("amq.direct", "nowhere", b"", mandatory=True)
    for size in (100, 101, 1000, 1001, 0):
        channel.basic_publish("", queue, b"x" * size)
    channel.basic_reject(channel.basic_get(queue)[0].delivery_tag)
    channel.basic_get(queue)
    channel.basic_get(queue, auto_ack=True)
    inbox = Inbox(channel, queue)
    channel.basic_ack(inbox.wait(3)[-1].method.delivery_tag, multiple=True)
    channel.basic_cancel(inbox.tag)
    inbox = Inbox(channel, queue, auto_ack=True)
    channel.basic_publish("", queue, b"")
    inbox.wait(1)
    sync(channel)


def test_the_series_of_the_overview_dashboard_count_traffic(broker, metrics_port):
    channel, queue = broker.channel(confirm=True), broker.queue()
    before = Scrape(metrics_port)
    make_traffic(channel, queue)
    after = Scrape(metrics_port)

    def growth(name, **labels):
        return after.sum(name, **labels) - before.sum(name, **labels)

    assert [name for name in DASHBOARD if f"rabbitmq_{name}" not in after.samples] == []
    assert after.sum("identity_info", rabbitmq_endpoint="aggregated") == 1
    assert not any('queue="' in labels for each in after.samples.values() for labels in each)
    grown = {name: growth(f"global_messages_{name}_total") for name in TRAFFIC}
    assert grown == {name: count for name, (count, _) in TRAFFIC.items()}
    sizes = [growth("message_size_bytes_bucket", le=le) for le in (100, 1000, 10000, "+Inf")]
    assert (sizes, growth("message_size_bytes_sum")) == ([5, 7, 8, 8], 2202)
    assert (growth("global_publishers"), growth("global_consumers")) == (1, 1)


def test_each_queue_has_series_of_its_own(broker, api, metrics_port):
    queue, other_vhost = broker.queue(), api.vhost()
    for _ in range(3):
        broker.admin.basic_publish("", queue, b"four")
    broker.admin.basic_get(queue)

    def depths(path, prefix="", **query):
        scrape = Scrape(metrics_port, path, **query)
        names = [f"{prefix}queue_messages{state}" for state in ("_ready", "_unacked", "", "_bytes")]
        return [scrape.sum(name, vhost="/", queue=queue) for name in names]

    eventually(lambda: depths("/metrics/per-object"), [2, 1, 3, 12], STATISTICS_DELAY, 0.5)
    detailed = "/metrics/detailed", "detailed_"
    assert depths(*detailed, family="queue_coarse_metrics", vhost="/") == [2, 1, 3, 0]
    assert depths(*detailed, family=["queue_coarse_metrics", "queue_metrics"]) == [2, 1, 3, 12]
    assert depths(*detailed, family="queue_coarse_metrics", vhost=other_vhost) == [0, 0, 0, 0]
    assert depths(*detailed) == [0, 0, 0, 0]
    whole = Scrape(metrics_port, "/metrics/detailed", family=["vhost_status", "exchange_names"])
    assert whole.sum("cluster_vhost_status", vhost=other_vhost) == 1
    assert whole.sum("cluster_exchange_name", vhost="/", exchange="amq.topic", type="topic") == 1


def test_a_channel_counts_its_messages_and_a_connection_its_octets(broker, api):
    vhost = api.vhost()
    channel = broker.channel(confirm=True, virtual_host=vhost)
    make_traffic(channel, channel.queue_declare("q", durable=True).method.queue)
    expected = {name: count for count, name in TRAFFIC.values() if name}

    def counted():
        stats = [one.get("message_stats", {}) for one in api.get("vhosts", vhost, "channels")]
        return [{n: each.get(n) for n in expected if f"{n}_details" in each} for each in stats]

    def has_octets():
        [connection] = api.get("vhosts", vhost, "connections")
        return all(connection.get(n, 0) > 2202 and f"{n}_details" in connection for n in OCTETS)

    eventually(counted, [expected], STATISTICS_DELAY, 0.2)
    eventually(has_octets, True, STATISTICS_DELAY, 0.2)
