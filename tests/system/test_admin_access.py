"""Who may do what: every HTTP route and AMQP operation, tried by each kind of stranger."""

import re

import pytest
from pika.exceptions import (
    ChannelClosedByBroker,
    ProbableAccessDeniedError,
    ProbableAuthenticationError,
)

from features.kit import DELAY, HOUR, KEY, Api, Broker
from operating import EVERYTHING, add_user, connect
from support.server import ROOT, Server
from support.waiting import sync

# An "outsider" has every right in another vhost, and a "reader" may only read in the vhost "inner".
# Both have the tag "management". A list that anyone may ask for shows only what is theirs to see.
FOR_BOTH = """
    GET overview, GET whoami, GET cluster-name, POST session, DELETE session, GET vhosts
    GET connections, GET channels, GET consumers, GET exchanges, GET queues, GET queues/detailed
    GET health/checks/certificate-expiration/{within}/{unit}
    GET bindings, GET policies, GET health/checks/{check}, GET health/checks/port-listener/{port}
    GET health/checks/protocol-listener/{protocols}, GET parameters, GET global-parameters
    GET operator-policies, GET vhost-limits, GET user-limits, GET feature-flags
    GET parameters/{component}, GET deprecated-features, GET deprecated-features/used
    GET clock, GET schedules, GET status, GET rights, GET topology, GET trace/{message_id}
    GET version, GET stream/connections, GET stream/publishers, GET stream/consumers
    GET health/checks/metadata-store/initialized
    GET health/checks/metadata-store/initialized/with-data
"""
FOR_THE_READER = """
    GET vhosts/{vhost}/connections, GET vhosts/{vhost}/channels, GET consumers/{vhost}
    GET exchanges/{vhost}, GET exchanges/{vhost}/{exchange}
    GET exchanges/{vhost}/{exchange}/bindings/source
    GET exchanges/{vhost}/{exchange}/bindings/destination
    GET exchanges/{vhost}/{exchange}/messages, GET exchanges/{vhost}/{exchange}/due
    GET queues/{vhost}, GET queues/{vhost}/{queue}, GET queues/{vhost}/{queue}/bindings
    GET queues/{vhost}/{queue}/messages, GET queues/{vhost}/{queue}/due
    GET queues/{vhost}/{queue}/parked/summary, GET exchanges/{vhost}/{exchange}/parked/summary
    POST queues/{vhost}/{queue}/get, DELETE queues/{vhost}/{queue}/contents
    GET bindings/{vhost}, GET bindings/{vhost}/e/{exchange}/{kind}/{destination}
    GET bindings/{vhost}/e/{exchange}/{kind}/{destination}/{key}
    GET policies/{vhost}, GET policies/{vhost}/{policy}, GET trace/{vhost}/{message_id}
    GET stream/connections/{vhost}, GET stream/publishers/{vhost}, GET stream/consumers/{vhost}
    GET schedules/{vhost}, GET queues/{vhost}/{queue}/groups
    GET overview/{vhost}, GET topology/{vhost}
    GET queues/{vhost}/{queue}/rights, GET exchanges/{vhost}/{exchange}/rights
    GET queues/{vhost}/{queue}/consumers, GET queues/{vhost}/{queue}/unacked
    GET aliveness-test/{vhost}, GET vhost-limits/{vhost}, GET operator-policies/{vhost}
    GET parameters/{component}/{vhost}, POST vhosts/{vhost}/handover
"""
FOR_NEITHER = """
    GET shovels, GET shovels/{vhost}, GET shovels/vhost/{vhost}/{key}
    DELETE shovels/vhost/{vhost}/{key}, DELETE shovels/vhost/{vhost}/{key}/restart
    GET federation-links, GET federation-links/{vhost}
    DELETE federation-links/vhost/{vhost}/{key}/{node}/restart
    GET nodes, GET nodes/{node}, GET nodes/{node}/memory, GET metrics, POST backup
    DELETE nodes/{node}, GET cluster, POST cluster/handover, POST clock/advance
    GET connections/{connection}, DELETE connections/{connection}
    GET connections/{connection}/channels, GET connections/{connection}/sessions
    GET channels/{channel}
    GET connections/username/{user}, DELETE connections/username/{user}
    PUT exchanges/{vhost}/{exchange}, DELETE exchanges/{vhost}/{exchange}
    POST exchanges/{vhost}/{exchange}/publish, DELETE exchanges/{vhost}/{exchange}/scheduled/{key}
    POST exchanges/{vhost}/{exchange}/parked/replay
    POST exchanges/{vhost}/{exchange}/parked/discard
    PUT queues/{vhost}/{queue}, DELETE queues/{vhost}/{queue}
    PUT queues/{vhost}/{queue}/pause, PUT queues/{vhost}/{queue}/resume
    DELETE queues/{vhost}/{queue}/scheduled/{key}, POST queues/{vhost}/{queue}/dead-letters/replay
    POST queues/{vhost}/{queue}/parked/replay, POST queues/{vhost}/{queue}/parked/discard
    POST queues/{vhost}/{queue}/ready/discard, POST exchanges/{vhost}/{exchange}/ready/discard
    POST queues/{vhost}/{queue}/ready/move, POST exchanges/{vhost}/{exchange}/ready/move
    POST queues/{vhost}/{queue}/parked/move, POST exchanges/{vhost}/{exchange}/parked/move
    POST queues/{vhost}/{queue}/scheduled/move, POST exchanges/{vhost}/{exchange}/scheduled/move
    POST queues/{vhost}/{queue}/scheduled/discard, POST queues/{vhost}/{queue}/scheduled/release
    POST exchanges/{vhost}/{exchange}/scheduled/discard
    POST exchanges/{vhost}/{exchange}/scheduled/release
    POST bindings/{vhost}/e/{exchange}/{kind}/{destination}
    DELETE bindings/{vhost}/e/{exchange}/{kind}/{destination}/{key}
    PUT policies/{vhost}/{policy}, DELETE policies/{vhost}/{policy}
    GET vhosts/{vhost}, PUT vhosts/{vhost}, DELETE vhosts/{vhost}
    POST vhosts/{vhost}/deletion/protection, DELETE vhosts/{vhost}/deletion/protection
    GET vhosts/{vhost}/permissions, GET vhosts/{vhost}/topic-permissions
    GET users, GET users/without-permissions, POST users/bulk-delete
    GET users/{user}, PUT users/{user}, DELETE users/{user}
    GET users/{user}/permissions, GET users/{user}/topic-permissions
    GET permissions, GET permissions/{vhost}/{user}
    PUT permissions/{vhost}/{user}, DELETE permissions/{vhost}/{user}
    GET topic-permissions, GET topic-permissions/{vhost}/{user}
    PUT topic-permissions/{vhost}/{user}, DELETE topic-permissions/{vhost}/{user}
    DELETE topic-permissions/{vhost}/{user}/{exchange}
    GET user-limits/{user}, PUT user-limits/{user}/{limit}, PUT vhost-limits/{vhost}/{limit}
    GET operator-policies/{vhost}/{policy}, DELETE operator-policies/{vhost}/{policy}
    PUT operator-policies/{vhost}/{policy}, PUT parameters/{component}/{vhost}/{key}
    DELETE user-limits/{user}/{limit}, DELETE vhost-limits/{vhost}/{limit}, PUT cluster-name
    GET parameters/{component}/{vhost}/{key}, DELETE parameters/{component}/{vhost}/{key}
    GET global-parameters/{key}, DELETE global-parameters/{key}
    PUT global-parameters/{key}, PUT feature-flags/{key}/enable
    POST sign-on/session
    POST queues/{vhost}/{queue}/handover, POST queues/{vhost}/{queue}/handover/settle
    POST exchanges/{vhost}/{exchange}/handover, POST exchanges/{vhost}/{exchange}/handover/settle
    GET definitions, POST definitions, GET definitions/{vhost}, POST definitions/{vhost}
"""
ROUTES = {
    route: allowed
    for routes, allowed in [
        (FOR_BOTH, {"outsider", "reader"}),
        (FOR_THE_READER, {"reader"}),
        (FOR_NEITHER, set()),
    ]
    for route in re.findall(r"([A-Z]+) ([^,\s]+)", routes)
}
BODY = {
    **EVERYTHING,
    **{"routing_key": "k", "payload": "x", "payload_encoding": "string", "properties": {}},
    **{"count": 1, "ackmode": "ack_requeue_true", "encoding": "auto", "exchange": "amq.topic"},
    **{"pattern": ".*", "definition": {"max-length": 1}, "tags": "administrator"},
}

# For each operation, whether the reader may do it.
OPERATIONS = {
    "exchange.declare": (False, lambda ch: ch.exchange_declare("new")),
    "exchange.declare passive": (True, lambda ch: ch.exchange_declare("inner-x", passive=True)),
    "exchange.delete": (False, lambda ch: ch.exchange_delete("inner-x")),
    "exchange.bind": (False, lambda ch: ch.exchange_bind("amq.direct", "inner-x")),
    "exchange.unbind": (False, lambda ch: ch.exchange_unbind("amq.direct", "inner-x")),
    "queue.declare": (False, lambda ch: ch.queue_declare("new")),
    "queue.declare unnamed": (False, lambda ch: ch.queue_declare("", exclusive=True)),
    "queue.declare passive": (True, lambda ch: ch.queue_declare("inner-q", passive=True)),
    "queue.bind": (False, lambda ch: ch.queue_bind("inner-q", "inner-x", "other")),
    "queue.unbind": (False, lambda ch: ch.queue_unbind("inner-q", "inner-x", "k")),
    "queue.delete": (False, lambda ch: ch.queue_delete("inner-q")),
    "queue.purge": (True, lambda ch: ch.queue_purge("inner-spare")),
    "basic.publish": (False, lambda ch: ch.basic_publish("inner-x", "k", "m")),
    "basic.publish default": (False, lambda ch: ch.basic_publish("", "inner-q", "m")),
    "basic.get": (True, lambda ch: ch.basic_get("inner-spare")),
    "basic.consume": (True, lambda ch: ch.basic_consume("inner-spare", print)),
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("broker")) as server:
        server.flags += ["--test-clock", "now"]
        api, broker = Api(server.start()), Broker(server)
        for vhost in ("inner", "outer"):
            api.put("vhosts", vhost)
        add_user(api, "outsider", "management", "outer")
        add_user(api, "reader", "management", "inner", configure="", write="")
        add_user(api, "blind", "management", "inner", read="")
        add_user(api, "untagged", "", "inner")
        api.put("policies", "inner", "inner-p", pattern="^none$", definition={"max-length": 1})
        broker.admin = broker.channel(confirm=True, vhost="inner")
        broker.delayed_exchange(name="inner-x")
        broker.queue(name="inner-spare")
        broker.queue({"x-track": HOUR, "x-delivery-limit": 0}, ("inner-x", "k"), "inner-q")
        broker.send("inner-q", message_id="inner-m")
        broker.admin.basic_nack(broker.take("inner-q", broker.admin).method.delivery_tag)
        broker.send("inner-q", headers={DELAY: HOUR, KEY: "k"})
        broker.admin.basic_consume("inner-spare", print)
        yield api


def attempt(api, verb, route, login):
    (connection,) = (c["name"] for c in api.get("connections") if c["user"] == "guest")
    names = {
        **{"vhost": "inner", "exchange": "inner-x", "destination": "inner-q", "kind": "q"},
        **{"queue": "inner-spare" if route.endswith("contents") else "inner-q", "key": "k"},
        **{"policy": "inner-p", "message_id": "inner-m", "user": "guest", "check": "alarms"},
        **{"within": "1", "unit": "days"},
        **{"connection": connection, "channel": f"{connection} (1)", "protocols": "amqp"},
        **{"node": api.get("overview")["node"], "port": api.server.amqp_port, "component": "x"},
        "limit": "max-connections",
    }
    path = [segment.format(**names) for segment in route.split("/")]
    own = {"replay": {}, "discard": {}, "release": {}, "move": {"to": "inner-spare"}}
    own["pause"] = own["resume"] = own["handover"] = own["settle"] = {}
    body = None if verb == "GET" else own.get(path[-1], BODY)
    return api.call(verb, *path, auth=login, json=body)


def test_the_table_holds_every_route_that_the_source_has():
    source = "".join(path.read_text() for path in (ROOT / "src/admin").glob("*.cpp"))
    assert set(re.findall(r'\{"(GET|PUT|POST|DELETE)",\s+"([^"]+)"', source)) == set(ROUTES)


@pytest.mark.parametrize("who", [None, "wrong", "untagged", "outsider", "reader"])
def test_each_route_answers_only_those_it_should_and_a_refusal_changes_nothing(api, who):
    def state():
        queue = api.get("queues", "inner", "inner-q")
        return api.get("definitions"), queue["messages_scheduled"], queue["messages_parked"]

    before = state()
    login = {None: None, "wrong": ("guest", "wrong")}.get(who, (who, who))
    for (verb, route), allowed in ROUTES.items():
        answer = attempt(api, verb, route, login)
        assert answer.status_code in ((200, 204) if who in allowed else (401,)), (verb, route)
        if who != "reader" and "{" not in route:
            assert "inner" not in answer.text, (verb, route)
    assert state() == before


def test_seeing_a_message_needs_the_right_to_read_it(api):
    calls = "messages get due summary replay discard move release contents settle"
    for verb, route in ROUTES:
        if route.rpartition("/")[2] in calls.split():
            assert attempt(api, verb, route, ("blind", "blind")).status_code == 401, route
    assert api.call("GET", "trace", "inner", "inner-m", auth=("blind", "blind")).status_code == 404
    for who, vhosts in [("blind", []), ("outsider", []), ("reader", [{"vhost": "inner"}])]:
        assert api.call("GET", "trace", "inner-m", auth=(who, who)).json() == vhosts


def test_tags_open_more_routes(api):
    monitor = add_user(api, "monitor", "monitoring", "outer")
    maker = add_user(api, "maker", "policymaker", "outer")
    assert api.fetch("GET", "/metrics", auth=monitor).status_code == 200
    assert api.fetch("GET", "/metrics", auth=maker).status_code == 401
    assert attempt(api, "GET", "connections/{connection}", monitor).status_code == 200
    assert attempt(api, "DELETE", "connections/{connection}", monitor).status_code == 401
    assert attempt(api, "GET", "queues/{vhost}/{queue}/messages", monitor).status_code == 401
    assert attempt(api, "PUT", "policies/outer/p", monitor).status_code == 401
    assert attempt(api, "PUT", "policies/outer/p", maker).status_code == 201
    assert attempt(api, "PUT", "policies/inner/p", maker).status_code == 401


def test_strangers_cannot_open_the_vhost_over_amqp(api):
    for login in [("nobody", "nobody"), ("reader", "wrong")]:
        with pytest.raises(ProbableAuthenticationError, match="403"):
            connect(api.server, login, "inner")
    with pytest.raises(ProbableAccessDeniedError, match="530"):
        connect(api.server, ("outsider", "outsider"), "inner")


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_reader_can_only_read_over_amqp(api, operation):
    allowed, perform = OPERATIONS[operation]
    with connect(api.server, ("reader", "reader"), "inner") as connection:
        channel = connection.channel()
        try:
            perform(channel)
            sync(channel)
            code = 200
        except ChannelClosedByBroker as error:
            code = error.reply_code
    assert code == (200 if allowed else 403)


def test_topic_permissions_limit_routing_keys(api):
    login = add_user(api, "ann", "management", "outer")
    api.put("topic-permissions", "outer", "ann", exchange="amq.topic", write="^{username}", read="")
    path = ("exchanges", "outer", "amq.topic", "publish")
    for key, status in [("ann.1", 200), ("bob.1", 401)]:
        body = BODY | {"routing_key": key}
        assert api.call("POST", *path, auth=login, json=body).status_code == status
    with connect(api.server, login, "outer") as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        channel.basic_publish("amq.topic", "ann.1", "m")
        with pytest.raises(ChannelClosedByBroker, match="403"):
            channel.basic_publish("amq.topic", "bob.1", "m")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://evil.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "127.0.0.1.rebound.example:15672"},
    ],
    ids=str,
)
def test_another_site_can_neither_read_nor_act(api, headers):
    for verb, path in [("GET", "/api/users"), ("GET", "/metrics"), ("PUT", "/api/vhosts/evil")]:
        answer = api.fetch(verb, path, headers=headers)
        assert answer.status_code == 403
        assert "Access-Control-Allow-Origin" not in answer.headers
    assert api.call("GET", "vhosts", "evil").status_code == 404


def test_a_listed_host_is_served_but_not_to_guest(server):
    server.flags += ["--http-hosts", "mq.example"]
    api = Api(server.start())
    ops = add_user(api, "ops", "management")
    proxied = {"Host": "MQ.example", "Origin": "https://mq.example"}
    assert api.call("GET", "whoami", headers=proxied, auth=ops).status_code == 200
    assert api.call("GET", "whoami", headers=proxied).status_code == 401
    assert api.call("GET", "whoami", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 401


def test_a_session_ends_on_request_and_with_a_change_of_password(api):
    login = add_user(api, "visitor", "management", "outer")

    def status(token, verb="GET", path="whoami"):
        headers = {"Authorization": f"Bearer {token}"}
        return api.call(verb, path, auth=None, headers=headers).status_code

    first, second = (api.call("POST", "session", auth=login).json()["token"] for _ in range(2))
    assert [status(first), status(first, "DELETE", "session"), status(first)] == [200, 204, 401]
    assert status(second) == 200
    api.put("users", "visitor", password="another", tags="management")
    assert status(second) == 401


def test_the_first_administrator_comes_from_settings_once_and_replaces_guest(server):
    (server.directory / "secret").write_bytes(b"\xef\xbb\xbffirst-secret\r\n")
    server.flags += ["--admin-user", "ops", "--admin-password-file", "secret"]
    api = Api(server.start())
    assert api.call("GET", "whoami").status_code == 401
    connect(server, ("ops", "first-secret")).close()
    change = {"password": "second-secret", "tags": "administrator"}
    assert api.call("PUT", "users", "ops", json=change, auth=("ops", "first-secret")).ok
    server.stop("SIGKILL")
    server.start()
    assert api.call("GET", "users", auth=("ops", "first-secret")).status_code == 401
    assert api.call("GET", "users", auth=("ops", "second-secret")).status_code == 200
    for file in [server.log, *(server.directory / "data").iterdir()]:
        assert b"-secret" not in file.read_bytes()
