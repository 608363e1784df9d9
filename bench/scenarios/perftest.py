"""The headline rows again, with RabbitMQ's own load generator and the same flags for both."""

import re
import subprocess
import uuid
from collections.abc import Iterator

from harness.brokers import ROOT, Broker
from harness.lab import Lab, scenario
from harness.processes import Failure
from harness.rows import Row

JARS = ROOT / "build/perftest"
TRANSIENT = "--autoack"
DURABLE = "--quorum-queue --qos 1000 --multi-ack-every 100 --confirm"
WORK = {
    "Transient, 16 B": f"--size 16 {TRANSIENT}",
    "Transient, 1 KiB": f"--size 1024 {TRANSIENT}",
    "Durable, 16 B, 1 unconfirmed": f"--size 16 {DURABLE} 1",
    "Durable, 16 B, 1,000 unconfirmed": f"--size 16 {DURABLE} 1000",
    "Durable, 1 KiB, 1,000 unconfirmed": f"--size 1024 {DURABLE} 1000",
}


def install() -> None:
    for command in (
        ["tools/install-packages", "test"],
        [
            "mvn",
            "-q",
            "-f",
            "bench/perftest",
            "dependency:copy-dependencies",
            f"-DoutputDirectory={JARS}",
        ],
    ):
        subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


def rate(broker: Broker, flags: str, seconds: int) -> float:
    """Of deliveries. A quorum queue outlives its run, so each gets a new one."""
    command = ["java", "-cp", f"{JARS}/*", "com.rabbitmq.perf.PerfTest", "--uri", broker.url]
    command += ["--time", str(seconds), "--queue", f"bench.{uuid.uuid4()}", *flags.split()]
    printed = subprocess.check_output(command, text=True, timeout=seconds + 120)
    if not (found := re.search(r"receiving rate avg: (\d+)", printed)):
        raise Failure(f"PerfTest {flags} printed no rate")
    return float(found[1])


@scenario("perftest", "Headline rates by RabbitMQ's PerfTest, which needs Java and Maven")
def perftest(lab: Lab) -> Iterator[Row]:
    install()
    seconds = max(round(5 * lab.seconds), 2)  # Java needs some of them to warm up.
    for work, flags in WORK.items():
        with lab.waybill() as broker, broker.process.counting_cpu() as spent:
            ours = rate(broker, flags, seconds)
        peer = lab.peers.get(False)
        yield Row(work, ours, "/s", rate(peer, flags, seconds) if peer else None)
        yield Row("  Waybill's share of a core meanwhile", sum(spent) / seconds / 1e7, "%")
