"""The alerts and the dashboard, on a real Prometheus that scrapes a cluster."""

import json
import math
import re
from types import SimpleNamespace

import pika
import pytest
import yaml

from harness.cluster import PATIENCE, Cluster
from harness.ports import free_port, free_ports
from harness.processes import Process
from support.commands import output
from support.metrics import fetch
from support.server import ROOT, WAYBILL
from support.waiting import eventually

ALERTS = ROOT / "deploy/prometheus/alerts.yml"
ALERT_TESTS = ROOT / "deploy/prometheus/alerts_test.yml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((ROOT / "deploy/grafana/waybill.json").read_text())
JOBS = {"waybill": "/metrics/per-object", "waybill-totals": "/metrics"}


@pytest.fixture(scope="module")
def watched(etcd, tmp_path_factory):
    directory = tmp_path_factory.mktemp("watched")
    outbox = f"sqlite:{directory}/outbox.db"
    output(WAYBILL, "outbox", "init", "--db", outbox)
    port, ports = free_port(), free_ports(3)
    targets = [{"targets": [f"127.0.0.1:{each}" for each in ports]}]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [
            {"job_name": job, "metrics_path": path, "static_configs": targets}
            for job, path in JOBS.items()
        ],
    }
    (directory / "prometheus.yml").write_text(json.dumps(config))
    command = ["prometheus", f"--config.file={directory}/prometheus.yml"]
    command += [f"--storage.tsdb.path={directory}/series", f"--web.listen-address=127.0.0.1:{port}"]

    def ask(path, **query):
        answer = fetch(port, f"/api/v1/{path}", params=query)
        assert answer.ok, answer.text
        return answer.json()["data"]

    with (
        Process(command, directory / "prometheus.log") as prometheus,
        Cluster(directory, etcd, flags=["--relay", outbox]) as cluster,
    ):
        for node, own in zip(cluster.nodes, ports, strict=True):
            node.command += ["--metrics", f"127.0.0.1:{own}"]
        leader = cluster.start()
        output(WAYBILL, "queues", "declare", "mail", "--api", leader.api_url)
        with pika.BlockingConnection(pika.URLParameters(leader.url)) as client:
            delayed = {"x-delayed-type": "direct"}
            client.channel().exchange_declare("later", "x-delayed-message", arguments=delayed)
        prometheus.await_port(port)
        eventually(lambda: fetch(port, "/-/ready").ok, True, PATIENCE)
        yield SimpleNamespace(cluster=cluster, leader=leader, ask=ask)


def test_each_alert_fires_when_it_should_and_only_then():
    assert "SUCCESS" in output("promtool", "test", "rules", ALERT_TESTS)
    tests = yaml.safe_load(ALERT_TESTS.read_text())["tests"]
    checks = [check for test in tests for check in test["alert_rule_test"]]
    fired = {check["alertname"] for check in checks if check["exp_alerts"]}
    assert fired == {rule["alert"] for rule in RULES}


@pytest.mark.parametrize("job", JOBS)
def test_every_query_of_the_dashboard_returns_data(watched, job):
    def has_data(query):
        query = query.replace("$job", job).replace("$__rate_interval", "1m")
        found = watched.ask("query", query=query)["result"]
        return found and all(math.isfinite(float(one["value"][1])) for one in found)

    queries = [one["expr"] for panel in DASHBOARD["panels"] for one in panel.get("targets", [])]
    assert len(queries) > 40
    eventually(lambda: [q for q in queries if not has_data(q)], [], PATIENCE, interval=0.5)

    (variable,) = (one for one in DASHBOARD["templating"]["list"] if one["name"] == "job")
    series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
    assert job in watched.ask(f"label/{label}/values", **{"match[]": series})


def test_every_series_that_an_alert_reads_exists(watched):
    expressions = " ".join(rule["expr"] for rule in RULES)
    read = set(re.findall(r"\b(?:waybill|rabbitmq)_\w+", expressions))
    assert len(read) > 30
    eventually(lambda: read - set(watched.ask("label/__name__/values")), set(), PATIENCE, 0.5)


def test_alerts_begin_as_messages_are_parked_and_nodes_fail(watched):
    def await_alerts(*expected):
        """A machine's disk may really be filling up."""

        def begun():
            labels = [alert["labels"] for alert in watched.ask("alerts")["alerts"]]
            names = {one["alertname"] for one in labels if one.get("job", "waybill") == "waybill"}
            return names - {"WaybillDiskFillingUp"}

        eventually(begun, {f"Waybill{name}" for name in expected}, PATIENCE, interval=0.2)

    await_alerts()
    broker = ["--broker", watched.leader.url]
    output(WAYBILL, "queues", "declare", "sms", "x-on-reject=park", "--api", watched.leader.api_url)
    output(WAYBILL, "publish", "sms", "hello", *broker)
    output(WAYBILL, "consume", "sms", "--count", "1", "--then", "reject", *broker)
    for node in watched.cluster.followers(watched.leader):
        node.stop()
    await_alerts("MessagesParked", "NodeDown", "NodeOutOfSync", "TooFewCopies")
    watched.leader.stop()
    await_alerts("NodeDown", "Down")
