"""OAuth 2 tokens as AMQP passwords and HTTP bearer tokens."""

import contextlib
import hmac
import json
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pika
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from pika import spec

from clusters import make_certificate
from compat.kit import channel_error, connection_error
from features.kit import Api, Broker, Inbox
from issuer import ALL, AUDIENCE, KEYS, Issuer, base64url, issuer_fixture  # noqa: F401
from operating import add_user, api_fixture, connect  # noqa: F401
from support.waiting import eventually

pytestmark = pytest.mark.filterwarnings("ignore:The RSA key is 1024 bits")

MANAGER = ["tag:management", *ALL]


@pytest.fixture
def broker(server, issuer):
    server.flags += [*issuer.flags, "--log-level", "debug"]
    instance = Broker(server)
    instance.start()
    eventually(lambda: logs_in(server, issuer.token()), True)
    yield instance
    assert "eyJ" not in server.log.read_text(), "a token is in the log"


@pytest.fixture
def wire_options(broker):
    return lambda: {"params": broker.params()}


def logs_in(server, password, user=""):
    try:
        connect(server, (user, password)).close()
    except pika.exceptions.ProbableAuthenticationError:
        return False
    return True


def as_bearer(api, token, *path, verb="GET", **options):
    return api.call(verb, *path, auth=None, headers={"Authorization": f"Bearer {token}"}, **options)


def forbidden():
    return channel_error(403, "ACCESS_REFUSED")


def confirming(connection):
    channel = connection.channel()
    channel.confirm_delivery()
    return channel


def test_a_token_is_a_password_and_a_bearer_token(broker, api, issuer):
    as_list = [f"{AUDIENCE}.{scope}" for scope in MANAGER]
    by_keycloak = {"permissions": [{"scopes": as_list}]}
    for user, token in [
        ("till", issuer.token(MANAGER, client_id="other")),
        ("job", issuer.token(MANAGER, sub=None, client_id="job")),
        ("till", issuer.token(scope=as_list, aud=["other", AUDIENCE], nbf=int(time.time()))),
        ("till", issuer.token([], authorization=by_keycloak, exp=None)),
        ("till", issuer.token(MANAGER, algorithm="PS384", exp=1e300)),
        ("till", issuer.token(MANAGER, "ec", algorithm="ES256")),
        ("till", issuer.token(MANAGER, None, "ec", "ES256")),
    ]:
        me = {"name": user, "tags": ["management"], "is_internal_user": False}
        assert as_bearer(api, token, "whoami").json() == me
        assert api.call("GET", "whoami", auth=("", token)).json() == me
        with connect(broker.server, ("ignored", token)) as connection:
            confirming(connection).basic_publish("", "", "", pika.BasicProperties(user_id=user))
            assert {c["user"] for c in as_bearer(api, token, "connections").json()} == {user}
    assert [user["name"] for user in api.get("users")] == ["guest"]
    assert logs_in(broker.server, *add_user(api, "eyeball.of.newt", ""))


def test_a_bad_token_is_refused_and_the_log_says_why(broker, api, issuer):
    def forged(algorithm, secret=None):
        parts = [{"alg": algorithm, "kid": "rsa"}, issuer.claims(MANAGER)]
        text = ".".join(base64url(json.dumps(part).encode()) for part in parts)
        return f"{text}.{base64url(hmac.digest(secret, text.encode(), 'sha256')) if secret else ''}"

    def token(**changes):
        return issuer.token(MANAGER, **changes)

    public = KEYS["rsa"].public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    head, _, signature = issuer.token().split(".")
    critical = {"kid": "rsa", "crit": ["new"], "new": 1}
    for bad, why in [
        (token(signer="next"), "signature is wrong"),
        (token(signer="ec", algorithm="ES256"), "signature is wrong"),
        (f"{head}.{token().split('.')[1]}.{signature}", "signature is wrong"),
        (forged("RS256"), "signature is wrong|malformed"),
        (forged("none"), "not signed with RSA or ECDSA"),
        (forged("HS256", public), "not signed with RSA or ECDSA"),
        (f"{head}.!.!", "malformed"),
        (jwt.encode(issuer.claims(MANAGER), KEYS["rsa"], "RS256", critical), "'crit'"),
        (token(kid="next"), "not among the issuer's"),
        (token(kid="weak"), "not among the issuer's"),
        (token(aud="other"), "audience"),
        (token(aud=None), "audience"),
        (token(iss="https://other.invalid"), "issuer is not"),
        (token(iss=None), "issuer is not"),
        (token(life=-1), "has expired"),
        (token(exp="never"), "'exp' is not a number"),
        (token(nbf=time.time() + 60), "not valid yet"),
        (token(sub=None), "neither 'sub' nor 'client_id'"),
    ]:
        before = len(broker.server.log.read_text())
        assert not logs_in(broker.server, bad, user=bad), why
        assert as_bearer(api, bad, "whoami").status_code == 401, why
        lines = broker.server.log.read_text()[before:].splitlines()
        assert sum(any(w in line for w in why.split("|")) for line in lines) == 2, (why, lines)


def test_scopes_name_vhosts_resources_and_routing_keys(broker, api, issuer):
    api.put("vhosts", "other")
    scopes = ["configure:%2F/{sub}.*.in", "configure:%2F/a%2Ab", "read:%2F/till.*", "read:%2F"]
    scopes += ["write:%2F/amq.topic/sales.*", "write:*{vhost}x/*", "read:%zz/*"]
    token = issuer.token(scopes)
    connection = connect(broker.server, ("", token))
    channel = confirming(connection)
    channel.queue_declare("till.7.in", durable=True)
    channel.queue_declare("a*b", durable=True)
    channel.basic_get("till.7.in")
    channel.basic_publish("amq.topic", "sales.eu", "m")
    for name in ["tillX7.in", "till.7.inbox", "my.till.7.in", "till.in", "axb"]:
        with forbidden():
            connection.channel().queue_declare(name, durable=True)
    with forbidden():
        connection.channel().basic_get("a*b")
    for exchange, key in [("amq.topic", "pay.eu"), ("", "till.7.in")]:
        with forbidden():
            confirming(connection).basic_publish(exchange, key, "m")
    for refused, vhost in [(token, "other"), (issuer.token(scope="other.read:*/* read:*/*"), "/")]:
        with pytest.raises(pika.exceptions.ProbableAccessDeniedError):
            connect(broker.server, ("", refused), vhost)


def test_tags_and_scopes_hold_over_http(broker, api, issuer):
    api.put("vhosts", "other")
    assert as_bearer(api, issuer.token(), "overview").status_code == 401
    token = issuer.token(["tag:management", "configure:%2F/mine*"])
    assert [vhost["name"] for vhost in as_bearer(api, token, "vhosts").json()] == ["/"]
    for status, path in [(201, "/ mine"), (401, "/ yours"), (401, "other mine")]:
        answer = as_bearer(api, token, "queues", *path.split(), verb="PUT", json={})
        assert answer.status_code == status, path
    assert as_bearer(api, token, "nodes").status_code == 401
    assert as_bearer(api, issuer.token(["tag:monitoring"]), "nodes").status_code == 200


def test_a_bearer_is_not_the_stored_user_of_its_name(broker, api, issuer):
    api.put("users", "till", password_hash="", tags="administrator")
    api.put("permissions", "/", "till", configure=".*", write=".*", read=".*")
    token = issuer.token(["tag:management", "read:*/*"])
    connection = connect(broker.server, ("till", token))
    with forbidden():
        connection.channel().queue_declare("q", durable=True)
    session = as_bearer(api, token, "session", verb="POST").json()["token"]
    assert as_bearer(api, session, "whoami").json()["tags"] == ["management"]
    assert as_bearer(api, session, "queues", "/", "q", verb="PUT", json={}).status_code == 401
    made = as_bearer(api, issuer.token(["tag:administrator"]), "vhosts", "new", verb="PUT")
    assert (made.status_code, api.get("vhosts", "new", "permissions")) == (201, [])
    assert api.call("DELETE", "users", "till").status_code == 204
    connection.channel().exchange_declare("amq.direct", passive=True)


def test_an_expired_single_active_consumer_makes_way(broker, issuer):
    queue = broker.queue({"x-single-active-consumer": True})
    expiring = Inbox(connect(broker.server, ("", issuer.token(life=1.5))).channel(), queue)
    standby = Inbox(broker.channel(), queue)
    eventually(lambda: "has expired" in broker.server.log.read_text(), True)
    broker.send(queue, "m")
    assert standby.next().body == "m"
    expiring.quiet()


def test_a_bearer_has_no_say_over_the_connections_of_a_stored_namesake(broker, api, issuer):
    login, token = add_user(api, "till", "management"), issuer.token(MANAGER)
    with connect(broker.server, login):
        [stored] = api.call("GET", "connections", auth=login).json()
        assert as_bearer(api, token, "connections").json() == []
        assert (
            as_bearer(api, token, "connections", stored["name"], verb="DELETE").status_code == 401
        )
        as_bearer(api, token, "connections", "username", "till", verb="DELETE")
        with connect(broker.server, ("", token)):
            seen = api.call("GET", "connections", auth=login).json()
            assert [one["name"] for one in seen] == [stored["name"]]


def test_at_expiry_work_stops_until_the_token_is_renewed(broker, api, issuer):
    queue, stream = broker.queue(), broker.queue({"x-queue-type": "stream"})
    token = issuer.token(MANAGER, life=1.5)
    connection = connect(broker.server, ("", token))
    session = as_bearer(api, token, "session", verb="POST").json()["token"]
    inbox, kept = Inbox(connection.channel(), queue), confirming(connection)
    reader = connection.channel()
    reader.basic_qos(prefetch_count=1)
    of_stream = Inbox(reader, stream)
    refused = confirming(connect(broker.server, ("", token)))
    for channel in (refused, kept):
        channel.basic_publish("amq.direct", "nowhere", "m")
    eventually(lambda: "has expired" in broker.server.log.read_text(), True)
    with forbidden():
        refused.basic_publish("amq.direct", "nowhere", "m")
    assert as_bearer(api, session, "whoami").status_code == 401
    add_user(api, "causes-a-review", "")
    broker.send(queue, "waited")
    broker.send(stream, "streamed")
    inbox.quiet()
    of_stream.quiet()

    connection.update_secret(issuer.token(), "renewal")
    kept.basic_publish("", queue, "next")
    assert [inbox.next().body, inbox.next().body] == ["waited", "next"]
    assert of_stream.next().body == "streamed"

    connection.update_secret(issuer.token(["configure:*/*"]), "fewer rights")
    assert api.get("consumers") == []
    with forbidden():
        kept.basic_publish("", queue, "m")


def test_a_shovel_keeps_the_rights_of_the_token_that_set_it(broker, api, issuer):
    source, allowed, other = (broker.queue(name=name) for name in ("from", "allowed", "other"))
    add_user(api, "till", "administrator")
    token = issuer.token(["tag:policymaker", "read:%2F/from", "write:*/amq.default"], life=1)
    for name, ends in {"good": (source, allowed), "bad": (other, allowed)}.items():
        value = {"src-uri": "amqp://", "dest-uri": "amqp://"}
        value |= dict(zip(["src-queue", "dest-queue"], ends, strict=True))
        path = "parameters", "shovel", "/", name
        assert as_bearer(api, token, *path, verb="PUT", json={"value": value}).ok
    eventually(lambda: as_bearer(api, token, "whoami").status_code, 401, interval=0.1)
    broker.restart("SIGTERM")
    broker.send(other, "kept")
    broker.send(source, "moved")
    assert [message.body for message in broker.inbox(allowed).exactly(1)] == ["moved"]
    assert api.figures(other)[0] == 1


def test_what_follows_an_update_has_the_new_rights(dial, issuer):
    wire = dial()
    wire.enter(wire.log_in("till", issuer.token(["read:*/*"])))
    wire.call(spec.Channel.Open(), spec.Channel.OpenOk)
    issuer.published.append("next")
    issuer.awake.clear()
    wire.send(spec.Connection.UpdateSecret(issuer.token(kid="next"), ""), 0)
    wire.send(spec.Queue.Declare(queue="q", durable=True))
    eventually(lambda: len(issuer.requests), 3)
    issuer.awake.set()
    wire.expect(spec.Connection.UpdateSecretOk)
    wire.expect(spec.Queue.DeclareOk)


def test_a_bad_update_closes_the_connection(broker, issuer):
    others = [issuer.token(sub="other"), issuer.token(life=-1), issuer.token(["read:other/*"])]
    for secret in [*others, "guest"]:
        connection = connect(broker.server, ("", issuer.token()))
        with connection_error(530, "NOT_ALLOWED"):
            connection.update_secret(secret, "")


def test_an_unknown_key_is_fetched_at_most_every_ten_seconds(broker, issuer):
    issuer.published = ["next"]
    fetched_after = time.monotonic()
    assert logs_in(broker.server, issuer.token(kid="next"))
    issuer.published = ["next", "rsa"]
    assert not logs_in(broker.server, issuer.token()), "a withdrawn key still works"
    eventually(lambda: logs_in(broker.server, issuer.token()), True, timeout=20, interval=0.2)
    assert time.monotonic() - fetched_after >= 10
    assert issuer.requests.count("/keys") == 3


def test_an_issuer_that_hangs_stalls_only_the_tokens_with_new_keys(broker, api, issuer, dial):
    issuer.published.append("next")
    issuer.awake.clear()
    new = issuer.token(MANAGER, "next")
    with ThreadPoolExecutor(25) as pool:
        waiting = [pool.submit(lambda: as_bearer(api, new, "whoami").ok) for _ in range(24)]
        waiting.append(pool.submit(logs_in, broker.server, new))
        leaver = dial()
        leaver.greet()
        leaver.send(spec.Connection.StartOk({}, "PLAIN", f"\0\0{new}", "en_US"), 0)
        leaver.drop()
        eventually(lambda: len(issuer.requests), 3)
        assert logs_in(broker.server, issuer.token()) and logs_in(broker.server, "guest", "guest")
        assert as_bearer(api, issuer.token(MANAGER), "whoami").ok and api.get("overview")
        assert not any(each.done() for each in waiting)
        issuer.awake.set()
        assert all(each.result() for each in waiting)


def test_known_keys_outlast_the_issuer(broker, issuer):
    issuer.is_down = True
    assert not logs_in(broker.server, issuer.token(kid="next"))
    assert "keys cannot be fetched" in broker.server.log.read_text()
    assert logs_in(broker.server, issuer.token())


def test_the_broker_starts_and_stops_without_its_issuer(server, issuer):
    server.flags += issuer.flags
    issuer.is_down = True
    assert logs_in(server.start(), "guest", "guest")
    eventually(lambda: "HTTP 503" in server.log.read_text(), True)
    issuer.is_down = False
    assert logs_in(server, issuer.token())
    server.stop("SIGTERM")
    issuer.awake.clear()
    server.start().stop("SIGTERM")


@pytest.mark.parametrize("trusted", [True, False])
def test_an_issuer_over_https_must_have_a_trusted_certificate(server, tmp_path, trusted):
    certificate, key = make_certificate(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Issuer(tls) as issuer:
        server.flags += issuer.flags + ["--oauth-ca", certificate] * trusted
        assert logs_in(server.start(), issuer.token()) == trusted


def test_discovery_must_name_the_issuer(server, issuer):
    issuer.discovery["issuer"] = "https://other.invalid"
    server.flags += issuer.flags
    assert not logs_in(server.start(), issuer.token())
    assert "calls itself" in server.log.read_text()


def test_without_an_issuer_a_token_is_a_wrong_password(server, issuer):
    assert not logs_in(server.start(), issuer.token(), user=issuer.token())
    assert as_bearer(Api(server), issuer.token(MANAGER), "whoami").status_code == 401
    assert Api(server).call("GET", "sign-on", auth=None).json() == {"enabled": False}
    assert Api(server).call("POST", "sign-on", "session", auth=None, json={}).status_code == 401
    assert "eyJ" not in server.log.read_text()


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--oauth-issuer http://127.0.0.1:1", "oauth-audience"),
        ("--oauth-issuer http://127.0.0.1.invalid --oauth-audience a", "https://"),
        ("--oauth-client-id c", "oauth-issuer"),
        ("--oauth-issuer http://127.0.0.1:1 --oauth-audience a --oauth-ca none.pem", "none.pem"),
    ],
)
def test_bad_settings_stop_the_start(waybill, flags, named):
    # The key is a second fault, so that nothing starts even if the first is missed.
    assert named in waybill("serve", *flags.split(), "--tls-key", "none", status=2).stderr


def test_a_token_works_through_a_follower(make_cluster, issuer):
    cluster = make_cluster(2, issuer.flags)
    [follower] = cluster.followers(cluster.start())
    with contextlib.closing(connect(follower, ("", issuer.token()))) as connection:
        connection.update_secret(issuer.token(), "")
        connection.channel().queue_declare("q", durable=True)
    follower.login = ":" + issuer.token(MANAGER)
    assert follower.api("whoami")["name"] == "till"
