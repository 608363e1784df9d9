"""What some scenarios build or install before they run."""

import os
import shutil
import subprocess
from pathlib import Path

from harness.brokers import CACHE, ROOT
from harness.processes import Failure

NATS_VERSION = "2.15.3"


def build_client(name: str) -> Path:
    """One of the programs in bench/client."""
    build = ["cmake", "--build", "build", "--target", name]
    if subprocess.run(build, cwd=ROOT, capture_output=True).returncode != 0:
        for command in (["cmake", "-DWAYBILL_BUILD_BENCH=ON", "build"], build):
            subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    return ROOT / "build/bench/client" / name


def build_slow_disk(directory: Path) -> Path:
    library = directory / "slow_disk.so"
    source = Path(__file__).with_name("slow_disk.c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
    return library


def install_nats() -> Path:
    server = CACHE / f"nats-{NATS_VERSION}/nats-server"
    if not server.exists():
        if not shutil.which("go"):
            raise Failure("NATS is built from its source. Install a recent Go, or give --alone.")
        print(f"bench: installing NATS {NATS_VERSION} into {server.parent}", flush=True)
        install = ["go", "install", f"github.com/nats-io/nats-server/v2@v{NATS_VERSION}"]
        subprocess.run(install, env=os.environ | {"GOBIN": str(server.parent)}, check=True)
    return server
