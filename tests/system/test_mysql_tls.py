"""A mysql:// URL's TLS settings each take effect, or are refused."""

import shutil
import socket
import subprocess

import pytest

from databases import Account, MariaDb
from relays import RIG, Outbox, Queue, assert_one_line, only_on, relay_command, wait_for
from support.server import WAYBILL


class TlsMariaDb(MariaDb):
    """Its certificate names 127.0.0.1, and not localhost. It knows `client`, and no `stranger`."""

    def __init__(self, versions):
        super().__init__()
        files = {"ca": "ca.pem", "cert": "server.pem", "key": "server.key"}
        self.settings = [f"--ssl-{option}={self.folder / name}" for option, name in files.items()]
        self.settings.append(f"--tls-version={versions}")

    def prepare(self):
        super().prepare()
        signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1"
        for name, more in {"ca": "", "stranger": "", "server": signed, "client": signed}.items():
            request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
            request += f" -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
            self.set_up_with(shutil.which("openssl"), *request.split())


@pytest.fixture(scope="module")
def tls_server(request):
    with TlsMariaDb(getattr(request, "param", "TLSv1.2,TLSv1.3")) as server:
        yield server


@pytest.fixture
def user(tls_server):
    """One that the server lets in only over TLS."""
    account = Account(tls_server.fresh_database())
    account.run("", "ALTER USER {} REQUIRE SSL")
    return account


@pytest.fixture
def connect(user, tls_server, broker_url, waybill):
    """With a `refusal`, expects a relay to exit and to name it."""

    def attempt(query, refusal=None, host="127.0.0.1"):
        url = user.database.url.replace("127.0.0.1", host)
        url += query and "?" + query.replace("./", f"{tls_server.folder}/")
        if refusal:
            assert_one_line(
                waybill("relay", "--db", url, "--broker", broker_url, status=1), refusal
            )
        else:
            waybill("outbox", "init", "--db", url)

    return attempt


def test_each_mode_checks_what_it_says(connect):
    connect("")
    connect("ssl-mode=preferred")
    connect("ssl-mode=REQUIRED")
    connect("ssl-mode=DISABLED", "denied")
    connect("ssl-mode=VERIFY_CA&ssl-ca=./ca.pem", host="localhost")
    connect("ssl-mode=VERIFY_IDENTITY&ssl-ca=./ca.pem")
    connect("ssl-mode=VERIFY_IDENTITY&ssl-ca=./ca.pem", "TLS", host="localhost")
    connect("ssl-ca=./ca.pem", "TLS", host="localhost")
    connect("ssl-mode=VERIFY_IDENTITY", "certificate")
    for mode in ("REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"):
        connect(f"ssl-mode={mode}&ssl-ca=./stranger.pem", "certificate")


def test_a_client_certificate_is_presented(connect, user):
    user.run("", "ALTER USER {} REQUIRE SUBJECT '/CN=client'")
    connect("ssl-cert=./client.pem&ssl-key=./client.key")
    connect("", "denied")
    connect("ssl-cert=./client.pem&ssl-key=./stranger.key", "TLS")


@pytest.mark.parametrize("tls_server", ["TLSv1.2"], indirect=True)
def test_a_strangers_certificate_is_refused(connect, user):
    """TLS 1.3 refuses it after the handshake. The server's reset may then come before its alert,
    which looks like an outage, and the relay rightly says so and tries again."""
    user.run("", "ALTER USER {} REQUIRE SUBJECT '/CN=client'")
    connect("ssl-cert=./stranger.pem&ssl-key=./stranger.key", "TLS")


def test_a_setting_that_could_have_no_effect_is_refused(connect):
    connect("ssl-mode=sometimes", "sometimes")
    connect("ssl-mode=", "ssl-mode")
    connect("sslmode=REQUIRED", "sslmode")
    connect("ssl-mode=REQUIRED&ssl-mode=DISABLED", "twice")
    connect("ssl-mode=VERIFY_CA", "ssl-ca")
    connect("ssl-mode=PREFERRED&ssl-ca=./ca.pem", "ssl-ca")
    connect("ssl-mode=DISABLED&ssl-cert=./client.pem", "ssl-cert")
    connect("ssl-key=./client.key", "ssl-cert")
    connect("ssl-ca=./missing.pem", "missing.pem")


@only_on("mysql")
@pytest.mark.parametrize(
    "query", ["ssl-mode=REQUIRED", "ssl-mode=VERIFY_CA&ssl-ca={}", "ssl-ca={}"]
)
def test_a_server_without_tls_is_told_nothing_if_tls_is_needed(database, tls_server, query):
    with socket.create_connection(("127.0.0.1", database.server.port)) as plain:
        greeting = plain.recv(1000)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        url = database.url.replace(f":{database.server.port}/", f":{listener.getsockname()[1]}/")
        url += "?" + query.format(tls_server.folder / "ca.pem")
        command = [WAYBILL, "outbox", "init", "--db", url]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
            with listener.accept()[0] as accepted:
                accepted.sendall(greeting)
                assert accepted.recv(1000) == b""
            assert "SSL is required" in client.communicate()[1]


def test_a_lost_tls_connection_spends_no_try_and_no_attempt(user, broker_url, spawn, waybill):
    database = user.database
    waybill("outbox", "init", "--db", database.url)
    database.query("CREATE TABLE effects (id TEXT)")
    # One spent attempt would park the message.
    queue = Queue(broker_url).declare(**{"x-delivery-limit": 0})
    spawn(*relay_command(database, broker_url, "--max-tries", 1))
    consumer = spawn(RIG, "consume", broker_url, queue.name, database.url, "")
    with database.session() as blocker:
        blocker.query("LOCK TABLES effects WRITE")
        Outbox(database).add(queue.name, message_id="a")
        blocked = "SELECT 1 FROM information_schema.processlist WHERE state RLIKE 'metadata lock'"
        wait_for(lambda: database.query(blocked), [(1,)])
        database.server.kill()
    consumer.wait_until_it_says("is failing")
    database.server.start()
    Outbox(database).add(queue.name, message_id="b")
    wait_for(lambda: database.query("SELECT id FROM effects ORDER BY id"), [("a",), ("b",)])
