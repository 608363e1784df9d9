"""Finding messages, acting on them, and a trace's copies."""

import base64

import pytest

from features.actions import SPENT, copies, fill, give_up, held, ids, onward, post, search
from features.kit import DELAY, HOUR, bodies, payloads

pytestmark = pytest.mark.http

STATES = ("ready", "scheduled", "parked")
TEXTS = ["apple", "banana", "cherry", "mango"]


@pytest.fixture
def command(broker, waybill):
    """Runs a command on this broker, which must exit with `status`, and returns its output."""
    return lambda *words, **options: (
        waybill(*words, "--api", broker.server.api_url, **options).stdout
    )


def stocked(broker):
    """A queue that holds each of TEXTS in each state."""
    queue = broker.queue(SPENT)
    give_up(broker, queue, TEXTS)
    fill(broker, queue, TEXTS, {DELAY: HOUR})
    fill(broker, queue, TEXTS)
    return queue


def others_untouched(api, queue, state):
    return all(held(api, queue, other) == TEXTS for other in STATES if other != state)


def test_match_looks_in_the_id_key_header_values_and_payload_in_any_case(broker, api):
    exchange = broker.exchange("fanout")
    queue = broker.queue(bind=(exchange, ""))
    broker.publish(exchange, "key", "by id", message_id="order-ACME-1")
    broker.publish(exchange, "key", "nothing", {"acme": "only the name"}, message_id="order-2")
    broker.publish(exchange, "eu.acme.paid", "by key")
    broker.publish(exchange, "key", "by header", {"customer": "Acme Ltd"})
    broker.publish(exchange, "key", "for aCmE")
    for text in ("acme", "ACME"):
        assert payloads(search(api, queue, text)) == ["by id", "by key", "by header", "for aCmE"]
    assert search(api, queue, "absent") == []
    assert not any(message.method.redelivered for message in broker.drain(queue, 5))


def test_match_pages_through_each_state(broker, api):
    queue = stocked(broker)
    for state in STATES:
        assert sorted(payloads(search(api, queue, "an", state, limit=1))) == ["banana", "mango"]


@pytest.mark.parametrize("state", STATES)
def test_discard_takes_ids_a_match_or_all_from_one_state(broker, api, state):
    queue, action = stocked(broker), f"{state}/discard"
    apple = ids(api, queue, state)["apple"]
    assert post(api, queue, action, ids=[apple]) == (1, {})
    assert post(api, queue, action, ids=[apple]) == (0, {"unknown": 1})
    assert post(api, queue, action, match="AN") == (2, {})
    assert held(api, queue, state) == ["cherry"]
    assert post(api, queue, action) == (1, {})
    broker.restart()
    assert held(api, queue, state) == [] and others_untouched(api, queue, state)


@pytest.mark.parametrize("state", STATES)
def test_move_takes_ids_a_match_or_all_and_they_arrive_ready(broker, api, state):
    queue, target, action = stocked(broker), broker.queue(), f"{state}/move"
    assert post(api, queue, action, to=target, ids=[ids(api, queue, state)["cherry"]]) == (1, {})
    assert post(api, queue, action, to=target, match="an") == (2, {})
    assert held(api, queue, state) == ["apple"]
    assert post(api, queue, action, to=target) == (1, {})
    broker.restart()
    assert held(api, queue, state) == [] and others_untouched(api, queue, state)
    assert bodies(broker.drain(target, 4)) == ["cherry", "banana", "mango", "apple"]


def test_a_moved_message_keeps_its_properties_and_has_a_fresh_count(broker, ch, api):
    queue, target = (broker.queue({"x-delivery-limit": 1}) for _ in range(2))
    broker.send(queue, "order", {"mine": "kept"}, message_id="a")
    for _ in range(2):
        broker.answer(queue, ch, "nack")
    assert post(api, queue, "parked/move", to=target) == (1, {})
    broker.answer(target, ch, "nack")
    message = broker.take(target)
    assert (message.count, message.props.message_id, message.headers["mine"]) == (1, "a", "kept")


def test_what_does_not_fit_is_skipped_as_full_and_stays(broker, api):
    queue, target = stocked(broker), broker.queue({"x-max-length": 3})
    broker.send(target, "resident")
    assert post(api, queue, "parked/move", to=target) == (2, {"full": 2})
    assert sorted(held(api, target, "ready") + held(api, queue, "parked")) == [*TEXTS, "resident"]


def test_release_makes_delayed_and_retrying_messages_ready_now(broker, ch, api):
    queue = broker.queue({"x-retry-schedule": "1h"})
    broker.send(queue, "retrying")
    broker.answer(queue, ch, "nack")
    fill(broker, queue, ["chosen", "later"], {DELAY: HOUR})
    chosen = ids(api, queue, "scheduled")["chosen"]
    assert post(api, queue, "scheduled/release", ids=[chosen]) == (1, {})
    assert bodies(broker.drain(queue, 1)) == ["chosen"]
    assert post(api, queue, "scheduled/release") == (2, {})
    assert sorted(bodies(broker.drain(queue, 2))) == ["later", "retrying"]
    assert api.figures(queue) == (0, 0, 0)


def test_a_delayed_exchange_has_match_release_move_and_discard(broker, api):
    exchange, spare = broker.delayed_exchange(), broker.queue()
    bound = broker.queue(bind=(exchange, "key"))
    fill(broker, "key", TEXTS, {"x-delay": HOUR}, exchange)
    assert payloads(search(api, exchange, "cherry", "scheduled", "exchanges")) == ["cherry"]
    assert post(api, exchange, "scheduled/release", "exchanges", match="cherry") == (1, {})
    assert post(api, exchange, "scheduled/move", "exchanges", match="apple", to=spare) == (1, {})
    assert post(api, exchange, "scheduled/discard", "exchanges") == (2, {})
    assert bodies(broker.drain(bound, 1) + broker.drain(spare, 1)) == ["cherry", "apple"]
    assert held(api, exchange, "scheduled", "exchanges") == []


def test_a_replay_takes_a_match_and_may_replace_one_body(broker, api):
    queue = broker.queue(SPENT)
    give_up(broker, queue, TEXTS, message_id="kept")
    parked = ids(api, queue, "parked")
    assert post(api, queue, "parked/replay", match="an") == (2, {})
    assert sorted(bodies(broker.drain(queue, 2))) == ["banana", "mango"]
    several = {"ids": [parked["apple"], parked["cherry"]], "payload": "x"}
    several["payload_encoding"] = "string"
    response = api.call("POST", "queues", "/", queue, "parked", "replay", json=several)
    assert response.status_code == 400
    for name, payload, encoding in (
        ("apple", "corrected", "string"),
        ("cherry", base64.b64encode(b"corrected").decode(), "base64"),
    ):
        edit = {"ids": [parked[name]], "payload": payload, "payload_encoding": encoding}
        assert post(api, queue, "parked/replay", **edit) == (1, {})
    broker.restart()
    replayed = [(message.body, message.props.message_id) for message in broker.drain(queue, 2)]
    assert replayed == [("corrected", "kept")] * 2


def test_a_dead_letter_goes_back_to_the_queue_that_gave_it_up(broker, ch, api):
    dead = broker.queue()
    wait = broker.queue(onward(dead))
    work = broker.queue(onward(wait))
    broker.send(work, "rejected")
    broker.answer(work, ch, "drop")
    broker.send(wait, "only expired")
    api.policy(wait, {"message-ttl": 1})
    broker.wait_depth(dead, 2)
    api.policy(wait, {"message-ttl": HOUR})
    assert api.act(dead, "dead-letters/replay") == 2
    assert [held(api, queue, "ready") for queue in (work, wait)] == [["rejected"], ["only expired"]]


def test_springs_headers_route_a_dead_letter_and_the_rest_is_skipped(broker, api):
    exchange, errors = broker.exchange(), broker.queue()
    work = broker.queue(bind=(exchange, "paid"))
    for key in ("paid", "unbound"):
        broker.send(errors, key, {"x-original-exchange": exchange, "x-original-routingKey": key})
    broker.send(errors, "stranger")
    outcome = post(api, errors, "dead-letters/replay")
    assert outcome == (1, {"unroutable": 1, "not_dead_letter": 1})
    assert bodies(broker.drain(work, 1)) == ["paid"]
    assert bodies(broker.drain(errors, 2)) == ["unbound", "stranger"]


def test_the_commands_match_and_release(command, broker, api):
    queue = stocked(broker)
    shown = command("peek", queue, "--state", "parked", "--match", "CHER")
    assert "cherry" in shown and "apple" not in shown, shown
    command("release", queue)
    assert api.figures(queue) == (8, 0, 4)
    command("move", "--help")


def test_a_command_exits_with_1_if_it_skipped_any(command, broker, api):
    queue = broker.queue({**SPENT, "x-max-length": 2})
    give_up(broker, queue, TEXTS, batch=2)
    apple = ids(api, queue, "parked")["apple"]
    command("discard", queue, apple)
    command("replay", queue, status=1)
    command("discard", queue, apple, status=1)
    assert api.figures(queue) == (2, 0, 1)


def test_the_commands_move_discard_count_and_edit(command, broker, api):
    queue, target = stocked(broker), broker.queue()
    assert command("parked", queue).split()[3:5] == ["4", "delivery_limit"]
    assert command("move", queue, "--to", target, "--match", "an") == "Moved 2 messages.\n"
    command("move", queue, "--to", target, "--state", "scheduled", "--match", "apple")
    command("discard", queue, "--state", "ready")
    command("replay", queue, ids(api, queue, "parked")["apple"], "--payload-file", "-", input="new")
    assert held(api, queue, "ready") == ["new"]
    assert held(api, target, "ready") == ["apple", "banana", "mango"]
    command("discard", queue, "--match", "", status=2)
    command("discard", queue, 1, "--match", "a", status=2)
    command("move", queue, "--to", "missing", status=3)
    assert api.figures(queue) == (1, 3, 1)


def test_a_trace_lists_each_traced_copy_with_its_state_and_id(broker, ch, api):
    exchange, tracked = broker.exchange("fanout"), {"x-track": HOUR}
    rules = {"parked": SPENT, "ready": {}, "scheduled": {"x-retry-schedule": "1h"}, "unacked": {}}
    for name, rule in {**rules, "done": {}}.items():
        broker.queue(tracked | rule, bind=(exchange, ""), name=name)
    broker.queue(bind=(exchange, ""), name="untraced")
    broker.publish(exchange, "", message_id="a")
    broker.take("unacked", ch)
    for queue, how in (("parked", "nack"), ("scheduled", "nack"), ("done", "ack")):
        broker.answer(queue, ch, how)
    assert copies(api, "a") == [(name, name) for name in rules]
    for copy in api.get("trace", "/", "a")["copies"]:
        if copy["state"] != "unacked":
            assert copy["id"] == api.peek(copy["queue"], copy["state"])[0]["id"]
