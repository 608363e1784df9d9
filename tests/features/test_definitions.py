"""An import takes the whole file or nothing, and a file given at start never stops a broker."""

import json

import pytest

from features.kit import HOUR, Api, bodies

pytestmark = pytest.mark.http

EVERYTHING = {"configure": ".*", "write": ".*", "read": ".*"}


def item(name, **fields):
    return {"name": name, "vhost": "/"} | fields


def binding(source, destination):
    return {"vhost": "/", "source": source, "destination": destination, "routing_key": "k"}


def load(api, definitions, **query):
    return api.call("POST", "definitions", json=definitions, params=query)


def queue_names(api):
    return [queue["name"] for queue in api.get("queues", "/")]


def give_at_start(server, definitions):
    (server.directory / "definitions.json").write_text(json.dumps(definitions))
    server.flags += ["--definitions", "definitions.json"]


TROUBLED = {
    "vhosts": [{"name": "capped", "limits": {"max-streams": 1}}],
    "users": [
        {"name": "homemade", "password_hash": "ab" * 32, "tags": ""},
        {"name": "limited", "password_hash": "", "limits": {"max-channels": "one"}},
    ],
    "permissions": [{"user": "nobody", "vhost": "/", **EVERYTHING}],
    "policies": [item("doubled", pattern="^-", definition={"max-length": n}) for n in (1, 2)],
    "queues": [
        item("sound"),
        item("sound", durable=True),
        item("clashing", arguments={"x-message-ttl": 5}),
        item("history", type="rabbit_stream_queue", durable=False),
        item("twice"),
        item("twice", arguments={"x-max-length": 5}),
        item("amq.reserved"),
    ],
    "exchanges": [item("hashed", type="x-recent-history"), item("amq.topic", type="fanout")],
    "bindings": [binding("hashed", "sound"), binding("amq.direct", "clashing")],
    "parameters": [
        item("mover", component="shovel", value={"src-uri": "amqp://u:secret@old"}),
        item("cap", component="operator_policy", value={}),
    ],
    "global_parameters": [{"name": "ports"}],
}
IN_THE_WAY = [
    *("vhost 'capped'", "user 'homemade'", "user 'limited'", "of 'nobody'", "policy 'doubled'"),
    *("queue 'clashing'", "queue 'history'", "queue 'twice'", "queue 'amq.reserved'"),
    *("exchange 'hashed'", "exchange 'amq.topic'", "from 'hashed' to 'sound'", "shovel 'mover'"),
    *("operator_policy 'cap'", "parameter 'ports'"),
]


@pytest.fixture
def clashing(broker):
    broker.send(broker.queue({"x-message-ttl": HOUR}, name="clashing"), "kept")


def check_names_each_item(text):
    assert [name for name in IN_THE_WAY if name not in text] == []
    assert "secret" not in text


def check_took_the_rest(broker, api):
    assert queue_names(api) == ["clashing", "sound", "twice"]
    assert api.get("queues", "/", "clashing")["arguments"]["x-message-ttl"] == HOUR
    broker.publish("amq.direct", "k", "routed")
    assert bodies(broker.drain("clashing", 2)) == ["kept", "routed"]


@pytest.mark.usefixtures("clashing")
def test_what_cannot_be_honoured_whole_changes_nothing_and_names_each_item(api):
    before = api.get("definitions")
    answer = load(api, TROUBLED)
    assert answer.status_code == 400
    check_names_each_item(answer.json()["reason"])
    assert len(answer.json()["unsupported"]) == len(IN_THE_WAY)
    assert api.get("definitions") == before


@pytest.mark.usefixtures("clashing")
def test_a_partial_import_takes_the_rest_and_lists_what_it_left(broker, api):
    answer = load(api, TROUBLED, partial="true")
    assert answer.status_code == 200
    check_names_each_item(answer.text)
    check_took_the_rest(broker, api)


@pytest.mark.usefixtures("clashing")
def test_a_dry_run_changes_nothing_and_answers_as_the_import_does(server, api):
    for definitions, query in [
        (TROUBLED, {}),
        ({"queues": [item("sound")]}, {}),
        (TROUBLED, {"partial": "true"}),
    ]:
        before, logged = api.get("definitions"), server.log.read_text().count("did POST")
        dry = load(api, definitions, dry_run="true", **query)
        assert load(api, definitions, dry_run="", **query).status_code == 400
        assert api.get("definitions") == before
        assert server.log.read_text().count("did POST") == logged
        real = load(api, definitions, **query)
        assert (dry.status_code, dry.text) == (real.status_code, real.text)


@pytest.mark.usefixtures("clashing")
def test_the_command_has_dry_run_and_partial(server, broker, api, waybill, tmp_path):
    (tmp_path / "d.json").write_text(json.dumps(TROUBLED))
    command = ["definitions", "import", "d.json", "--api", server.api_url]
    for flags, status in [([], 1), (["--dry-run"], 1), (["--dry-run", "--partial"], 0)]:
        check_names_each_item(waybill(*command, *flags, status=status).stdout)
        assert queue_names(api) == ["clashing"]
    report = json.loads(waybill(*command, "--json", status=1).stdout)
    assert len(report["unsupported"]) == len(IN_THE_WAY)
    check_names_each_item(waybill(*command, "--partial").stdout)
    check_took_the_rest(broker, api)


def test_what_omits_durable_is_durable(broker, api):
    queues = [item("orders"), item("passing", durable=False)]
    assert load(api, {"queues": queues, "exchanges": [item("events", type="topic")]}).ok
    broker.send("orders", "kept")
    broker.restart()
    assert queue_names(api) == ["orders"]
    assert api.get("exchanges", "/", "events")["durable"]
    assert bodies(broker.drain("orders", 1)) == ["kept"]


def test_what_loses_nothing_is_skipped_without_failure(api):
    names = {"internal_cluster_id": "id", "cluster_name": "rabbit@old", "cluster_tags": []}
    definitions = {
        "global_parameters": [{"name": name, "value": value} for name, value in names.items()],
        "policies": [item("mirrored", pattern="", definition={"ha-mode": "all"})],
        "queues": [item("orders"), item("amq.gen-JzTY20BRgKO")],
        "bindings": [binding("", "orders"), binding("amq.direct", "amq.gen-JzTY20BRgKO")],
    }
    answer = load(api, definitions)
    assert (answer.status_code, answer.json()["unsupported"]) == (200, [])
    assert len(answer.json()["skipped"]) == 5
    assert queue_names(api) == ["orders"]


def test_a_queue_type_may_go_by_its_module_name(api):
    queues = [
        item("a", type="rabbit_classic_queue"),
        item("b", type="rabbit_quorum_queue"),
        item("c", arguments={"x-queue-type": "rabbit_quorum_queue"}),
        item("d", vhost="safe", type=""),
    ]
    vhosts = [{"name": "safe", "default_queue_type": "rabbit_quorum_queue"}]
    assert load(api, {"vhosts": vhosts, "queues": queues}).status_code == 204
    assert [queue["type"] for queue in api.get("queues")] == ["classic"] + ["quorum"] * 3


def test_definitions_may_be_uploaded_as_a_form(api):
    def upload(field="file", **data):
        file = ('d"é.json', json.dumps({"queues": [item("orders")]}, indent=1))
        return api.call("POST", "definitions", files={field: file}, data=data)

    assert "'file'" in upload("other").json()["reason"]
    sent = upload(dry_run="true").request
    kind = {"Content-Type": sent.headers["Content-Type"]}
    for cut in range(len(sent.body) - 4):
        assert (
            api.call("POST", "definitions", data=sent.body[:cut], headers=kind).status_code == 400
        )
    assert queue_names(api) == []
    assert upload(redirect="/").status_code == 204
    assert queue_names(api) == ["orders"]


@pytest.mark.parametrize("change", [{"tags": "monitoring"}, {"password_hash": ""}], ids=str)
def test_an_import_cannot_lock_out_the_last_administrator(api, change):
    guest = api.get("users", "guest")
    users = [guest | change, {"name": "passwordless", "tags": "administrator"}]
    assert "user 'guest'" in load(api, {"users": users}).json()["reason"]
    assert load(api, {"users": users}, partial="true").ok
    assert api.get("users", "guest") == guest
    assert load(api, {"users": [*users, guest | {"name": "heir"}]}).status_code == 204
    assert api.call("GET", "users").status_code == 401
    assert api.call("GET", "users", auth=("heir", "guest")).status_code == 200


def test_what_an_item_leaves_out_stays_as_it_is(api):
    api.put("vhosts", "safe", default_queue_type="quorum")
    before = api.get("definitions")
    assert load(api, {"vhosts": [{"name": "safe"}], "users": [{"name": "guest"}]}).ok
    assert api.get("definitions") == before


@pytest.mark.usefixtures("clashing")
def test_a_file_given_at_start_keeps_what_exists_and_logs_each_conflict(server, broker, api):
    give_at_start(server, TROUBLED)
    broker.restart("SIGTERM")
    check_took_the_rest(broker, api)
    check_names_each_item(server.log.read_text())


def test_a_restart_does_not_undo_a_change_of_password_rights_or_policy(server, broker, api):
    definitions = {
        "users": [{"name": "shop", "password": "leaked", "tags": "management"}],
        "permissions": [{"user": "shop", "vhost": "/", **EVERYTHING}],
        "policies": [item("cap", pattern="", definition={"max-length": 1})],
    }
    assert load(api, definitions).ok
    api.put("users", "shop", password="fresh")
    api.put("permissions", "/", "shop", **EVERYTHING | {"read": ""})
    api.put("policies", "/", "cap", pattern="", definition={"max-length": 9})
    queue = broker.queue()
    for body in "abc":
        broker.send(queue, body)
    before = api.get("definitions")
    give_at_start(server, definitions)
    broker.restart("SIGTERM")
    assert (api.get("definitions"), broker.depth(queue)) == (before, 3)
    assert server.log.read_text().count("it exists, and keeps") == 3


def test_a_new_broker_starts_only_with_the_whole_file(server, waybill):
    give_at_start(server, TROUBLED)
    file = server.directory / "definitions.json"
    command = ["serve", "--data", server.directory / "data", "--definitions", file]
    for _ in range(2):
        error = waybill(*command, "--amqp", "127.0.0.1:0", "--http", "127.0.0.1:0", status=1).stderr
        assert "exchange 'hashed'" in error and "shovel 'mover'" in error
    file.write_text(json.dumps({"queues": [item("orders")]}))
    assert queue_names(Api(server.start())) == ["orders"]


@pytest.mark.parametrize("first", ["guest", "ops"])
def test_a_first_file_may_grant_rights_to_the_first_administrator(server, first):
    if first != "guest":
        server.flags += ["--admin-user", first, "--admin-password", first]
    rights = {"user": first, "vhost": "shop", **EVERYTHING, "read": "^o"}
    give_at_start(server, {"vhosts": [{"name": "shop"}, {"name": "z"}], "permissions": [rights]})
    granted = Api(server.start()).call("GET", "permissions", auth=(first, first)).json()
    assert [(row["vhost"], row["read"]) for row in granted] == [
        ("/", ".*"),
        ("shop", "^o"),
        ("z", ".*"),
    ]
