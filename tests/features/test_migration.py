"""What `waybill migrate` leaves and says, and that no timer restarts where it has only AMQP."""

import functools

import pytest

from features.clock import recurring
from features.kit import DELAY, HOUR, Api, bodies, now, payloads

pytestmark = pytest.mark.http

ONWARD = {"x-dead-letter-exchange": "amq.fanout"}


@pytest.fixture
def migrate_ready(target, migrate):
    """As a user from whom the target takes no handover, as if it were any other broker."""
    rights = {"configure": ".*", "write": r"^(?!amq\.waybill)", "read": ".*"}
    Api(target.server).put("users", "plain", password="guest", tags="")
    Api(target.server).put("permissions", "/", "plain", **rights)
    return functools.partial(migrate, target_user="plain")


def schedule(broker, queue):
    broker.send(queue, headers={DELAY: HOUR})
    return f"queue '{queue}': 1 scheduled"


def recur(broker, queue):
    broker.send(queue, headers=recurring("@yearly"))
    return "recurring messages are not carried"


def park(broker, queue):
    broker.send(queue)
    broker.answer(queue, broker.channel(), "nack")
    return f"queue '{queue}': 1 parked"


def leave_unacked(broker, queue):
    broker.send(queue)
    broker.take(queue, broker.channel())
    return f"queue '{queue}': 1 unacknowledged"


def delay_in_exchange(broker, queue):
    broker.publish(broker.delayed_exchange(name="later"), queue, headers={"x-delay": HOUR})
    return "exchange 'later': 1 scheduled"


def fill_other(name, **options):
    def fill(broker, _queue):
        made = broker.admin.queue_declare(name, **options).method.queue
        broker.send(made)
        return f"queue '{made}': 1 ready"

    return fill


LEFT = {
    "scheduled": schedule,
    "recurring": recur,
    "parked": park,
    "unacked": leave_unacked,
    "delayed exchange": delay_in_exchange,
    "exclusive": fill_other("mine", exclusive=True),
    "auto-delete": fill_other("fleeting", auto_delete=True),
    "server-named": fill_other(""),
}


@pytest.mark.parametrize("state", LEFT)
def test_it_fails_and_says_where_a_message_is_left(
    broker, api, target, queue_in_both, migrate_ready, state
):
    queue = queue_in_both({"x-delivery-limit": 0})
    said = LEFT[state](broker, queue)
    before = [api.peek(queue, kept) for kept in ("scheduled", "parked")]
    broker.send(queue, "ready")
    rows, notes = migrate_ready(status=1)
    assert said in notes
    assert sum(row["left"] for row in rows.values()) == 1
    assert bodies(target.drain(queue, 1)) == ["ready"]
    assert [api.peek(queue, kept) for kept in ("scheduled", "parked")] == before


@pytest.mark.parametrize("state", ["unacked", "exclusive", "auto-delete", "server-named"])
def test_a_handover_leaves_what_a_client_has_or_the_target_lacks(
    broker, queue_in_both, migrate, state
):
    said = LEFT[state](broker, queue_in_both())
    assert said in migrate(status=1)[1]


def test_naming_a_queue_succeeds_only_with_the_last_one(broker, queue_in_both, migrate):
    first, second = queue_in_both(), queue_in_both()
    for queue in (first, second):
        broker.send(queue)
    assert f"queue '{second}': 1 ready" in migrate(first, status=1)[1]
    assert migrate(second, status=0) == (
        {second: {"queue": second, "moved": 1, "left": 0, "ttl_restarted": 0}},
        "",
    )


def test_without_the_sources_api_nothing_is_moved(server, broker, target, queue_in_both, waybill):
    broker.send(queue := queue_in_both())
    ends = ["--from", server.amqp_url, "--to", target.server.amqp_url]
    refused = server.api_url.replace("guest@", "wrong@")
    assert "--from-api" in waybill("migrate", *ends, "--from-api", refused, queue, status=1).stderr
    assert broker.depth(queue) == 1


def test_what_will_expire_into_a_dead_letter_exchange_stays(
    broker, api, target, queue_in_both, migrate_ready
):
    by_argument, by_policy = queue_in_both(ONWARD | {"x-message-ttl": HOUR}), queue_in_both(ONWARD)
    api.policy(by_policy, {"message-ttl": HOUR})
    mixed = queue_in_both(ONWARD)
    for queue in (by_argument, by_policy):
        broker.send(queue)
    for body in "aBCDEfGh":
        broker.send(mixed, body, expiration=str(HOUR) if body.isupper() else None)
    rows, notes = migrate_ready("--window", 2, status=1)
    assert [(row["moved"], row["left"]) for row in rows.values()] == [(0, 1), (0, 1), (3, 5)]
    assert notes.count("dead-letter exchange") == 3
    assert bodies(target.drain(mixed, 3)) == list("afh")
    assert payloads(api.peek(mixed, "ready")) == list("BCDEG")


@pytest.mark.parametrize("by_queue", [True, False])
def test_another_ttl_goes_on_from_where_it_was(
    broker, target, queue_in_both, migrate_ready, by_queue
):
    queue = queue_in_both({"x-message-ttl": HOUR} if by_queue else None)
    sent = broker.send(queue, expiration=None if by_queue else str(HOUR))
    broker.admin.connection.sleep(0.2)
    assert migrate_ready()[0][queue]["ttl_restarted"] == 0
    (item,) = Api(target.server).peek(queue, "ready")
    assert HOUR - (now() - sent) <= int(item["properties"]["expiration"]) <= HOUR - 190
    assert not item["properties"].get("headers")


@pytest.fixture(params=["migrate", "migrate_ready"])
def either_way(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("overflow", ["drop-head", "reject-publish-dlx"])
def test_what_does_not_fit_the_target_stays(broker, target, either_way, overflow):
    queue = broker.queue()
    target.queue(ONWARD | {"x-max-length": 3, "x-overflow": overflow}, name=queue)
    target.send(queue, "there")
    for body in "abcd":
        broker.send(queue, body)
    assert f"queue '{queue}': 2 ready" in either_way(status=1)[1]
    assert Api(target.server).figures(queue) == (3, 0, 0)
    assert bodies(target.drain(queue, 3) + broker.drain(queue, 2)) == ["there", *"abcd"]


def test_the_targets_dedupe_drops_nothing_that_is_moved_and_learns_its_keys(
    broker, target, either_way
):
    queue = target.queue({"x-dedup-window": HOUR}, name=broker.queue())
    for body in "abc":
        broker.send(queue, body, message_id="same")
    either_way()
    target.send(queue, "resent", message_id="same")
    assert bodies(target.drain(queue, 3)) == list("abc")


def test_looking_at_a_timer_spends_none_of_its_attempts(broker, api, queue_in_both, migrate_ready):
    queue = queue_in_both(ONWARD | {"x-delivery-limit": 0})
    broker.send(queue, expiration=str(HOUR))
    for _ in range(2):
        migrate_ready(status=1)
    assert api.figures(queue) == (1, 0, 0)


def test_another_brokers_api_is_refused(server, broker, target, waybill):
    broker.send(broker.queue())
    ends = ["--from", server.amqp_url, "--to", target.server.amqp_url]
    done = waybill("migrate", *ends, "--from-api", target.server.api_url, status=1)
    assert "another broker's" in done.stderr
