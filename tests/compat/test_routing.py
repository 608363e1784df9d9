"""Which queues a message reaches."""

import pytest

from compat.kit import bodies

TOPIC_KEYS = ["", "a", "b", "a.b", "a.c", "a.b.c", "a.x.y.c"]
HEADER_SETS = {
    "both": {"kind": "sms", "zone": 1, "extra": True},
    "one": {"kind": "sms", "zone": 2},
    "neither": {"kind": "mail"},
    "bare": None,
}


def test_direct_matches_the_exact_key_only(broker):
    exchange = broker.exchange("direct")
    queue = broker.queue(bind=(exchange, "a.*"))
    for key in ["a.b", "A.*", "a.*", ""]:
        broker.publish(exchange, key, key)
    (message,) = broker.drain(queue, 1)
    assert (message.method.exchange, message.method.routing_key) == (exchange, "a.*")


def test_fanout_copies_to_every_queue_whatever_the_key(broker):
    exchange = broker.exchange("fanout")
    queues = [broker.queue(bind=(exchange, key)) for key in ["a", "b", ""]]
    broker.publish(exchange, "unrelated")
    assert [broker.depth(queue) for queue in queues] == [1, 1, 1]


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("#", TOPIC_KEYS),
        ("*", ["a", "b"]),
        ("a.*", ["a.b", "a.c"]),
        ("a.#", ["a", "a.b", "a.c", "a.b.c", "a.x.y.c"]),
        ("a.#.c", ["a.c", "a.b.c", "a.x.y.c"]),
        ("*.b.#", ["a.b", "a.b.c"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "matches",
)
def test_topic_pattern(broker, pattern, matches):
    exchange = broker.exchange("topic")
    queue = broker.queue(bind=(exchange, pattern))
    for key in TOPIC_KEYS:
        broker.publish(exchange, key, key)
    assert bodies(broker.drain(queue, len(matches))) == matches


@pytest.mark.parametrize(
    ("mode", "matches"),
    [({}, ["both"]), ({"x-match": "all"}, ["both"]), ({"x-match": "any"}, ["both", "one"])],
    ids=["default", "all", "any"],
)
def test_headers_match(broker, mode, matches):
    exchange = broker.exchange("headers")
    queue = broker.queue(bind=(exchange, "ignored", {"kind": "sms", "zone": 1, **mode}))
    for label, headers in HEADER_SETS.items():
        broker.publish(exchange, "", label, headers=headers)
    assert bodies(broker.drain(queue, len(matches))) == matches


def test_overlapping_bindings_deliver_one_copy(broker, ch):
    exchange = broker.exchange("topic")
    queue = broker.queue(bind=(exchange, "a.*"))
    ch.queue_bind(queue, exchange, "#")
    broker.publish(exchange, "a.b")
    assert broker.depth(queue) == 1


def test_one_unbind_undoes_a_repeated_bind(broker, ch):
    exchange = broker.exchange()
    queue = broker.queue(bind=(exchange, "k"))
    ch.queue_bind(queue, exchange, "k")
    ch.queue_unbind(queue, exchange, "k")
    broker.publish(exchange, "k")
    assert broker.depth(queue) == 0


def test_exchange_to_exchange_binding_routes_until_unbound(broker, ch):
    front, back = broker.exchange("topic"), broker.exchange("direct", internal=True)
    queue = broker.queue(bind=(back, "a.b"))
    ch.exchange_bind(back, front, "a.*")
    broker.publish(front, "a.b", "routed")
    broker.publish(front, "a.c", "stops at the second exchange")
    ch.exchange_unbind(back, front, "a.*")
    broker.publish(front, "a.b", "too late")
    (message,) = broker.drain(queue, 1)
    assert (message.body, message.method.exchange) == (b"routed", front)


def test_alternate_exchange_takes_only_unroutable_messages(broker):
    alternate = broker.exchange("fanout")
    exchange = broker.exchange(arguments={"alternate-exchange": alternate})
    main, spare = broker.queue(bind=(exchange, "known")), broker.queue(bind=(alternate, ""))
    publisher = broker.channel(confirm=True)
    for key in ["known", "unknown"]:
        publisher.basic_publish(exchange, key, key, mandatory=True)
    assert bodies(broker.drain(main, 1)) == ["known"]
    (message,) = broker.drain(spare, 1)
    assert (message.method.exchange, message.method.routing_key) == (exchange, "unknown")


def test_cc_and_bcc_add_routes_and_bcc_is_hidden(broker):
    exchange = broker.exchange()
    queues = [broker.queue(bind=(exchange, key)) for key in ["to", "cc", "bcc"]]
    broker.publish(exchange, "to", headers={"CC": ["cc", "to"], "BCC": ["bcc"]})
    for queue in queues:
        (message,) = broker.drain(queue, 1)
        assert message.method.routing_key == "to"
        assert message.props.headers == {"CC": ["cc", "to"]}
