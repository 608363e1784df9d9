"""Parameters and limits last, are checked, and keep to those who may see them."""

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
