"""AMQP 1.0 with TLS and every kind of login, through a cluster, and in the metrics."""

import signal

import pytest
import requests
from proton import ConnectionException, SSLDomain
from proton.utils import ConnectionClosed, LinkDetached

from compat.kit import Management
from harness.ports import free_ports
from issuer import issuer_fixture  # noqa: F401
from support.amqp10 import RELEASED
from support.waiting import eventually
from test_certificate_logins import pki, start, tls_flags  # noqa: F401


def tls(folder, identity=None):
    domain = SSLDomain(SSLDomain.MODE_CLIENT)
    domain.set_trusted_ca_db(str(folder / "ca.pem"))
    domain.set_peer_authentication(SSLDomain.VERIFY_PEER)
    if identity:
        domain.set_credentials(f"{folder}/{identity}.pem", f"{folder}/{identity}.key", None)
    return {"ssl_domain": domain}


def external(folder, identity):
    return {"login": None, "allowed_mechs": "EXTERNAL"} | tls(folder, identity)


def add_till(api):
    api.create("users", "till", password_hash="", tags="")
    api.grant("/", "till")


def go_round(client, body=b"m"):
    client.manage("PUT", "/queues/q", {})
    client.publish("/queues/q", body, durable=True)
    receiver = client.receiver("/queues/q")
    assert receiver.accept().body == body
    receiver.close()


@pytest.mark.parametrize("io_threads", ["0", "1"])
def test_every_mechanism_logs_in_over_tls(server, pki, connect10, io_threads):  # noqa: F811
    server.flags += ["--io-threads", io_threads]
    port, api = start(server, pki, "common_name"), Management(server.api_url)
    server.wait_for(server.http_port)
    add_till(api)
    for options in (external(pki, "till"), tls(pki), tls(pki) | {"login": None}):
        go_round(connect10(port=port, **options), bytes(range(256)) * 2000)
    shown = {(one["user"], one["auth_mechanism"], one["ssl"]) for one in api.get("connections")}
    logins = [("till", "EXTERNAL"), ("guest", "PLAIN"), ("guest", "ANONYMOUS")]
    assert shown == {(*login, True) for login in logins}
    for identity in ("nobody", "forger", None):
        with pytest.raises(ConnectionException):
            connect10(port=port, **external(pki, identity))
    assert api.call("PUT", "users", "guest", json={"password": "new", "tags": "administrator"}).ok
    with pytest.raises(ConnectionException):
        connect10(None, port=server.amqp_port)


def test_a_token_is_renewed_or_else_ends_the_connection(server, issuer, connect10):
    server.flags += issuer.flags
    port = server.start().amqp_port
    eventually(lambda: "/keys" in issuer.requests, True)

    def log_in(**changes):
        return connect10(("any", issuer.token(**changes)), port=port)

    renewed = log_in(life=3)
    assert renewed.manage("PUT", "/auth/tokens", issuer.token().encode())[0] == 204
    with pytest.raises(ConnectionClosed, match="expired"):
        log_in(life=3).idle(10)
    go_round(renewed)
    for bad in (issuer.token(sub="other"), issuer.token(life=-1), "guest"):
        with pytest.raises(ConnectionClosed, match="unauthorized-access"):
            log_in().manage("PUT", "/auth/tokens", bad.encode())
    with pytest.raises(ConnectionException):
        log_in(aud="other")
    assert "eyJ" not in server.log.read_text(), "a token is in the log"


def test_any_node_serves_and_what_was_accepted_outlives_the_leader(make_cluster, pki, connect10):  # noqa: F811
    cluster, ports = make_cluster(), free_ports(3)
    for node, port in zip(cluster.nodes, ports, strict=True):
        node.command += tls_flags(pki, port, "common_name")
    leader = cluster.start()
    add_till(Management(leader.api_url))
    for port in ports:
        go_round(connect10(port=port, **external(pki, "till")), bytes(range(256)) * 2000)
    follower = cluster.followers(leader)[0]
    client = connect10(port=follower.amqp_port)
    client.publish("/queues/q", ["a", "value"], durable=True, subject="kept")
    assert client.send("/exchanges/amq.direct/nowhere").remote_state == RELEASED
    leader.stop(signal.SIGKILL)
    with pytest.raises(ConnectionException):
        client.idle(30)
    cluster.await_in_sync()
    got = connect10(port=follower.amqp_port).receiver("/queues/q").accept()
    assert (got.body, got.subject) == (["a", "value"], "kept")


def test_the_metrics_count_connections_sessions_and_links(server, connect10):
    def counts():
        lines = requests.get(f"{server.api_url}/metrics", timeout=10).text.splitlines()
        values = dict(line.split() for line in lines if line.startswith("waybill_amqp10_"))
        return [values[f"waybill_amqp10_{kind}"] for kind in ("connections", "sessions", "links")]

    server.start().wait_for(server.http_port)
    client = connect10(port=server.amqp_port)
    go_round(client)
    assert counts() == ["1", "1", "3"]
    client.close()
    eventually(counts, ["0", "0", "0"])


def test_links_are_detached_when_their_user_loses_the_right(server, connect10):
    server.start().wait_for(server.http_port)
    api, client = Management(server.api_url), connect10(port=server.amqp_port)
    go_round(client)
    client.receiver("q")
    for lost, role in [({"write": "^$"}, "sender"), ({"read": "^$"}, "receiver")]:
        api.grant("/", "guest", **lost)
        with pytest.raises(LinkDetached, match=f"{role}.*unauthorized-access"):
            client.idle(10)
    client.publish("q")


def test_a_stop_tells_the_client_why(server, connect10):
    client = connect10(port=server.start().amqp_port)
    server.stop("SIGTERM")
    with pytest.raises(ConnectionClosed, match="connection:forced"):
        client.idle(10)
