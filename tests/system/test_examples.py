"""Each example, started as `./dev example` starts it."""

import subprocess
import sys

import pytest

from support.server import ROOT, environment


@pytest.fixture(params=["defaults", "rabbitmq and postgresql"])
def example(request):
    options = []
    if request.param != "defaults":
        options += ["--broker", request.getfixturevalue("rabbitmq").url]
        options += ["--db", request.getfixturevalue("postgresql_server").fresh_database().url]

    def run(name, minute_ms):
        command = [sys.executable, ROOT / "examples/launch.py", name, f"--minute-ms={minute_ms}"]
        variables = environment({"PYTHONPATH": str(ROOT / "bench")})
        with subprocess.Popen(
            command + options, env=variables, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                lines = process.communicate(timeout=120)[0].splitlines()
            finally:
                process.terminate()
        assert process.returncode == 0
        return lines

    return run


def test_shop(example):
    assert sorted(example("shop", minute_ms=100)) == [
        "campaign started: evening sale",
        "campaign started: flash sale",
        "cancelled, unpaid after 30 minutes: teapot",
        "ordered: kettle",
        "ordered: teapot",
        "paid: kettle, and its timer is cancelled",
        "too late to pay: teapot",
    ]


def test_weather_alerts(example):
    lines = example("weather_alerts", minute_ms=10)

    def outcomes(phone):
        return [line.split()[-1] for line in lines if phone in line]

    assert outcomes("555-0101") == ["sent"]
    assert outcomes("555-0102") == ["failed", "failed", "sent"]
    assert outcomes("555-0103") == ["failed"] * 5 + ["parked"]


def test_welcome_mail(example):
    lines = example("welcome_mail", minute_ms=10)
    assert sorted(line for line in lines if "SMTP server" in line) == [
        "The SMTP server received, for one@example.org:",
        "The SMTP server received, for two@example.org:",
    ]
    for html in ["Employee Nº 1!", "R&#38;D", "Employee &#60;2&#62;!"]:
        assert html in "".join(lines)


def test_delivery_check(example):
    lines = example("delivery_check", minute_ms=100)
    story = ["sending", "lost", "sending", "booked"]
    assert lines[:4] == [f"{step}: invoice 1001" for step in story]
    assert lines[-1] == "the checker has its receipt"
