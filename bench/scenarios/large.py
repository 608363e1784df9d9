"""Large messages: transient ones beside a plain relay, and durable ones beside RabbitMQ."""

from collections.abc import Iterator

from harness.lab import Lab, scenario
from harness.processes import MIB
from harness.rows import Row
from harness.workloads import DURABLE, add_rate, compare_with_plain


def add_relayed(name: str, work: str, size: int) -> None:
    @scenario(name, f"{work}, beside a plain relay", "Plain relay")
    def measure(lab: Lab) -> Iterator[Row]:
        yield compare_with_plain(lab, work, size, None if lab.alone else "relay", 0.95)


add_relayed("relay-256k", "Transient, 256 KiB", MIB // 4)
add_relayed("relay-4m", "Transient, 4 MiB", 4 * MIB)
add_rate(__name__, "durable-16k", "Durable, 16 KiB", f"{DURABLE} --size 16KiB", 5.8)
add_rate(__name__, "durable-256k", "Durable, 256 KiB", f"{DURABLE} --size 256KiB", 2.5)
add_rate(__name__, "durable-4m", "Durable, 4 MiB", f"{DURABLE} --size 4MiB", 2.5)
