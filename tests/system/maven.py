"""Building the Java examples."""

import os
import shutil
import subprocess

from support.server import ROOT

QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def package(example, tmp_path_factory):
    """Builds a copy of an example, and returns its folder."""
    folder = tmp_path_factory.mktemp("maven") / example
    shutil.copytree(ROOT / "examples" / example, folder, ignore=shutil.ignore_patterns("target"))
    variables = os.environ | {"MAVEN_OPTS": f"{os.environ.get('MAVEN_OPTS', '')} {QUICK_START}"}
    subprocess.run(["mvn", "--batch-mode", "-q", "package"], cwd=folder, env=variables, check=True)
    return folder
