"""A vhost goes from one cluster to another, with all that it holds."""

import json
import subprocess

import pika
import pytest
import requests

from features.kit import CRON, DELAY, HOUR, KEY, Inbox, bodies, not_early, publish, settle
from harness.cluster import Cluster, Host
from harness.ports import free_ports
from support.server import WAYBILL, environment
from support.waiting import eventually

ORDERS = {"x-group-by": "header:k", "x-dedup-window": HOUR, "x-retry-schedule": "1h"}
WAIT = 7000
BACKLOG = 2000


@pytest.fixture
def clusters(etcd, tmp_path):
    made = []
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        made.append(Cluster(tmp_path / name, etcd, [Host()] * 3, (), free_ports(9)))
    with made[0], made[1]:
        yield made
    for cluster in made:
        print(cluster.logs())
        for node in cluster.nodes:
            node.wipe()


def in_shop(node):
    return node.url.replace("/%2F", "/shop")


def channel_to(node):
    channel = pika.BlockingConnection(pika.URLParameters(in_shop(node))).channel()
    channel.confirm_delivery()
    return channel


def listed(node, queue, state):
    items = node.api(f"queues/shop/{queue}/messages?state={state}")["items"]
    return [{**item, "id": None, "first_id": None} for item in items]


def fill_shop(node):
    rights = dict.fromkeys(["configure", "write", "read"], ".*")
    for path, body in [("vhosts/shop", {}), ("permissions/shop/guest", rights)]:
        requests.put(f"{node.api_url}/api/{path}", json=body, timeout=30).raise_for_status()
    channel = channel_to(node)
    channel.queue_declare("orders", durable=True, arguments=ORDERS)
    for name in ("reminders", "backlog"):
        channel.queue_declare(name, durable=True)
    for body in ("a1", "b1", "c1", "a2", "b2", "c2"):
        publish(channel, "", "orders", body, {"k": body[0]}, message_id=body)
    inbox = Inbox(channel, "orders")
    first = inbox.exactly(3)
    channel.basic_cancel(channel.consumer_tags[0])
    for message, how in zip(first, ("drop", "reject", "ack"), strict=True):
        settle(channel, message, how)
    quick = channel.connection.channel()
    for number in range(BACKLOG):
        publish(quick, "", "backlog", str(number))
    quick.close()
    publish(channel, "", "reminders", "week", {DELAY: 168 * HOUR, KEY: "week"})
    publish(channel, "", "reminders", "yearly", {CRON: "@yearly", KEY: "yearly"})
    return publish(channel, "", "reminders", "soon", {DELAY: WAIT})


def test_a_vhost_moves_between_clusters_through_followers_and_a_failover(clusters, waybill):
    old, new = clusters
    old_leader, new_leader = old.start(), new.start()
    source, target = old.followers(old_leader)[0], new.followers(new_leader)[0]
    sent = fill_shop(source)
    kept = [("orders", "parked"), ("orders", "scheduled"), ("orders", "ready")]
    before = [listed(source, *place) for place in kept]
    assert [len(items) for items in before] == [1, 1, 3]
    timers = listed(source, "reminders", "scheduled")[1:]

    waybill("definitions", "export", "all.json", "--api", source.api_url)
    waybill("definitions", "import", "all.json", "--api", target.api_url)
    run = ["migrate", "--from", in_shop(source), "--from-api", source.api_url, "--json"]
    run += ["--to", in_shop(target), "--window", "10", "--follow"]
    with subprocess.Popen([WAYBILL, *run], env=environment(), stdout=subprocess.PIPE) as process:
        try:
            eventually(lambda: target.api("queues/shop/backlog")["messages"] > 0, True, 30, 0.01)
            new_leader.stop()
            report = json.loads(process.communicate(timeout=90)[0])
        finally:
            process.kill()
    assert process.returncode == 0
    assert sum(row["moved"] for row in report) == BACKLOG + 8
    for node in old.nodes:
        node.stop()

    channel = channel_to(target)
    (soon,) = Inbox(channel, "reminders").exactly(1, until=sent + WAIT)
    not_early(soon.at, sent + WAIT)
    assert [listed(target, *place) for place in kept] == before
    assert listed(target, "reminders", "scheduled") == timers
    publish(channel, "", "orders", "resent", {"k": "c"}, message_id="c1")
    assert bodies(Inbox(channel, "orders").exactly(1)) == ["c2"]
    assert bodies(Inbox(channel, "backlog").exactly(BACKLOG)) == [str(n) for n in range(BACKLOG)]
