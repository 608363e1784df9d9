"""What the Helm chart makes of its values, before any server sees it."""

import pytest
import yaml

from kubernetes import helm

ETCD = {"endpoints": ["http://etcd:2379"]}
CLUSTER = {"replicas": 3, "etcd": ETCD}


def rendered(values, release="shop"):
    done = helm("template", release, values=values)
    assert done.returncode == 0, done.stderr
    return list(yaml.safe_load_all(done.stdout))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicaCount": 3}, "replicaCount"),
        ({"persistence": {"sizes": "1Gi"}}, "sizes"),
        ({"replicas": 3}, "needs etcd.endpoints"),
        ({"etcd": ETCD}, "raise replicas to 2"),
        ({"etcd": {"cluster": "orders"}}, "etcd.cluster needs etcd.endpoints"),
        ({"settings": {"min-copies": 1}}, "settings.min-copies needs etcd.endpoints"),
        ({**CLUSTER, "etcd": {"endpoints": ["etcd"]}}, "endpoints"),
        ({**CLUSTER, "etcd": {**ETCD, "user": "root"}}, "go together"),
        ({**CLUSTER, "etcd": {**ETCD, "caSecret": "ca"}}, "need https://"),
        ({"settings": {"admin-password": "x"}}, "use auth.existingSecret"),
        ({"settings": {"data": "/tmp"}}, "settings.data is the chart's"),
        ({"auth": {"adminUser": "guest"}}, "cannot be guest"),
        ({"podLabels": {"app.kubernetes.io/name": "x"}}, "is the chart's"),
        ({"podMonitor": {"labels": {"release": "x"}}}, "needs podMonitor.enabled"),
    ],
)
def test_a_value_that_would_be_ignored_or_cannot_work_is_refused(values, cause):
    done = helm("template", "shop", values=values)
    assert done.returncode != 0 and cause in done.stderr


def test_each_kind_of_setting_becomes_flags_that_the_broker_takes(waybill):
    settings = {"http-hosts": ["a", "b"], "tls-require-client-cert": False, "unacked-max": 10**7}
    (nodes,) = (one for one in rendered({"settings": settings}) if one["kind"] == "StatefulSet")
    flags = nodes["spec"]["template"]["spec"]["containers"][0]["args"][-4:]
    assert flags == [
        "--http-hosts=a",
        "--http-hosts=b",
        "--tls-require-client-cert=false",
        "--unacked-max=10000000",
    ]
    waybill("check-config", *flags)


@pytest.mark.parametrize("release", ["waybill", "x" * 53, "x" * 46 + "waybill"])
def test_every_name_fits_kubernetes_and_the_alerts(release):
    for one in rendered({**CLUSTER, "podMonitor": {"enabled": True}}, release):
        name = one["metadata"]["name"]
        assert "waybill" in name and len(name) <= (52 if one["kind"] == "StatefulSet" else 63)
