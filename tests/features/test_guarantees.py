"""The guarantees, for plain RabbitMQ features: no extension and no HTTP."""

import pytest
from pika.exceptions import ChannelClosedByBroker

from features.kit import HOUR, QUORUM, bodies, not_early, on_time, publish, settle, sleep_until
from support.waiting import sync


@pytest.mark.parametrize("kind", [{}, QUORUM], ids=["classic", "quorum"])
def test_each_message_expires_at_its_own_time_whatever_is_ahead(broker, kind):
    queue, dead = broker.dead_lettering(kind)
    inbox = broker.inbox(dead)
    broker.send(queue, "never")
    broker.send(queue, "long", expiration=str(HOUR))
    due = {str(ttl): broker.send(queue, str(ttl), expiration=str(ttl)) + ttl for ttl in (900, 300)}
    for message in inbox.exactly(2):
        on_time(message.at, due.pop(message.body))
    assert bodies(broker.drain(queue, 2)) == ["never", "long"]


def test_what_expired_while_down_is_dead_lettered_at_start_in_due_order(broker):
    queue, dead = broker.dead_lettering()
    broker.send(queue, "long", expiration=str(HOUR))
    sent = broker.send(queue, "second", expiration="2500")
    broker.send(queue, "first", expiration="1000")
    broker.restart(down_until=sent + 3000)
    assert bodies(broker.drain(dead, 2)) == ["first", "second"]
    assert bodies(broker.drain(queue, 1)) == ["long"]


def test_a_restart_neither_shortens_nor_renews_a_ttl(broker):
    queue, dead = broker.dead_lettering({"x-message-ttl": 5000})
    sent = broker.send(queue)
    sleep_until(sent + 3500)
    broker.restart()
    on_time(broker.inbox(dead).next().at, sent + 5000)


def test_confirmed_messages_survive_a_kill_whole_and_in_order(broker):
    classic, quorum = broker.queue(), broker.queue(QUORUM)
    texts = ["", "x" * 300_000, *map(str, range(20))]
    for text in texts:
        broker.send(classic, text, {"n": len(text)}, message_id="id")
        broker.send(quorum, text, {"n": len(text)}, message_id="id", delivery_mode=1)
    broker.restart()
    for queue in (classic, quorum):
        found = broker.drain(queue, len(texts))
        assert bodies(found) == texts
        assert all((m.headers["n"], m.props.message_id) == (len(m.body), "id") for m in found)


def test_durable_declares_survive_a_kill(broker):
    outer, inner = broker.exchange("fanout"), broker.exchange("topic")
    broker.admin.exchange_bind(inner, outer, "")
    queue = broker.queue({"x-max-length": 1}, bind=(inner, "order.*"))
    broker.restart()
    for body, key in (("old", "order.paid"), ("new", "order.paid"), ("other", "user.made")):
        broker.publish(outer, key, body)
    assert bodies(broker.drain(queue, 1)) == ["new"]


def test_a_kill_keeps_a_committed_transaction_and_forgets_an_open_one(broker):
    source, target, channel = broker.queue(), broker.queue(), broker.channel(tx=True)
    broker.send(source)
    broker.answer(source, channel, "ack")
    publish(channel, "", target, "committed")
    channel.tx_commit()
    publish(channel, "", target, "open")
    sync(channel)
    broker.restart()
    assert (broker.depth(source), bodies(broker.drain(target, 1))) == (0, ["committed"])


def test_after_a_clean_stop_acked_messages_are_gone_and_unacked_ones_redelivered(broker, ch):
    queue = broker.queue()
    for body in "abcd":
        broker.send(queue, body)
    taken = [broker.take(queue, ch) for _ in range(3)]
    settle(ch, taken[1], "ack")
    broker.restart("SIGTERM")
    found = [(message.body, message.method.redelivered) for message in broker.drain(queue, 3)]
    assert found == [("a", True), ("c", True), ("d", False)]


def test_an_unacked_message_comes_back_flagged_after_a_kill(broker, ch):
    queue = broker.queue()
    broker.send(queue)
    broker.take(queue, ch)
    broker.restart()
    assert broker.take(queue).method.redelivered


def test_a_kill_amid_dead_lettering_leaves_each_message_in_exactly_one_queue(broker, ch):
    queue, dead = broker.dead_lettering()
    texts = [f"{n:03}" for n in range(100)]
    for text in texts:
        broker.send(queue, text)
    taken = [broker.take(queue, ch) for _ in texts]
    for message in taken[:80]:
        ch.basic_reject(message.method.delivery_tag, requeue=False)
    broker.restart()
    found = broker.drain(queue, broker.depth(queue)) + broker.drain(dead, broker.depth(dead))
    assert sorted(bodies(found)) == texts


def test_a_ttl_retry_loop_keeps_counting_deaths_across_restarts(broker):
    def onward(target):
        return {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": target}

    work = broker.queue(onward("wait"), name="work")
    broker.queue({**onward("work"), "x-message-ttl": 200}, name="wait")
    broker.send(work)
    for _ in range(3):
        rejected = broker.answer(work, broker.channel(), "drop")
        broker.restart("SIGTERM")
    message = broker.take(work)
    not_early(message.at, rejected + 200)
    counts = {death["queue"]: death["count"] for death in message.headers["x-death"]}
    assert counts == {"work": 3, "wait": 3}


def test_what_the_user_asked_to_drop_stays_dropped(broker, ch):
    rejected, purged, transient, deleted = (broker.queue() for _ in range(4))
    expired, overflowed = broker.queue({"x-message-ttl": 0}), broker.queue({"x-max-length": 0})
    for queue in (rejected, purged, deleted, expired, overflowed):
        broker.send(queue)
    broker.send(transient, delivery_mode=1)
    broker.answer(rejected, ch, "drop")
    ch.queue_purge(purged)
    ch.queue_delete(deleted)
    broker.wait_depth(expired, 0)
    broker.restart("SIGTERM")
    kept = (rejected, purged, transient, expired, overflowed)
    assert [queue for queue in kept if not broker.delete_if_empty(queue)] == []
    with pytest.raises(ChannelClosedByBroker, match="404"):
        broker.depth(deleted)


def test_a_waiting_consumer_gets_transient_messages_in_order_with_the_others(broker):
    queue, channel, got = broker.queue(), broker.channel(), []
    channel.basic_consume(queue, lambda *delivery: got.append(int(delivery[-1])), auto_ack=True)
    publisher = broker.channel()
    for number in range(3000):
        publish(publisher, "", queue, str(number), delivery_mode=2 if number % 50 == 0 else 1)
    while len(got) < 3000:
        channel.connection.process_data_events(0.05)
    assert got == list(range(3000))
