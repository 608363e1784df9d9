"""Runtime parameters, global parameters and the cluster's name."""

import pytest

from compat.kit import unique


@pytest.mark.parametrize("value", ["text", 7, 1.5, True, ["a", 1], {"z": {"b": [1]}, "a": "é"}])
def test_a_global_parameter_reads_back_as_written(api, value):
    name = unique("global")
    api.create("global-parameters", name, value=value)
    expected = {"name": name, "value": value}
    assert api.get("global-parameters", name) == expected
    assert expected in api.get("global-parameters")
    assert expected in api.get("definitions")["global_parameters"]
    assert api.call("PUT", "global-parameters", name, json={"value": 1}).status_code == 204
    for status in (204, 404):
        assert api.call("DELETE", "global-parameters", name).status_code == status
    assert api.call("GET", "global-parameters", name).status_code == 404


def test_a_global_parameter_needs_a_value_and_a_policymaker(api):
    path = ("global-parameters", unique("global"))
    assert api.call("PUT", *path, json={}).status_code == 400
    assert api.call("PUT", *path, json={"value": 1}, auth=api.user("monitoring")).status_code == 401


def test_an_unknown_component_is_refused(api):
    vhost = api.vhost()
    answer = api.call("PUT", "parameters", "no-such", vhost, "p", json={"value": {}})
    assert (answer.status_code, "no-such" in answer.text) == (400, True)
    assert api.get("parameters", "no-such", vhost) == []


def test_an_operator_policy_is_a_parameter_too(api):
    vhost = api.vhost()
    value = {"pattern": "^q", "definition": {"max-length": 3}, "apply-to": "queues", "priority": 2}
    path = ("parameters", "operator_policy", vhost, "cap")
    api.create(*path, value=value)
    expected = {"vhost": vhost, "component": "operator_policy", "name": "cap", "value": value}
    assert api.get(*path) == expected
    assert expected in api.get("parameters")
    assert api.get("operator-policies", vhost, "cap")["definition"] == {"max-length": 3}
    assert api.call("DELETE", *path).status_code == 204
    assert api.get("operator-policies", vhost) == []


def test_parameters_go_with_their_vhost(api):
    vhost = api.vhost()
    api.create("parameters", "vhost-limits", vhost, "limits", value={"max-queues": 1})
    assert api.call("DELETE", "vhosts", vhost).status_code == 204
    api.create("vhosts", vhost)
    assert api.get("parameters", "vhost-limits", vhost) == []


def test_the_handshake_tells_the_cluster_name(api, broker):
    name = api.get("cluster-name")["name"]
    assert broker.connect()._impl.server_properties["cluster_name"] == name
    assert api.get("overview")["cluster_name"] == name
