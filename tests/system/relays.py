"""What the outbox and inbox tests share: background processes, and a queue to look into."""

import contextlib
import subprocess
import time
import urllib.error
import urllib.request
import uuid
from pathlib import Path

import pika
import pytest

from databases import PASSWORD
from support.server import WAYBILL, Server, environment
from support.waiting import eventually

RIG = Path(WAYBILL).with_name("outbox_rig")
PATIENCE = 60


class Process:
    """A command that a test may kill and start again. Its output is added to one log."""

    def __init__(self, log, command):
        self.log, self.command = log, [str(word) for word in command]
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.child = subprocess.Popen(self.command, env=environment(), stdout=log, stderr=log)

    def kill(self):
        self.child.kill()
        self.child.wait()

    def stop(self):
        self.child.terminate()
        assert self.child.wait(PATIENCE) == 0

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until_it_says(self, text):
        wait_for(lambda: text in self.output(), True)
        return self


@pytest.fixture
def spawn(tmp_path):
    started = []

    def start(*command):
        started.append(Process(tmp_path / f"process-{len(started)}.log", command))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        print(process.command[:2], process.output()[-2000:], sep="\n")


def wait_for(probe, expected):
    eventually(probe, expected, timeout=PATIENCE)


def get(port, page):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/{page}") as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


def relay_command(database, broker_url, *flags):
    return [WAYBILL, "relay", "--db", database.url, "--broker", broker_url, *flags]


@contextlib.contextmanager
def channel_to(broker_url):
    """Takes the first of several addresses."""
    with pika.BlockingConnection(pika.URLParameters(broker_url.split(",")[0])) as connection:
        yield connection.channel()


class Queue:
    """A durable queue, not yet declared, by default with a fresh name."""

    def __init__(self, broker_url, name=None):
        self.broker_url, self.name = broker_url, name or f"outbox-{uuid.uuid4().hex}"

    def declare(self, **arguments):
        with channel_to(self.broker_url) as channel:
            channel.queue_declare(self.name, durable=True, arguments=arguments)
        return self

    def publish(self, *message_ids):
        with channel_to(self.broker_url) as channel:
            channel.confirm_delivery()
            for message_id in message_ids:
                properties = pika.BasicProperties(message_id=message_id, delivery_mode=2)
                channel.basic_publish("", self.name, b"", properties)

    def length(self):
        with channel_to(self.broker_url) as channel:
            return channel.queue_declare(self.name, passive=True).method.message_count

    def drain(self):
        """Takes what is there now, as (properties, body)."""
        count = self.length()
        with channel_to(self.broker_url) as channel:
            channel.basic_qos(prefetch_count=500)
            deliveries = channel.consume(self.name, inactivity_timeout=PATIENCE)
            taken = []
            while len(taken) < count:
                method, properties, body = next(deliveries)
                taken.append((properties, body))
                if len(taken) % 250 == 0 or len(taken) == count:
                    channel.basic_ack(method.delivery_tag, multiple=True)
            return taken

    def bodies(self):
        return [body.decode() for _, body in self.drain()]


class Outbox:
    """An outbox table, used as an application in another language would."""

    def __init__(self, database):
        self.database = database

    def add(self, routing_key, body="", session=None, **columns):
        body = body.encode() if isinstance(body, str) else body
        with contextlib.nullcontext(session) if session else self.database.session() as session:
            session.insert("waybill_outbox", routing_key=routing_key, body=body, **columns)

    def add_many(self, thousands, routing_key, ordering_key):
        """Each body is the row's number among them."""
        body = {"postgresql": "({})::text::bytea", "mysql": "CONCAT({})", "sqlite": "({}) || ''"}
        self.database.query(
            "INSERT INTO waybill_outbox (routing_key, ordering_key, body) WITH RECURSIVE"
            " t (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM t WHERE n < 999)"
            f" SELECT ?, ?, {body[self.database.dialect].format('a.n * 1000 + b.n')}"
            " FROM t AS a CROSS JOIN t AS b WHERE a.n < ? ORDER BY a.n, b.n",
            routing_key,
            ordering_key,
            thousands,
        )

    def column(self, names):
        rows = self.database.query(f"SELECT {names} FROM waybill_outbox ORDER BY id")
        return rows if "," in names else [row[0] for row in rows]

    def wait_for(self, names, expected):
        wait_for(lambda: self.column(names), expected)

    def wait_until_none_is_pending(self):
        pending = "SELECT COUNT(*) FROM waybill_outbox WHERE status = 'pending'"
        wait_for(lambda: self.database.query(pending), [(0,)])

    def time(self, epoch_seconds):
        """A value for `deliver_at`, in whole seconds."""
        if self.database.dialect == "sqlite":
            return epoch_seconds * 1000
        text = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(epoch_seconds))
        return text + "+00" if self.database.dialect == "postgresql" else text


@pytest.fixture
def outbox(database, waybill):
    waybill("outbox", "init", "--db", database.url)
    return Outbox(database)


def only_on(*dialects):
    return pytest.mark.parametrize("database", dialects, indirect=True)


@pytest.fixture(scope="module")
def shared_waybill(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("broker")) as server:
        yield server.start()


@pytest.fixture
def broker_url(request):
    if getattr(request, "param", "waybill") == "rabbitmq":
        return request.getfixturevalue("rabbitmq").url
    return request.getfixturevalue("shared_waybill").amqp_url


@pytest.fixture
def queue(broker_url):
    return Queue(broker_url).declare()


@pytest.fixture
def relay(spawn, outbox, broker_url):
    return lambda *flags: spawn(*relay_command(outbox.database, broker_url, *flags))


def assert_one_line(done, cause):
    [line] = (done.stdout + done.stderr).splitlines()
    assert cause in line
    assert "hunter" not in line and PASSWORD not in line
