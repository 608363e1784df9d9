"""TLS for AMQP and HTTP: client certificates, and reloading."""

import contextlib
import http.client
import shutil
import signal
import socket
import ssl
import subprocess

import pika
import pytest

from clusters import make_certificate
from features.kit import Api
from harness.ports import free_ports
from support.waiting import eventually


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """The authority "ca" signed "first", "second" and "client"; "stranger" signed itself."""
    folder = tmp_path_factory.mktemp("pki")
    for name in ["ca", "stranger", "first", "second", "client"]:
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        command += f" -subj /CN={name} -out {name}.pem -keyout {name}.key"
        if name not in ("ca", "stranger"):
            command += " -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def install(server, pki, name):
    for kind in ("pem", "key"):
        shutil.copy(pki / f"{name}.{kind}", server.directory / f"server.{kind}")


def start(server, pki, *flags):
    """Returns the ports for AMQP and HTTP over TLS."""
    ports = free_ports(2)
    install(server, pki, "first")
    server.flags += ["--amqps", f"127.0.0.1:{ports[0]}", "--https", f"127.0.0.1:{ports[1]}"]
    server.flags += ["--tls-cert", "server.pem", "--tls-key", "server.key", *flags]
    server.start()
    for port in ports:
        server.wait_for(port)
    return ports


def context(pki, identity=None):
    made = ssl.create_default_context(cafile=pki / "ca.pem")
    if identity:
        made.load_cert_chain(pki / f"{identity}.pem", pki / f"{identity}.key")
    return made


def amqp_over_tls(pki, port, identity=None):
    options = pika.SSLOptions(context(pki, identity), "127.0.0.1")
    return pika.BlockingConnection(
        pika.ConnectionParameters("127.0.0.1", port, ssl_options=options)
    )


def dial(pki, port, identity=None):
    plain = socket.create_connection(("127.0.0.1", port), timeout=10)
    return context(pki, identity).wrap_socket(plain, server_hostname="127.0.0.1")


def answers(pki, port, identity):
    """The bytes are no AMQP header, so either listener answers them, if it lets the client in."""
    try:
        with dial(pki, port, identity) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return bool(connection.recv(1))
    except (ssl.SSLError, ConnectionError):
        return False


def shown_names(pki, ports):
    names = set()
    for port in ports:
        with dial(pki, port) as connection:
            names.add(connection.getpeercert()["subject"][0][0][1])
    return names


def test_messages_and_commands_travel_over_tls(server, pki, waybill):
    amqps, https = start(server, pki)
    api = ["--api", f"https://guest:guest@127.0.0.1:{https}"]
    waybill("queues", "declare", "q", *api, "--api-ca", pki / "ca.pem")
    assert "certificate" in waybill("status", *api, status=5).stderr
    body = "0123456789" * 300_000
    broker = f"amqps://127.0.0.1:{amqps}?cacertfile={pki / 'ca.pem'}"
    waybill("publish", "q", "--broker", broker, input=body)
    with amqp_over_tls(pki, amqps) as connection:
        assert connection.channel().basic_get("q")[2] == body.encode()


def test_only_a_failed_handshake_is_logged_as_one(server, pki):
    amqps, _ = start(server, pki)

    def failures():
        return server.log.read_text().count("TLS with")

    def fail_a_handshake():
        with socket.create_connection(("127.0.0.1", amqps), 10) as plain:
            name = f"TLS with 127.0.0.1:{plain.getsockname()[1]} failed"
            plain.sendall(b"AMQP\0\0\x09\x01")
            eventually(lambda: name in server.log.read_text(), True)

    fail_a_handshake()
    before = failures()
    with dial(pki, amqps) as connection:
        connection.sendall(b"AMQP\0\0\x09\x01")
        assert connection.recv(4096)
    fail_a_handshake()
    assert failures() == before + 1


@pytest.mark.parametrize("required", [False, True])
def test_a_client_certificate_must_come_from_the_named_authority(server, pki, required):
    flags = ["--tls-client-ca", str(pki / "ca.pem"), f"--tls-require-client-cert={required}"]
    ports = start(server, pki, *flags)
    for port in ports:
        let_in = [answers(pki, port, identity) for identity in ("client", "stranger", None)]
        assert let_in == [True, False, not required]
    amqp_over_tls(pki, ports[0], "client").close()


def test_sighup_takes_a_new_certificate_keeps_connections_and_survives_a_bad_one(server, pki):
    ports = start(server, pki)
    with amqp_over_tls(pki, ports[0]) as connection:
        install(server, pki, "second")
        assert shown_names(pki, ports) == {"first"}
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: shown_names(pki, ports), {"second"})
        shutil.copy(pki / "first.key", server.directory / "server.key")
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: "server.key" in server.log.read_text(), True)
        assert shown_names(pki, ports) == {"second"}
        connection.channel().queue_declare("still-open")


def test_sockets_that_never_finish_their_handshake_give_way(server, pki):
    server.flags += ["--memory-max", "128MiB"]
    _, port = start(server, pki)
    with contextlib.ExitStack() as sockets:
        for _ in range(300):
            sockets.enter_context(socket.create_connection(("127.0.0.1", port), 30)).send(b"\x16")
        client = http.client.HTTPSConnection("127.0.0.1", port, timeout=30, context=context(pki))
        client.request("GET", "/healthz")
        assert client.getresponse().status == 200
        assert Api(server).get("nodes")[0]["fd_used"] < 150


def expiration_check(server, within):
    return Api(server).call("GET", "health", "checks", "certificate-expiration", *within.split("/"))


def test_the_expiration_check_judges_the_certificates_in_use(server, pki, tmp_path):
    ports = start(server, pki, "--tls-client-ca", make_certificate(tmp_path, days=100)[0])
    assert expiration_check(server, "1/days").json() == {"status": "ok"}
    failed = expiration_check(server, "3/days")
    assert failed.status_code == 503
    assert [listener["port"] for listener in failed.json()["expired"]] == ports

    renewed = make_certificate(server.directory, days=400)
    for path, kind in zip(renewed, ("pem", "key"), strict=True):
        shutil.copy(path, server.directory / f"server.{kind}")
    assert expiration_check(server, "3/days").status_code == 503
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: expiration_check(server, "3/months").status_code, 200)
    listener = expiration_check(server, "1/years").json()["expired"][0]
    assert [len(listener[f"{file}_expires_on"]) for file in ("certfile", "cacertfile")] == [0, 1]

    with (server.directory / "server.pem").open("a") as chain:
        chain.write((pki / "ca.pem").read_text())
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: expiration_check(server, "1/weeks").status_code, 503)


def test_the_expiration_check_passes_without_tls_and_names_a_bad_span(server):
    assert expiration_check(server.start(), "1/months").json() == {"status": "ok"}
    for within, named in (("soon/days", "within"), ("1/hours", "unit")):
        refused = expiration_check(server, within)
        assert refused.status_code == 400 and named in refused.json()["reason"]


def test_settings_for_client_certificates_are_refused_without_tls(waybill):
    serve = ["serve", "--amqp", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    for flag in ("--tls-require-client-cert", "--tls-client-ca=ca.pem"):
        assert "amqps or https" in waybill(*serve, flag, status=2).stderr


def test_incomplete_tls_settings_stop_the_start(waybill, pki):
    serve = ["serve", "--amqp", "127.0.0.1:0", "--http", "127.0.0.1:0", "--https", "127.0.0.1:0"]
    assert "tls-cert" in waybill(*serve, status=None).stderr
    files = ["--tls-cert", pki / "first.pem", "--tls-key", "absent.key"]
    assert "absent.key" in waybill(*serve, *files, status=1).stderr
