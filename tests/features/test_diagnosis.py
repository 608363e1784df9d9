"""What the HTTP API tells of dead ends, causes and the topology."""

import pytest

from features.actions import SPENT, give_up, held

pytestmark = pytest.mark.http

DLX, DLK = "x-dead-letter-exchange", "x-dead-letter-routing-key"


def dead_end(api, queue):
    return api.get("queues", "/", queue, explain="true").get("dead_end", {}).get("cause")


def test_a_dead_end_is_sought_through_bound_and_alternate_exchanges(broker, api):
    last = broker.exchange()
    broker.queue(bind=(last, "known"))
    first = broker.exchange(arguments={"alternate-exchange": (middle := broker.exchange("fanout"))})
    queues = {key: broker.queue({DLX: first, DLK: key}) for key in ("known", "other")}
    assert [dead_end(api, queue) for queue in queues.values()] == ["no_binding"] * 2
    broker.admin.exchange_bind(last, middle)
    broker.admin.exchange_bind(middle, last, "other")
    assert [dead_end(api, queue) for queue in queues.values()] == [None, "no_route"]


def test_nothing_is_flagged_that_depends_on_the_message_or_waits_on_its_way(broker, api):
    later, by_headers = broker.delayed_exchange(), broker.exchange("headers")
    narrow = broker.exchange()
    broker.queue(bind=(narrow, "k"))
    queues = [
        broker.queue({DLX: later}, (later, "retry")),
        broker.queue({DLX: by_headers}, (by_headers, "")),
        broker.queue({DLX: narrow}, ("amq.fanout", "")),
    ]
    assert [dead_end(api, queue) for queue in queues] == [None] * 3


def test_the_topology_is_bounded_puts_faults_first_and_finds_what_feeds_a_queue(broker, api):
    morgue = broker.queue(name="morgue")
    for number in range(100):
        broker.queue(bind=("amq.fanout", ""), name=f"a{number}")
    broker.queue({DLX: "", DLK: morgue}, ("amq.direct", "k"), "feeder")
    broker.queue({DLX: "gone"}, name="zombie")
    whole = api.get("topology")
    assert (whole["total"], whole["dead_ends"], len(whole["nodes"])) == (105, 1, 60)
    assert whole["nodes"][0]["name"] == "zombie"

    part = api.get("topology", "/", name="MORG")
    assert [(edge["from"]["name"], edge["type"], edge["to"]["name"]) for edge in part["edges"]] == [
        ("feeder", "dead-letter", "morgue"),
        ("amq.direct", "binding", "feeder"),
    ]


@pytest.mark.parametrize(
    "choice",
    [
        {"reason": None},
        {"reason": ""},
        {"reason": "tired"},
        {"error": None},
        {"group": ""},
        {"failed": False},
        {"failed": None},
        {"ids": [1], "reason": "rejected"},
    ],
)
def test_a_choice_that_cannot_be_read_never_widens_to_all(broker, api, choice):
    queue = broker.queue(SPENT)
    give_up(broker, queue, ["kept"])
    answer = api.call("POST", "queues", "/", queue, "parked", "discard", json=choice)
    assert answer.status_code == 400
    assert next(iter(choice)) in answer.json()["reason"]
    assert held(api, queue, "parked") == ["kept"]


def test_a_key_chooses_nothing_in_a_queue_without_groups(broker, api):
    queue = broker.queue(SPENT)
    give_up(broker, queue, ["kept"])
    assert api.act(queue, "parked/discard", group=queue) == 0
    assert api.act(queue, "parked/discard", reason="delivery_limit", match="KEPT") == 1
