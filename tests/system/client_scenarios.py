"""Runs groups of the GoogleTest scenarios in client/."""

import subprocess
from pathlib import Path

from support.server import WAYBILL, environment

PROGRAM = Path(WAYBILL).parent / "tests/system/client/client_scenarios"


def run_scenarios(group, on_request=None, **variables):
    variables = {name: str(value) for name, value in variables.items()}
    command = [PROGRAM, f"--gtest_filter={group}.*"]
    output = ""
    with subprocess.Popen(
        command,
        env=environment(variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as process:
        try:
            for line in process.stdout:
                output += line
                print(line, end="")
                if line.startswith("please "):
                    on_request(*line.split()[1:])
                    print(file=process.stdin, flush=True)
            assert process.wait() == 0
        finally:
            process.kill()
    assert "[       OK ]" in output
