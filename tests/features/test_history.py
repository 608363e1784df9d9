"""The samples that the broker keeps of its figures, and the age of the oldest ready message."""

import itertools
import re

import pytest

from features.actions import fill, numbered
from features.kit import DELAY, QUORUM, eventually, now, sleep_until

pytestmark = pytest.mark.http

BY_SECOND = {"lengths_age": 60, "lengths_incr": 1, "msg_rates_age": 60, "msg_rates_incr": 1}


def newest(details):
    """As on RabbitMQ it comes first, and a rate's samples are running totals."""
    samples = details["samples"]
    return samples[0]["sample"] if len(samples) > 1 else None


def test_a_queue_has_samples_of_its_length_and_rates(broker, ch, api):
    queue = broker.queue()
    fill(broker, queue, numbered(7))
    for _ in range(2):
        broker.answer(queue, ch, "ack")
    span = {"lengths_age": 60, "lengths_incr": 5, "msg_rates_age": 60, "msg_rates_incr": 5}

    def series():
        found = api.get("queues", "/", queue, **span)
        stats = found["message_stats"]
        return [found["messages_details"], stats["publish_details"], stats["ack_details"]]

    eventually(lambda: [newest(details) for details in series()], [5, 7, 2], timeout=25)
    for details in series():
        times = [sample["timestamp"] for sample in details["samples"]]
        assert {a - b for a, b in itertools.pairwise(times)} == {5000}
        assert abs(times[0] - now()) < 15_000 and times[0] - times[-1] <= 60_000
        values = [sample["sample"] for sample in details["samples"]]
        assert details["avg"] == pytest.approx(sum(values) / len(values))
        seconds = (times[0] - times[-1]) / 1000
        assert details["avg_rate"] == pytest.approx((values[0] - values[-1]) / seconds)


def test_lists_exchanges_and_the_overview_have_samples_of_what_the_user_sees(broker, api):
    api.put("vhosts", "shop")
    api.put("users", "clerk", password="secret", tags="management")
    api.put("permissions", "shop", "clerk", configure="", write="", read="")
    fill(broker, broker.queue(), numbered(4))
    broker.admin = broker.channel(confirm=True, vhost="shop")
    broker.send(broker.queue())

    def totals(auth):
        found = api.call("GET", "overview", params=BY_SECOND, auth=auth).json()
        lengths, stats = found["queue_totals"], found["message_stats"]
        return newest(lengths["messages_ready_details"]), newest(stats["publish_details"])

    eventually(lambda: totals(("guest", "guest")), (5, 5))
    assert totals(("clerk", "secret")) == (1, 1)
    listed = api.get("queues", page=1, sort="messages", **BY_SECOND)["items"]
    assert [newest(queue["messages_details"]) for queue in listed] == [1, 4]
    stats = api.get("exchanges", "/", "amq.default", **BY_SECOND)["message_stats"]
    assert newest(stats["publish_in_details"]) == 4


def test_samples_are_given_only_for_what_is_asked_and_only_since_the_start(broker, api):
    queue = broker.queue()
    fill(broker, queue, numbered(3))
    stopped = now()
    broker.restart()
    for query in ({"lengths_age": 7 * 86_400, "lengths_incr": 60}, {"lengths_age": 60}):
        assert len(api.get("queues", "/", queue, **query)["messages_details"]["samples"]) < 9
    found = api.get("queues", "/", queue, lengths_incr=1)
    assert found["message_stats"]["publish_details"] == {"rate": 0}
    totals = api.get("overview", lengths_incr=1)["queue_totals"]
    for details in (found["messages_details"], totals["messages_details"]):
        assert {sample["sample"] for sample in details["samples"]} == {3}
        assert details["samples"][-1]["timestamp"] > stopped - 1000


def test_an_absurd_range_is_refused_by_name(broker, api):
    queue = broker.queue()
    for path, kind, (age, step, named) in itertools.product(
        [("overview",), ("queues",), ("queues", "/", queue)],
        ["lengths", "msg_rates"],
        [
            *((age, 5, "age") for age in (0, -5, "x", 1.5, 10**12, 10**30)),
            *((86_400, step, "incr") for step in (0, -1, 5, 10**12)),
        ],
    ):
        answer = api.call("GET", *path, params={f"{kind}_age": age, f"{kind}_incr": step})
        assert answer.status_code == 400 and f"'{kind}_{named}'" in answer.json()["reason"]


def oldest(api, queue):
    return api.get("queues", "/", queue)["oldest_ready_at"]


def is_between(moment, start, end):
    return start - 50 < moment < end + 50


@pytest.mark.parametrize("kind", [{}, QUORUM], ids=["classic", "quorum"])
def test_a_queue_tells_since_when_its_oldest_message_is_ready(broker, api, kind):
    queue, spans = broker.queue(kind), []
    for _ in range(2):
        spans.append((broker.send(queue), now()))
        sleep_until(now() + 300)
    for span in spans:
        assert is_between(oldest(api, queue), *span)
        broker.take(queue)
    assert oldest(api, queue) is None


def test_the_oldest_may_have_any_priority_and_outlasts_a_requeue_and_a_kill(broker, ch, api):
    queue = broker.queue({"x-max-priority": 9})
    broker.send(queue, priority=5)
    first = oldest(api, queue)
    sleep_until(now() + 200)
    broker.answer(queue, ch, "nack")
    for priority in (1, 9):
        broker.send(queue, priority=priority)
    assert oldest(api, queue) == first
    broker.restart()
    assert oldest(api, queue) == api.get("queues")[0]["oldest_ready_at"] == first


def test_a_delay_or_a_retry_makes_a_message_ready_when_it_is_due(broker, ch, api):
    queue = broker.queue({"x-retry-schedule": "400ms"})
    for hold_back in (
        lambda: broker.send(queue, headers={DELAY: 400}),
        lambda: broker.answer(queue, ch, "nack"),
    ):
        since = hold_back()
        broker.wait_depth(queue, 1)
        assert is_between(oldest(api, queue), since + 400, now())


def test_a_message_that_waits_for_its_key_counts_and_one_that_is_out_does_not(broker, ch, api):
    queue, spans = broker.queue({"x-group-by": "type"}), []
    for key in "abab":
        spans.append((broker.send(queue, type=key), now()))
        sleep_until(now() + 150)
    broker.take(queue, ch)
    broker.take(queue)
    broker.take(queue, ch)
    assert is_between(oldest(api, queue), *spans[2])


def test_the_age_of_the_oldest_is_a_metric(broker, api):
    broker.queue(name="empty")
    sent = broker.send(broker.queue(name="full"))
    sleep_until(now() + 300)
    text = api.fetch("GET", "/metrics").text
    ages = dict(re.findall(r"^waybill_(?:queue_)?oldest_ready_age_seconds(\S*) (.*)", text, re.M))
    assert float(ages['{vhost="/",queue="empty"}']) == 0
    assert ages[""] == ages['{vhost="/",queue="full"}']
    assert is_between(float(ages[""]) * 1000, 300, now() - sent)
