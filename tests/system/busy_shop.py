"""A shop in the middle of an incident, with something for every page of the console."""

import json

import pika

from features.kit import CRON, DELAY, HOUR, KEY, ZONE, publish
from operating import add_user, park_with_error

DLX = "x-dead-letter-exchange"
TIMEOUT = (
    "java.net.SocketTimeoutException: Read timed out\n\tat shop.pay.Gateway.charge(Gateway.java:88)"
)
DECLINED = "shop.pay.CardDeclinedException: the card has expired"


def order(number):
    fields = {"order": number, "customer": f"c-{number % 97}", "total": 12.5, "currency": "EUR"}
    return json.dumps(fields, separators=(",", ":"))


def client(broker, name):
    """A channel on a connection that has a name."""
    parameters = broker.params()
    parameters.client_properties = {"connection_name": name}
    return pika.BlockingConnection(parameters).channel()


def define(broker, api):
    api.put("vhosts", "staging")
    api.put("queues", "staging", "payments", durable=True)
    region, long_name = "payments-production-eu-west-1", "settlement.reconciliation.nightly-batch"
    api.put("vhosts", region)
    api.put("queues", region, long_name, durable=True)
    limits = {"message-ttl": 24 * HOUR, "max-length": 500_000}
    api.put("policies", region, long_name, pattern=f"^{long_name}$", definition=limits)
    nightly = {KEY: long_name, CRON: "0 2 * * *", ZONE: "Europe/Dublin"}
    publish(broker.channel(confirm=True, vhost=region), "", long_name, "{}", nightly)
    add_user(api, "billing", "", configure="^$", write="^orders$", read="^payments$")
    add_user(api, "on-call", "monitoring")
    api.put("vhost-limits", "staging", "max-queues", value=100)
    retry = {"retry-schedule": "10s,1m,1h", "track": "1d"}
    api.put("policies", "/", "retry", pattern="^(payments|mail|sms)$", definition=retry)
    api.put("operator-policies", "/", "cap", pattern="^mail$", definition={"max-length": 10**6})

    orders, dead = broker.exchange("topic", name="orders"), broker.exchange("fanout", name="dead")
    broker.delayed_exchange(name="reminders")
    broker.queue({"x-dedup-window": "1h"}, (orders, "order.placed"), "payments")
    broker.queue({DLX: dead, "x-max-length": 5 * 10**6}, (orders, "order.*"), "mail")
    broker.queue({"x-delivery-rate": "100/s"}, ("reminders", "sms"), "sms")
    broker.queue({"x-group-by": "header:order"}, (orders, "order.paid"), "shipping")
    broker.queue({DLX: "invoices.dead"}, (orders, "order.paid"), "invoices")
    broker.queue({"x-queue-type": "stream", "x-max-age": "7D"}, (orders, "#"), "audit")
    broker.queue(bind=(dead, ""), name="dead-letters")
    broker.queue(name="reports")
    broker.queue(name="exports")

    shovel = {"src-uri": "amqp://", "src-queue": "exports", "dest-uri": "amqp:///staging"}
    api.put("parameters", "shovel", "/", "to-staging", value=shovel | {"dest-queue": "payments"})
    api.put("exchanges", "staging", "orders", type="topic", durable=True)
    api.put("parameters", "federation-upstream", "staging", "live", value={"uri": "amqp://"})
    federated = {"pattern": "^orders$", "definition": {"federation-upstream": "live"}}
    api.put("policies", "staging", "federate", **federated)


def fill(broker, api):
    """Returns the clients, which have to stay connected."""
    as_json = {"content_type": "application/json"}
    for number in range(10_401, 10_441):
        headers = {"order": number % 7}
        for event in ("placed", "paid"):
            message_id = f"{event}-{number}"
            broker.publish(
                "orders", f"order.{event}", order(number), headers, message_id=message_id, **as_json
            )
    for number in range(30):
        delay = {DELAY: (number * 2 + 1) * 60_000, KEY: f"cart-{number}"}
        broker.send("payments", order(number), delay, message_id=f"capture-{number}")
        broker.publish("reminders", "sms", order(number), {"x-delay": number * HOUR + HOUR})
    for key, cron, zone in [
        ("daily-sales", "0 9 * * MON-FRI", "Europe/Berlin"),
        ("stock-sync", "@every 90m", "UTC"),
        ("month-end", "0 30 2 1 * ?", "America/New_York"),
    ]:
        broker.send("reports", json.dumps({"job": key}), {KEY: key, CRON: cron, ZONE: zone})

    worker = client(broker, "billing-7f9c")
    for error in [TIMEOUT] * 5 + [DECLINED] * 2:
        park_with_error(worker, "payments", error)
    park_with_error(worker, "shipping", "shop.ship.AddressException: no such postcode")
    for _ in range(4):
        broker.answer("mail", worker, "drop")
    worker.basic_qos(prefetch_count=10)
    worker.basic_consume("payments", lambda *_: None)
    reader = client(broker, "warehouse-feed")
    reader.basic_qos(prefetch_count=25)
    reader.basic_consume("audit", lambda *_: None, arguments={"x-stream-offset": "first"})
    publish(worker, "", "exports", order(1))
    api.put("queues", "/", "sms", "pause")
    return worker, reader
