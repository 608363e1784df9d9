"""The Debian package, unpacked but not installed."""

import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from support.commands import output
from support.server import ROOT, WAYBILL


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return output(ROOT / "packaging/build-deb", WAYBILL, tmp_path_factory.mktemp("deb")).strip()


@pytest.fixture(scope="module")
def root(package, tmp_path_factory):
    unpacked = tmp_path_factory.mktemp("root")
    output("dpkg-deb", "--extract", package, unpacked)
    return unpacked


def test_it_holds_exactly_these_files_owned_by_root(package):
    entries = [line.split() for line in output("dpkg-deb", "--contents", package).splitlines()]
    assert {entry[1] for entry in entries} == {"root/root"}
    assert {entry[-1]: entry[0] for entry in entries if entry[0] != "drwxr-xr-x"} == {
        "./etc/waybill/waybill.toml": "-rw-r--r--",
        "./lib/systemd/system/waybill.service": "-rw-r--r--",
        "./usr/bin/waybill": "-rwxr-xr-x",
        "./usr/share/bash-completion/completions/waybill": "-rw-r--r--",
        "./usr/share/doc/waybill/NEWS.gz": "-rw-r--r--",
        "./usr/share/doc/waybill/changelog.gz": "-rw-r--r--",
        "./usr/share/man/man1/waybill.1.gz": "-rw-r--r--",
    }


def test_it_is_named_for_the_binary_and_depends_on_its_libraries(package, root):
    version = output(root / "usr/bin/waybill", "--version").split()[1]
    architecture = output("dpkg", "--print-architecture").strip()
    assert package.endswith(f"/waybill_{version}_{architecture}.deb")
    depends = output("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("adduser", "libc6", "libssl3", "libstdc++6"))
    assert "-dev" not in depends


def test_lintian_misses_only_the_licence(package):
    done = subprocess.run(["lintian", "--no-cfg", package], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["E: waybill: no-copyright-file"], done.stderr


def upgrade(package, root, directory, config):
    """Runs postinst in a sandbox with the packaged binary. No systemd can run there, so the
    system's commands only record their calls. Returns those, and what it told the user."""
    output("dpkg-deb", "--control", package, directory / "control")
    (directory / "waybill.toml").write_text(config)
    commands = directory / "commands"
    commands.mkdir()
    recorder = f'#!/bin/sh\necho "${{0##*/}} $*" >>{directory}/calls\n'
    for name in ("adduser", "deb-systemd-helper", "deb-systemd-invoke", "systemctl"):
        (commands / name).write_text(recorder)
    (commands / "runuser").write_text(recorder + 'shift 3; exec "$@"\n')
    for name in ("env", "sh"):
        (commands / name).write_bytes(Path("/usr/bin", name).read_bytes())
    os.link(root / "usr/bin/waybill", commands / "waybill")
    for command in commands.iterdir():
        command.chmod(0o755)
    sandbox = ["bwrap", "--bind", directory, directory, "--ro-bind", commands, "/bin"]
    for libraries in ("/lib", "/lib64", "/usr/lib"):
        sandbox += ["--ro-bind-try", libraries, libraries]
    sandbox += ["--dir", "/run/systemd/system", "--dir", "/var/lib/waybill"]
    sandbox += ["--ro-bind", directory / "waybill.toml", "/etc/waybill/waybill.toml"]
    sandbox += ["--setenv", "PATH", "/bin", "--setenv", "WAYBILL_HEARTBEAT", "the installer's"]
    postinst = [directory / "control/postinst", "configure", "0.1.0"]
    done = subprocess.run([*sandbox, *postinst], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return (directory / "calls").read_text(), done.stderr


def test_an_upgrade_checks_the_config_as_the_service_user_and_restarts(package, root, tmp_path):
    calls, said = upgrade(package, root, tmp_path, 'memory-max = "2GiB"')
    checked, restarted = calls.splitlines()[-2:]
    assert checked.startswith("runuser -u waybill ") and "check-config" in checked
    assert (restarted, said) == ("deb-systemd-invoke restart waybill.service", "")


def test_an_upgrade_leaves_the_service_running_if_the_config_is_wrong(package, root, tmp_path):
    calls, said = upgrade(package, root, tmp_path, 'memory-max = "plenty"')
    assert "deb-systemd-invoke" not in calls
    assert "waybill.toml:1: memory-max" in said and "was not restarted" in said


def test_the_service_runs_as_its_own_user_with_the_packaged_config(root):
    unit = (root / "lib/systemd/system/waybill.service").read_text().splitlines()
    assert "User=waybill" in unit
    assert "ExecStart=/usr/bin/waybill serve --config /etc/waybill/waybill.toml" in unit
    config = tomllib.loads((root / "etc/waybill/waybill.toml").read_text())
    assert config == {"data": "/var/lib/waybill"}


def test_the_service_is_restarted_however_often_it_fails(root):
    unit = (root / "lib/systemd/system/waybill.service").read_text()
    general, service = (part.splitlines() for part in unit.split("[Service]"))
    assert "StartLimitIntervalSec=0" in general
    assert "Restart=on-failure" in service


def test_the_config_shows_every_setting_with_a_default_that_works(root, waybill, server):
    commented = (root / "etc/waybill/waybill.toml").read_text()
    uncommented = re.sub("(?m)^# ", "", commented)
    flags = re.findall(r"(?m)^  --([a-z-]+)", waybill("serve", "--help").stdout)
    assert tomllib.loads(uncommented).keys() == set(flags) - {"config"}
    config = server.directory / "waybill.toml"
    config.write_text(re.sub('(?m)^.* = "[A-Z:]+"$', "", uncommented))
    server.flags += ["--config", str(config)]
    server.start().stop("SIGTERM")


def test_the_man_page_renders_without_warnings(root):
    page = root / "usr/share/man/man1/waybill.1.gz"
    done = subprocess.run(["man", "--warnings", "-l", page], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(text in done.stdout for text in ("waybill bench fill", "--data", "--log-level"))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ser", "serve"),
        ("serve --log-l", "--log-level"),
        ("serve --log-format ", "text json"),
        ("serve --data ", ""),
        ("bench lat", "latency lateness"),
        ("bench lateness --json --via ", "ttl header exchange"),
    ],
)
def test_completion_offers_commands_options_and_choices(root, typed, offered):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _waybill; echo "${COMPREPLY[@]}" """
    file = root / "usr/share/bash-completion/completions/waybill"
    assert output("bash", "-c", script, "-", file, "waybill", *typed.split(" ")).strip() == offered
