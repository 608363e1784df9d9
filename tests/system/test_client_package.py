"""A project outside the checkout builds with the library."""

import re
import shutil
import subprocess
from pathlib import Path

from support.server import ROOT, WAYBILL


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_and_use(folder, broker, *options):
    shutil.copytree(Path(__file__).parent / "outside_project", folder / "source")
    run(folder, "cmake", "-S", "source", "-B", "build", "-G", "Ninja", *options)
    run(folder, "cmake", "--build", "build", "--parallel", "2")
    run(folder, "build/outside", broker.url)
    with broker.channel() as channel:
        assert channel.basic_get("outside")[2] == b"42"
    assert not re.search("libpq|mariadb|hiredis", run(folder, "ldd", "build/outside"))


def test_find_package(waybill_broker, tmp_path):
    install = ["--install", Path(WAYBILL).parent, "--component", "library"]
    run(tmp_path, "cmake", *install, "--prefix", tmp_path / "installed")
    (tmp_path / "installed").rename(tmp_path / "moved")
    build_and_use(tmp_path, waybill_broker, f"-DCMAKE_PREFIX_PATH={tmp_path}/moved")


def test_fetch_content_builds_only_what_is_linked(waybill_broker, tmp_path):
    repository = tmp_path / "repository"
    for part in ["cmake", "include", "src"]:
        shutil.copytree(ROOT / part, repository / part)
    shutil.copy(ROOT / "CMakeLists.txt", repository)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in ["init -b main", "add .", "commit --no-gpg-sign --no-verify -m all"]:
        run(repository, *git, *command.split())
    quickly = ["-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"]
    build_and_use(tmp_path, waybill_broker, f"-DREPOSITORY=file://{repository}", *quickly)
    built = {file.stem.removeprefix("libwaybill_") for file in tmp_path.glob("build/**/*.a")}
    assert built == {"base", "amqp", "client", "sql", "sqlite"}


def test_public_headers_need_only_the_standard_library():
    headers = list((ROOT / "include/waybill").glob("*.h"))
    assert headers
    for header in headers:
        for included in re.findall(r"^#include (\S+)", header.read_text(), re.MULTILINE):
            assert re.fullmatch(r'<[a-z_]+>|"waybill/\w+\.h"', included), header
