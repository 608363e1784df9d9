"""The mechanism EXTERNAL: a client's certificate names its user."""

import ssl
import subprocess

import pika
import pytest

from features.kit import Api
from harness.ports import free_ports
from operating import EVERYTHING, add_user

SUBJECTS = {
    "ca": ("/CN=ca", None),
    "server": ("/CN=server", "IP:127.0.0.1"),
    "till": ("/O=Shop/CN=till", "email:a@shop.invalid,DNS:till.shop.invalid,DNS:b.shop.invalid"),
    "nobody": ("/O=Shop", "IP:127.0.0.1"),
    "forger": ("/O=Shop/CN=till", None),
}


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """The authority has signed those that have other names."""
    folder = tmp_path_factory.mktemp("pki")
    for name, (subject, other_names) in SUBJECTS.items():
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        command += f" -subj {subject} -out {name}.pem -keyout {name}.key"
        if other_names:
            command += f" -CA ca.pem -CAkey ca.key -addext subjectAltName={other_names}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def tls_flags(pki, port, login_from):
    flags = f"--amqps 127.0.0.1:{port} --tls-cert {pki}/server.pem --tls-key {pki}/server.key"
    flags += f" --tls-client-ca {pki}/ca.pem"
    return flags.split() + (["--tls-login-from", login_from] if login_from else [])


def start(server, pki, login_from):
    [port] = free_ports(1)
    server.flags += tls_flags(pki, port, login_from)
    server.start().wait_for(port)
    return port


def connect(pki, port, identity, login=None, version=ssl.TLSVersion.TLSv1_3):
    context = ssl.create_default_context(cafile=pki / "ca.pem")
    context.maximum_version = version
    if identity:
        context.load_cert_chain(pki / f"{identity}.pem", pki / f"{identity}.key")
    credentials = pika.PlainCredentials(*login) if login else pika.credentials.ExternalCredentials()
    options = pika.SSLOptions(context, "127.0.0.1")
    return pika.BlockingConnection(
        pika.ConnectionParameters("127.0.0.1", port, credentials=credentials, ssl_options=options)
    )


def not_offered():
    return pytest.raises(pika.exceptions.AuthenticationError)


def refused():
    return pytest.raises(pika.exceptions.ProbableAuthenticationError)


def check_others_are_kept_out(pki, port):
    with refused():
        connect(pki, port, "nobody")
    with not_offered():
        connect(pki, port, None)
    with pytest.raises((pika.exceptions.AMQPConnectionError, ssl.SSLError)):
        connect(pki, port, "forger")


@pytest.mark.parametrize(
    ("login_from", "user", "io_threads"),
    [
        ("common_name", "till", "0"),
        ("distinguished_name", "CN=till,O=Shop", "1"),
        ("subject_alternative_name", "till.shop.invalid", "0"),
    ],
)
def test_a_certificate_logs_in_the_user_that_it_names(server, pki, login_from, user, io_threads):
    server.flags += ["--io-threads", io_threads]
    port, api = start(server, pki, login_from), Api(server)
    with refused():
        connect(pki, port, "till")
    api.put("users", user, password_hash="", tags="")
    api.put("permissions", "/", user, **EVERYTHING | {"configure": "^mine$"})
    for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
        with connect(pki, port, "till", version=version) as connection:
            shown = {(one["user"], one["auth_mechanism"]) for one in api.get("connections")}
            assert shown == {(user, "EXTERNAL")}
            connection.channel().queue_declare("mine", durable=True)
            with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="403"):
                connection.channel().queue_declare("yours", durable=True)
    connect(pki, port, "till", ("guest", "guest")).close()
    check_others_are_kept_out(pki, port)


def test_it_is_not_offered_by_default(server, pki):
    port = start(server, pki, None)
    add_user(Api(server), "till", "")
    with not_offered():
        connect(pki, port, "till")


def test_it_needs_an_authority_and_a_known_part(waybill):
    assert "tls-client-ca" in waybill("serve", "--tls-login-from", "common_name", status=2).stderr
    assert "'email'" in waybill("serve", "--tls-login-from", "email", status=2).stderr


def test_a_certificate_logs_in_on_every_node(make_cluster, pki, waybill):
    cluster, ports = make_cluster(2), free_ports(2)
    for node, port in zip(cluster.nodes, ports, strict=True):
        node.command += tls_flags(pki, port, "common_name")
    leader = cluster.start()
    waybill("user", "add", "till", "--api", leader.api_url, input="unused\n")
    everything = [word for right in EVERYTHING for word in (f"--{right}", ".*")]
    waybill("user", "grant", "till", "--vhost", "/", *everything, "--api", leader.api_url)
    for port in ports:
        for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
            with connect(pki, port, "till", version=version):
                assert {one["user"] for one in leader.api("connections")} == {"till"}
        connect(pki, port, None, ("guest", "guest")).close()
        check_others_are_kept_out(pki, port)
