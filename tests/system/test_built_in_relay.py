"""`waybill serve --relay`: the outbox relay inside the broker."""

import signal
import socket

import pytest
import requests

from databases import PASSWORD, SERVERS
from relays import Outbox, Queue, only_on, wait_for


def get(broker, path):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"{broker.api_url}/{path}", timeout=10)


def metrics(broker):
    lines = get(broker, "metrics").text.splitlines()
    ours = (line for line in lines if line.startswith(("waybill_relay", "waybill_outbox")))
    return {name.removeprefix("waybill_"): float(value) for name, value in map(str.split, ours)}


def await_log(broker, text):
    wait_for(lambda: text in broker.log.read_text(), True)


def test_rows_are_published_and_counted(server, outbox):
    server.flags += ["--relay", outbox.database.url, "--relay-max-tries", "1"]
    queue = Queue(server.start().amqp_url).declare()
    for number in range(20):
        outbox.add(queue.name, str(number), ordering_key="one")
    outbox.add("nowhere")
    outbox.add(queue.name, properties='{"user_id": "guest"}')
    outbox.wait_for("status", ["sent"] * 20 + ["failed"] * 2)
    assert "user_id" in outbox.column("last_error")[-1]
    assert queue.bodies() == [str(number) for number in range(20)]

    expected = {"relay_healthy": 1, "relay_active": 1, "relay_sent_total": 20, "outbox_failed": 2}
    wait_for(lambda: expected.items() <= metrics(server).items(), True)
    shown = get(server, "api/connections").text
    assert "waybill-relay" in shown
    server.stop("SIGTERM")
    assert "warning" not in server.log.read_text()
    assert PASSWORD not in shown + server.log.read_text()


@only_on("sqlite")
def test_it_needs_no_user_and_waits_for_its_table_and_vhost(server, database, waybill):
    database.query("CREATE TABLE orders (id INTEGER)")
    server.variables = {"WAYBILL_RELAY": database.url, "WAYBILL_ADMIN_PASSWORD": "word"}
    server.flags += ["--admin-user", "ops", "--relay-vhost", "shop/é"]
    api = server.start().api_url.replace("guest:guest", "ops:word")
    await_log(server, "waybill outbox init")
    waybill("outbox", "init", "--db", database.url)
    await_log(server, "vhost shop/é not found")

    with requests.Session() as session:
        session.trust_env = False
        assert "waybill_relay_healthy 0" in session.get(f"{api}/metrics").text
        session.put(f"{api}/api/vhosts/shop%2Fé").raise_for_status()
        session.put(f"{api}/api/queues/shop%2Fé/q", json={"durable": True}).raise_for_status()
        Outbox(database).add("q")
        Outbox(database).wait_for("status", ["sent"])
        assert [user["name"] for user in session.get(f"{api}/api/users").json()] == ["ops"]
        assert session.get(f"{api}/api/queues/shop%2Fé/q").json()["messages"] == 1


@only_on("sqlite")
@pytest.mark.parametrize(("rows", "size"), [(6, 20 * 2**20), (2000, 50_000)])
def test_its_own_memory_does_not_stop_it(server, outbox, rows, size):
    server.flags += ["--memory-max", "64MiB"]
    name = Queue(server.start().amqp_url).declare().name
    server.stop("SIGTERM")
    with outbox.database.transaction() as session:
        for _ in range(rows):
            outbox.add(name, "m" * size, session)
    server.flags += ["--relay", outbox.database.url]
    server.start()
    outbox.wait_until_none_is_pending()
    assert Queue(server.amqp_url, name).length() == rows
    wait_for(lambda: get(server, "readyz").status_code, 200)


@only_on("sqlite")
def test_no_limit_on_connections_keeps_it_out(server, outbox, waybill):
    name = Queue(server.start().amqp_url).declare().name
    waybill("limit", "set", "max-connections", "0", "--vhost", "/", "--api", server.api_url)
    server.stop("SIGTERM")
    server.flags += ["--relay", outbox.database.url]
    server.start()
    outbox.add(name)
    outbox.wait_for("status", ["sent"])


def test_a_client_cannot_pass_for_the_relay(server):
    with pytest.raises(Exception, match="ACCESS_REFUSED"):
        Queue(server.start().amqp_url.replace("guest:guest", "waybill-relay:x")).declare()


@only_on(*SERVERS)
def test_it_waits_for_a_database_that_is_down(server, outbox):
    outbox.database.server.kill()
    server.flags += ["--relay", outbox.database.url]
    queue = Queue(server.start().amqp_url).declare()
    await_log(server, "waiting for the database")
    queue.publish("meanwhile")
    assert get(server, "readyz").status_code == 200
    assert metrics(server)["relay_healthy"] == 0
    assert "outbox_backlog" not in metrics(server)

    outbox.database.server.start()
    outbox.add(queue.name)
    wait_for(queue.length, 2)
    wait_for(lambda: metrics(server)["relay_healthy"], 1)
    assert PASSWORD not in server.log.read_text()


def test_a_database_that_hangs_holds_up_neither_metrics_nor_a_stop(server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        server.flags += ["--relay", f"postgresql://app:hunter@{address}/shop?connect_timeout=600"]
        Queue(server.start().amqp_url).declare().publish("meanwhile")
        assert metrics(server)["relay_healthy"] == 0
        server.stop("SIGTERM")
    assert "stops without it" in server.log.read_text()


@only_on(*SERVERS)
def test_a_wrong_password_is_reported_and_not_shown(server, outbox):
    server.flags += ["--relay", outbox.database.url.replace(PASSWORD, "hunter")]
    await_log(server.start(), "it keeps trying")
    assert "hunter" not in get(server, "metrics").text + server.log.read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--relay", "oracle://app:hunter@127.0.0.1/shop"], "must begin with"),
        (["--relay", "postgresql://app:hun/hunter@127.0.0.1/shop"], "malformed"),
        (["--relay", "mysql://app:hunter@127.0.0.1"], "database name"),
        (["--relay-vhost", "shop"], "need --relay"),
        (["--relay-max-tries", "9"], "need --relay"),
    ],
)
def test_a_bad_setting_stops_the_start(waybill, flags, cause):
    ports = ["--amqp", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    (line,) = waybill("serve", *ports, *flags, status=2).stderr.splitlines()
    assert cause in line and "hunter" not in line


@only_on("postgresql")
def test_it_follows_the_lead_and_repeats_nothing(make_cluster, outbox):
    cluster = make_cluster(2, ["--min-copies", "1", "--relay", outbox.database.url])
    leader = cluster.start()
    queue = Queue(leader.url).declare()
    for how in (signal.SIGTERM, signal.SIGKILL):
        with outbox.database.transaction() as session:
            for number in range(300):
                outbox.add(queue.name, f"{how.name} {number}", session, ordering_key="one")
        wait_for(lambda node=leader: metrics(node)["relay_sent_total"] > 0, True)
        assert leader.stop(how) == (0 if how == signal.SIGTERM else -how)
        cluster.await_in_sync()
        leader.start()
        leader = cluster.await_in_sync()

    outbox.wait_until_none_is_pending()
    assert set(outbox.column("status")) == {"sent"}
    rows = [bytes(body).decode() for body in outbox.column("body")]
    assert Queue(leader.url, queue.name).bodies() == rows
    assert PASSWORD not in cluster.logs()
