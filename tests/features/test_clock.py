"""The clock of `waybill serve --test-clock`."""

import pytest

from features.clock import MINUTE, Clock, at, due_times, recurring
from features.kit import DELAY, HOUR, Api, Broker, bodies, now
from support.waiting import eventually

pytestmark = pytest.mark.http


def test_the_test_clock_starts_where_it_is_told_and_runs(server):
    began, start = now(), at("2030-01-07 00:10")
    clock = Clock(server)
    first = clock.now()
    assert start <= first <= start + (now() - began) + 1
    eventually(lambda: clock.now() > first + 100, True)
    clock.advance("1h 30m")
    assert start + 100 <= clock.now() - 90 * MINUTE <= start + (now() - began) + 1
    for by in ("soon", -1000):
        assert clock.api.call("POST", "clock", "advance", json={"by": by}).status_code == 400


def test_an_advance_fires_what_fell_due_but_no_consumer_time_out(clock):
    broker, channel = clock.broker, clock.broker.channel()
    delayed, retrying = broker.queue(), broker.queue({"x-retry-schedule": "20m"})
    expiring, dead = broker.dead_lettering({"x-message-ttl": 20 * MINUTE})
    slow = broker.queue({"x-consumer-timeout": 5 * MINUTE})
    broker.send(delayed, headers={DELAY: 20 * MINUTE})
    for queue in (retrying, expiring, slow):
        broker.send(queue)
    broker.answer(retrying, channel, "nack")
    broker.take(slow, channel)
    for depth in (0, 1):
        clock.advance("15m")
        assert [broker.depth(queue) for queue in (delayed, retrying, dead)] == [depth] * 3
    channel.connection.sleep(1)
    assert channel.is_open and broker.depth(slow) == 0


def test_the_clock_is_only_for_a_directory_that_was_made_with_it(server, waybill):
    api, plain = Api(server), server.flags
    server.flags = ["--data", str(server.directory / "for-tests"), "--test-clock", "now"]
    before = now()
    server.start()
    assert before - 1 <= api.get("clock")["now"] <= now() + 1
    server.stop("SIGTERM")

    server.flags = plain
    Broker(server).start()
    assert api.call("GET", "clock").status_code == 404
    assert api.call("POST", "clock", "advance", json={"by": "1m"}).status_code == 404
    server.stop("SIGTERM")
    listeners = ["--amqp", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    done = waybill("serve", *plain, *listeners, "--test-clock", "now", status=1)
    assert "test-clock" in done.stderr


def test_it_is_refused_in_a_cluster(waybill):
    done = waybill("serve", "--test-clock", "now", "--etcd", "http://127.0.0.1:1", status=2)
    assert "test-clock" in done.stderr


def test_a_chain_of_timers_fires_step_by_step_at_its_own_times(clock):
    broker = clock.broker
    second, last = broker.dead_lettering({"x-message-ttl": 2 * HOUR})
    onward = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": second}
    first = broker.queue({"x-message-ttl": HOUR, **onward})
    broker.send(first, headers={DELAY: 20 * MINUTE})
    clock.advance("10d")
    (message,) = clock.fired(last)
    assert [f"{death['time']:%d %H:%M}" for death in message.headers["x-death"]] == [
        "07 03:30",
        "07 01:30",
    ]


def test_it_moves_expiry_dedupe_and_traces(clock):
    broker = clock.broker
    unused = broker.queue({"x-expires": HOUR})
    queue = broker.queue({"x-dedup-window": "1h", "x-track": "1h"})
    broker.send(queue, "first", message_id="id")
    clock.advance("50m")
    broker.send(queue, "duplicate", message_id="id")
    clock.api.get("queues", "/", unused)
    clock.advance("2h")
    assert clock.api.get("trace", "/", "id")["events"] == []
    broker.send(queue, "second", message_id="id")
    assert bodies(clock.fired(queue)) == ["first", "second"]
    assert not broker.exists(unused)


def test_a_step_of_over_a_million_runs_is_refused_and_changes_nothing(clock):
    queues = [clock.broker.queue() for _ in range(2)]
    for queue in queues:
        clock.broker.send(queue, headers=recurring("* * * 8-31 * *"))
    for body in ({"by": "7d"}, {"by": 2**63 - 1}, {}, {"by": "1m", "to": 1}, {"by": True}):
        assert clock.api.call("POST", "clock", "advance", json=body).status_code == 400
    assert clock.now() < at("2030-01-07 00:20")
    clock.go_to("2030-01-08 01:00")
    assert all(clock.broker.depth(queue) > 3600 for queue in queues)
    assert due_times([clock.broker.take(queues[0])]) == [at("2030-01-08 00:00")]


def test_only_an_administrator_advances_it(clock):
    clock.api.put("users", "watcher", password="secret", tags="monitoring")
    auth = ("watcher", "secret")
    assert clock.api.call("GET", "clock", auth=auth).status_code == 200
    assert clock.api.call("POST", "clock", "advance", json={"by": 1}, auth=auth).status_code == 401


def test_it_moves_rates_and_pauses(clock):
    queue = clock.broker.queue({"x-delivery-rate": "1/h"})
    for _ in range(6):
        clock.broker.send(queue)
    clock.api.call("PUT", "queues", "/", queue, "pause", json={"for": "1h"})
    inbox = clock.broker.inbox(queue)
    clock.advance("3h 30m")
    inbox.exactly(3)
