"""Searches and actions with bad input, limits, rights and the other features."""

import base64

import pytest

from features.actions import SPENT, copies, fill, give_up, held, ids, numbered, onward, post, search
from features.kit import DELAY, HOUR, KEY, QUORUM, bodies, eventually, payloads, publish, settle

pytestmark = pytest.mark.http

STATES = ("ready", "scheduled", "parked")
TRACKED = {"x-track": HOUR}


def put(broker, queue, state, texts, headers=None, **props):
    """For parked messages, the queue must be SPENT and have none ready."""
    if state == "parked":
        give_up(broker, queue, texts, headers=headers, **props)
    else:
        delay = {DELAY: HOUR} if state == "scheduled" else {}
        fill(broker, queue, texts, delay | (headers or {}), **props)


def call(api, queue, action, body, **options):
    return api.call("POST", "queues", "/", queue, *action.split("/"), json=body, **options)


def user_who(api, **permission):
    api.put("users", "clerk", password="clerk", tags="management")
    api.put("permissions", "/", "clerk", configure="", **permission)
    return "clerk", "clerk"


def spring(exchange, key):
    return {"x-original-exchange": exchange, "x-original-routingKey": key}


def test_bad_input_is_refused_by_name_and_changes_nothing(broker, api):
    queue, other = broker.queue(SPENT), broker.queue()
    put(broker, queue, "parked", ["a"])
    one = list(ids(api, queue, "parked").values())
    for action, body, name in (
        ("discard", {"match": ""}, "match"),
        ("discard", {"match": None}, "match"),
        ("discard", {"match": 7}, "match"),
        ("discard", {"match": "a" * 20_000}, "match"),
        ("discard", {"ids": None}, "ids"),
        ("discard", {"ids": [], "match": "a"}, "ids"),
        ("discard", {"to": other}, "to"),
        ("move", {}, "to"),
        ("move", {"to": ""}, "to"),
        ("move", {"to": queue}, "to"),
        ("move", {"to": other, "ids": one, "payload": "x"}, "payload"),
        ("replay", {"payload": "x"}, "payload"),
        ("replay", {"match": "a", "payload": "x"}, "payload"),
        ("replay", {"ids": one, "payload_encoding": "string"}, "payload"),
        ("replay", {"ids": one, "payload": "!", "payload_encoding": "base64"}, "base64"),
        ("replay", {"ids": one, "payload": "x", "payload_encoding": "hex"}, "payload_encoding"),
    ):
        response = call(api, queue, f"parked/{action}", body)
        assert response.status_code == 400 and name in response.json()["reason"], (action, name)
    response = call(api, queue, "parked/move", {"to": "missing"})
    assert response.status_code == 404 and "missing" in response.text
    assert (
        api.call("GET", "queues", "/", queue, "messages", params={"match": ""}).status_code == 400
    )
    assert post(api, queue, "parked/discard", ids=[]) == (0, {})
    assert post(api, queue, "ready/discard", ids=one) == (0, {"unknown": 1})
    assert api.figures(queue) == (0, 0, 1)


def test_a_move_needs_to_read_and_write_here_and_to_write_there(broker, api):
    queue, target = broker.queue(name="here"), broker.queue(name="there")
    broker.send(queue)
    for read, write, status in (
        ("there", ".*", 401),
        (".*", "^there", 401),
        (".*", "^here", 401),
        ("^here", ".*", 200),
    ):
        assert broker.depth(target) == 0
        login = user_who(api, read=read, write=write)
        assert call(api, queue, "ready/move", {"to": target}, auth=login).status_code == status
    assert broker.depth(target) == 1


def test_an_exclusive_queue_keeps_its_ready_messages(broker, ch, api):
    queue = ch.queue_declare("", exclusive=True).method.queue
    broker.send(queue)
    assert call(api, queue, "ready/discard", {}).status_code == 400
    assert api.figures(queue) == (1, 0, 0)


def test_match_reads_numbers_and_nested_values(broker, api):
    queue = broker.queue()
    broker.send(queue, "number", {"order": 94711})
    broker.send(queue, "nested", {"lines": [{"sku": "A-4711"}]})
    broker.send(queue, "name", {"lines": {"4711": "no"}})
    broker.send(queue, "Ärger [x]")
    assert payloads(search(api, queue, "4711")) == ["number", "nested"]
    assert payloads(search(api, queue, "ÄRGER [X")) == ["Ärger [x]"]
    assert search(api, queue, "ärger") == search(api, queue, "{x}") == []


@pytest.mark.parametrize("delivery_mode", [1, 2])
def test_match_reads_all_of_a_large_body(broker, api, delivery_mode):
    queue, size = broker.queue(), 300_000
    places = [0, 5000, *range(65_528, 65_538), 131_060, size - 6]
    for at in places:
        body = ("." * at + "NeeDle").ljust(size if at != 5000 else 6000, ".")
        broker.send(queue, body, message_id=str(at), delivery_mode=delivery_mode)
    broker.send(queue, "." * size + "needl", delivery_mode=delivery_mode)
    if delivery_mode == 2:
        broker.restart()
    assert [int(item["message_id"]) for item in search(api, queue, "needle")] == places
    assert post(api, queue, "ready/discard", match="needle") == (len(places), {})
    assert broker.depth(queue) == 1


def test_actions_go_by_priority_and_by_due_time_also_with_ids(broker, api):
    queue, target = broker.queue({"x-max-priority": 2}), broker.queue({"x-max-length": 4})
    for priority in range(3):
        broker.send(queue, f"priority {priority}", priority=priority)
    for hours in (3, 1, 2):
        broker.send(queue, f"in {hours}", {DELAY: hours * HOUR})
    for state, outcome in (("ready", (3, {})), ("scheduled", (1, {"full": 2}))):
        chosen = sorted(ids(api, queue, state).values())
        assert post(api, queue, f"{state}/move", to=target, ids=chosen) == outcome
    assert bodies(broker.drain(target, 4)) == ["priority 2", "priority 1", "priority 0", "in 1"]


def test_an_unacknowledged_message_is_left_alone(broker, ch, api):
    queue = broker.queue()
    fill(broker, queue, ["taken", "waiting"])
    taken = ids(api, queue, "ready")["taken"]
    broker.take(queue, ch)
    assert post(api, queue, "ready/discard", ids=[taken]) == (0, {"unknown": 1})
    assert post(api, queue, "ready/discard") == (1, {})
    ch.close()
    assert bodies(broker.drain(queue, 1)) == ["taken"]


@pytest.mark.parametrize("overflow", ["drop-head", "reject-publish-dlx"])
def test_a_move_pushes_nothing_out(broker, api, overflow):
    queue = broker.queue()
    target, beyond = broker.dead_lettering({"x-max-length-bytes": 15, "x-overflow": overflow})
    fill(broker, queue, numbered(5))
    assert post(api, queue, "ready/move", to=target) == (3, {"full": 2})
    assert held(api, queue, "ready") == numbered(5)[3:] and broker.depth(beyond) == 0


@pytest.mark.parametrize("state", STATES)
def test_a_discard_forgets_the_dedupe_key_and_a_move_ignores_it(broker, api, state):
    queue, target = (broker.queue({**SPENT, "x-dedup-window": HOUR}) for _ in range(2))
    put(broker, queue, state, ["wrong"], message_id="order-1")
    assert post(api, queue, f"{state}/discard") == (1, {})
    put(broker, queue, state, ["corrected"], message_id="order-1")
    broker.send(target, "resident", message_id="order-1")
    assert post(api, queue, f"{state}/move", to=target) == (1, {})
    broker.send(queue, "duplicate", message_id="order-1")
    assert api.figures(queue) == (0, 0, 0)
    assert held(api, target, "ready") == ["corrected", "resident"]


def test_a_moved_message_loses_its_schedule_key_and_hidden_keys(broker, api):
    exchange, target = broker.delayed_exchange(), broker.queue()
    broker.publish(exchange, "key", "m", {"x-delay": HOUR, KEY: "k", "BCC": ["secret"], "a": 1})
    assert post(api, exchange, "scheduled/move", "exchanges", to=target) == (1, {})
    assert broker.take(target).headers.keys() == {"x-delay", "a"}
    assert api.call("DELETE", "exchanges", "/", exchange, "scheduled", "k").status_code == 404


@pytest.mark.parametrize("size", [10, 10_000, 3_000_000])
def test_a_body_survives_moves_between_durable_and_transient_queues(broker, api, size):
    first, last, body = broker.queue(), broker.queue(QUORUM), "0123456789" * (size // 10)
    broker.admin.queue_declare("transient")
    fill(broker, first, [body, body[::-1]])
    assert post(api, first, "ready/move", to="transient") == (2, {})
    assert post(api, "transient", "ready/move", to=last) == (2, {})
    broker.restart()
    assert bodies(broker.drain(last, 2)) == [body, body[::-1]] and broker.depth(first) == 0


@pytest.mark.parametrize(("before", "after"), [(10, 2_000_000), (100_000, 3), (5, 0)])
def test_an_edited_replay_from_a_delayed_exchange_has_a_body_of_any_size(
    broker, api, before, after
):
    exchange = broker.delayed_exchange("fanout")
    broker.publish(exchange, "", "o" * before, {"x-delay": 1, KEY: "k"})
    api.wait_parked(exchange, [("o" * before, "unroutable")], "exchanges")
    edit = {"payload": base64.b64encode(b"n" * after).decode(), "payload_encoding": "base64"}
    edit["ids"] = list(ids(api, exchange, "parked", "exchanges").values())
    assert post(api, exchange, "parked/replay", "exchanges", **edit) == (0, {"unroutable": 1})
    assert held(api, exchange, "parked", "exchanges") == ["o" * before]
    queues = [broker.queue(bind=(exchange, "")) for _ in range(2)]
    assert post(api, exchange, "parked/replay", "exchanges", **edit) == (1, {})
    broker.restart()
    assert [broker.take(queue).body for queue in queues] == ["n" * after] * 2


def test_a_spring_replay_reaches_all_of_its_queues_or_none(broker, api):
    exchange, errors = broker.exchange(), broker.queue()
    roomy = broker.queue({"x-dedup-window": HOUR}, (exchange, "k"))
    tight = broker.queue({"x-max-length": 1}, (exchange, "k"))
    broker.publish(exchange, "k", "resident", message_id="a")
    broker.send(errors, "failed", spring(exchange, "k"), message_id="a")
    assert post(api, errors, "dead-letters/replay") == (0, {"full": 1})
    assert bodies(broker.drain(roomy, 1) + broker.drain(tight, 1)) == ["resident"] * 2
    assert post(api, errors, "dead-letters/replay", match="FAIL") == (1, {})
    for queue in (roomy, tight):
        method = broker.take(queue).method
        assert (method.exchange, method.routing_key) == (exchange, "k")


def test_a_spring_replay_goes_only_where_its_user_may_publish(broker, api):
    errors, work = broker.queue(name="errors"), broker.queue()
    broker.admin.exchange_declare("inner", "fanout", internal=True)
    for exchange in (broker.exchange("topic", name="open"), broker.exchange(name="shut"), "inner"):
        broker.admin.queue_bind(work, exchange, "yes")
        broker.send(errors, exchange, spring(exchange, "yes"))
    broker.admin.queue_bind(work, "open", "#")
    broker.send(errors, "topic", spring("open", "no"))
    broker.send(errors, "long", spring("open", "yes" * 100))
    login = user_who(api, read=".*", write="^(errors|open|inner)$")
    api.put("topic-permissions", "/", "clerk", exchange="open", write="^yes", read=".*")
    answer = call(api, errors, "dead-letters/replay", {}, auth=login).json()
    assert answer == {"count": 1, "skipped": {"unroutable": 4}}
    assert held(api, work, "ready") == ["open"]


def test_a_dead_letter_goes_back_to_the_last_of_two_that_gave_it_up(broker, ch, api):
    dead = broker.queue()
    second = broker.queue(onward(dead) | SPENT)
    first = broker.queue(onward(second))
    broker.send(first, "m", spring("", first))
    broker.answer(first, ch, "drop")
    broker.answer(second, ch, "nack")
    assert post(api, dead, "dead-letters/replay") == (1, {})
    assert [broker.depth(queue) for queue in (first, second)] == [0, 1]


def test_the_summary_counts_by_reason_and_first_line(broker, api):
    queue = broker.queue({**SPENT, "x-on-reject": "park"})
    for count, error in ((1, "Timeout\r\nat a"), (2, "Timeout\nat b"), (4, "Bad")):
        give_up(broker, queue, numbered(count), headers={"x-last-error": error})
    give_up(broker, queue, numbered(2), requeue=False, headers={"x-last-error": "Bad"})
    give_up(broker, queue, numbered(1))
    assert api.get("queues", "/", queue, "parked", "summary")["items"] == [
        {"reason": "delivery_limit", "error": "Bad", "count": 4},
        {"reason": "delivery_limit", "error": "Timeout", "count": 3},
        {"reason": "rejected", "error": "Bad", "count": 2},
        {"reason": "delivery_limit", "error": None, "count": 1},
    ]
    assert [item["last_error"] for item in search(api, queue, "AT A", "parked")] == [
        "Timeout\r\nat a"
    ]


def test_the_error_of_a_message_that_was_requeued_in_place_is_found_and_moves_too(broker, ch, api):
    queue, target = broker.queue(), broker.queue()
    fill(broker, queue, ["failing", "fine"])
    message = broker.take(queue, ch)
    publish(ch, "amq.waybill.failure", str(message.method.delivery_tag), "Timeout")
    settle(ch, message, "nack")
    assert [item["last_error"] for item in search(api, queue, "timeout")] == ["Timeout"]
    assert post(api, queue, "ready/move", to=target, match="timeout") == (1, {})
    assert broker.take(target).headers == {"x-last-error": "Timeout"}


@pytest.mark.parametrize("action", ["discard", "move"])
@pytest.mark.parametrize("state", STATES)
def test_a_key_goes_on_once_its_first_message_is_taken_away(broker, ch, api, state, action):
    rule = {"x-retry-schedule": "1h"} if state == "scheduled" else SPENT
    queue = broker.queue({"x-group-by": "routing_key", **TRACKED, **rule})
    fill(broker, queue, ["first", "second"], message_id="m")
    if state != "ready":
        broker.answer(queue, ch, "nack")
    to = {"to": broker.queue()} if action == "move" else {}
    assert post(api, queue, f"{state}/{action}", match="first", **to) == (1, {})
    assert broker.take(queue, ch).body == "second"
    assert copies(api, "m") == [(queue, "unacked")]


def test_copies_follow_moves_purges_and_restarts(broker, ch, api):
    queue, target = broker.queue(TRACKED, name="a"), broker.queue(TRACKED, name="b")
    exchange = broker.exchange("x-delayed-message", {"x-delayed-type": "fanout", **TRACKED}, "x")
    broker.publish(exchange, "", "m", {"x-delay": HOUR}, message_id="m")
    fill(broker, queue, numbered(3), message_id="m")
    broker.take(queue, ch)
    assert post(api, queue, "ready/move", to=target, match="m0001") == (1, {})
    api.trace("m", "moved", "published")
    broker.admin.queue_purge(queue)
    assert copies(api, "m") == [("a", "unacked"), ("b", "ready"), ("x", "scheduled")]
    broker.send(queue, "transient", message_id="m", delivery_mode=1)
    assert post(api, exchange, "scheduled/release", "exchanges") == (1, {})
    for how in ("SIGKILL", "SIGTERM"):
        broker.restart(how)
        assert copies(api, "m") == [("a", "ready"), ("b", "ready"), ("x", "parked")]
    assert copies(api, "m", auth=user_who(api, read="^b$", write="")) == [("b", "ready")]
    broker.admin.queue_delete(target)
    assert post(api, queue, "ready/discard") == (1, {})
    assert copies(api, "m") == [("x", "parked")]


def test_copies_outlast_their_events_and_begin_with_the_policy(broker, api):
    queue = broker.queue()
    broker.send(queue, message_id="before")
    api.policy(queue, {"track": 50})
    broker.send(queue, message_id="after")
    eventually(lambda: api.get("trace", "/", "after")["events"], [])
    assert [copies(api, name) for name in ("before", "after")] == [[], [(queue, "ready")]]
