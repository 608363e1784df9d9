"""`waybill migrate`, from RabbitMQ to Waybill."""

import json
import signal
import subprocess
from decimal import Decimal

import pika
import pytest
import requests

from support.server import WAYBILL, environment
from support.waiting import eventually


@pytest.fixture
def old(rabbitmq):
    with rabbitmq.channel() as channel:
        yield channel


@pytest.fixture
def new(waybill_broker):
    with waybill_broker.channel() as channel:
        yield channel


@pytest.fixture
def migrate(rabbitmq, waybill_broker):
    return ["migrate", "--from", rabbitmq.url, "--to", waybill_broker.url, "--json"]


def fill(channel, queue, count):
    channel.queue_declare(queue, durable=True)
    quick = channel.connection.channel()
    for number in range(count):
        quick.basic_publish("", queue, str(number), pika.BasicProperties(delivery_mode=2))
    eventually(lambda: length(channel, queue), count, 60)


def length(channel, queue):
    return channel.queue_declare(queue, passive=True).method.message_count


def take_numbers(channel, queue):
    count, numbers = length(channel, queue), []
    messages = channel.consume(queue, auto_ack=True)
    while len(numbers) < count:
        numbers.append(int(next(messages)[2]))
    channel.cancel()
    return numbers


def test_definitions_and_then_every_queue_are_moved(
    rabbitmq, waybill_broker, old, new, migrate, waybill
):
    fill(old, "orders", 1000)
    for queue in ("a", "b"):
        old.queue_declare(queue, durable=True, arguments={"x-queue-type": "quorum"})
        old.queue_bind(queue, "amq.fanout")
    # Other tests share the RabbitMQ, so only this test's vhost is exported.
    waybill("definitions", "export", "d.json", "--api", rabbitmq.api_url, "--vhost", rabbitmq.vhost)
    waybill("definitions", "import", "d.json", "--api", waybill_broker.api_url, "--vhost", "/")
    old.queue_declare("mine", exclusive=True)
    headers = {"price": Decimal("1.5"), "list": [1, "two"]}
    sent = {"message_id": "m", "priority": 2, "user_id": "guest", "delivery_mode": 2}
    both = pika.BasicProperties(headers=headers | {"x-publish-id": "shared"}, **sent)
    old.basic_publish("amq.fanout", "the.key", b"\0body", both)

    report = json.loads(waybill(*migrate).stdout)

    moved = {row["queue"]: (row["moved"], row["left"]) for row in report}
    assert moved == {"orders": (1000, 0), "a": (1, 0), "b": (1, 0)}
    assert take_numbers(new, "orders") == list(range(1000))
    for queue in ("a", "b"):
        method, properties, body = new.basic_get(queue)
        assert (method.routing_key, body) == ("the.key", b"\0body")
        assert vars(properties) == vars(pika.BasicProperties(headers=headers, **sent))


def test_what_the_target_refuses_stays_in_the_source(old, new, migrate, waybill):
    fill(old, "orders", 10)
    assert "import the definitions" in waybill(*migrate, status=1).stderr
    new.queue_declare(
        "orders", durable=True, arguments={"x-max-length": 4, "x-overflow": "reject-publish"}
    )
    assert "did not confirm" in waybill(*migrate, "orders", status=1).stderr
    assert take_numbers(new, "orders") == [0, 1, 2, 3]
    eventually(lambda: length(old, "orders"), 6)  # RabbitMQ requeues after the close.
    assert take_numbers(old, "orders") == [4, 5, 6, 7, 8, 9]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_loses_nothing(old, new, migrate, waybill, how):
    count, window = 5000, 2
    fill(old, "orders", count)
    new.queue_declare("orders", durable=True)
    command = [WAYBILL, *migrate, "--window", str(window), "orders"]
    with subprocess.Popen(command, env=environment()) as process:
        eventually(lambda: length(new, "orders") > 10, True, 60, interval=0.001)
        process.send_signal(how)
    eventually(lambda: old.queue_declare("orders", passive=True).method.consumer_count, 0)

    waybill(*migrate)

    numbers = take_numbers(new, "orders")
    assert list(dict.fromkeys(numbers)) == list(range(count))
    assert len(numbers) - count <= (0 if how == signal.SIGINT else 2 * window)


def test_all_that_is_left_is_reported_though_the_figures_lag(rabbitmq, old, new, migrate, waybill):
    hour = 3_600_000
    policy = {
        "pattern": "^waiting",
        "definition": {"message-ttl": hour, "dead-letter-exchange": ""},
    }
    url = f"{rabbitmq.api_url}/api/policies/{rabbitmq.vhost}/wait"
    requests.put(url, json=policy, timeout=60).raise_for_status()
    for name, arguments in {
        "taken": {},
        "taken-quorum": {"x-queue-type": "quorum"},
        "history": {"x-queue-type": "stream"},
        "waiting": {},
        "perishable": {"x-message-ttl": hour},
        "mixed": {"x-dead-letter-exchange": "amq.fanout"},
    }.items():
        old.queue_declare(name, durable=True, arguments=arguments)
        new.queue_declare(name, durable=True)
        old.basic_publish(
            "", name, "m", pika.BasicProperties(expiration=str(hour) if name == "mixed" else None)
        )
    old.basic_publish(
        "", "mixed", "plain", pika.BasicProperties(headers={"x-opt-delivery-delay": hour})
    )
    old.basic_publish("", old.queue_declare("mine", exclusive=True).method.queue, "m")
    for name in ("taken", "taken-quorum"):
        assert old.basic_get(name)[2] == b"m"

    report = {row["queue"]: row for row in json.loads(waybill(*migrate, status=1).stdout)}

    assert {name: (row["moved"], row["left"]) for name, row in report.items()} == {
        **dict.fromkeys(["taken", "taken-quorum", "history", "waiting", "mine"], (0, 1)),
        **{"perishable": (1, 0), "mixed": (1, 1)},
    }
    assert report["taken-quorum"]["note"] == "1 unacknowledged"
    assert "not a stream" in report["history"]["note"]
    assert report["perishable"]["ttl_restarted"] == 1
    assert new.basic_get("mixed")[2] == b"plain"


def test_a_dry_run_is_not_sent_to_a_broker_that_would_import(rabbitmq, waybill):
    command = ["definitions", "import", "-", "--api", rabbitmq.api_url, "--vhost", rabbitmq.vhost]
    file = json.dumps({"queues": [{"name": "q", "durable": True}]})
    assert "no dry run" in waybill(*command, "--dry-run", input=file, status=1).stderr
    assert requests.get(f"{rabbitmq.api_url}/api/queues/{rabbitmq.vhost}", timeout=60).json() == []


def test_a_timer_with_no_attempt_left_is_carried_and_never_fired_early(old, new, migrate, waybill):
    arguments = {"x-queue-type": "quorum", "x-delivery-limit": 1}
    arguments |= {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "fired"}
    for channel in (old, new):
        channel.queue_declare("timers", durable=True, arguments=arguments)
        channel.queue_declare("fired", durable=True)
    old.basic_publish("", "timers", "m", pika.BasicProperties(expiration="3600000"))
    waybill(*migrate, status=1)
    assert length(new, "timers") == 0
    assert "whole TTL again" in waybill(*migrate).stderr
    assert (length(new, "timers"), length(old, "fired"), length(new, "fired")) == (1, 0, 0)
