"""`waybill bench` and `./dev bench`: their counts and checks, never their speed."""

import json
import subprocess
import sys
import urllib.parse

import pika
import pytest

from harness.brokers import BINARY
from harness.bystander import Longest, Moment
from harness.ports import free_port
from support.server import ROOT, Server


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("broker")) as server:
        yield server.start().amqp_url


@pytest.fixture
def bench(waybill, url):
    def run(arguments, status=0):
        done = waybill("bench", *arguments.split(), "--broker", url, "--json", status=status)
        return json.loads(done.stdout)

    return run


@pytest.fixture
def channel(url):
    with pika.BlockingConnection(pika.URLParameters(url)) as connection:
        yield connection.channel()


@pytest.mark.parametrize(
    ("arguments", "delivered"),
    [
        ("--count 50000", 50000),
        ("--count 5003 --persistent --queue-type quorum --window 100 --ack-every 10", 5003),
        ("--count 40 --size 300KiB --ack-every 1 --prefetch 1 --ahead 1", 40),
        ("--count 1001 --producers 7 --consumers 3 --queues 4 --priorities 5 --headers 9", 1001),
        ("--count 1000 --consumers 3", 1000),
        ("--count 1000 --bindings 50 --queues 3", 1000),
        ("--count 1000 --fanout --queues 12", 12000),
        ("latency --count 200", 200),
        ("--protocol 1.0 --count 50000", 50000),
        ("--protocol 1.0 --count 5003 --persistent --window 100 --ack-every 10", 5003),
        ("--protocol 1.0 --count 40 --size 300KiB --ack-every 1 --prefetch 1 --ahead 1", 40),
        ("--protocol 1.0 --count 1001 --producers 7 --consumers 3 --queues 4 --headers 9", 1001),
        ("--protocol 1.0 --count 1000 --bindings 50 --queues 3 --priorities 5 --message-ids", 1000),
        ("--protocol 1.0 --count 1000 --fanout --queues 12", 12000),
        ("latency --protocol 1.0 --count 200", 200),
        ("lateness --count 500 --delay-min 50ms --delay-max 200ms --via ttl", 500),
        ("lateness --count 500 --delay-min 50ms --delay-max 200ms --via header", 500),
        ("lateness --count 500 --delay-min 50ms --delay-max 200ms --via exchange", 500),
        ("burst --count 500 --delay 3s", 500),
        ("reply --count 500", 1000),
        ("reply --count 503 --clients 50", 1006),
        ("reply --count 5 --clients 7 --size 300KiB", 10),
        ("connect --count 50", 50),
        ("transactions --count 50 --queue-type quorum --size 300KiB", 50),
    ],
)
def test_every_message_is_accounted_for(bench, arguments, delivered):
    figures = bench(arguments)
    assert (figures["delivered"], figures["lost"], figures["duplicated"]) == (delivered, 0, 0)


def test_a_timed_run_delivers_all_that_it_published(bench):
    figures = bench("--duration 200ms --window 10")
    assert figures["delivered"] == figures["published"]


@pytest.mark.parametrize(("command", "each"), [("reply", 2), ("connect", 1), ("transactions", 1)])
def test_timed_requests_are_all_completed(bench, command, each):
    figures = bench(f"{command} --duration 100ms")
    assert figures["delivered"] == each * figures["published"] > 0


def test_a_backlog_is_kept_by_fill_and_removed_by_drain(bench, channel):
    bench("fill --name kept --count 1234")
    assert channel.queue_declare("bench.kept", passive=True).method.message_count == 1234
    assert bench("drain --name kept --count 1234")["delivered"] == 1234
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="NOT_FOUND"):
        channel.queue_declare("bench.kept", passive=True)


@pytest.mark.parametrize(
    ("fault", "tamper"),
    [
        ("lost", lambda a, b, c: [a, c]),
        ("duplicated", lambda a, b, c: [a, a, b, c]),
        ("out_of_order", lambda a, b, c: [b, a, c]),
        ("corrupt", lambda a, b, c: [a, b + b"!", b, c]),
    ],
)
def test_a_fault_is_counted_and_fails_the_run(bench, channel, fault, tamper):
    queue = f"bench.{fault}"
    bench(f"fill --name {fault} --count 3")
    channel.confirm_delivery()
    for body in tamper(*(channel.basic_get(queue, auto_ack=True)[2] for _ in range(3))):
        channel.basic_publish("", queue, body)

    figures = bench(f"drain --name {fault} --count 3 --patience 3s", status=1)
    faults = {name: figures[name] for name in ("lost", "duplicated", "out_of_order", "corrupt")}
    assert faults == dict.fromkeys(faults, 0) | {fault: 1}


@pytest.mark.parametrize("via", ["window", "publish-id"])
def test_dedupe_counts_the_keys_that_the_broker_does_not_know(bench, via):
    arguments = f"dedupe --name {via} --keep --via {via}"
    assert bench(f"{arguments} --count 1000")["forgotten"] == 0
    assert bench(f"{arguments} --count 1007 --phase verify", status=1)["forgotten"] == 7


def test_dedupe_can_be_run_again_on_one_broker(bench):
    for _ in range(2):
        assert bench("dedupe --via publish-id --count 1000")["lost"] == 0


@pytest.mark.parametrize("via", ["header", "exchange"])
def test_keys_are_replaced_and_cancelled(bench, via):
    figures = bench(f"keys --via {via} --pending 2500 --count 2000")
    assert (figures["not_found"], figures["cancelled_twice"]) == (0, 0)


def test_idle_connections_are_held(bench):
    assert bench("idle --count 50 --duration 10ms")["connections"] == 50


def test_a_failure_names_its_cause_and_not_the_password(waybill, url):
    for port, cause in ((urllib.parse.urlsplit(url).port, "403"), (free_port(), "cannot connect")):
        error = waybill("bench", "--broker", f"amqp://u:secret@127.0.0.1:{port}", status=1).stderr
        assert cause in error and "secret" not in error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--size 15", "--size"),
        ("--ack-every 11 --prefetch 10", "--prefetch"),
        ("lateness --delay-min 2s --delay-max 0", "--delay-max"),
        ("--count 5 fill", "must come after 'fill'"),
    ],
)
def test_senseless_options_are_refused(waybill, url, arguments, cause):
    assert cause in waybill("bench", *arguments.split(), "--broker", url, status=2).stderr


def run_scenarios(directory, arguments):
    done = subprocess.run(
        [sys.executable, ROOT / "bench/run.py", "--directory", ".", *arguments.split()],
        cwd=directory,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_comparison_runs_scenarios_and_draws_them(url, tmp_path):
    options = f"--scale 0.0001 --seconds 0.1 --runs 1 --rabbitmq {url} --chart rates.svg"
    names = "durable-16 tls-16 cpu backlog-20m cold year dedupe-10m match"
    assert "| 40x, " in run_scenarios(tmp_path, f"{options} {names}")
    assert json.loads((tmp_path / "results.json").read_text()).keys() == set(names.split())
    assert "Durable, 16 B, 1,000 unconfirmed" in (tmp_path / "rates.svg").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {"results.json", "rates.svg"}


def test_slow_disks_requests_and_large_messages_are_measured(url, tmp_path):
    options = f"--seconds 0.05 --runs 1 --rabbitmq {url}"
    table = run_scenarios(tmp_path, f"{options} large requests slow_disk")
    peers = [line.split("|")[3].strip() for line in table.splitlines() if line.startswith("| Work")]
    assert peers == ["Plain relay", "RabbitMQ"]
    results = json.loads((tmp_path / "results.json").read_text())
    assert len(results) == 13 and all(row["value"] for rows in results.values() for row in rows)
    assert all(results[name][0]["peer"] for name in ("relay-4m", "durable-4m", "reply-50"))
    assert results["slow-1"][0]["value"] < 500, "each sync sleeps for 2 ms"


def test_rows_whose_peer_is_left_out_are_still_measured(tmp_path):
    table = run_scenarios(tmp_path, "nats cluster-follower --alone --seconds 0.05 --runs 1")
    assert "Transient, 64 KiB" in table and "the follower's share" in table


def test_another_build_serves_half_of_the_rounds(tmp_path):
    other = tmp_path / "other"
    other.write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/calls\nexec {BINARY} "$@"\n')
    other.chmod(0o700)
    table = run_scenarios(tmp_path, f"transient-16 --seconds 0.1 --runs 2 --beside {other}")
    assert "Baseline" in table and "| 0.9x, " in table
    assert (tmp_path / "calls").read_text().split() == ["serve", "serve"]


def test_recurring_messages_are_timed(tmp_path):
    table = run_scenarios(tmp_path, "recurring --alone --scale 0.01 --runs 1 --seconds 1")
    assert "p99 lateness, 11 due at each second" in table


def test_streams_are_measured(tmp_path):
    names = "stream stream-20g stream-readers"
    table = run_scenarios(tmp_path, f"{names} --alone --scale 0.0001 --seconds 0.15")
    assert "Replaying them from a cold disk" in table and "A seek by time" in table


def test_a_bystander_is_timed_through_incidents(tmp_path):
    names = (
        "backlogs full-disk delayed-fanout deploy dead-consumer interleaved wide-fanout large-json "
        "purge delete policy listing scrape vhost many-timers backup join damage written-once "
        "search move history"
    )
    run_scenarios(tmp_path, f"{names} --alone --scale 0.0001 --seconds 0.15")
    results = json.loads((tmp_path / "results.json").read_text())
    figures = {name: {row["work"]: row["value"] for row in rows} for name, rows in results.items()}
    assert figures.keys() == set(names.split())
    assert figures["deploy"]["Longest wait for a confirm, in core time"] is not None
    assert figures["deploy"]["The same by the clock"] > 0
    assert figures["deploy"]["Peak memory, against 128 MiB"] > 0
    assert figures["join"]["Changes of leader"] is not None
    assert figures["written-once"]["Bytes written, against its size"] >= 1


def test_the_broker_is_not_charged_while_the_bystander_waits_for_a_cpu():
    waits = Longest()
    waits.add(Moment(clock=0, core=0, unscheduled=0), Moment(clock=8, core=7, unscheduled=6))
    assert (waits.clock_ms, waits.core_ms) == (2000, 2000)
    waits.add(Moment(clock=8, core=7, unscheduled=6), Moment(clock=13, core=8, unscheduled=6))
    assert (waits.clock_ms, waits.core_ms) == (5000, 2000)
