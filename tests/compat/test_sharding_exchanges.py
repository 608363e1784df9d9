"""The exchanges that give each message to one of their queues."""

import pytest

from compat.kit import channel_error

HASH = "x-consistent-hash"
KEYS = [f"key-{n}" for n in range(120)]


def shards(broker, kind, keys, **flags):
    exchange = broker.exchange(kind, **flags)
    return exchange, [broker.queue(bind=(exchange, key)) for key in keys]


def spread(broker, queues, publish, keys=KEYS):
    """Publishes each key as a body, and returns the bodies that each queue got."""
    for key in keys:
        publish(key)
    got = [[m.body.decode() for m in broker.drain(queue, broker.depth(queue))] for queue in queues]
    assert sorted(body for bodies in got for body in bodies) == sorted(keys)
    return [set(bodies) for bodies in got]


def by_routing_key(broker, exchange):
    return lambda key: broker.publish(exchange, key, key)


@pytest.mark.parametrize("kind", [HASH, "x-modulus-hash"])
def test_a_key_always_reaches_the_same_one_queue(broker, kind):
    exchange, queues = shards(broker, kind, "111")
    first = spread(broker, queues, by_routing_key(broker, exchange))
    assert min(map(len, first)) > 15
    assert spread(broker, queues, by_routing_key(broker, exchange)) == first


def test_the_binding_key_is_a_weight(broker):
    exchange, queues = shards(broker, HASH, ["1", "9"])
    light, heavy = spread(broker, queues, by_routing_key(broker, exchange))
    assert 0 < len(light) < len(heavy) / 3


def test_a_new_queue_takes_keys_from_the_rest_and_no_others_move(broker):
    exchange, queues = shards(broker, HASH, "121")
    before = spread(broker, queues, by_routing_key(broker, exchange))
    added = broker.queue(bind=(exchange, "2"))
    *after, taken = spread(broker, [*queues, added], by_routing_key(broker, exchange))
    assert taken
    assert after == [keys - taken for keys in before]
    broker.admin.queue_delete(added)
    assert spread(broker, queues, by_routing_key(broker, exchange)) == before


@pytest.mark.parametrize(
    ("arguments", "properties"),
    [
        ({"hash-header": "tenant"}, lambda key: {"headers": {"tenant": key}}),
        ({"hash-property": "message_id"}, lambda key: {"message_id": key}),
        ({"hash-property": "correlation_id"}, lambda key: {"correlation_id": key}),
        ({"hash-property": "timestamp"}, lambda key: {"timestamp": 1 + KEYS.index(key)}),
    ],
)
def test_a_header_or_a_property_may_be_hashed_instead(broker, arguments, properties):
    exchange, queues = shards(broker, HASH, "11", arguments=arguments)
    rounds = [
        spread(broker, queues, lambda k, to=to: broker.publish(exchange, to, k, **properties(k)))
        for to in ("one", "another")
    ]
    assert rounds[0] == rounds[1] and all(rounds[0])
    without = spread(broker, queues, by_routing_key(broker, exchange), KEYS[:10])
    assert sorted(map(len, without)) == [0, 10]


@pytest.mark.parametrize(
    "arguments", [{"hash-header": "a", "hash-property": "message_id"}, {"hash-property": "app_id"}]
)
def test_a_bad_choice_of_what_to_hash_is_refused(broker, arguments):
    with channel_error(406, "PRECONDITION_FAILED"):
        broker.channel().exchange_declare(broker.exchange_name(), HASH, arguments=arguments)


@pytest.mark.parametrize(
    ("kind", "key", "text"),
    [
        (HASH, "heavy", "The binding key must be an integer"),
        (HASH, "1.5", "The binding key must be an integer"),
        (HASH, "0", "The binding key must be greater than 0"),
        (HASH, "-1", "The binding key must be greater than 0"),
        ("x-local-random", "k", "Non empty binding 'k' key not permitted"),
    ],
)
def test_a_bad_binding_key_is_refused(broker, kind, key, text):
    with channel_error(406, f"PRECONDITION_FAILED - {text}"):
        broker.channel().queue_bind(broker.queue(), broker.exchange(kind), key)


def test_a_modulus_exchange_counts_each_binding(broker):
    exchange, queues = shards(broker, "x-modulus-hash", "aa")
    for key in "bcdefgh":
        broker.admin.queue_bind(queues[1], exchange, key)
    light, heavy = spread(broker, queues, by_routing_key(broker, exchange))
    assert 0 < len(light) < len(heavy) / 3


@pytest.mark.parametrize("kind", ["x-random", "x-local-random"])
def test_a_random_exchange_spreads_one_key(broker, kind):
    exchange = broker.exchange(kind)
    queues = [broker.queue(), broker.queue()]
    for queue in queues:
        broker.admin.queue_bind(queue, exchange, "")
    got = spread(broker, queues, lambda body: broker.publish(exchange, "k", body))
    assert min(map(len, got)) > 25


def test_only_a_queue_binds_to_a_local_random_exchange(broker):
    with channel_error(406, "PRECONDITION_FAILED"):
        broker.channel().exchange_bind(broker.exchange(), broker.exchange("x-local-random"), "")


def test_the_overview_lists_the_types(api):
    listed = {kind["name"] for kind in api.get("overview")["exchange_types"]}
    assert listed >= {HASH, "x-modulus-hash", "x-random", "x-local-random"}
