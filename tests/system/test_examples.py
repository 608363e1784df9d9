"""Each example, started as `./dev example` starts it."""

import functools
import subprocess
import sys

import pytest
import requests

from support.server import ROOT, environment


def launch(name, minute_ms, options):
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


@pytest.fixture(params=["defaults", "rabbitmq and postgresql"])
def options(request):
    if request.param == "defaults":
        return []
    database = request.getfixturevalue("postgresql_server").fresh_database()
    return ["--broker", request.getfixturevalue("rabbitmq").url, "--db", database.url]


@pytest.fixture
def example(options):
    return functools.partial(launch, options=options)


def test_shop(example, options):
    lines = example("shop", minute_ms=100)
    kettle = ["warehouse: kettle placed, after: the warehouse is busy", "warehouse: kettle paid"]
    teapot = ["warehouse: teapot placed", "warehouse: teapot cancelled"]
    if options:
        assert lines.pop(0).startswith("this broker has no groups")
    else:
        assert [line for line in lines if line in kettle] == kettle
        assert [line for line in lines if line in teapot] == teapot
    assert sorted(lines) == [
        "campaign started: evening sale",
        "campaign started: flash sale",
        "cancelled, unpaid after 30 minutes: teapot",
        "ordered: kettle",
        "ordered: teapot",
        "paid: kettle, and its timer is cancelled",
        "too late to pay: teapot",
        *sorted(kettle + teapot),
    ]


def test_weather_alerts(example):
    lines = example("weather_alerts", minute_ms=10)

    def outcomes(phone):
        return [line.split()[-1] for line in lines if phone in line]

    assert outcomes("555-0101") == ["sent"]
    assert outcomes("555-0102") == ["failed", "failed", "sent"]
    assert outcomes("555-0103") == ["failed"] * 5 + ["parked"]


def test_weather_alerts_are_paced_and_polled_by_a_recurring_message(waybill_broker):
    def get(path):
        return requests.get(f"{waybill_broker.api_url}/api/{path}", timeout=60).json()

    lines = launch("weather_alerts", 10, ["--broker", waybill_broker.url])

    assert get("queues/%2F/weather.sms")["arguments"]["x-delivery-rate"] == "1/10ms"
    assert "has tripped after 3 failures" in waybill_broker.server.log.read_text()
    (parked,) = get("queues/%2F/weather.sms/messages?state=parked")["items"]
    assert "HTTP" in parked["last_error"]
    runs = [int(line.split("@")[1]) for line in lines if line.startswith("polling feed@")]
    assert len(runs) >= 4 and len({due % 10 for due in runs}) == 1
    assert get("schedules/%2F")["items"] == []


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
