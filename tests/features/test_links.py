"""What shovels and federation promise here beyond what they do on RabbitMQ."""

import json
import shutil
import signal
import socket
import struct
import time

import pytest
from pika import spec

from compat.kit import QUIET, Inbox, bodies
from compat.sites import make_site  # noqa: F401
from harness.ports import free_port
from support.server import Server
from support.waiting import eventually

pytestmark = pytest.mark.http

TEXTS = [str(number) for number in range(30)]
QUEUES = {"src_queue": "in", "dest_queue": "out", "reconnect_delay": 0.05}
STREAM = {"x-queue-type": "stream"}


def started(server):
    server.start().wait_for(server.http_port)
    return server


@pytest.fixture
def here(server, make_site):  # noqa: F811
    return make_site(started(server))


@pytest.fixture
def there(tmp_path_factory, make_site):  # noqa: F811
    with Server(tmp_path_factory.mktemp("there")) as other:
        yield make_site(started(other))


def start_again(site):
    site.server.start(same_ports=True).wait_for(site.server.http_port)
    site.reconnect()


def await_reason(site, words):
    eventually(lambda: words in site.status().get("reason", "") or site.status(), True)


def test_a_target_that_is_down_leaves_all_at_the_source(here, there):
    here.declare("in", **{"x-queue-type": "quorum", "x-delivery-limit": 0})
    here.shovel(src_uri=here.local, dest_uri=there.uri, **QUEUES)
    there.server.process.send_signal(signal.SIGSTOP)
    here.fill("in", TEXTS)
    eventually(lambda: here.status()["pending"], len(TEXTS))
    there.server.stop("SIGKILL")
    await_reason(here, "cannot connect")
    assert (here.depth("in"), here.status()["pending"]) == (len(TEXTS), 0)
    start_again(there)
    assert bodies(there.drain("out", len(TEXTS))) == TEXTS


@pytest.mark.parametrize("ack_mode", ["on-confirm", "no-ack"])
def test_a_link_holds_little_for_a_silent_target_and_its_heartbeats_find_it(here, there, ack_mode):
    here.shovel(
        src_uri=here.local, dest_uri=there.uri + "?heartbeat=1", ack_mode=ack_mode, **QUEUES
    )
    there.server.process.send_signal(signal.SIGSTOP)
    here.fill("in", ["m" * 2**20] * 40)
    assert here.depth("in") > 15
    await_reason(here, "missed heartbeats")
    there.server.process.send_signal(signal.SIGCONT)
    eventually(lambda: (here.depth("in"), here.status()["pending"]), (0, 0))
    assert there.depth("out") == 40 or ack_mode == "no-ack"


def test_a_blocked_target_is_waited_for(here, there):
    there.declare("out")
    there.server.stop("SIGTERM")
    there.server.flags += ["--disk-free-min", "1000000GiB"]
    start_again(there)
    here.shovel(src_uri=here.local, dest_uri=there.uri, **QUEUES)
    here.fill("in", TEXTS)
    await_reason(here, "the target is blocked: low on disk")
    assert here.status()["blocked_status"] == "blocked"
    there.server.stop("SIGTERM")
    del there.server.flags[-2:]
    start_again(there)
    assert bodies(there.drain("out", len(TEXTS))) == TEXTS


@pytest.mark.parametrize("direction", ["push", "pull"])
def test_what_a_full_queue_refuses_is_sent_again(here, there, direction):
    source, target = (here, there) if direction == "push" else (there, here)
    uri = {here: here.local, there: there.uri}
    source.declare("in", **{"x-delivery-limit": 0})
    source.fill("in", TEXTS)
    target.declare("out", **{"x-max-length": 10, "x-overflow": "reject-publish"})
    here.shovel(src_uri=uri[source], dest_uri=uri[target], **QUEUES)
    await_reason(here, "the target refuses messages")
    got = Inbox(target.channel(), "out", auto_ack=True).exactly(len(TEXTS))
    assert sorted(bodies(got), key=int) == TEXTS
    eventually(lambda: (here.status()["forwarded"], here.status().get("reason")), (30, None))


def restart_with(site, *flags):
    site.server.stop("SIGTERM")
    site.server.flags += flags
    start_again(site)


@pytest.mark.parametrize("ack_mode", ["on-confirm", "no-ack"])
def test_many_shovels_move_large_messages_within_little_memory(here, ack_mode):
    restart_with(here, "--memory-max", "64MiB")
    body, names = "m" * 2**23, [str(number) for number in range(12)]
    for name in names:
        here.declare(f"in{name}")
        here.fill(f"in{name}", [body, "small", body], delivery_mode=2)
    ends = {"src_uri": here.local, "dest_uri": here.local, "ack_mode": ack_mode}
    for name in names:
        here.shovel(name, None, **ends, src_queue=f"in{name}", dest_queue=f"out{name}")
    eventually(lambda: [here.status(name)["forwarded"] for name in names], [3] * 12, 60)
    assert bodies(here.drain("out11", 3)) == [body, "small", body]


def test_links_whose_target_is_stuck_leave_memory_and_small_messages_alone(here, there):
    restart_with(here, "--memory-max", "64MiB")
    names = [str(number) for number in range(20)]
    for name in names:
        ends = {"src_uri": here.local, "dest_uri": there.uri + "?heartbeat=0"}
        here.shovel(name, **ends, src_queue=f"in{name}", dest_queue="out")
    here.shovel(src_uri=here.local, dest_uri=here.local, **QUEUES)
    there.server.process.send_signal(signal.SIGSTOP)
    for name in names:
        here.publish("", f"in{name}", "m" * 2**23, delivery_mode=2)
    eventually(lambda: "waits for memory" in here.status("19").get("reason", ""), True)
    assert sum(here.status(name)["pending"] for name in names) <= 2
    smaller = [*TEXTS, "m" * 2**20]
    here.fill("in", smaller)
    assert bodies(here.drain("out", len(smaller))) == smaller
    there.server.process.send_signal(signal.SIGCONT)
    there.wait_depth("out", len(names))


def test_links_leave_half_of_the_open_files_to_clients(here, there):
    here.server.stop("SIGTERM")
    here.server.open_files = 128
    start_again(here)
    for number in range(100):
        here.shovel(str(number), None, src_uri=here.local, dest_uri=there.uri, **QUEUES)
    eventually(lambda: "half of the limit" in here.status("99").get("reason", ""), True)
    assert all(here.channel().is_open for _ in range(10))


def test_a_duplicate_that_the_target_drops_is_not_sent_again(here, there):
    there.declare("out", **{"x-message-deduplication": True})
    here.declare("in")
    for text in "aabc":
        here.publish("", "in", text, headers={"x-deduplication-header": text})
    here.shovel(src_uri=here.local, dest_uri=there.uri, **QUEUES)
    eventually(lambda: here.status()["forwarded"], 4)
    assert bodies(there.drain("out", 3)) == ["a", "b", "c"]


def test_a_port_past_65535_is_refused(here):
    # It would wrap around to this broker's own.
    uri = f"amqp://127.0.0.1:{here.server.amqp_port + 65536}"
    answer = here.put("federation-upstream", "up", {"uri": uri})
    assert (answer.status_code, "1 to 65535" in answer.text) == (400, True)


def test_a_shovel_from_an_exchange_here_finds_its_queue_in_another_broker(here, there):
    for site in (here, there):
        source = {"src_uri": site.local, "src_exchange": "amq.fanout"}
        site.shovel(**source, dest_uri=site.local, dest_queue="out")
    assert here.names("queues") == there.names("queues")


def test_a_clean_stop_keeps_a_shovels_very_last_place_in_a_stream(here, there):
    there.declare("in", **STREAM)
    here.shovel(src_uri=there.uri, dest_uri=here.local, **QUEUES)
    for body in ("before", "after"):
        there.fill("in", [body])
        assert bodies(here.drain("out", 1)) == [body]
        eventually(lambda: here.status()["forwarded"], 1)
        here.server.stop("SIGTERM")
        start_again(here)


@pytest.mark.parametrize("anew", [1, 600])
def test_a_shovel_gets_what_is_new_in_a_stream_that_was_restored(here, there, anew):
    data, backup = there.server.directory / "data", there.server.directory / "backup"
    old, lost, new = ([f"{what}{n}" for n in range(300)] for what in ("old", "lost", "new"))
    new = (new * 2)[:anew]
    there.declare("in", **STREAM)
    here.shovel(src_uri=there.uri, dest_uri=here.local, **QUEUES)
    there.fill("in", old)
    there.server.stop("SIGTERM")
    shutil.copytree(data, backup)
    start_again(there)
    there.fill("in", lost)
    assert bodies(here.drain("out", 600)) == old + lost
    here.server.stop("SIGTERM")
    there.server.stop("SIGTERM")
    shutil.rmtree(data)
    backup.rename(data)
    start_again(there)
    there.fill("in", new)
    start_again(here)
    assert bodies(here.drain("out", anew)) == new
    eventually(lambda: here.status()["forwarded"], anew)


@pytest.mark.parametrize("is_local", [True, False])
def test_an_unroutable_message_waits_and_holds_no_other_up(here, there, is_local):
    target = here if is_local else there
    target.subscriber("events", "bound")
    here.subscriber("source", "#", queue="in")
    dest = {"dest_uri": here.local if is_local else there.uri, "dest_exchange": "events"}
    here.shovel(src_uri=here.local, src_queue="in", **dest)
    for key, body in [("bound", "a"), ("loose", "b" * 300_000), ("loose", ""), ("bound", "d")]:
        here.publish("source", key, body)
    assert bodies(target.drain("out", 2)) == ["a", "d"]
    await_reason(here, "reach no queue")
    here.api.call("DELETE", "shovels", "vhost", here.vhost, "s", "restart")
    await_reason(here, "reach no queue")
    target.admin.queue_bind("out", "events", "loose")
    assert sorted(bodies(target.drain("out", 2))) == ["", "b" * 300_000]
    eventually(lambda: here.api.get("queues", here.vhost, "in")["messages"], 0)


def test_a_deleted_target_queue_is_declared_again(here, there):
    here.shovel(src_uri=here.local, dest_uri=there.uri, **QUEUES)
    there.admin.queue_delete("out")
    here.publish("", "in")
    eventually(lambda: there.exists("queue", "out"), True)
    assert there.drain("out", 1)[0].props.headers is None


def test_an_exchange_as_source_keeps_messages_while_the_link_is_down(here, there):
    source = {"src_uri": there.uri, "src_exchange": "amq.fanout"}
    here.shovel(**source, dest_uri=here.local, dest_queue="out")
    here.server.stop("SIGKILL")
    there.publish("amq.fanout", "", "kept")
    start_again(here)
    assert bodies(here.drain("out", 1)) == ["kept"]
    [queue] = there.names("queues")
    created = there.api.get("overview")["churn_rates"]["queue_created"]
    here.shovel(**source, dest_uri=here.local, dest_queue="other")
    assert there.names("queues") == [queue]
    assert there.api.get("overview")["churn_rates"]["queue_created"] == created


def test_a_list_of_uris_is_tried_in_turn_without_a_wait(here, there):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        uris = [
            f"amqp://127.0.0.1:{free_port()}",
            f"amqp://127.0.0.1:{silent.getsockname()[1]}?connection_timeout=100",
            f"amqp://127.0.0.1:{there.server.http_port}?connection_timeout=300",
            there.uri.replace("127.0.0.1", "localhost"),
        ]
        here.shovel(src_uri=here.local, dest_uri=uris, **QUEUES | {"reconnect_delay": 0})
    assert here.status()["dest_uri"] == there.shown.replace("127.0.0.1", "localhost")


def frame(kind, channel, payload):
    return struct.pack(">BHI", kind, channel, len(payload)) + payload + b"\xce"


def method(channel, which):
    return frame(1, channel, struct.pack(">I", which.INDEX) + b"".join(which.encode()))


GREETING = method(0, spec.Connection.Start(server_properties={}, mechanisms="PLAIN"))
OPEN = GREETING + method(0, spec.Connection.Tune(9, 4096, 0)) + method(0, spec.Connection.OpenOk())
OPEN += method(1, spec.Channel.OpenOk())
RETURN = method(1, spec.Basic.Return(312, "", "", ""))


def test_a_peer_that_breaks_the_protocol_only_stops_the_link(here):
    for answer, reason in [
        (b"AMQP\0\1\0\0", "not AMQP 0-9-1"),
        (frame(1, 0, struct.pack(">I", spec.Connection.Start.INDEX)), "cannot decode"),
        (GREETING + method(0, spec.Connection.Tune(9, 8, 0)), "frame_max of 8"),
        (OPEN + frame(3, 1, b"body"), "out of turn"),
        (OPEN + method(2, spec.Queue.BindOk()), "not asked"),
        (OPEN + method(1, spec.Basic.Deliver("t", 1, False, "", "")), "not asked"),
        (
            OPEN + RETURN + frame(2, 1, struct.pack(">HHQH", 60, 0, 1, 0)) + frame(3, 1, b"xx"),
            "long",
        ),
    ]:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            uri = f"amqp://127.0.0.1:{listener.getsockname()[1]}"
            here.shovel(
                src_uri=uri, dest_uri=here.local, **QUEUES | {"reconnect_delay": 0}, state=None
            )
            with listener.accept()[0] as peer:
                peer.sendall(answer)
                await_reason(here, reason)


def test_a_message_that_waits_for_a_retry_keeps_its_id(here):
    here.declare("in", **{"x-retry-schedule": "10ms"})
    here.fill("in", ["a", "b"], delivery_mode=2)
    inbox = Inbox(here.channel(), "in", arguments={"x-link": True})
    first, other = inbox.wait(2)
    inbox.channel.basic_reject(first.method.delivery_tag, requeue=True)
    again = inbox.wait(3)[-1]
    ids = [message.props.headers["x-publish-id"] for message in (first, again, other)]
    assert ids[0] == ids[1] != ids[2]


def test_a_uri_without_a_host_has_the_rights_of_whoever_set_it(here, make_site):  # noqa: F811
    closed = make_site(here.server)
    maker = here.api.user("policymaker")
    here.api.grant(here.vhost, maker[0], read="^open$")
    here.declare("open", "secret")
    here.publish("", "secret", delivery_mode=2)
    value = {"src-uri": closed.local, "src-queue": "secret", "dest-uri": here.local}
    value |= {"dest-queue": "out", "reconnect-delay": 0.05}
    assert here.put("shovel", "s", value, auth=maker).status_code == 400
    assert (
        here.put("federation-upstream", "u", {"uri": closed.local}, auth=maker).status_code == 400
    )
    assert here.put("shovel", "s", value | {"src-uri": here.local}, auth=maker).status_code == 201
    await_reason(here, "read access to queue 'secret'")
    here.server.stop("SIGKILL")
    start_again(here)
    await_reason(here, "read access to queue 'secret'")
    here.api.grant(here.vhost, maker[0])
    here.wait_depth("out", 1)
    here.api.call("DELETE", "users", maker[0])
    await_reason(here, "is deleted")


def test_a_password_is_never_logged_and_is_shown_only_to_who_may_set_it(here, there, waybill):
    secret = "hunter2-secret"
    uri = there.uri_of("nobody", secret)
    here.shovel(src_uri=uri, dest_uri=here.local, **QUEUES, state="terminated")
    here.subscriber("events")
    here.set("federation-upstream", "up", uri=uri)
    here.policy("^events$", {"federation-upstream": "up"})
    here.await_links(["error"])
    monitor = here.api.user("monitoring")
    here.api.grant(here.vhost, monitor[0])
    paths = [["shovels"], ["shovels", "vhost", here.vhost, "s"], ["federation-links"], ["metrics"]]
    paths += [["parameters"], ["parameters", "shovel", here.vhost, "s"], ["definitions"]]
    seen = [here.api.call("GET", *path, auth=monitor).text for path in paths]
    for bad in [uri + "?heartbeat=x", uri.replace("amqp", "ftp"), uri + "?password=" + secret]:
        answer = here.put("federation-upstream", "bad", {"uri": bad})
        assert answer.status_code == 400
        seen.append(answer.text)
    for command in ["shovel", "federation"]:
        seen.append(waybill(command, "list", "--json", "--api", here.server.api_url).stdout)
    seen += [site.server.log.read_text() for site in (here, there)]
    assert [text for text in seen if secret in text] == []
    assert here.api.get("parameters", "shovel", here.vhost, "s")["value"]["src-uri"] == uri


def test_a_user_id_that_the_target_refuses_becomes_a_header(here, there):
    user, password = there.api.user()
    there.api.grant(there.vhost, user)
    here.shovel(src_uri=here.local, dest_uri=there.uri_of(user, password), **QUEUES)
    here.publish("", "in", user_id="guest")
    props = there.take("out").props
    assert (props.user_id, props.headers) == (None, {"x-original-user-id": "guest"})


def test_a_shovel_keeps_its_place_in_a_stream(here, there):
    there.declare("in", **STREAM)
    there.publish("", "in", "before")
    here.shovel(src_uri=there.uri, dest_uri=here.local, **QUEUES)
    for texts, how in [(["a", "b"], "SIGKILL"), (["c"], "SIGTERM"), (["d"], "SIGKILL")]:
        here.server.stop(how)
        there.fill("in", texts)
        start_again(here)
        assert bodies(here.drain("out", len(texts))) == texts

    here.server.stop("SIGTERM")
    there.admin.queue_delete("in")
    there.declare("in", **STREAM)
    there.publish("", "in", "anew")
    start_again(here)
    assert bodies(here.drain("out", 1)) == ["anew"]


def test_each_shovel_copies_a_stream_whole_also_into_a_stream(here):
    here.declare("in", **STREAM)
    here.fill("in", TEXTS)
    keys = {"src_uri": here.local, "dest_uri": here.local, "src_queue": "in"}
    keys |= {"src_consumer_args": {"x-stream-offset": "first"}}
    here.shovel("log", **keys, dest_queue="copy", dest_queue_args=STREAM)
    for _ in range(2):
        here.shovel(**keys, dest_queue="out")
        assert bodies(here.drain("out", len(TEXTS))) == TEXTS
        here.remove("parameters", "shovel", "s")
    copy = Inbox(here.channel(prefetch=100), "copy", arguments={"x-stream-offset": 0})
    assert bodies(copy.exactly(len(TEXTS))) == TEXTS


def test_an_amqp_1_0_shovel_is_kept_and_says_why_it_does_not_run(here):
    source = {"src_protocol": "amqp10", "src_uri": here.uri + "?sasl=plain", "src_address": "in"}
    here.shovel(**source, dest_uri=here.local, dest_queue="out", state="terminated")
    assert "AMQP 1.0" in here.status()["reason"]
    here.remove("parameters", "shovel", "s")
    assert here.status() == {}


def test_federation_catches_up_on_messages_and_bindings_after_an_outage(here, there):
    keys = sorted(f"k{number}" for number in range(300))
    here.subscriber("events", "old", *keys)
    here.federate("^events$", there.uri, reconnect_delay=0.05)
    there.server.stop("SIGKILL")
    here.await_links(["error"])
    here.admin.queue_unbind("out", "events", "old")
    here.admin.queue_bind("out", "events", "new")
    start_again(there)
    there.await_keys("events", [*keys, "new"])
    here.server.stop("SIGKILL")
    there.publish("events", "new", "kept")
    start_again(here)
    assert bodies(here.drain("out", 1)) == ["kept"]
    [link] = here.links()
    path = ("federation-links", "vhost", here.vhost, link["id"], link["node"], "restart")
    assert here.api.call("DELETE", *path).status_code == 204
    there.publish("events", "new", "next")
    assert bodies(here.drain("out", 1)) == ["next"]


def test_links_end_with_their_vhost_and_leave_nothing_upstream(here, there):
    here.subscriber("events", "#")
    here.federate("^events$", there.uri)
    here.shovel(src_uri=there.uri, src_exchange="events", dest_uri=here.uri, dest_queue="out")
    here.api.call("DELETE", "vhosts", here.vhost)
    eventually(lambda: there.names("queues"), [])
    assert here.api.get("shovels") == here.api.get("federation-links") == []
    eventually(lambda: len(there.api.get("connections")), 1)


def test_two_queues_that_feed_each_other_leave_idle_messages_alone(here, there):
    for site in (here, there):
        site.declare("work")
    for site, other in ((here, there), (there, here)):
        site.federate("^work$", other.uri, prefetch_count=1)
    here.fill("work", TEXTS)
    inbox = Inbox(there.channel(prefetch=2), "work")
    inbox.exactly(2)
    assert here.depth("work") > 20
    inbox.channel.close()
    time.sleep(QUIET)
    assert here.consumers("work") == there.consumers("work") == 0
    got = Inbox(here.channel(), "work", auto_ack=True).exactly(len(TEXTS))
    assert sorted(bodies(got), key=int) == TEXTS


def test_links_from_the_definitions_given_at_the_start_run(server, there, make_site):  # noqa: F811
    value = {"src-uri": "amqp://", "src-queue": "in", "dest-uri": there.uri, "dest-queue": "out"}
    shovel = {"vhost": "/", "component": "shovel", "name": "s", "value": value}
    (server.directory / "given.json").write_text(json.dumps({"parameters": [shovel]}))
    server.flags += ["--definitions", "given.json"]
    api = make_site(started(server)).api
    eventually(lambda: [one["state"] for one in api.get("shovels")], ["running"])
    assert api.get("definitions")["parameters"] == [shovel]


def test_the_commands_set_list_and_delete_and_the_metrics_count(here, there, waybill):
    def run(*words, **options):
        return waybill(*words, "--api", here.server.api_url, "--vhost", here.vhost, **options)

    variables = {"WAYBILL_DEST_URI": there.uri}
    run("shovel", "set", "s", "src-queue=2024", "dest-queue=out", variables=variables)
    here.await_shovel("running")
    here.publish("", "2024")
    eventually(lambda: here.status()["forwarded"], 1)
    row = [here.vhost, "s", "running", here.local, "2024", there.shown, "out", "1", "-"]
    assert run("shovel", "list").stdout.splitlines()[1].split() == row
    assert "colour" in run("shovel", "set", "t", "src-queue=a", "colour=red", status=1).stderr

    here.subscriber("events", "#")
    run("federation", "set", "spare", f"uri={there.uri}")
    run("federation", "set", "up", f"uri={there.uri}", "max-hops=2", "--pattern", "^events$")
    here.await_links(["running"])
    listed = json.loads(run("federation", "list", "--json").stdout)
    assert [(x["upstream"], x["status"]) for x in listed] == [
        ("up", "running"),
        ("spare", "unused"),
    ]

    metrics = here.api.call("GET", "metrics").text
    assert f'waybill_shovel_forwarded_total{{vhost="{here.vhost}",shovel="s"}} 1\n' in metrics
    labels = f'vhost="{here.vhost}",upstream="up",exchange="events",id="{listed[0]["id"]}"'
    assert f"waybill_federation_link_running{{{labels}}} 1\n" in metrics

    for command, name in [("shovel", "s"), ("federation", "up")]:
        run(command, "delete", name)
        run(command, "delete", name, status=3)
    here.await_links([])
