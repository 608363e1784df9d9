"""The image, built and unpacked, and containers of it that share this machine's loopback."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness.processes import Process
from support.commands import output
from support.server import ROOT, WAYBILL


class Image:
    def __init__(self, directory):
        self.archive = directory / "image.tar"
        self.layout = directory / "layout"
        self.root = directory / "bundle/rootfs"
        output(ROOT / "deploy/image/build", WAYBILL, self.archive)
        self.layout.mkdir()
        output("tar", "-C", self.layout, "-xf", self.archive)
        self.name = output("umoci", "list", "--layout", self.layout).strip()
        reference = f"{self.layout}:{self.name}"
        output("umoci", "unpack", "--rootless", "--image", reference, self.root.parent)
        (listed,) = json.loads((self.layout / "index.json").read_text())["manifests"]
        self.manifest = json.loads(self.blob(listed).read_text())
        self.config = json.loads(self.blob(self.manifest["config"]).read_text())["config"]

    def blob(self, descriptor):
        return self.layout / "blobs" / descriptor["digest"].replace(":", "/")

    def command(self, arguments=(), variables=None, mounts=None):
        """Runs its entry point as process 1. Only `mounts`, by their path inside, are writable."""
        user, group = self.config["User"].split(":")
        command = ["bwrap", "--unshare-user", "--uid", user, "--gid", group, "--cap-drop", "ALL"]
        command += ["--unshare-pid", "--as-pid-1", "--die-with-parent", "--clearenv"]
        command += ["--bind", self.root, "/", "--proc", "/proc", "--dev", "/dev"]
        for inside, outside in (mounts or {}).items():
            command += ["--bind", outside, inside]
        command += ["--remount-ro", "/", "--chdir", self.config["WorkingDir"]]
        own = dict(variable.split("=", 1) for variable in self.config["Env"])
        for name, value in (own | (variables or {})).items():
            command += ["--setenv", name, value]
        return [*command, *self.config["Entrypoint"], *(arguments or self.config["Cmd"])]


class Container(Process):
    def terminate(self):
        """Sends SIGTERM to process 1, as a runtime does. Returns its exit status."""
        pid = self.child.pid
        for first in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            os.kill(int(first), signal.SIGTERM)
        return self.child.wait(60)


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    return Image(tmp_path_factory.mktemp("image"))
