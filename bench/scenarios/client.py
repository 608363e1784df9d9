"""The C++ library beside rabbitmq-c, on one Waybill. The table's peer column is rabbitmq-c."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from urllib.parse import urlsplit

from harness.lab import Lab, scenario
from harness.programs import build_client
from harness.rows import Row

WINDOW, PREFETCH = 4096, 256  # The library's defaults.


def rates(lab: Lab, library: str, count: int, size: int, window: int) -> dict[str, float]:
    with lab.waybill() as broker:
        arguments = [library, urlsplit(broker.url).port, lab.scaled(count), size, window, PREFETCH]
        command = [str(build_client("client_bench")), *map(str, arguments)]
        runs = [json.loads(subprocess.check_output(command)) for _ in range(lab.runs)]
    return {what: statistics.median(run[what] for run in runs) for what in runs[0]}


def compare(lab: Lab, count: int, size: int) -> Iterator[Row]:
    ours, without_ids, theirs, batching = (
        rates(lab, library, count, size, WINDOW)
        for library in ("waybill", "waybill-no-resend", "rabbitmq-c", "rabbitmq-c-batching")
    )
    publishing = f"Publishing {size:,} B, confirmed, beside rabbitmq-c"
    yield Row(publishing, ours["publish"], "/s", theirs["publish"], 2)
    yield Row("The same without x-publish-id", without_ids["publish"], "/s", theirs["publish"])
    consuming = f"Consuming {size:,} B, beside rabbitmq-c acking each"
    yield Row(consuming, ours["consume"], "/s", theirs["consume"], 2)
    yield Row("The same, beside it acking 128 at once", ours["consume"], "/s", batching["consume"])


@scenario("library", "The C++ library beside rabbitmq-c, both on Waybill", "rabbitmq-c")
def library(lab: Lab) -> Iterator[Row]:
    yield from compare(lab, 500_000, 100)
    yield from compare(lab, 20_000, 16_384)
    ours, theirs = (rates(lab, name, 3000, 100, 1)["publish"] for name in ("waybill", "rabbitmq-c"))
    yield Row("Awaiting each confirm, beside rabbitmq-c", ours, "/s", theirs)
