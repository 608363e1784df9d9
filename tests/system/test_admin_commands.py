"""The commands that look at, and act on, a running broker."""

import json
import re
import stat
import threading

import pytest

from features.kit import DELAY, HOUR, KEY, Api, Broker, bodies, payloads, publish
from operating import api_fixture, broker_fixture, connect, park  # noqa: F401
from support.server import ROOT, Server
from support.waiting import eventually

COMMANDS = "status queues publish consume peek cancel replay discard trace policy user definitions"


@pytest.fixture
def run(waybill, broker):
    def command(*arguments, **options):
        server = broker.server
        variables = {"WAYBILL_API": server.api_url, "WAYBILL_BROKER": server.amqp_url}
        done = waybill(*arguments, variables=variables, **options)
        output = done.stdout if done.returncode == 0 else done.stderr
        return json.loads(output) if "--json" in arguments else output

    return command


def test_every_command_shows_an_example(waybill):
    for name in [*COMMANDS.split(), "backup", "parked", "move", "release"]:
        assert f"  waybill {name}" in waybill(name, "--help").stdout


def test_a_message_is_delayed_retried_parked_replayed_and_consumed(run, api):
    run("queues", "declare", "mail", "x-retry-schedule=50ms", "x-track=3600000")
    run("publish", "mail", "你好", "--delay", "50ms", "--message-id", "m-1", "--header", "n=7")
    assert run("consume", "mail", "--count", 2, "--then", "requeue") == "你好\n你好\n"
    eventually(lambda: api.figures("mail"), (0, 0, 1))
    assert run("queues").splitlines() == [
        "VHOST  NAME  READY  UNACKED  SCHEDULED  PARKED  CONSUMERS  STATE",
        "/      mail  0      0        0          1       0          running",
    ]
    assert "1 parked" in run("status")
    assert "delivery_limit" in run("peek", "mail", "--state", "parked")
    assert run("replay", "mail") == "Replayed 1 message.\n"
    got = run("consume", "mail", "--count", 1, "--json")
    assert (got["payload"], got["properties"]["headers"]["n"]) == ("你好", 7)
    api.trace("m-1", "acked")
    events = [line.split()[2] for line in run("trace", "m-1").splitlines()[1:]]
    assert (events[0], events[-1], "parked" in events) == ("published", "acked", True)


def test_consume_takes_no_more_than_it_was_asked_to(run, broker):
    queue = broker.queue()
    run("publish", queue, "--lines", input="a\r\nb\nc\nd\n")
    assert run("consume", queue, "--count", 2) == "a\nb\n"
    assert [(m.body, m.method.redelivered) for m in broker.drain(queue, 2)] == [
        ("c", False),
        ("d", False),
    ]
    assert run("consume", queue, "--idle", "50ms") == ""
    assert "0 of 1" in run("consume", queue, "--count", 1, "--idle", "50ms", status=3)


def test_peek_pages_and_keeps_the_terminal_safe(run, broker):
    queue = broker.queue()
    for body in ["\x1b[2Jwiped", b"\xff", "好" * 50]:
        broker.send(queue, body)
    table = run("peek", queue)
    assert "\\x1b[2Jwiped" in table and "1 bytes, not text" in table and "好" * 20 + "..." in table
    first = run("peek", queue, "--limit", 2, "--json")
    assert payloads(run("peek", queue, "--after", first["next"], "--json")["items"]) == ["好" * 50]


def test_cancel_discard_and_replay_act_on_what_is_named(run, broker, api):
    queue = broker.queue({"x-delivery-limit": 0})
    run("publish", queue, "later", "--delay", "1h", "--schedule-key", "a/b")
    run("cancel", queue, "a/b")
    assert "a/b" in run("cancel", queue, "a/b", status=3)
    park(broker, queue, "one", "two", "three")
    one, two, _ = (item["id"] for item in api.peek(queue, "parked"))
    assert run("discard", queue, one, "--json") == {"count": 1, "skipped": {}}
    run("replay", queue, one, status=1)
    run("replay", queue, two)
    assert (api.figures(queue), bodies(broker.drain(queue, 1))) == ((1, 0, 1), ["two"])
    source, dead = broker.dead_lettering()
    broker.send(source)
    broker.answer(source, broker.channel(), "drop")
    assert run("replay", dead, "--dead-letters", "--json") == {"count": 1, "skipped": {}}
    run("queues", "delete", queue, status=1)
    run("queues", "delete", queue, "--force")


def test_policies_users_and_definitions(run, broker, tmp_path):
    run("policy", "set", "retries", "^mail", "retry-schedule=1s,1m", "max-length=5")
    (policy,) = run("policy", "list", "--json")
    assert policy["definition"] == {"retry-schedule": "1s,1m", "max-length": 5}
    assert "max-length" in run("policy", "set", "bad", ".", "max-length=-1", status=1)
    run("user", "add", "shop", input="first\n")
    run("user", "add", "shop", input="again\n", status=1)
    run("user", "password", "shop", input="second\n")
    run("user", "tags", "shop", "monitoring")
    run("user", "grant", "shop", "--read", "^mail")
    assert {"name": "shop", "tags": ["monitoring"]}.items() <= run("user", "list", "--json")[
        1
    ].items()
    assert "^mail" in run("user", "permissions")
    (tmp_path / "saved.json").touch(0o644)
    run("definitions", "export", "saved.json")
    assert stat.S_IMODE((tmp_path / "saved.json").stat().st_mode) == 0o600
    for undo in ["user revoke shop", "user delete shop", "policy delete retries"]:
        run(*undo.split())
        run(*undo.split(), status=3)
    assert run("definitions", "import", "saved.json") == "Imported everything.\n"
    assert run("policy", "list", "--json") == [policy]
    connect(broker.server, ("shop", "second")).close()


def test_exit_statuses_tell_failures_apart_and_hide_the_password(run, broker):
    server = broker.server
    assert "no queue 'absent'" in run("peek", "absent", status=3)
    run("publish", "absent", "m", status=3)
    run("consume", "absent", status=3)
    run("peek", status=2)
    assert "NAME=VALUE" in run("publish", "q", "m", "--header", "region", status=2)
    wrong = [
        ("status", "--api", server.api_url.replace(":guest", ":hunter2")),
        ("publish", "q", "m", "--broker", server.amqp_url.replace(":guest", ":hunter2")),
    ]
    errors = [run(*command, status=4) for command in wrong]
    server.stop("SIGTERM")
    errors += [run(*command, status=5) for command in wrong]
    assert not any("hunter2" in error for error in errors)


def test_a_backup_under_load_opens_with_all_that_was_confirmed(run, broker, tmp_path_factory):
    busy, held = broker.queue(), broker.queue({"x-delivery-limit": 0})
    park(broker, held, "parked")
    broker.send(held, "later", {DELAY: HOUR, KEY: "job"})
    channel, confirmed, done = broker.channel(confirm=True), [], threading.Event()

    def keep_publishing():
        while not done.is_set():
            confirmed.append(publish(channel, "", busy, str(len(confirmed))))

    publisher = threading.Thread(target=keep_publishing)
    publisher.start()
    with Server(tmp_path_factory.mktemp("copy")) as copy:
        try:
            eventually(lambda: len(confirmed) > 20, True)
            before = len(confirmed)
            run("backup", copy.directory / "data")
        finally:
            done.set()
            publisher.join()
        assert "already exists" in run("backup", copy.directory / "data", status=1)
        Broker(copy).start()
        api = Api(copy)
        kept = payloads(api.peek(busy, "ready"))
        assert len(kept) >= before and kept == [str(n) for n in range(len(kept))]
        assert api.figures(held) == (0, 1, 1)
        assert api.call("DELETE", "queues", "/", held, "scheduled", "job").status_code == 204


def test_the_manual_lists_every_setting(waybill):
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("c*.md"))
    for name in re.findall(r"^  --([\w-]+)", waybill("serve", "--help").stdout, re.MULTILINE):
        assert re.search(f"`(--)?{name}[` ]", manual), name
