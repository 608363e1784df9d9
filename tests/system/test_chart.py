"""Helm installs the chart on a real API server, whose controllers roll out pods of the image."""

import ssl
import subprocess
from base64 import b64decode
from pathlib import Path
from types import SimpleNamespace

import pika
import pytest

from cluster_load import Load, declare, drain
from clusters import make_certificate, publish
from harness.cluster import Etcd
from kubelet import Kubelet
from kubernetes import PATIENCE, ControlPlane, Namespace
from support.waiting import eventually

DEPLOY = f"upgrade --install waybill --wait --timeout {PATIENCE}s"
NODES = ["waybill-0", "waybill-1", "waybill-2"]


@pytest.fixture(scope="module")
def plane(tmp_path_factory, etcd):
    with ControlPlane(tmp_path_factory.mktemp("plane"), etcd) as plane:
        yield plane.start()


@pytest.fixture
def namespace(plane, tmp_path):
    return Namespace(plane, tmp_path.name.replace("_", "-"))


@pytest.fixture
def kubelet(namespace, image, tmp_path):
    with Kubelet(namespace, image, tmp_path) as running:
        yield running


def as_admin(kubelet, name):
    """A node as the helpers for clusters want it, with the password that the chart made."""
    password = b64decode(kubelet.namespace.get("secrets/waybill")["data"]["admin-password"])
    port = kubelet.latest(name).port("amqp")
    return SimpleNamespace(url=f"amqp://admin:{password.decode()}@127.0.0.1:{port}/%2F")


def inits(kubelet):
    return [pod.exit_status for pod in kubelet.pods if pod.name.startswith("waybill-init")]


def test_three_nodes_roll_one_at_a_time_under_load_and_lose_nothing(namespace, kubelet, etcd):
    values = {"replicas": 3, "etcd": {"endpoints": [etcd.urls]}}
    namespace.helm(DEPLOY, values)
    nodes = [as_admin(kubelet, name) for name in NODES]
    first = [kubelet.latest(name) for name in NODES]

    def evict(name):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        return namespace.call("POST", f"pods/{name}/eviction?dryRun=All", eviction).status_code

    with Load(nodes) as load:
        eventually(lambda: evict("waybill-0"), 201, PATIENCE, interval=0.2)

        # With this setting the first new pod runs, but never gets in sync.
        namespace.helm("upgrade waybill", values | {"settings": {"peer-tls": False}})
        eventually(lambda: kubelet.pods[-1] in first, False, PATIENCE)
        stuck = kubelet.latest("waybill-2")
        eventually(lambda: stuck.failed_probes["readinessProbe"] > 1, True, PATIENCE)
        assert stuck.passes("livenessProbe")
        assert [pod.deleted.is_set() for pod in first] == [False, False, True]
        assert evict("waybill-0") == 429
        load.await_confirms()

        namespace.helm(DEPLOY, values | {"settings": {"heartbeat": "20s"}})
        assert [pod.name for pod in kubelet.pods[-3:]] == NODES[::-1]
        assert [pod.exit_status for pod in first] == [0, 0, 0]
        load.check(nodes[0])
    assert inits(kubelet) == [0]


def test_one_node_keeps_its_messages_and_password_until_it_is_one_of_three(
    namespace, kubelet, etcd
):
    product = '$(POD_NAME) $$ "a": {{ b }} #c'
    said = namespace.helm(DEPLOY, {"settings": {"product": product}})
    assert f"amqp://waybill.{namespace.name}.svc:5672" in said
    alone = as_admin(kubelet, "waybill-0")
    with pika.BlockingConnection(pika.URLParameters(alone.url)) as client:
        assert client._impl.server_properties["product"] == product
    declare(alone, "q")
    publish(alone, b"kept")

    values = {"replicas": 3, "etcd": {"endpoints": [etcd.urls]}}
    assert "From one node to three" in namespace.helm(DEPLOY, values, fails=True)
    namespace.helm("uninstall waybill")  # Helm 4's --wait may end before the deletion does.
    eventually(lambda: namespace.get("pods")["items"], [], PATIENCE, interval=0.1)
    namespace.helm(DEPLOY, values | {"replicas": 1, "settings": {"min-copies": 1}})
    namespace.helm(DEPLOY, values)
    assert as_admin(kubelet, "waybill-0").url == alone.url
    assert drain(as_admin(kubelet, "waybill-2"), "q") == [b"kept"]


def test_secrets_secure_the_clients_and_etcd_also_after_a_failed_install(
    namespace, kubelet, tmp_path
):
    certificate, key = make_certificate(tmp_path)
    pair = {"tls.crt": Path(certificate).read_text(), "tls.key": Path(key).read_text()}
    namespace.add_secret("tls", pair | {"ca.crt": pair["tls.crt"]})
    namespace.add_secret("logins", {"admin-password": "a", "peer-secret": "p", "password": "e"})
    secured = ["--cert-file", certificate, "--key-file", key, "--bcrypt-cost", "4"]
    secured += ["--client-cert-auth", "--trusted-ca-file", certificate]

    with Etcd(tmp_path, scheme="https").start(*secured) as etcd:
        etcdctl = ["etcdctl", "--endpoints", etcd.urls, "--command-timeout", f"{PATIENCE}s"]
        etcdctl += ["--cacert", certificate, "--cert", certificate, "--key", key]
        for command in ("user add root:e", "auth enable"):
            subprocess.run([*etcdctl, *command.split()], check=True, capture_output=True)
        access = {"endpoints": [etcd.urls], "caSecret": "tls", "clientCertSecret": "tls"}
        values = {"replicas": 2, "tls": {"secret": "tls"}, "auth": {"existingSecret": "logins"}}
        namespace.helm("install waybill --timeout 1s", values | {"etcd": access}, fails=True)
        eventually(lambda: inits(kubelet)[:1], [1], PATIENCE)

        access |= {"user": "root", "passwordSecret": "logins"}
        namespace.helm(DEPLOY, values | {"etcd": access})
        offered = namespace.get("services/waybill")["spec"]["ports"]
        assert [port["targetPort"] for port in offered] == ["amqps", "https"]
        address = pika.ConnectionParameters(
            "127.0.0.1",
            kubelet.latest("waybill-1").port("amqps"),
            credentials=pika.PlainCredentials("admin", "a"),
            ssl_options=pika.SSLOptions(ssl.create_default_context(cafile=certificate)),
        )
        with pika.BlockingConnection(address) as client:
            assert client.channel().queue_declare("q", durable=True).method.queue == "q"


def test_the_api_server_takes_every_value_where_it_belongs(namespace):
    machine = {"key": "disk", "operator": "Exists"}
    of_pod = {
        "imagePullSecrets": [{"name": "registry"}],
        "nodeSelector": {"disk": "true"},
        "tolerations": [machine],
        "priorityClassName": "high",
        "affinity": {
            "nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {
                    "nodeSelectorTerms": [{"matchExpressions": [machine]}]
                }
            }
        },
        "topologySpreadConstraints": [
            {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
        ],
    }
    values = of_pod | {
        "image": {"repository": "example.com/waybill", "tag": "7", "pullPolicy": "Always"},
        "persistence": {"size": "1Ti", "storageClass": "fast"},
        "service": {"type": "NodePort", "annotations": {"a": "1"}},
        "listenAddress": "[::]",
        "podAnnotations": {"b": "no"},
        "podLabels": {"c": "3"},
        "extraEnv": [{"name": "D", "value": "4"}],
        "extraVolumes": [{"name": "e", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "e", "mountPath": "/e"}],
    }
    namespace.helm("install waybill", values)

    nodes = namespace.get("statefulsets/waybill", "/apis/apps/v1")["spec"]
    metadata, pod = nodes["template"]["metadata"], nodes["template"]["spec"]
    (container,) = pod["containers"]
    claim = nodes["volumeClaimTemplates"][0]["spec"]
    service = namespace.get("services/waybill")
    assert {name: pod[name] for name in of_pod} == of_pod
    assert (metadata["annotations"], metadata["labels"]["c"]) == ({"b": "no"}, "3")
    assert (container["image"], container["imagePullPolicy"]) == ("example.com/waybill:7", "Always")
    assert "--amqp=[::]:5672" in container["args"]
    assert container["env"][-1:] == values["extraEnv"]
    assert container["volumeMounts"][-1:] == values["extraVolumeMounts"]
    assert pod["volumes"][-1:] == values["extraVolumes"]
    assert (claim["storageClassName"], claim["resources"]["requests"]["storage"]) == ("fast", "1Ti")
    assert (service["spec"]["type"], service["metadata"]["annotations"]["a"]) == ("NodePort", "1")
    assert service["spec"]["selector"].items() <= metadata["labels"].items()
