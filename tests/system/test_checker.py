"""`waybill checker` and `waybill checks`, with plain AMQP clients at both ends."""

import json
import subprocess
import time

import pika
import pytest

from databases import PASSWORD, SERVERS, Account, Postgres, sqlite_database
from support.server import WAYBILL, environment
from support.waiting import eventually

PATIENCE = 30


class Ends:
    """The sender and the consumer, and the checker between them."""

    def __init__(self, broker, channel, log):
        self.broker, self.channel, self.log, self.process = broker, channel, log, None
        channel.queue_declare("resend", durable=True)

    def start_checker(self, database, *flags):
        self.database = database
        command = [WAYBILL, "checker", "--db", database.url, "--broker", self.broker.url, *flags]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=environment(), stderr=log)
        self.await_log("checking deliveries")

    def stop_checker(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0

    def await_log(self, text):
        eventually(lambda: text in self.log.read_text(), True, PATIENCE)

    def publish(self, queue, message_id, headers, **others):
        properties = pika.BasicProperties(message_id=message_id, headers=headers, **others)
        self.channel.basic_publish("", queue, b"", properties, mandatory=True)

    def check(self, message_id, every=100, reply_to="resend"):
        self.publish("waybill.checks", message_id, {"x-check-every": every}, reply_to=reply_to)

    def receipt(self, message_id, outcome):
        self.publish("waybill.receipts", message_id, {"x-outcome": outcome})

    def await_statuses(self, expected):
        def statuses():
            rows = self.database.query("SELECT message_id, status FROM waybill_checks")
            return {key.decode() if isinstance(key, bytes) else key: value for key, value in rows}

        eventually(statuses, expected, PATIENCE)

    def requests(self):
        found = []
        while properties := self.channel.basic_get("resend", auto_ack=True)[1]:
            found.append((properties.message_id, properties.headers["x-attempt"]))
        return found


@pytest.fixture
def ends(request, tmp_path):
    broker = request.getfixturevalue(getattr(request, "param", "waybill_broker"))
    with broker.channel() as channel:
        made = Ends(broker, channel, tmp_path / "checker.log")
        yield made
        if made.process:
            made.process.kill()
            made.process.wait()
            print(made.log.read_text())


@pytest.fixture
def sqlite(tmp_path):
    return sqlite_database(tmp_path / "checks.db")


@pytest.mark.parametrize(
    ("ends", "database"),
    [("waybill_broker", "postgresql"), ("waybill_broker", "mysql"), ("rabbitmq", "sqlite")],
    indirect=True,
)
def test_from_receipts_to_failure_and_a_retry(ends, database, waybill):
    ends.start_checker(database, "--max-resends", "2")
    ends.receipt("it's", "failed")
    ends.receipt("it's", "done")
    ends.await_statuses({"it's": "done"})
    ends.receipt("it's", "failed")
    ends.check("it's")
    ends.check("IT'S")
    ends.await_statuses({"it's": "done", "IT'S": "failed"})
    assert ends.requests() == [("IT'S", 1), ("IT'S", 2)]

    (failed,) = json.loads(waybill("checks", "list", "--db", database.url, "--json").stdout)
    assert (failed["message_id"], failed["reason"]) == ("IT'S", "not done after 2 resends")
    waybill("checks", "retry", "--db", database.url, "it's", status=1)
    waybill("checks", "retry", "--db", database.url, "IT'S")
    ends.await_statuses({"it's": "done", "IT'S": "failed"})
    assert ends.requests() == [("IT'S", 1), ("IT'S", 2)]

    ends.stop_checker()
    waybill("checks", "retry", "--db", database.url, "--broker", ends.broker.url)
    assert ends.requests() == [("IT'S", 1)]


@pytest.mark.parametrize("database", SERVERS, indirect=True)
def test_a_user_who_does_not_own_the_table_can_check(ends, database):
    ends.start_checker(database)
    ends.stop_checker()
    account = Account(database)
    account.run(
        "GRANT ALL ON waybill_checks TO {}", f"REVOKE CREATE ON {database.name}.* FROM {{}}"
    )
    ends.start_checker(account.database)
    ends.receipt("a", "done")
    ends.await_statuses({"a": "done"})


def test_an_id_that_the_encoding_lacks_is_checked_like_any_other(ends, postgresql_server, waybill):
    def stored(name):
        return "waybill-hex:" + name.encode().hex()

    database = postgresql_server.fresh_database("ENCODING LATIN1 TEMPLATE template0")
    ends.start_checker(database, "--max-resends", "1")
    done, lost = ["订单-1", "a\0b", stored("订单-2")], "订单-2"
    for name in [*done, "é"]:
        ends.receipt(name, "done")
    expected = dict.fromkeys([*map(stored, done), "é"], "done")
    ends.await_statuses(expected)
    for name in [*done, lost]:
        ends.check(name)
    ends.await_statuses(expected | {stored(lost): "failed"})
    assert ends.requests() == [(lost, 1)]
    waybill("checks", "retry", "--db", database.url, lost)
    eventually(ends.requests, [(lost, 1)], PATIENCE)


@pytest.mark.parametrize("database", ["mysql"], indirect=True)
def test_mysqls_limits_on_a_select_hide_no_failed_message(ends, database, waybill):
    ends.start_checker(database, "--max-resends", "0")
    for name in "abcde":
        ends.check(name)
    ends.await_statuses(dict.fromkeys("abcde", "failed"))
    with (
        database.global_setting("sql_select_limit", 2),
        database.global_setting("max_join_size", 2),
    ):
        done = waybill("checks", "retry", "--db", database.url, "--json")
    assert json.loads(done.stdout) == {"count": 5}


def test_receipts_that_waited_come_before_checks(ends, sqlite):
    ends.start_checker(sqlite)
    ends.stop_checker()
    for number in range(200):
        ends.receipt(str(number), "done")
    ends.check("150")
    ends.check("last", every="0s")
    ends.start_checker(sqlite, "--max-resends", "1")
    ends.await_statuses({str(number): "done" for number in range(200)} | {"last": "failed"})
    assert ends.requests() == [("last", 1)]


def test_bad_checks_fail_with_reasons_and_hold_up_nothing(ends, sqlite, waybill):
    ends.start_checker(sqlite)
    ends.check(None)
    ends.check("a", every="often")
    ends.check("b", reply_to=None)
    ends.check("c", every=1, reply_to="no such queue")
    ends.receipt("d", "perhaps")
    ends.await_statuses(dict.fromkeys("abc", "failed"))
    listed = waybill("checks", "list", "--db", sqlite.url).stdout
    for reason in ["no valid x-check-every", "no reply_to", "after 3 resends"]:
        assert reason in listed


def test_a_database_outage_loses_no_receipt(ends):
    with Postgres() as server:
        ends.start_checker(server.fresh_database())
        server.kill()
        ends.receipt("a", "done")
        ends.await_log("are waiting")
        server.start()
        ends.await_statuses({"a": "done"})
        assert PASSWORD not in ends.log.read_text()


def test_a_mistake_is_one_line_without_the_password(waybill_broker, sqlite, waybill):
    wrong = waybill_broker.url.replace("guest:guest", "guest:hunter2")
    error = waybill("checker", "--db", sqlite.url, "--broker", wrong, status=1).stderr
    assert (error.count("\n"), "ACCESS_REFUSED" in error, "hunter2" in error) == (1, True, False)
    other = sqlite_database(sqlite.url.removeprefix("sqlite:") + "2")
    other.query("CREATE TABLE other (id INTEGER)")
    assert "creates it" in waybill("checks", "list", "--db", other.url, status=1).stderr


@pytest.mark.parametrize("database", SERVERS, indirect=True)
def test_a_refused_login_spends_no_attempt_of_a_receipt(ends, database):
    # One spent attempt would park the receipt.
    ends.channel.queue_declare("waybill.receipts", durable=True, arguments={"x-delivery-limit": 0})
    user = Account(database)
    ends.start_checker(user.database)
    user.lock(True)
    user.disconnect()
    ends.receipt("a", "done")
    ends.await_log("are waiting")
    time.sleep(1.5)  # The first failure is the lost connection, and the next the refusal.
    user.lock(False)
    ends.await_statuses({"a": "done"})
    assert "attempt" not in ends.log.read_text()


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_statement_time_out_spends_an_attempt_of_its_receipt(ends, database):
    database.query(f"ALTER DATABASE {database.name} SET statement_timeout = 500")
    ends.start_checker(database)
    database.query(
        "ALTER TABLE waybill_checks ADD CHECK"
        " (CASE message_id WHEN 'slow' THEN pg_sleep(30)::text ELSE '' END = '')"
    )
    ends.receipt("slow", "done")
    ends.receipt("quick", "done")
    ends.await_log("statement timeout")
    ends.await_statuses({"quick": "done"})
    assert "are waiting" not in ends.log.read_text()
