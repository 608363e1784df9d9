"""The Spring Boot starter from outside: its page, RabbitMQ, and an example under kills.

For the full kill test, set SIGN_UPS=10000 and pass --timeout 0.
"""

import contextlib
import os
import random
import re
import shlex
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from aiosmtpd.controller import Controller

from databases import DATABASE_ERRORS, SERVERS
from features.kit import Api
from harness.databases import jdbc_url
from harness.ports import free_port
from maven import QUICK_START, mvn
from outbox_kills import PATIENCE, count
from rabbitmq import fresh_vhost
from relays import only_on, relay_command, wait_for
from support.server import ROOT, WAYBILL
from support.waiting import eventually

SIGN_UPS = int(os.environ.get("SIGN_UPS", 200))
SIGN_UPS_PER_KILL = 300
PAGE = (ROOT / "docs/spring-boot.md").read_text()
POM = """<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>org.springframework.boot</groupId>
    <artifactId>spring-boot-starter-parent</artifactId>
    <version>{}</version>
  </parent>
  <artifactId>shop</artifactId>
  <dependencies>{}</dependencies>
</project>"""


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def installed():
    mvn(ROOT, *shlex.split(blocks("sh")[0])[1:])


@only_on("postgresql")
@pytest.mark.parametrize(("boot", "starter"), [("4.2.0", "rabbitmq"), ("3.5.16", "amqp")])
def test_a_project_made_from_the_page_passes_its_test(installed, database, tmp_path, boot, starter):
    dependencies = blocks("xml")[0].replace("starter-rabbitmq", f"starter-{starter}")
    (tmp_path / "pom.xml").write_text(POM.format(boot, dependencies))
    files = ["src/main/java/shop/Orders.java", "src/test/java/shop/OrdersTest.java"]
    for name, code in zip(files, blocks("java"), strict=False):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(code)
    mvn(
        *[tmp_path, "test", f"-DargLine={QUICK_START}"],
        PATH=f"{Path(WAYBILL).parent}:{os.environ['PATH']}",
        WAYBILL_DB=database.url,
        SPRING_DATASOURCE_URL=jdbc_url(database.url),
    )
    assert database.query("SELECT state FROM orders") == [("closed",)]


@pytest.fixture
def mailbox():
    """An SMTP server, which gives its `refusals` and then counts the mails to each address."""
    mails, refusals = Counter(), []

    async def receive(_server, _session, envelope):
        if refusals:
            return refusals.pop()
        mails.update(envelope.rcpt_tos)
        return "250 OK"

    handler = SimpleNamespace(handle_DATA=receive)
    server = Controller(handler, "127.0.0.1", free_port(), server_hostname="localhost")
    server.start()
    yield SimpleNamespace(port=server.port, mails=mails, refusals=refusals)
    server.stop()


class SignUps:
    """examples/spring-boot/welcome-mail, and users who try until they are signed up."""

    def __init__(self, spawn, database, broker_url, mailbox):
        self.database, self.port, self.stopped = database, free_port(), threading.Event()
        jar = ROOT / "examples/spring-boot/welcome-mail/target/welcome-mail.jar"
        self.process = spawn(
            *["java", *QUICK_START.split(), "-jar", jar, f"--server.port={self.port}"],
            f"--spring.rabbitmq.addresses={broker_url}",
            f"--spring.datasource.url={jdbc_url(database.url)}",
            f"--spring.mail.port={mailbox.port}",
            "--spring.mail.properties.mail.smtp.localhost=localhost",
        ).wait_until_it_says("Started SignUps")

    def post(self, email):
        with requests.Session() as http:
            http.trust_env = False
            url = f"http://127.0.0.1:{self.port}/users"
            return http.post(url, data={"email": email}, timeout=60).ok

    def sign_up(self, number):
        """Every tenth user signs up again, which rolls back after its message was added."""
        email = f"user-{number}@example.com"
        deadline = time.monotonic() + PATIENCE
        while not self.stopped.is_set() and time.monotonic() < deadline:
            with contextlib.suppress(*DATABASE_ERRORS):
                if self.post(email) or count(self.database, f"users WHERE email = '{email}'"):
                    assert number % 10 or not self.post(email)
                    return
            time.sleep(0.1)
        raise TimeoutError(email)


@only_on(*SERVERS)
def test_each_sign_up_is_welcomed_once_whatever_is_killed(
    installed, outbox, server, spawn, mailbox
):
    database = outbox.database
    server.flags += ["--relay", database.url]
    application = SignUps(spawn, database, server.start().amqp_url, mailbox)
    broker = SimpleNamespace(
        kill=lambda: server.stop("SIGKILL"), start=lambda: server.start(same_ports=True)
    )
    victims = [application.process, broker, database.server]
    seed = int(os.environ.get("SEED", random.randrange(2**32)))
    print(f"SEED={seed}")
    chance = random.Random(seed)
    rounds = max(1, SIGN_UPS // SIGN_UPS_PER_KILL // len(victims))
    kills = [victim for _ in range(rounds) for victim in chance.sample(victims, len(victims))]

    # Users come in waves, and a kill lands in each while sign-ups and mails are under way.
    with ThreadPoolExecutor(4) as users, contextlib.ExitStack() as cleanup:
        cleanup.callback(application.stopped.set)
        for wave, victim in enumerate(kills):
            numbers = range(wave * SIGN_UPS // len(kills), (wave + 1) * SIGN_UPS // len(kills))
            answers = users.map(application.sign_up, numbers)
            goal = numbers[chance.randrange(len(numbers) // 3)]
            eventually(lambda goal=goal: len(mailbox.mails) > goal, True, PATIENCE)
            victim.kill()
            victim.start()
            list(answers)

    def unfinished():
        queue = Api(server).get("queues", "/", "welcomes")
        unsent = count(database, "waybill_outbox WHERE status <> 'sent'")
        return unsent, queue["messages"], SIGN_UPS - count(database, "welcomes")

    eventually(unfinished, (0, 0, 0), PATIENCE, interval=0.1)
    emails = sorted(f"user-{number}@example.com" for number in range(SIGN_UPS))
    assert sorted(row[0] for row in database.query("SELECT email FROM welcomes")) == emails
    assert count(database, "users") == count(database, "waybill_outbox") == SIGN_UPS
    # A mail is outside the transaction, so a kill between it and the commit repeats it.
    repeats = mailbox.mails.total() - SIGN_UPS
    print(f"{SIGN_UPS} sign-ups, {len(kills)} kills, {repeats} repeated mails")
    assert sorted(mailbox.mails) == emails
    assert repeats <= len(kills) - kills.count(broker)


@only_on("postgresql")
def test_on_rabbitmq_a_failure_is_a_plain_requeue(installed, outbox, rabbitmq_node, spawn, mailbox):
    broker_url = fresh_vhost(rabbitmq_node).url
    application = SignUps(spawn, outbox.database, broker_url, mailbox)
    spawn(*relay_command(outbox.database, broker_url))
    mailbox.refusals.append("451 Try again")
    application.sign_up(0)
    wait_for(lambda: count(outbox.database, "welcomes"), 1)
    assert mailbox.mails == {"user-0@example.com": 1}
    assert "451 Try again" in application.process.output()
    assert "amq.waybill.failure" not in application.process.output()


@only_on("postgresql")
def test_the_manuals_insert_takes_text_parameters(outbox):
    page = (ROOT / "docs/outbox-inbox-sql.md").read_text()
    insert = re.search(r"```sql\n(INSERT INTO waybill_outbox.*?)```", page, re.DOTALL)[1]
    numbers = iter(range(1, 6))
    numbered = re.sub(r"\?", lambda _: f"${next(numbers)}", insert)
    with outbox.database.session() as session:
        # The types that JDBC declares for a String and a long.
        session.query(f"PREPARE add (varchar, varchar, varchar, varchar, bigint) AS {numbered}")
        session.query("""EXECUTE add ('k', 'é', '{"a": 1}', '{"type": "t"}', 1893456000123)""")
    stored = "body, headers, properties, extract(epoch FROM deliver_at)::text"
    assert outbox.database.query(f"SELECT {stored} FROM waybill_outbox") == [
        ("é".encode(), {"a": 1}, {"type": "t"}, "1893456000.123000")
    ]
