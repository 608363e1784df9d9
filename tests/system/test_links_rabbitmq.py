"""Shovels and federation between Waybill and a real RabbitMQ, each of which runs them in turn."""

from types import SimpleNamespace

import pytest

from compat import test_federation as federation
from compat import test_shovels as shovels
from compat.kit import Inbox, bodies
from compat.sites import make_site  # noqa: F401
from support.waiting import eventually


@pytest.fixture
def ours(server, make_site):  # noqa: F811
    server.start().wait_for(server.http_port)
    return make_site(server)


@pytest.fixture
def theirs(rabbitmq_node, make_site):  # noqa: F811
    amqp_port, http_port = rabbitmq_node["ports"]
    return make_site(SimpleNamespace(amqp_port=amqp_port, http_port=http_port))


@pytest.fixture(params=["on_waybill", "on_rabbitmq"])
def sites(request, ours, theirs):
    return (ours, theirs) if request.param == "on_waybill" else (theirs, ours)


@pytest.mark.parametrize("direction", ["push", "pull"])
def test_shovels(sites, direction):
    shovels.test_a_shovel_declares_its_queues_and_moves_messages_unchanged(*sites, direction)


@pytest.mark.parametrize(
    "check",
    [
        shovels.test_an_exchange_as_source_gets_a_queue_that_goes_with_the_shovel,
        federation.test_an_exchange_gets_what_its_bindings_ask_for,
        federation.test_the_upstream_queue_has_the_settings_and_goes_with_the_policy,
        federation.test_a_queue_fetches_only_while_a_consumer_waits,
    ],
)
def test_as_between_two_of_a_kind(sites, check):
    check(*sites)


def test_a_loop_through_both_ends(ours, theirs):
    federation.test_two_exchanges_that_feed_each_other_make_no_loop(ours, theirs)


def test_what_rabbitmq_refuses_or_returns_is_sent_again(ours, theirs):
    theirs.declare("out", **{"x-max-length": 10, "x-overflow": "reject-publish"})
    ours.shovel(src_uri=ours.local, src_queue="in", dest_uri=theirs.uri, dest_exchange="amq.fanout")
    ours.fill("in", shovels.TEXTS, headers={"b": 1, "a": 2})
    eventually(lambda: ours.status().get("reason"), "messages reach no queue at the target")
    theirs.admin.queue_bind("out", "amq.fanout")
    eventually(lambda: ours.status().get("reason"), "the target refuses messages")
    got = Inbox(theirs.channel(), "out", auto_ack=True).exactly(len(shovels.TEXTS))
    assert sorted(bodies(got), key=int) == shovels.TEXTS


def test_one_full_queue_brings_the_others_no_repeats_from_rabbitmq(ours, theirs):
    ours.subscriber("events", "", kind="fanout")
    ours.declare("full", **{"x-max-length": 10, "x-overflow": "reject-publish"})
    ours.admin.queue_bind("full", "events")
    theirs.declare("in")
    theirs.fill("in", shovels.TEXTS)
    ours.shovel(src_uri=theirs.uri, src_queue="in", dest_uri=ours.local, dest_exchange="events")
    eventually(lambda: ours.status().get("reason"), "the target refuses messages")
    Inbox(ours.channel(), "full", auto_ack=True).exactly(len(shovels.TEXTS))
    assert bodies(ours.drain("out", len(shovels.TEXTS))) == shovels.TEXTS


def test_a_stream_that_is_deleted_on_rabbitmq_is_read_from_its_new_start(ours, theirs):
    stream = {"src_queue_args": {"x-queue-type": "stream"}}
    stream |= {"src_consumer_args": {"x-stream-offset": "first"}}
    ours.shovel(src_uri=theirs.uri, dest_uri=ours.local, **shovels.QUEUES, **stream)
    theirs.fill("in", shovels.TEXTS)
    ours.drain("out", len(shovels.TEXTS))
    theirs.admin.queue_delete("in")
    eventually(lambda: "has stopped" in ours.server.log.read_text(), True)
    ours.await_shovel("running")
    theirs.publish("", "in", "anew")
    assert bodies(ours.drain("out", 1)) == ["anew"]


def test_a_failing_target_uses_up_no_delivery_limit_on_rabbitmq(ours, theirs):
    theirs.declare("in", **{"x-queue-type": "quorum", "x-delivery-limit": 1})
    theirs.fill("in", shovels.TEXTS)
    user = ours.api.user()
    ours.api.grant(ours.vhost, user[0], write="^$")
    uris = {"src_uri": theirs.uri, "dest_uri": ours.uri_of(*user)}
    ours.shovel(**uris, **shovels.QUEUES, reconnect_delay=0.05, state=None)
    eventually(lambda: ours.server.log.read_text().count("has stopped") > 5, True)
    ours.api.grant(ours.vhost, user[0])
    assert bodies(ours.drain("out", len(shovels.TEXTS))) == shovels.TEXTS


def test_a_shovel_keeps_its_place_in_rabbitmqs_stream(ours, theirs):
    theirs.declare("in", **{"x-queue-type": "stream"})
    start = {"src_consumer_args": {"x-stream-offset": "first"}}
    ours.shovel(src_uri=theirs.uri, dest_uri=ours.local, **shovels.QUEUES, **start)
    for texts in (["a", "b"], ["c"]):
        theirs.fill("in", texts)
        assert bodies(ours.drain("out", len(texts))) == texts
        ours.api.call("DELETE", "shovels", "vhost", ours.vhost, "s", "restart")


def test_tls_checks_the_certificate_unless_told_not_to(ours, theirs, rabbitmq_node):
    tls = rabbitmq_node["tls"]
    trusting = f"cacertfile={tls['certificate']}"
    for number, (host, query, problem) in enumerate(
        [
            ("localhost", "", "certificate is not accepted"),
            ("127.0.0.1", trusting, "certificate is not accepted"),
            ("localhost", "cacertfile=missing.pem", "missing.pem"),
            ("localhost", trusting, ""),
            ("127.0.0.1", f"{trusting}&server_name_indication=localhost", ""),
            ("127.0.0.1", "verify=verify_none", ""),
        ]
    ):
        uri = f"amqps://guest:guest@{host}:{tls['port']}/{theirs.vhost}?{query}".rstrip("?")
        state = "terminated" if problem else "running"
        ours.shovel(src_uri=ours.local, dest_uri=uri, **shovels.QUEUES, state=state)
        assert problem in ours.status().get("reason", "")
        if not problem:
            ours.publish("", "in", str(number) * 400_000)
            assert bodies(theirs.drain("out", 1)) == [str(number) * 400_000]
