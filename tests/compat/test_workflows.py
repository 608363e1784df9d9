"""Four applications' topologies and flows, end to end, with minutes scaled to milliseconds."""

import json
import time

import pika
from pika.exceptions import UnroutableError

from compat.kit import Inbox, bodies
from support.waiting import eventually

JSON = {"content_type": "application/json", "delivery_mode": 2}


def delay_line(broker, kind, waiting, due):
    """Build exchange -> unread queue -> dead-letter exchange -> queue.

    Both arguments are (exchange label, queue label, routing key).
    Returns (exchange to publish to, queue to consume from).
    """
    dlx, entry = broker.exchange(kind, due[0]), broker.exchange(kind, waiting[0])
    outlet = broker.queue(label=due[1], bind=(dlx, due[2]))
    route = {"x-dead-letter-exchange": dlx, "x-dead-letter-routing-key": due[2]}
    broker.queue(route, label=waiting[1], bind=(entry, waiting[2]))
    return entry, outlet


def test_campaign_starts_after_its_delay_once_despite_a_failure_and_a_duplicate(broker):
    key = "routing.good.delay.activity"
    entry, due = delay_line(
        broker,
        "topic",
        ("exchange.marketing.delay", "queue.good.delay.activity", key),
        ("exchange.marketing.dlx", "queue.good.dlx.activity", "routing.good.dlx.activity"),
    )
    listener = broker.channel(prefetch=1)
    listener.queue_declare(due, durable=True)
    inbox, sent_at = Inbox(listener, due), time.monotonic()
    body = json.dumps({"activityId": 7, "activityType": "coupon"})
    for _ in range(2):
        broker.publish(entry, key, body, expiration="300", message_id="m-7", **JSON)
    inbox.wait(1)
    assert time.monotonic() - sent_at >= 0.29

    done, log = set(), []
    for number in range(1, 4):
        method, props, _ = inbox.wait(number)[-1]
        if props.message_id in done:
            log.append(("duplicate", method.redelivered))
            listener.basic_reject(method.delivery_tag, requeue=False)
        elif number == 1:
            log.append(("failed", method.redelivered))
            listener.basic_reject(method.delivery_tag, requeue=True)
        else:
            log.append(("started", method.redelivered))
            listener.basic_ack(method.delivery_tag)
            done.add(props.message_id)
    assert log == [("failed", False), ("started", True), ("duplicate", False)]
    assert bodies(inbox.exactly(3)) == [body] * 3


def test_sms_is_retried_after_a_delay_at_most_five_times(broker):
    key = "business.routing.key"
    entry, due = delay_line(
        broker,
        "direct",
        ("business.exchange", "business.queue", key),
        ("dead.letter.exchange", "dead.letter.queue", "dead.letter.routing.key"),
    )
    listener, scheduled_at = broker.channel(prefetch=1), {}

    def schedule(sms):
        scheduled_at[sms["id"]] = time.monotonic()
        broker.publish(entry, key, json.dumps(sms, ensure_ascii=False), expiration="100", **JSON)

    succeeds_at, outcomes = {1: 1, 2: 3, 3: None}, {}
    for sms_id in succeeds_at:
        schedule({"id": sms_id, "msg": "暴雨橙色预警", "failCount": 1})
    inbox, attempts = Inbox(listener, due), 1 + 3 + 5
    for number in range(1, attempts + 1):
        method, props, body = inbox.wait(number)[-1]
        sms = json.loads(body)
        assert time.monotonic() - scheduled_at[sms["id"]] >= 0.09
        assert props.headers["x-death"][0]["count"] == 1
        if sms["failCount"] == succeeds_at[sms["id"]]:
            outcomes[sms["id"]] = ("sent", sms["failCount"])
        elif sms["failCount"] == 5:
            outcomes[sms["id"]] = ("gave up", sms["failCount"])
        else:
            schedule({**sms, "failCount": sms["failCount"] + 1})
        listener.basic_ack(method.delivery_tag)
    assert outcomes == {1: ("sent", 1), 2: ("sent", 3), 3: ("gave up", 5)}
    inbox.exactly(attempts)


def test_mail_outbox_resends_until_confirmed_and_the_consumer_deduplicates(broker, ch):
    exchange, key = broker.exchange(label="mail.exchange"), "mail.routing.key"
    queue = broker.queue(label="mail.queue", bind=(exchange, key))
    publisher, id_header = broker.channel(confirm=True), "spring_returned_message_correlation"
    routes = {"prompt": key, "slow": key, "misrouted": "mail.typo"}
    status, returned = dict.fromkeys(routes, "delivering"), []
    for sweep in range(4):  # the first send, then up to three more
        for mail_id in [name for name in routes if status[name] == "delivering"]:
            props = pika.BasicProperties(headers={id_header: mail_id}, **JSON)
            try:
                publisher.basic_publish(exchange, routes[mail_id], "{}", props, mandatory=True)
            except UnroutableError as error:
                returned.append(error.messages[0].properties.headers[id_header])
                status[mail_id] = "failed" if sweep == 3 else "delivering"
            else:
                recorded_too_late = mail_id == "slow" and sweep == 0
                status[mail_id] = "delivering" if recorded_too_late else "delivered"
    assert status == {"prompt": "delivered", "slow": "delivered", "misrouted": "failed"}
    assert returned == ["misrouted"] * 4

    seen = [message.props.headers[id_header] for message in Inbox(ch, queue).exactly(3)]
    assert seen == ["prompt", "slow", "slow"]
    ch.basic_ack(3, multiple=True)
    ch.close()
    assert broker.depth(queue) == 0


def test_delayed_second_check_resends_only_what_was_never_consumed(broker):
    orders, receipts, checks = (broker.queue(label=name) for name in ["order", "receipt", "check"])
    delay = broker.queue(
        {"x-message-ttl": 300, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": checks}
    )

    def send(order):
        broker.fill(orders, [order], delivery_mode=2)
        broker.fill(delay, [order], delivery_mode=2)

    def consume():
        broker.publish("", receipts, broker.take(orders).body)

    send("order-1")
    send("order-2")
    consume()
    broker.take(orders)  # the consumer fails before it can send a receipt
    consumed, resent = set(), []
    for _ in range(3):
        order = broker.take(checks).body.decode()
        consumed.update(bodies(broker.drain(receipts, broker.depth(receipts))))
        if order not in consumed:
            resent.append(order)
            send(order)
            consume()
    assert (resent, consumed) == (["order-2"], {"order-1", "order-2"})


def test_throttled_consumer_works_through_a_backlog_one_ack_at_a_time(broker):
    queue, channel = broker.queue(), broker.channel(prefetch=1)
    broker.fill(queue, "abc")
    inbox = Inbox(channel, queue)
    inbox.exactly(1)
    assert broker.depth(queue) == 2
    channel.basic_nack(1, requeue=True)
    for tag in (2, 3):
        inbox.exactly(tag)
        channel.basic_ack(tag)
    assert bodies(inbox.wait(4)) == ["a", "a", "b", "c"]


def test_short_lived_message_is_cleared_before_the_queue_ttl_clears_the_rest(broker):
    queue = broker.queue({"x-message-ttl": 1500})
    broker.fill(queue, ["own ttl"], expiration="300")
    started = time.monotonic()
    broker.fill(queue, ["queue ttl"])
    eventually(lambda: broker.depth(queue), 1)
    eventually(lambda: broker.depth(queue), 0)
    assert time.monotonic() - started >= 1.49


def test_catch_all_dead_letter_queue_collects_all_three_causes(broker, ch):
    dlx, exchange = broker.exchange("topic", "dlx.exchange"), broker.exchange("topic")
    dead = broker.queue(label="dlx.queue", bind=(dlx, "#"))
    queue = broker.queue({"x-dead-letter-exchange": dlx, "x-max-length": 1}, bind=(exchange, "#"))
    broker.publish(exchange, "job.stale", expiration="20")
    broker.wait_depth(dead, 1)
    broker.publish(exchange, "job.crowded")
    broker.publish(exchange, "job.broken")
    broker.reject(queue, ch)
    letters = broker.drain(dead, 3)
    assert [(m.method.routing_key, m.props.headers["x-first-death-reason"]) for m in letters] == [
        ("job.stale", "expired"),
        ("job.crowded", "maxlen"),
        ("job.broken", "rejected"),
    ]
