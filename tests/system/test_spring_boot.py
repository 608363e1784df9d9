"""rabbitmq_shop, with no starter: one jar on RabbitMQ and Waybill, then its Waybill-only ways."""

import contextlib
import itertools

import pytest
import requests

from databases import sqlite_database
from features.kit import Api, not_early
from harness.ports import free_port
from maven import QUICK_START, package
from rabbitmq import fresh_vhost
from relays import Process, relay_command, wait_for
from support.server import ROOT, Server
from support.waiting import eventually


class Shop:
    """The running application, through its own HTTP interface."""

    def __init__(self, folder, broker_url):
        self.folder, self.broker_url, self.port = folder, broker_url, free_port()
        self.database = sqlite_database(folder / "orders.db")
        self.http = requests.Session()
        self.http.trust_env = False

    @contextlib.contextmanager
    def run(self, jar, *options):
        command = ["env", "-C", self.folder, "java", *QUICK_START.split(), "-jar", jar, *options]
        command += [f"--server.port={self.port}", f"--spring.rabbitmq.addresses={self.broker_url}"]
        self.process = Process(self.folder / "shop.log", command)
        try:
            self.process.wait_until_it_says("Started Shop")
            yield self
        finally:
            self.process.kill()
            print(self.process.output()[-4000:])

    def get(self, path):
        return self.http.get(f"http://127.0.0.1:{self.port}/{path}", timeout=30).json()

    def post(self, path, status=200, **parameters):
        url = f"http://127.0.0.1:{self.port}/{path}"
        assert self.http.post(url, params=parameters, timeout=30).status_code == status

    def events(self, order):
        return [entry["event"] for entry in self.get(f"journal/{order}")]

    def expect(self, order, *events, waits=()):
        """Waits for exactly these events, with at least the given milliseconds between them."""
        eventually(lambda: self.events(order), list(events), timeout=30, interval=0.1)
        times = [entry["at"] for entry in self.get(f"journal/{order}")]
        for (before, after), wait in zip(itertools.pairwise(times), waits, strict=False):
            not_early(after + 1, before + wait)


@pytest.fixture(scope="module")
def jar(tmp_path_factory):
    return package(ROOT / "tests/system/rabbitmq_shop", tmp_path_factory) / "target/shop.jar"


@pytest.fixture(scope="module")
def on_rabbitmq(jar, rabbitmq_node, tmp_path_factory):
    with Shop(tmp_path_factory.mktemp("shop"), fresh_vhost(rabbitmq_node).url).run(jar) as shop:
        yield shop


@pytest.fixture(scope="module")
def waybill_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("broker")) as server:
        yield server.start()


@pytest.fixture(scope="module")
def on_waybill(jar, waybill_server, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"), waybill_server.amqp_url)
    with shop.run(jar, "--spring.profiles.active=waybill"):
        yield shop


@pytest.fixture(params=["on_rabbitmq", "on_waybill"])
def shop(request):
    return request.getfixturevalue(request.param)


def test_actuator_reports_the_broker_up(shop):
    health = shop.get("actuator/health")["components"]["rabbit"]
    assert health["status"] == "UP"
    assert health["details"]["version"][0].isdigit()


def test_ttl_queue_dead_letters_through_topic_exchanges_after_its_time(shop):
    shop.post("ttl-delay/unpaid")
    shop.expect("unpaid", "placed", "closed", waits=[1000])


def test_republishing_with_expiration_retries_then_succeeds_or_gives_up(shop):
    shop.post("republish-retry/shaky", failures=2)
    shop.post("republish-retry/broken", failures=9)
    shop.expect("shaky", "failed", "failed", "charged", waits=[300, 600])
    shop.expect("broken", "failed", "failed", "failed", "gave up", waits=[300, 600])


def test_routed_publish_is_confirmed_and_delivered(shop):
    shop.post("confirms/routed")
    wait_for(lambda: sorted(shop.events("routed")), ["confirmed", "mailed"])


def test_unroutable_publish_is_returned_before_its_confirm(shop):
    shop.post("confirms/lost", key="nowhere")
    shop.expect("lost", "returned: NO_ROUTE", "confirmed")


def test_publish_to_a_missing_exchange_is_refused_and_the_next_one_works(shop):
    shop.post("confirms/refused", exchange="missing")
    wait_for(lambda: [event.split(":")[0] for event in shop.events("refused")], ["refused"])
    shop.process.wait_until_it_says("NOT_FOUND - no exchange 'missing'")
    shop.post("confirms/next")
    wait_for(lambda: sorted(shop.events("next")), ["confirmed", "mailed"])


def test_outbox_sends_only_what_committed_and_inbox_ships_it_once(shop, waybill, spawn):
    database = shop.database
    waybill("outbox", "init", "--db", database.url)
    spawn(*relay_command(database, shop.broker_url))
    shop.post("outbox/rolled-back", status=402, amount=5000)
    shop.post("outbox/committed", amount=50)
    shop.expect("committed", "shipped")

    columns = "routing_key, message_id, content_type, body"
    database.query(f"INSERT INTO waybill_outbox ({columns}) SELECT {columns} FROM waybill_outbox")
    shop.expect("committed", "shipped", "already shipped")
    assert database.query("SELECT id FROM orders") == [("committed",)]
    assert database.query("SELECT order_id FROM shipments") == [("committed",)]


def test_delayed_exchange_gives_each_message_its_own_delay(on_waybill, waybill_server):
    on_waybill.post("exchange-delay/slow", ms=3_600_000)
    on_waybill.post("exchange-delay/quick", ms=400)
    on_waybill.expect("quick", "placed", "closed", waits=[400])
    held = Api(waybill_server).peek("orders.later", "scheduled", kind="exchanges")
    assert [item["payload"] for item in held] == ["slow"]


def test_retry_schedule_waits_then_parks_until_a_replay(on_waybill, waybill_server):
    api = Api(waybill_server)
    on_waybill.post("scheduled-retry/declined", failures=3)
    api.wait_parked("charges", [("declined", "delivery_limit")])
    assert api.act("charges", "parked/replay") == 1
    on_waybill.expect("declined", "failed", "failed", "failed", "charged", waits=[300, 600])


def test_dedupe_delivers_a_repeated_correlation_id_once(on_waybill):
    for order in ["twice", "twice", "after"]:
        on_waybill.post(f"confirms/{order}", key="receipts.once")
        wait_for(lambda order=order: "confirmed" in on_waybill.events(order), True)
    wait_for(lambda: "mailed" in on_waybill.events("after"), True)
    wait_for(lambda: sorted(on_waybill.events("twice")), ["confirmed", "confirmed", "mailed"])
