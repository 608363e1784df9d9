"""Rate, in-flight limit, pause and breaker."""

import pytest

from features.flow import Crowd, Worker, fill, paced, series, switch, wait_state
from features.kit import DELAY, QUORUM, SOON, bodies, not_early, now, on_time, payloads, refused
from support.waiting import DEADLINE


@pytest.mark.parametrize(
    ("rate", "gap", "kind"), [("20/s", 50, {}), ("600/m", 100, QUORUM), ("25/2s", 80, {})]
)
def test_deliveries_keep_to_the_rate(broker, rate, gap, kind):
    queue = broker.queue({"x-delivery-rate": rate} | kind)
    fill(broker, queue, series("m", 20))
    since = now()
    messages = broker.inbox(queue).exactly(20)
    assert bodies(messages) == series("m", 20).split()
    paced(messages, since, gap)
    assert messages[-1].at < since + 20 * gap + DEADLINE * 1000


def test_a_burst_goes_at_once_and_gets_count(broker):
    queue = broker.queue({"x-delivery-rate": "1/10m", "x-delivery-burst": 3})
    fill(broker, queue, series("m", 5))
    Worker(broker, queue).gets("m1 m2 m3")
    broker.inbox(queue).quiet()
    assert broker.depth(queue) == 2


def test_redeliveries_count_against_the_rate(broker):
    queue = broker.queue({"x-delivery-rate": "5/s"})
    broker.send(queue)
    since = now()
    paced(broker.inbox(queue).retry([0] * 5), since, gap=200)


def test_the_in_flight_limit_covers_all_consumers_and_gets(broker):
    queue = broker.queue({"x-max-in-flight": 3})
    fill(broker, queue, series("m", 6))
    worker = Worker(broker, queue)
    worker.take()
    crowd = Crowd(broker, queue)
    messages = crowd.exactly(2)
    worker.gets_nothing()
    worker.ack("m1")
    assert bodies(crowd.exactly(1)) == ["m4"]
    crowd.settle(messages[0], "drop")
    assert bodies(crowd.exactly(1)) == ["m5"]


@pytest.mark.http
def test_a_pause_stops_deliveries_and_nothing_else(broker, api):
    queue, dead = broker.dead_lettering()
    fill(broker, queue, "before1")
    worker = Worker(broker, queue)
    worker.take()
    switch(api, queue, "pause")
    wait_state(api, queue, "paused")
    inbox = broker.inbox(queue)
    worker.ack("before1")
    fill(broker, queue, "plain1")
    fill(broker, queue, "expiring1", expiration="100")
    fill(broker, queue, "delayed1", {DELAY: 100})
    assert broker.take(dead).body == "expiring1"
    broker.wait_depth(queue, 2)
    assert payloads(api.peek(queue, "ready")) == ["plain1", "delayed1"]
    worker.gets_nothing()
    worker.channel.close()
    inbox.quiet()
    switch(api, queue, "resume")
    assert bodies(inbox.exactly(2)) == ["plain1", "delayed1"]
    wait_state(api, queue, "running")


@pytest.mark.http
def test_a_pause_for_a_time_ends_by_itself(broker, api):
    queue = broker.queue()
    inbox = broker.inbox(queue)
    paused = switch(api, queue, "pause", **{"for": f"{SOON}ms"})
    broker.send(queue)
    on_time(inbox.next().at, paused + SOON)
    wait_state(api, queue, "running")


@pytest.mark.http
def test_a_pause_and_a_resume_last_through_restarts(broker, api, waybill):
    queue = broker.queue()
    fill(broker, queue, "m1")
    waybill("queues", "pause", queue, "--api", broker.server.api_url)
    broker.restart()
    wait_state(api, queue, "paused")
    Worker(broker, queue).gets_nothing()
    waybill("queues", "resume", queue, "--api", broker.server.api_url)
    broker.restart()
    Worker(broker, queue).gets("m1")


@pytest.mark.http
def test_pause_and_resume_need_the_configure_right(broker, api):
    mine, other = broker.queue(name="mine"), broker.queue(name="other")
    api.put("users", "ann", password="a long password", tags="management")
    api.put("permissions", "/", "ann", configure="^mine$", write=".*", read=".*")

    def ask(queue, action):
        return api.call("PUT", "queues", "/", queue, action, auth=("ann", "a long password"))

    for action in ("pause", "resume"):
        assert ask(mine, action).status_code == 204
        assert ask(other, action).status_code in (401, 403)
        wait_state(api, other, "running")


@pytest.mark.http
def test_a_breaker_trips_probes_and_runs_again_at_an_ack(broker, api):
    queue = broker.queue({"x-breaker-failures": 3, "x-breaker-wait": SOON})
    fill(broker, queue, series("m", 5))
    worker = Worker(broker, queue)
    for _ in range(3):
        tripped = worker.settle(worker.take().body, "nack")
    wait_state(api, queue, "tripped")
    inbox = broker.inbox(queue)
    probe = inbox.next()
    not_early(probe.at, tripped + SOON)
    inbox.settle(probe, "nack")
    probe = inbox.next()
    not_early(probe.at, tripped + 2 * SOON)
    wait_state(api, queue, "tripped")
    inbox.settle(probe, "ack")
    wait_state(api, queue, "running")
    inbox.exactly(4)


@pytest.mark.http
def test_only_failures_in_a_row_trip_a_breaker_and_a_resume_ends_it(broker, api):
    queue = broker.queue({"x-breaker-failures": 2, "x-breaker-wait": "1h"})
    fill(broker, queue, series("m", 4))
    worker = Worker(broker, queue)
    for how in ("nack", "ack", "reject", "ack", "nack", "reject"):
        worker.settle(worker.take().body, how)
    worker.gets_nothing()
    wait_state(api, queue, "tripped")
    switch(api, queue, "resume")
    worker.gets("m3 m4", any_order=True)


@pytest.mark.http
def test_a_bad_pace_value_is_refused_by_name(broker, api):
    valid = {"x-delivery-rate": "10/s", "x-breaker-failures": 5}
    for name, value in (
        ("x-delivery-rate", "fast"),
        ("x-delivery-rate", "-5/s"),
        ("x-delivery-rate", "5/0s"),
        ("x-delivery-rate", "5/fortnight"),
        ("x-delivery-burst", -1),
        ("x-max-in-flight", -1),
        ("x-breaker-failures", "few"),
        ("x-breaker-wait", "soon"),
    ):
        with refused(naming=name):
            broker.channel().queue_declare("bad", durable=True, arguments=valid | {name: value})
    queue = broker.queue()
    for body, name in (({"for": "a while"}, "for"), ({"until": "10m"}, "until")):
        response = api.call("PUT", "queues", "/", queue, "pause", json=body)
        assert response.status_code == 400 and name in response.text
    wait_state(api, queue, "running")


@pytest.mark.http
def test_a_paused_queue_keeps_to_its_length_limit_and_shows_in_the_metrics(broker, api):
    queue = broker.queue({"x-max-length": 2})
    inbox = broker.inbox(queue)
    switch(api, queue, "pause")
    fill(broker, queue, series("m", 4), delivery_mode=1)
    assert (
        f'waybill_queue_paused{{vhost="/",queue="{queue}"}} 1' in api.fetch("GET", "/metrics").text
    )
    switch(api, queue, "resume")
    assert bodies(inbox.exactly(2)) == ["m3", "m4"]


@pytest.mark.http
def test_a_policy_sets_and_lifts_a_rate_for_what_is_there(broker, api):
    queue = broker.queue()
    fill(broker, queue, series("m", 4))
    api.policy(queue, {"delivery-rate": "1/1h"})
    inbox = broker.inbox(queue)
    inbox.exactly(1)
    api.policy(queue, {"delivery-rate": "100/s"})
    inbox.exactly(3)


def test_an_argument_that_does_nothing_alone_is_logged(broker):
    broker.queue({"x-delivery-burst": 5})
    assert "does nothing without x-delivery-rate" in broker.server.log.read_text()
