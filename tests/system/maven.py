"""Building Java programs."""

import os
import shutil
import subprocess

QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def mvn(folder, *words, **variables):
    variables["MAVEN_OPTS"] = f"{os.environ.get('MAVEN_OPTS', '')} {QUICK_START}"
    command = ["mvn", "--batch-mode", "-q", *words]
    subprocess.run(command, cwd=folder, env=os.environ | variables, check=True)


def package(project, tmp_path_factory, *options):
    """Builds a copy of a project, and returns its folder."""
    folder = tmp_path_factory.mktemp("maven") / project.name
    shutil.copytree(project, folder, ignore=shutil.ignore_patterns("target"))
    mvn(folder, "package", *options)
    return folder
