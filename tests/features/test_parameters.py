"""Parameters and limits last, are checked, and keep to those who may see them."""

import json
import re
import uuid

import pytest

from features.kit import Api, Broker
from support.server import Server

pytestmark = pytest.mark.http


def test_parameters_limits_and_the_cluster_name_last_through_a_crash(broker, api):
    default = api.get("cluster-name")
    api.put("global-parameters", "site", value={"racks": [1, None]})
    api.put("global-parameters", "gone", value=1)
    api.call("DELETE", "global-parameters", "gone")
    api.put("vhost-limits", "/", "max-queues", value=0)
    api.put("user-limits", "guest", "max-channels", value=9)
    before = api.get("definitions")
    broker.restart()
    assert (api.get("definitions"), api.get("cluster-name")) == (before, default)
    assert api.call("PUT", "queues", "/", "q", json={}).status_code == 400
    api.put("cluster-name", name="east")
    broker.restart()
    assert broker.admin.connection._impl.server_properties["cluster_name"] == "east"
    assert api.call("DELETE", "global-parameters", "cluster_name").status_code == 204
    assert api.get("cluster-name") == default


def test_another_broker_has_another_name_even_after_importing_the_definitions(api, tmp_path):
    api.put("global-parameters", "site", value="east")
    (tmp_path / "other").mkdir()
    with Server(tmp_path / "other") as server:
        Broker(server).start()
        other = Api(server)
        assert other.call("POST", "definitions", json=api.get("definitions")).status_code == 204
        assert other.get("definitions") == api.get("definitions")
        assert other.get("cluster-name") != api.get("cluster-name")


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("vhost-limits,/,max-channels", {"value": 1}, "max-channels"),
        ("vhost-limits,/,max-queues", {"value": "many"}, "value"),
        ("user-limits,guest,max-queues", {"value": 1}, "max-queues"),
        ("parameters,vhost-limits,/,other", {"value": {}}, "limits"),
        ("parameters,vhost-limits,/,limits", {"value": {"max-queues": 1.5}}, "max-queues"),
        ("parameters,user-limits,/,guest", {"value": {}}, "user-limits"),
        ("global-parameters,internal_cluster_id", {"value": "x"}, "internal_cluster_id"),
        ("global-parameters,cluster_name", {"value": 1}, "cluster_name"),
        ("global-parameters,big", {"value": "x" * (1 << 20)}, "value"),
        ("cluster-name", {"name": ""}, "name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_value_is_refused_by_name(api, path, body, named):
    before = api.get("definitions")
    answer = api.call("PUT", *path.split(","), json=body)
    assert (answer.status_code, named in answer.json()["reason"]) == (400, True)
    assert api.get("definitions") == before


def test_a_policymaker_cannot_get_round_the_administrator_by_a_parameter(api):
    api.put("users", "maker", password="maker", tags="policymaker")
    api.put("permissions", "/", "maker", configure=".*", write=".*", read=".*")
    for path in [
        ("parameters", "vhost-limits", "/", "limits"),
        ("parameters", "operator_policy", "/", "cap"),
        ("global-parameters", "cluster_name"),
    ]:
        for verb in ("PUT", "DELETE"):
            answer = api.call(verb, *path, json={"value": {}}, auth=("maker", "maker"))
            assert answer.status_code == 401, path


def test_the_limits_of_a_user_go_with_it(api):
    api.put("users", "app", password="app")
    api.put("user-limits", "app", "max-connections", value=0)
    api.call("DELETE", "users", "app")
    api.put("users", "app", password="app")
    assert api.get("user-limits") == []
    assert (
        api.call("PUT", "user-limits", "nobody", "max-channels", json={"value": 1}).status_code
        == 404
    )


def test_a_file_may_raise_the_queue_limit_and_its_own_limit_does_not_stop_it(api):
    def load(count, limit=None):
        limits = {} if limit is None else {"limits": {"max-queues": limit}}
        queues = [{"name": f"q{n}"} for n in range(count)]
        return api.call("POST", "definitions", "/", json={"queues": queues, **limits}).status_code

    assert [load(2, limit=1), load(2), load(3), load(4, limit=3)] == [204, 204, 400, 400]
    assert len(api.get("queues")) == 2
    assert load(4, limit=4) == 204


def test_the_commands_set_list_and_delete(server, api, waybill):
    def run(*words, **options):
        return waybill(*words, "--api", server.api_url, **options).stdout

    api.put("vhosts", "shop")
    run("limit", "set", "max-queues", "5", "--vhost", "shop")
    run("limit", "set", "max-channels", "-1", "--user", "guest")
    assert json.loads(run("limit", "list", "--json")) == [
        {"vhost": "shop", "limit": "max-queues", "value": 5},
        {"user": "guest", "limit": "max-channels", "value": -1},
    ]
    assert '{"max-queues":5}' in run("parameter", "list", "vhost-limits")
    assert "shop" not in run("parameter", "list", "--vhost", "/")
    run("limit", "delete", "max-channels", "--user", "guest")
    run("parameter", "delete", "vhost-limits", "limits", "--vhost", "shop")
    assert json.loads(run("limit", "list", "--json")) == []
    run("limit", "set", "max-channels", "1", "--user", "nobody", status=3)
    run("parameter", "set", "global", "cluster_name", "east", status=2)
    run("parameter", "set", "global", "cluster_name", "-", input='"east"')
    assert api.get("cluster-name") == {"name": "east"}
    assert "east" in run("parameter", "list", "global")


def test_protection_from_deletion_is_imported_and_lasts(broker, api):
    vhosts = [{"name": "kept", "metadata": {"protected_from_deletion": True}}]
    assert api.call("POST", "definitions", json={"vhosts": vhosts}).status_code == 204
    api.put("vhosts", "kept", description="changed")
    broker.restart()
    assert api.call("DELETE", "vhosts", "kept").status_code == 412


def test_a_setting_that_would_do_nothing_is_refused_or_logged(broker, api):
    answer = api.call("PUT", "vhosts", "traced", json={"tracing": True})
    assert (answer.status_code, "tracing" in answer.text) == (400, True)
    broker.queue({"x-mesage-ttl": 5})
    broker.queue({"x-overflow": "reject-publish"})
    broker.exchange("direct", {"hash-header": "h"})
    broker.exchange("direct", {"x-max-length": 1})
    broker.exchange("direct", {"alternate_exchange": "spare"})
    for _ in range(3):
        broker.admin.queue_declare("", exclusive=True, arguments={"x-expire": 5})
    api.policy(broker.queue(), {"retry-jitter": 10})
    api.put("global-parameters", "mqtt_default_vhosts", value={})
    api.policy(broker.queue(), {"alternate-exchange": "spare"})
    log = broker.server.log.read_text()
    for name in ("mesage-ttl", "overflow", "hash-header", "max-length", "jitter", "mqtt_default"):
        assert re.search(f"{name}.* (has no effect|does nothing without)", log), name
    assert "argument alternate_exchange of" in log
    assert log.count("argument x-expire of") == 1
    assert 'these keys have no effect: ["alternate-exchange"]' in log


def test_events_go_on_after_a_restart_and_in_a_new_default_vhost(broker, api):
    def check():
        api.put("global-parameters", "site", value=f"secret-{uuid.uuid4()}")
        (event,) = broker.drain("audit", 1)
        assert event.headers["name"] == "site" and "secret" not in str(event.headers)

    broker.queue(bind=("amq.rabbitmq.event", "parameter.set"), name="audit")
    broker.restart()
    check()
    exported = api.get("definitions")
    assert api.call("DELETE", "vhosts", "/").status_code == 204
    assert api.call("POST", "definitions", json=exported).status_code == 204
    broker.admin = broker.channel(confirm=True)
    check()
