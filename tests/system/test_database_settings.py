"""Under a server's ordinary settings the relay works, or refuses at its start by name."""

import json
import time

import pytest

from databases import PASSWORD, SERVERS, Account, Database, GaleraNode, MariaDb, PgBouncer
from harness.ports import free_port
from relays import Outbox, assert_one_line, get, only_on, relay_command, wait_for


@only_on("mysql")
@pytest.mark.parametrize(
    "setting",
    [("sql_safe_updates", "ON"), ("sql_mode", "ANSI,NO_BACKSLASH_ESCAPES,ONLY_FULL_GROUP_BY")],
    ids=lambda setting: setting[0],
)
def test_the_relay_and_the_commands_work_under(setting, outbox, queue, relay, waybill):
    for routing_key in ("nowhere", queue.name):
        outbox.add(routing_key, ordering_key="it's \\")
    with outbox.database.global_setting(*setting):
        running = relay("--max-tries", 1)
        for command in ("status", "list", "retry", "discard"):
            outbox.wait_for("status", ["failed", "pending"])
            waybill("outbox", command, "--db", outbox.database.url)
        outbox.wait_for("status", ["sent"])
        running.stop()
    assert "waiting" not in running.output()


@only_on("mysql")
def test_mysqls_limits_on_a_select_hide_no_row(outbox, queue, relay, waybill):
    database = outbox.database
    for status in ("failed", "pending"):
        for key in "abcde":
            outbox.add(queue.name, ordering_key=key, status=status)
    outbox.add(queue.name)

    def command(name):
        return json.loads(waybill("outbox", name, "--db", database.url, "--json").stdout)

    with (
        database.global_setting("sql_select_limit", 2),
        database.global_setting("max_join_size", 2),
    ):
        relay()
        wait_for(queue.length, 1)
        assert [row["held"] for row in command("list")] == [1] * 5
        assert command("status")["held"] == 5
        assert queue.length() == 1
        assert command("discard") == {"count": 5}
    outbox.wait_for("status", ["sent"] * 6)


@only_on("postgresql")
def test_the_commands_set_their_own_time_limit(outbox, waybill):
    database = outbox.database
    outbox.add("q", ordering_key="k", status="failed")
    outbox.add_many(100, "q", "k")
    database.query(f"ALTER DATABASE {database.name} SET statement_timeout = '20ms'")
    status = json.loads(waybill("outbox", "status", "--db", database.url, "--json").stdout)
    [failed] = json.loads(waybill("outbox", "list", "--db", database.url, "--json", 1).stdout)
    assert status["held"] == failed["held"] == 100_000


@only_on(*SERVERS)
def test_two_connections_are_enough_for_the_metrics(outbox, queue, spawn):
    account, port = Account(outbox.database), free_port()
    account.run("GRANT ALL ON ALL TABLES IN SCHEMA public TO {}", "DO 0")
    account.run("ALTER ROLE {} CONNECTION LIMIT 2", "ALTER USER {} WITH MAX_USER_CONNECTIONS 2")
    outbox.add(queue.name, status="failed")
    command = relay_command(account.database, queue.broker_url, "--http", f"127.0.0.1:{port}")
    spawn(*command).wait_until_it_says("publishing")
    assert "\nwaybill_outbox_failed 1\n" in get(port, "metrics")[1]


def test_statement_logging_is_refused_and_mixed_logging_works(queue, spawn, waybill):
    with MariaDb("--log-bin", "--server-id=1", "--binlog-format=MIXED") as server:
        outbox = Outbox(server.fresh_database())
        waybill("outbox", "init", "--db", outbox.database.url)
        outbox.add(queue.name)
        command = relay_command(outbox.database, queue.broker_url)
        with outbox.database.global_setting("binlog_format", "STATEMENT"):
            assert_one_line(waybill(*command[1:], status=1), "binlog_format")
        spawn(*command)
        outbox.wait_for("status", ["sent"])


def encoded_outbox(server, encoding, waybill):
    outbox = Outbox(server.fresh_database(f"ENCODING {encoding} TEMPLATE template0"))
    waybill("outbox", "init", "--db", outbox.database.url)
    return outbox


def add_encoded(outbox, routing_key, ordering_key):
    """Both are bytes in the database's own encoding."""
    outbox.database.query(
        "INSERT INTO waybill_outbox (routing_key, ordering_key, body) VALUES"
        " (convert_from(?, getdatabaseencoding()), convert_from(?, getdatabaseencoding()), '')",
        routing_key,
        ordering_key,
    )


def test_a_sql_ascii_database_may_hold_any_bytes(postgresql_server, queue, spawn, waybill):
    outbox = encoded_outbox(postgresql_server, "SQL_ASCII", waybill)
    split_by_the_cut = ("é" * 128).encode()
    add_encoded(outbox, b"\xff", split_by_the_cut)
    add_encoded(outbox, queue.name.encode(), split_by_the_cut)
    add_encoded(outbox, queue.name.encode(), b"\xfe")
    spawn(*relay_command(outbox.database, queue.broker_url, "--max-tries", 1))
    outbox.wait_for("status", [b"failed", b"pending", b"sent"])
    [failed] = json.loads(waybill("outbox", "list", "--db", outbox.database.url, "--json").stdout)
    assert (failed["routing_key"], failed["held"]) == ("\\xff", 1)
    waybill("outbox", "discard", "--db", outbox.database.url)
    outbox.wait_for("status", [b"sent", b"sent"])


def test_text_with_no_utf8_form_fails_only_its_row(postgresql_server, queue, spawn, waybill):
    outbox = encoded_outbox(postgresql_server, "WIN1252", waybill)
    add_encoded(outbox, b"\x81", b"")
    add_encoded(outbox, queue.name.encode(), b"\x81")
    spawn(*relay_command(outbox.database, queue.broker_url, "--max-tries", 1))
    outbox.wait_for("status", ["failed", "sent"])
    assert "cannot be read" in outbox.column("last_error")[0]
    add_encoded(outbox, "é".encode("cp1252"), b"")
    outbox.wait_for("status", ["failed", "sent", "failed"])
    listed = json.loads(waybill("outbox", "list", "--db", outbox.database.url, "--json").stdout)
    assert [row["routing_key"] for row in listed] == ["\\x81", "é"]


def assert_one_relay_at_a_time(databases, queue, spawn):
    """Starts a relay on each of two ways to the same outbox."""
    first = spawn(*relay_command(databases[0], queue.broker_url)).wait_until_it_says("publishing")
    second = spawn(*relay_command(databases[1], queue.broker_url))
    outbox = Outbox(databases[1])
    for _ in range(3):
        outbox.add(queue.name)
        time.sleep(0.5)
    outbox.wait_for("status", ["sent"] * 3)
    assert "publishing" not in second.output()
    first.stop()
    outbox.add(queue.name)
    outbox.wait_for("status", ["sent"] * 4)
    assert "waiting" not in first.output() + second.output()


@only_on("postgresql")
def test_behind_pgbouncer_one_relay_works_and_leaves_nothing_in_the_pool(
    outbox, queue, spawn, waybill
):
    name = outbox.database.name
    outbox.database.query(f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")
    with PgBouncer(outbox.database) as pooler:
        pooled = pooler.database
        settings = "SELECT name, setting FROM pg_settings WHERE name <> 'application_name'"
        before = pooled.query(settings)
        assert_one_relay_at_a_time([pooled, pooled], queue, spawn)
        assert pooled.query(settings) == before
        locks = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
        assert pooled.query(locks) == []
        wrong = pooled.url.replace(PASSWORD, "hunter2")
        done = waybill("relay", "--db", wrong, "--broker", queue.broker_url, status=1)
        assert_one_line(done, "authentication failed")


@only_on("postgresql")
def test_statement_pooling_is_refused(outbox, broker_url, waybill):
    with PgBouncer(outbox.database, "statement") as pooler:
        done = waybill("relay", "--db", pooler.database.url, "--broker", broker_url, status=1)
        waybill("outbox", "status", "--db", pooler.database.url)
    assert_one_line(done, "statement pooling")


def test_on_two_galera_nodes_one_relay_works(queue, spawn, waybill):
    with GaleraNode() as one, GaleraNode(one) as other:
        here = one.fresh_database()
        url = here.url.replace(f":{one.port}/", f":{other.port}/")
        there = Database("mysql", url, lambda: other.connect(here.name))
        waybill("outbox", "init", "--db", here.url)
        tables = "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = ?"
        anywhere = Database("mysql", url, other.connect)
        wait_for(lambda: anywhere.query(tables, here.name), [(2,)])
        assert_one_relay_at_a_time([here, there], queue, spawn)


@only_on("sqlite")
def test_idle_relays_write_nothing_to_sqlite_and_keep_their_roles(outbox, queue, relay):
    outbox.add("nowhere", ordering_key="k")
    outbox.add(queue.name, ordering_key="k")
    active = relay("--max-tries", 1)
    wait_for(lambda: None in outbox.column("held_key"), False)
    standby = relay()
    with outbox.database.session() as watcher:
        version = watcher.query("PRAGMA data_version")
        time.sleep(5)  # Longer than the lease's term.
        assert watcher.query("PRAGMA data_version") == version
    assert "publishing" not in standby.output()
    outbox.add(queue.name)
    outbox.wait_for("status", ["failed", "pending", "sent"])
    active.kill()
    standby.wait_until_it_says("publishing")
