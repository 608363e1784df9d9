"""The inbox behind a real consumer, and the library's own tests on each database."""

import re
import subprocess

import pytest
import requests

from databases import sqlite_database
from relays import RIG, Queue, channel_to, relay_command, wait_for
from support.server import ROOT, environment


def run_library_tests(pattern, **variables):
    command = [RIG.with_name("outbox_library"), f"--gtest_filter={pattern}"]
    done = subprocess.run(command, env=environment(variables), capture_output=True, text=True)
    assert done.returncode == 0 and "[       OK ]" in done.stdout, done.stdout + done.stderr


def test_the_library_on_sql(database, redis, tmp_path):
    other = database.server.fresh_database() if database.server else sqlite_database(tmp_path / "b")
    others = "-RedisInbox.*" + ("" if database.server else ":ServerInbox.*")
    run_library_tests(others, DB=database.url, OTHER_DB=other.url, REDIS=redis.url)


def test_the_library_on_redis(redis):
    run_library_tests("RedisInbox.*", REDIS=redis.url)


@pytest.fixture
def queue(server):
    # One spent attempt would park the message.
    return Queue(server.start().amqp_url).declare(**{"x-delivery-limit": 0})


@pytest.mark.parametrize("store", ["sql", "redis"])
def test_an_exception_becomes_the_note_and_records_nothing(store, server, redis, spawn, tmp_path):
    queue = Queue(server.start().amqp_url).declare()
    url = f"{server.api_url}/api/queues/%2F/{queue.name}"
    database = sqlite_database(tmp_path / "a")
    database.query("CREATE TABLE effects (id TEXT)")
    stores = [database.url, ""] if store == "sql" else ["", redis.url]
    consumer = spawn(RIG, "consume", queue.broker_url, queue.name, *stores)

    def errors():
        parked = requests.get(f"{url}/messages?state=parked", timeout=60).json()["items"]
        return [message["last_error"] for message in parked]

    queue.publish("troubled")
    wait_for(errors, ["still busy"])
    assert not database.query("SELECT id FROM effects")
    requests.post(f"{url}/parked/replay", json={}, timeout=60).raise_for_status()
    if store == "sql":
        wait_for(lambda: len(database.query("SELECT id FROM effects")), 1)
    else:
        consumer.wait_until_it_says("handled troubled")


def test_a_message_waits_while_redis_is_down(queue, redis, spawn):
    consumer = spawn(RIG, "consume", queue.broker_url, queue.name, "", redis.url)
    queue.publish("a")
    wait_for(lambda: redis.call("GET", "waybill:inbox:rig a"), "done")
    redis.kill()
    queue.publish("a", "b", "b")
    consumer.wait_until_it_says("is failing")
    assert "handled b" not in consumer.output()
    redis.start()
    queue.publish("c")
    consumer.wait_until_it_says("handled b").wait_until_it_says("handled c")
    assert consumer.output().count("handled") == 3


@pytest.mark.parametrize("database", ["postgresql", "mysql"], indirect=True)
def test_a_message_waits_for_sql_but_not_for_its_cache(database, queue, redis, spawn):
    database.query("CREATE TABLE effects (id TEXT)")

    def effects():
        return [name for (name,) in database.query("SELECT id FROM effects ORDER BY id")]

    consumer = spawn(RIG, "consume", queue.broker_url, queue.name, database.url, redis.url)
    queue.publish("a")
    wait_for(effects, ["a"])
    redis.kill()
    database.server.kill()
    queue.publish("a", "b", "b", "c")
    consumer.wait_until_it_says("database 1 is failing")
    database.server.start()
    wait_for(effects, ["a", "b", "c"])


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_the_manuals_python_and_sql_work(outbox, server, spawn):
    page = (ROOT / "docs/outbox-inbox-sql.md").read_text()
    manual = {}
    exec(re.search("```python\n(.*?)```", page, re.S)[1], manual)
    database = outbox.database
    # The statement with JDBC's parameters is run by the starter's tests.
    scripts = [sql for sql in re.findall("```sql\n(.*?)```", page, re.S) if "?" not in sql]
    database.run_script("".join(scripts))
    database.run_script("CREATE TABLE orders (id int);\nCREATE TABLE charges (order_json bytea)")
    queue = Queue(server.start().amqp_url, "orders").declare()
    spawn(*relay_command(database, queue.broker_url))
    with database.connect() as db, channel_to(queue.broker_url) as channel:
        manual["place_order"](db, 17, b"order 17")
        wait_for(queue.length, 1)
        queue.publish(*outbox.column("message_id"))
        for _ in range(2):
            manual["charge"](db, channel, *channel.basic_get(queue.name))
        queue.publish(None, "")
        for _ in range(2):
            manual["charge"](db, channel, *channel.basic_get(queue.name))
    assert database.query("SELECT order_json FROM charges") == [(b"order 17",)]
    assert queue.length() == 0
