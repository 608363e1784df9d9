"""Stands in for the scheduler and the kubelet, which need a container runtime.

It runs a namespace's pods in the image, with their arguments, variables, volumes and probes, and
tells the API server how they do. Free loopback ports take the place of a pod's own network.
"""

import collections
import itertools
import re
import threading
import time
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import requests

from containers import Container
from harness.ports import free_port
from support.metrics import fetch

LOOK_EVERY = 0.2  # seconds


class Pod:
    """One run of a pod, from its creation to its deletion."""

    def __init__(self, kubelet, manifest, address):
        self.kubelet, self.namespace, self.address = kubelet, kubelet.namespace, address
        self.name, self.uid = manifest["metadata"]["name"], manifest["metadata"]["uid"]
        self.spec = manifest["spec"]
        (self.container,) = self.spec["containers"]
        self.directory = kubelet.directory / self.uid
        self.directory.mkdir()
        self.log = self.directory / "log"
        self.deleted = threading.Event()
        self.ready, self.exit_status = False, None
        self.failed_probes = collections.Counter()

    def port(self, name):
        (number,) = (p["containerPort"] for p in self.container["ports"] if p["name"] == name)
        return self.kubelet.ports[self.name, number]

    def run(self):
        binding = {"metadata": {"name": self.name}, "target": {"name": "loopback"}}
        if not self.namespace.call("POST", f"pods/{self.name}/binding", binding).ok:
            return  # It was deleted meanwhile.
        with Container(self._command(), self.log) as container:
            self._probe_while_running(container.child)
            self._report("Running", ready=False)
            ended = container.child.poll()
            self.exit_status = container.terminate() if ended is None else ended
        if self.spec["restartPolicy"] == "Never":
            self._report("Failed" if self.exit_status else "Succeeded", ready=False)
        self.deleted.wait()
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self.uid}}
        self.namespace.call("DELETE", f"pods/{self.name}", options)

    def _command(self):
        image = self.kubelet.image
        assert self.container["image"] == image.name, "the chart's appVersion is not the binary's"
        variables = {}
        for variable in self.container.get("env", []):
            field = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            is_name = field == "metadata.name"
            variables[variable["name"]] = self.name if is_name else variable["value"]
        hosts = self.directory / "hosts"
        hosts.write_text(f"127.0.0.1 localhost\n{self.address} {self.spec.get('hostname', '')}\n")
        volumes = {volume["name"]: volume for volume in self.spec["volumes"]}
        mounts = {"/etc/hosts": hosts}
        for mount in self.container["volumeMounts"]:
            mounts[mount["mountPath"]] = self._volume(volumes[mount["name"]])
        arguments = [self._argument(text, variables) for text in self.container["args"]]
        return image.command(arguments, variables, mounts)

    def _argument(self, text, variables):
        text = re.sub(r"\$\$|\$\((\w+)\)", lambda m: variables[m[1]] if m[1] else "$", text)
        if listener := re.fullmatch(r"(--(?:amqps?|https?|metrics|peer)=.*):(\d+)", text):
            port = self.kubelet.ports[self.name, int(listener[2])]
            return f"{listener[1].replace('0.0.0.0', '127.0.0.1')}:{port}"
        return text

    def _volume(self, volume):
        if claim := volume.get("persistentVolumeClaim"):
            directory = self.kubelet.directory / claim["claimName"]
            (directory / "lost+found").mkdir(parents=True, exist_ok=True)
            return directory
        directory = self.directory / volume["name"]
        directory.mkdir()
        for source in [volume] if "secret" in volume else volume["projected"]["sources"] or []:
            secret = source["secret"]
            data = self.namespace.get(f"secrets/{secret.get('name') or secret['secretName']}")
            paths = {item["key"]: item["path"] for item in secret.get("items", [])}
            for key in paths or data["data"]:
                (directory / paths.get(key, key)).write_bytes(b64decode(data["data"][key]))
        return directory

    def _probe_while_running(self, process):
        due = collections.defaultdict(float)
        kinds = ["startupProbe"] if "startupProbe" in self.container else []
        while process.poll() is None and not self.deleted.wait(LOOK_EVERY / 4):
            for kind in [kind for kind in kinds if due[kind] <= time.monotonic()]:
                probe = self.container[kind]
                due[kind] = time.monotonic() + probe["periodSeconds"]
                passed = self.passes(kind)
                self.failed_probes[kind] = 0 if passed else self.failed_probes[kind] + 1
                has_failed = self.failed_probes[kind] >= probe["failureThreshold"]
                assert kind == "readinessProbe" or not has_failed, f"{self.name} failed its {kind}"
                if kind == "startupProbe" and passed:
                    kinds = ["readinessProbe", "livenessProbe"]
                elif kind == "readinessProbe" and (passed or has_failed):
                    self._report("Running", ready=passed)

    def passes(self, kind):
        request = self.container[kind]["httpGet"]
        try:
            return fetch(self.port(request["port"]), request["path"]).ok
        except requests.ConnectionError:
            return False

    def _report(self, phase, ready):
        self.ready = ready
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(ready)}]}
        self.namespace.call("PATCH", f"pods/{self.name}/status", {"status": status})


class Kubelet:
    """On leaving a `with`, every pod is stopped and its log is printed."""

    def __init__(self, namespace, image, directory):
        self.namespace, self.image, self.directory = namespace, image, directory
        self.ports = collections.defaultdict(free_port)  # By pod's name and container's port.
        self.pods = []  # All that have run, in order.
        self.runs = []
        self.stopping = threading.Event()
        self.threads = ThreadPoolExecutor(32)

    def __enter__(self):
        self.watch = self.threads.submit(self._watch)
        return self

    def __exit__(self, *_error):
        self.stopping.set()
        self.watch.exception()
        for pod in self.pods:
            pod.deleted.set()
        self.threads.shutdown()
        for pod in self.pods:
            print(pod.name, pod.log.read_text()[-2000:] if pod.log.exists() else "", sep="\n")
        for run in [self.watch, *self.runs]:
            run.result()

    def _watch(self):
        addresses = (f"127.0.1.{number}" for number in itertools.count(1))
        while not self.stopping.wait(LOOK_EVERY):
            listed = self.namespace.get("pods")["items"]
            wanted = {
                one["metadata"]["uid"]: one
                for one in listed
                if "deletionTimestamp" not in one["metadata"]
            }
            for pod in self.pods:
                if wanted.pop(pod.uid, None) is None:
                    pod.deleted.set()
            for manifest in wanted.values():
                self.pods.append(Pod(self, manifest, next(addresses)))
                self.runs.append(self.threads.submit(self.pods[-1].run))

    def latest(self, name):
        return [pod for pod in self.pods if pod.name == name][-1]
