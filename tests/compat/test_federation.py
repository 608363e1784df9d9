"""Federated exchanges and queues."""

import pytest

from compat.kit import Inbox, bodies, channel_error
from support.waiting import eventually


def cluster_name(site):
    return site.api.get("cluster-name")["name"]


def test_an_exchange_gets_what_its_bindings_ask_for(here, there):
    here.subscriber("events", "a.*")
    here.federate("^events$", there.uri)
    there.await_keys("events", ["a.*"])
    for key in ["b.1", "a.1"]:
        there.publish("events", key, key, user_id="guest")
    [message] = here.drain("out", 1)
    assert (message.method.routing_key, message.props.user_id) == ("a.1", None)
    assert message.props.headers["x-received-from"] == [
        {
            "uri": there.shown,
            "exchange": "events",
            "redelivered": False,
            "cluster-name": cluster_name(there),
            "vhost": there.vhost,
        }
    ]
    [link] = here.links()
    expected = {"type": "exchange", "exchange": "events", "upstream_exchange": "events"}
    assert link == link | expected | {"upstream": "up", "uri": there.shown}

    here.subscriber("events", "a.*", "b.*", queue="other")
    there.await_keys("events", ["a.*", "b.*"])
    here.admin.queue_delete("other")
    there.await_keys("events", ["a.*"])


def test_the_upstream_queue_has_the_settings_and_goes_with_the_policy(here, there):
    here.subscriber("events", "#")
    here.federate("^events$", there.uri, exchange="source", message_ttl=60_000, expires=90_000)
    name = f"federation: source -> {cluster_name(here)}:{here.vhost}:events"
    assert there.names("queues") == [name]
    arguments = there.api.get("queues", there.vhost, name)["arguments"]
    assert (arguments["x-message-ttl"], arguments["x-expires"]) == (60_000, 90_000)
    there.await_keys("source", ["#"])
    [binding] = there.bindings_from("source")
    assert binding["arguments"]["x-bound-from"][0]["hops"] == 1
    helper = there.api.get("exchanges", there.vhost, binding["destination"])
    assert (helper["type"], helper["internal"]) == ("x-federation-upstream", True)
    here.remove("policies", "federate")
    eventually(lambda: there.names("queues"), [])
    there.await_keys("source", [])
    here.await_links([])


def test_two_exchanges_that_feed_each_other_make_no_loop(here, there):
    for site in (here, there):
        site.subscriber("events", "#")
    for site, other in ((here, there), (there, here)):
        site.federate("^events$", other.uri, max_hops=5)
    for site in (here, there):
        site.await_keys("events", ["#", "#"])
    here.publish("events", "k", "from here")
    there.publish("events", "k", "from there")
    for site in (here, there):
        got = Inbox(site.channel(), "out").exactly(2)
        assert sorted(bodies(got)) == ["from here", "from there"]


@pytest.mark.parametrize("hops", [1, 2])
def test_messages_and_bindings_travel_max_hops(here, there, make_site, hops):
    first = make_site(here.server)
    there.subscriber("events", "near")
    there.federate("^events$", first.uri, max_hops=hops)
    here.subscriber("events", "far", "near")
    here.federate("^events$", there.uri, max_hops=hops)
    there.await_keys("events", ["far", "near", "near"])
    first.await_keys("events", ["near"] if hops == 1 else ["far", "near", "near"])
    for key in ["far", "near"]:
        first.publish("events", key, key)
    there.wait_depth("out", 1)
    there.publish("events", "far", "last")
    expected = ["last"] if hops == 1 else ["far", "near", "last"]
    assert bodies(here.drain("out", len(expected))) == expected


def test_a_queue_fetches_only_while_a_consumer_waits(here, there):
    here.declare("work")
    here.federate("^work$", there.uri, trust_user_id=True)
    there.fill("work", ["a", "b"], user_id="guest")
    assert (there.consumers("work"), there.depth("work")) == (0, 2)
    inbox = Inbox(here.channel(), "work", auto_ack=True)
    first, _ = inbox.exactly(2)
    assert first.props.user_id == "guest"
    assert first.props.headers == {
        "x-original-exchange": "",
        "x-original-routing-key": "work",
        "x-received-from": [
            {"uri": there.shown, "queue": "work", "redelivered": False, "visit-count": 1}
        ],
    }

    nearer = Inbox(there.channel(), "work", auto_ack=True)
    there.fill("work", ["c", "d", "e"])
    assert bodies(nearer.wait(3)) == ["c", "d", "e"]
    nearer.channel.close()
    inbox.channel.close()
    eventually(lambda: there.consumers("work"), 0)


def test_a_set_names_upstreams_and_overrules_their_keys(here, there):
    here.subscriber("events", "#")
    for name in ["a", "b", "c"]:
        here.set("federation-upstream", name, uri=there.uri, exchange=name)
    members = [{"upstream": "a"}, {"upstream": "b", "exchange": "other"}]
    assert here.put("federation-upstream-set", "some", members).status_code == 201

    def sources():
        return sorted(x["upstream_exchange"] for x in here.links() if x["status"] == "running")

    here.policy("^events$", {"federation-upstream-set": "some"})
    eventually(sources, ["a", "other"], 30)
    here.policy("^events$", {"federation-upstream-set": "all"})
    eventually(sources, ["a", "b", "c"], 30)
    here.remove("parameters", "federation-upstream", "a")
    eventually(sources, ["b", "c"], 30)
    here.policy("^events$", {"federation-upstream-pattern": "^c"})
    eventually(sources, ["c"], 30)


def test_a_link_that_cannot_log_in_says_so(here, there):
    here.subscriber("events")
    here.set("federation-upstream", "up", uri=there.uri_of(*there.api.user()))
    here.policy("^events$", {"federation-upstream": "up"})
    here.await_links(["error"])
    assert here.links()[0]["error"]


def test_bad_upstreams_and_policies_are_refused(here):
    for value in [{}, {"uri": here.uri, "hops": 1}, {"uri": here.uri, "ack-mode": "soon"}]:
        assert here.put("federation-upstream", "up", value).status_code == 400
    assert here.put("federation-upstream-set", "set", [{"exchange": "x"}]).status_code == 400
    for definition in [
        {"federation-upstream": "a", "federation-upstream-set": "all"},
        {"federation-upstream": 1},
    ]:
        body = {"pattern": "x", "definition": definition}
        assert here.api.call("PUT", "policies", here.vhost, "p", json=body).status_code == 400


def test_the_helper_exchange_drops_what_has_come_too_far(here):
    kind = "x-federation-upstream"
    with channel_error(406, "PRECONDITION_FAILED"):
        here.channel().exchange_declare("helper", kind)
    arguments = {"x-max-hops": 2**32, "x-downstream-name": "c", "x-downstream-vhost": "v"}
    here.admin.exchange_declare("helper", kind, arguments=arguments)
    here.declare("out")
    here.admin.queue_bind("out", "helper", "")
    for cluster, vhost in ["cv", "cw", "dv"]:
        entry = {"cluster-name": cluster, "vhost": vhost}
        here.publish("helper", "k", cluster + vhost, headers={"x-received-from": [entry]})
    assert bodies(here.drain("out", 2)) == ["cw", "dv"]
