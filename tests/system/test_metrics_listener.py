"""The listener for Prometheus: on each node of a cluster, and over many queues."""

import contextlib
import socket

import pika

from clusters import make_leader
from features.kit import Api
from harness.ports import free_ports
from operating import connect
from support.metrics import Scrape, fetch
from support.waiting import eventually


def start(server):
    [port] = free_ports(1)
    server.flags += ["--metrics", f"127.0.0.1:{port}"]
    server.start().wait_for(port)
    return port


def test_it_serves_metrics_and_nothing_else(server):
    port = start(server)
    for path in ["/", "/api/overview", "/metrics/other"]:
        assert fetch(port, path, auth=("guest", "guest")).status_code == 404
    assert fetch(port, "/metrics", headers={"Host": "rebound.invalid"}).status_code == 403
    assert fetch(server.http_port, "/metrics").status_code == 401
    scrape, overview = Scrape(port), Api(server).get("overview")
    names = {"rabbitmq_cluster": overview["cluster_name"], "rabbitmq_node": overview["node"]}
    assert scrape.sum("identity_info", **names) == 1
    assert scrape.samples["waybill_messages_parked"] == {"": 0}
    assert {"http/prometheus"} < {each["protocol"] for each in overview["listeners"]}


def test_every_queue_is_counted_once_whatever_its_name(server):
    port, names = start(server), ['a"b\\c\nd', *(f"q{number}" for number in range(1500))]
    queues = [{"vhost": "/", "name": name} for name in names]
    assert Api(server).call("POST", "definitions", json={"queues": queues}).ok
    assert Scrape(port).sum("queues") == len(names)
    scrape = Scrape(port, "/metrics/per-object")
    assert len(scrape.samples["rabbitmq_queue_messages_acked_total"]) == len(names)
    assert scrape.sum("queue_info", queue=r"a\"b\\c\nd", queue_type="rabbit_classic_queue") == 1


def test_scrapers_that_stop_reading_hold_little_and_are_cut_off(server):
    server.flags += ["--memory-max", "96MiB"]
    port = start(server)
    queues = [{"vhost": "/", "name": f"{number:0200}"} for number in range(4000)]
    assert Api(server).call("POST", "definitions", json={"queues": queues}).ok
    with contextlib.ExitStack() as stack:
        answers = []
        for _ in range(8):
            stalled = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            stalled.sendall(b"GET /metrics/per-object HTTP/1.1\r\nHost: localhost\r\n\r\n")
            answers.append(int(stalled.recv(12)[-3:]))
        assert answers[0] == 200 and 503 in answers
        assert Scrape(port).sum("alarms_memory_used_watermark") == 0
        eventually(lambda: fetch(port, "/metrics/per-object").status_code, 200, 20)


def test_a_resend_that_is_dropped_counts_as_received(server):
    port = start(server)
    channel = connect(server, ("guest", "guest")).channel()
    channel.confirm_delivery()
    for _ in range(3):
        channel.basic_publish("", "", "m", pika.BasicProperties(headers={"x-publish-id": "a"}))
    assert Scrape(port).sum("global_messages_received_total") == 3


def test_sums_over_a_cluster_count_nothing_twice(make_cluster):
    cluster, ports = make_cluster(2), free_ports(2)
    for node, port in zip(cluster.nodes, ports, strict=True):
        node.command += ["--metrics", f"127.0.0.1:{port}"]
    leader = cluster.start()
    channels = [connect(node, ("guest", "guest")).channel() for node in cluster.nodes]
    for channel in channels:
        channel.confirm_delivery()
        channel.queue_declare("q", arguments={"x-queue-type": "quorum"}, durable=True)
        channel.basic_publish("", "q", "m")

    def sums(*names, path="/metrics"):
        scrapes = [Scrape(port, path) for port in ports]
        return [sum(scrape.sum(name) for scrape in scrapes) for name in names]

    names = "queues", "queue_messages_ready", "connections", "global_messages_received_total"
    assert sums(*names) == sums(*names, path="/metrics/per-object") == [1, 2, 2, 2]
    for node, port in zip(cluster.nodes, ports, strict=True):
        scrape = Scrape(port)
        own = {"rabbitmq_node": node.name, "rabbitmq_cluster": cluster.secret.parent.name}
        assert scrape.sum("identity_info", **own) == 1
        assert scrape.sum("process_resident_memory_bytes") > 0
        assert scrape.sum("disk_space_available_bytes") > 0

    make_leader(*cluster.followers(leader))
    eventually(lambda: sums(*names), [1, 2, 0, 0])
