"""The Spring Boot starter. The table's peer column is the same work without it."""

import functools
import statistics
import subprocess
from collections.abc import Iterator
from xml.etree import ElementTree

from harness.brokers import ROOT
from harness.databases import jdbc_url, served
from harness.lab import Lab, scenario
from harness.rows import Row

STARTER = "integrations/spring-boot/pom.xml"
# Rounds for each run, and messages in each. Short rounds let both sides meet the same noise.
ROUNDS = {"outbox": (100, 50), "listener": (10, 20_000), "template": (10, 20_000)}


def mvn(*words: str) -> None:
    command = ["mvn", "--batch-mode", "-q", "-f", *words]
    subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


@functools.cache
def build() -> None:
    subprocess.run(["tools/install-packages", "test"], cwd=ROOT, check=True)
    mvn(STARTER, "install", "-DskipTests")
    mvn("bench/spring/pom.xml", "package")


def compare(lab: Lab, title: str, job: str, setting: str) -> Iterator[Row]:
    per_run, count = ROUNDS[job]
    jar = str(ROOT / "bench/spring/target/spring-bench.jar")
    sizes = [str(lab.runs * per_run), str(lab.scaled(count))]
    printed = subprocess.check_output(["java", f"-D{setting}", "-jar", jar, job, *sizes], text=True)
    rounds = [[float(rate) for rate in line.split()] for line in printed.splitlines()]
    plain, starter = (statistics.median(rates) for rates in zip(*rounds, strict=True))
    yield Row(title, starter, "/s", plain)
    ratio = statistics.median(ours / theirs for theirs, ours in rounds)
    target = None if job == "template" else 0.9
    yield Row("  the median of the rounds' ratios", ratio, "x", at_least=target)


@scenario("spring-outbox", "The starter's outbox beside a plain insert", "No starter")
def outbox(lab: Lab) -> Iterator[Row]:
    build()
    for dialect, name in (("postgresql", "PostgreSQL"), ("mysql", "MariaDB")):
        with served(dialect) as url:
            init = [str(lab.binary), "outbox", "init", "--db", url]
            subprocess.run(init, check=True, stdout=subprocess.DEVNULL)
            title = f"{name}: commits, beside a plain insert"
            yield from compare(lab, title, "outbox", f"spring.datasource.url={jdbc_url(url)}")


@scenario(
    "spring-amqp",
    "A listener and a template with the starter, beside plain Spring AMQP",
    "No starter",
)
def amqp(lab: Lab) -> Iterator[Row]:
    build()
    with lab.waybill() as broker:
        setting = f"spring.rabbitmq.addresses={broker.url}"
        yield from compare(lab, "A listener, beside plain Spring AMQP", "listener", setting)
        yield from compare(lab, "RabbitTemplate, beside plain Spring AMQP", "template", setting)


@scenario("spring-campaign", "How long the test of a week-long campaign takes")
def campaign(lab: Lab) -> Iterator[Row]:
    build()
    report = ROOT / "examples/spring-boot/campaign/target/surefire-reports"
    seconds = []
    for _ in range(lab.runs):
        test = "-Dtest=CampaignsTest#aCampaignRunsForExactlyItsWeek"
        mvn("examples/spring-boot/campaign/pom.xml", "test", test)
        (case,) = ElementTree.parse(report / "TEST-example.CampaignsTest.xml").iter("testcase")
        seconds.append(float(case.attrib["time"]))
    yield Row("The test of a week-long campaign", statistics.median(seconds), "s", at_most=1)
