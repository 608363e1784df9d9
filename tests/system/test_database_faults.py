"""A fault of the database that passes ends neither the relay nor the checker, even at its start."""

import time

import pytest

from databases import SERVERS, Account
from harness.ports import free_port
from relays import Outbox, assert_one_line, only_on, relay_command, wait_for
from support.server import WAYBILL

# How to begin each fault and how to end it. `{user}` and `{database}` are filled in.
FAULTS = {
    ("postgresql", "connection limit"): (
        "ALTER ROLE {user} CONNECTION LIMIT 0",
        "ALTER ROLE {user} CONNECTION LIMIT -1",
    ),
    ("postgresql", "offline"): (
        "ALTER DATABASE {database} ALLOW_CONNECTIONS false",
        "ALTER DATABASE {database} ALLOW_CONNECTIONS true",
    ),
    ("postgresql", "read-only"): (
        "ALTER ROLE {user} SET default_transaction_read_only = on",
        "ALTER ROLE {user} RESET default_transaction_read_only",
    ),
    ("mysql", "connection limit"): (
        "ALTER USER {user} WITH MAX_USER_CONNECTIONS -1",
        "ALTER USER {user} WITH MAX_USER_CONNECTIONS 0",
    ),
    ("mysql", "query limit"): (
        "ALTER USER {user} WITH MAX_QUERIES_PER_HOUR 1",
        "ALTER USER {user} WITH MAX_QUERIES_PER_HOUR 0",
    ),
    ("mysql", "read-only"): ("SET GLOBAL read_only = ON", "SET GLOBAL read_only = OFF"),
    ("mysql", "read-only transactions"): (
        "SET GLOBAL tx_read_only = ON",
        "SET GLOBAL tx_read_only = OFF",
    ),
}
FAULTS["postgresql", "no primary"] = FAULTS["postgresql", "read-only"]


@pytest.mark.parametrize(("database", "fault"), FAULTS, indirect=["database"])
def test_both_wait_at_their_start_until_it_is_over(database, fault, queue, spawn, waybill):
    user = Account(database)
    reached = user.database
    waybill("outbox", "init", "--db", reached.url)
    if fault == "no primary":
        hosts = f"@127.0.0.1:{free_port()},"
        reached.url = reached.url.replace("@", hosts) + "?target_session_attrs=read-write"
    outbox = Outbox(database)
    outbox.add(queue.name)
    names = {"user": user.name, "database": database.name}
    begin, end = (statement.format(**names) for statement in FAULTS[database.dialect, fault])
    with database.server.connect() as administrator:
        administrator.cursor().execute(begin)
        try:
            relay = spawn(*relay_command(reached, queue.broker_url, "--max-tries", 1))
            checker = spawn(WAYBILL, "checker", "--db", reached.url, "--broker", queue.broker_url)
            relay.wait_until_it_says("waiting for the database")
            checker.wait_until_it_says("waiting to start")
        finally:
            administrator.cursor().execute(end)
    outbox.wait_for("status, tries", [("sent", 0)])
    checker.wait_until_it_says("checking deliveries")


@only_on("postgresql")
def test_a_mistake_in_a_postgresql_login_is_no_outage(database, broker_url, waybill):
    server = f"127.0.0.1:{database.server.port}"
    for url, cause in [
        (database.url + "?sslmode=sometimes", "sslmode"),
        (database.url + "?sslmode=require", "SSL"),
        (database.url + "?options=-c%20no_such_setting%3D1", "no_such_setting"),
        (f"postgresql://waybill@{server}/postgres", "password"),
        (f"postgresql://waybill:hunter2@127.0.0.1:{free_port()},{server}/postgres", "password"),
    ]:
        assert_one_line(waybill("relay", "--db", url, "--broker", broker_url, status=1), cause)


@only_on(*SERVERS)
def test_an_idle_relay_outlasts_the_servers_idle_time_out(outbox, queue, relay):
    database = outbox.database
    if database.dialect == "postgresql":
        database.query(f"ALTER DATABASE {database.name} SET idle_session_timeout = '2s'")
        running = relay().wait_until_it_says("publishing")
    else:
        with database.global_setting("wait_timeout", 2):
            running = relay().wait_until_it_says("publishing")
    time.sleep(2.5)
    outbox.add(queue.name)
    outbox.wait_for("status, tries", [("sent", 0)])
    assert "waiting" not in running.output()


@only_on("postgresql")
def test_the_applications_statement_time_out_does_not_stall_the_relay(outbox, queue, relay):
    outbox.add(queue.name)
    outbox.database.run_script(f"""
        ALTER TABLE waybill_outbox ADD CHECK (pg_sleep(0.6)::text = '') NOT VALID;
        ALTER DATABASE {outbox.database.name} SET statement_timeout = 300;
    """)
    relay()
    wait_for(lambda: outbox.column("status, tries"), [("sent", 0)])
