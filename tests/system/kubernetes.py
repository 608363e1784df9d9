"""A real API server with its controllers on loopback, and Helm."""

import contextlib
import json
import secrets
import subprocess

import requests

from clusters import make_certificate
from harness.ports import free_port
from harness.processes import Process
from support.commands import output
from support.server import ROOT
from support.waiting import eventually

PROGRAMS = ROOT / ".venv/conda/bin"
CHART = ROOT / "deploy/helm/waybill"
PATIENCE = 90  # seconds


def helm(*arguments, values=None, kubeconfig="/dev/null"):
    command = [PROGRAMS / "helm", *arguments, "--kubeconfig", kubeconfig]
    if values is not None:
        command += [CHART, "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


class ControlPlane(contextlib.ExitStack):
    def __init__(self, directory, etcd):
        super().__init__()
        self.directory, self.etcd = directory, etcd
        self.port, self.token = free_port(), secrets.token_hex()
        self.certificate, self.key = make_certificate(directory)
        self.kubeconfig = directory / "kubeconfig"

    def start(self):
        self._write_logins()
        self._run(
            "kube-apiserver",
            f"--etcd-servers={self.etcd.urls}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--token-auth-file={self.directory / 'tokens'}",
            f"--service-account-key-file={self.certificate}",
            f"--service-account-signing-key-file={self.directory / 'signing-key'}",
            "--service-account-issuer=https://127.0.0.1",
            "--service-cluster-ip-range=127.0.2.0/24",
            "--disable-admission-plugins=ServiceAccount",
        ).await_port(self.port)
        eventually(lambda: self.call("GET", "/readyz").status_code, 200, PATIENCE, interval=0.2)
        self._run(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--controllers=statefulset,job,disruption,garbagecollector",
            "--leader-elect=false",
            "--secure-port=0",
        )
        return self

    def _write_logins(self):
        output("openssl", "ec", "-in", self.key, "-out", self.directory / "signing-key")
        (self.directory / "tokens").write_text(f"{self.token},tests,1,system:masters\n")
        server = {"server": self.url(""), "certificate-authority": self.certificate}
        config = {
            "clusters": [{"name": "tests", "cluster": server}],
            "users": [{"name": "tests", "user": {"token": self.token}}],
            "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": "tests"}}],
            "current-context": "tests",
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))

    def _run(self, program, *flags):
        process = Process([PROGRAMS / program, *flags], self.directory / f"{program}.log")
        return self.enter_context(process)

    def url(self, path):
        return f"https://127.0.0.1:{self.port}{path}"

    def call(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}"}
        if method == "PATCH":
            headers["Content-Type"] = "application/merge-patch+json"
        with requests.Session() as session:
            session.trust_env, session.verify = False, self.certificate
            return session.request(method, self.url(path), json=body, headers=headers, timeout=60)


class Namespace:
    """It admits only pods that meet the `restricted` security standard."""

    def __init__(self, plane, name):
        self.plane, self.name = plane, name
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        body = {"metadata": {"name": name, "labels": labels}}
        plane.call("POST", "/api/v1/namespaces", body).raise_for_status()

    def call(self, method, path, body=None, group="/api/v1"):
        return self.plane.call(method, f"{group}/namespaces/{self.name}/{path}", body)

    def get(self, path, group="/api/v1"):
        answer = self.call("GET", path, group=group)
        answer.raise_for_status()
        return answer.json()

    def add_secret(self, name, texts):
        body = {"metadata": {"name": name}, "stringData": texts}
        self.call("POST", "secrets", body).raise_for_status()

    def helm(self, line, values=None, fails=False):
        """Returns what it printed."""
        arguments = [*line.split(), "--namespace", self.name]
        done = helm(*arguments, values=values, kubeconfig=self.plane.kubeconfig)
        assert (done.returncode != 0) == fails, done.stderr
        return done.stdout + done.stderr
