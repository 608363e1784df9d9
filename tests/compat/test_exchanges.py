"""Declaring and deleting exchanges."""

import pytest

from compat.kit import VHOST, channel_error, unique
from support.waiting import eventually, sync


def test_standard_exchanges_are_predeclared(broker):
    names = ["amq.direct", "amq.fanout", "amq.topic", "amq.headers", "amq.match"]
    assert [name for name in names if not broker.exists("exchange", name)] == []


def test_identical_redeclare_keeps_bindings(broker, ch):
    exchange = broker.exchange()
    queue = broker.queue(bind=(exchange, "k"))
    ch.exchange_declare(exchange, "direct", durable=True)
    broker.publish(exchange, "k")
    assert broker.depth(queue) == 1


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("type", {"exchange_type": "topic"}),
        ("durable", {"durable": False}),
        ("auto_delete", {"auto_delete": True}),
        ("alternate-exchange", {"arguments": {"alternate-exchange": "other"}}),
    ],
)
def test_redeclare_with_a_difference_is_406(broker, ch, field, change):
    exchange = broker.exchange()
    text = f"inequivalent arg '{field}' for exchange '{exchange}' in vhost '{VHOST}': received"
    with channel_error(406, f"PRECONDITION_FAILED - {text}"):
        ch.exchange_declare(exchange, **{"exchange_type": "direct", "durable": True, **change})


def test_passive_declare_of_a_missing_exchange_is_404(ch):
    name = unique("missing")
    with channel_error(404, f"NOT_FOUND - no exchange '{name}' in vhost '{VHOST}'"):
        ch.exchange_declare(name, passive=True)


def test_amq_prefix_is_reserved(ch):
    name = "amq." + unique("x")
    text = f"ACCESS_REFUSED - exchange name '{name}' contains reserved prefix 'amq.*'"
    with channel_error(403, text):
        ch.exchange_declare(name)


def test_default_exchange_cannot_be_bound(broker, ch):
    with channel_error(403, "ACCESS_REFUSED - operation not permitted on the default exchange"):
        ch.queue_bind(broker.queue(), "", "k")


def test_unknown_exchange_type_closes_only_the_channel(broker, ch):
    with channel_error(406, "PRECONDITION_FAILED - unknown exchange type 'x-no-such-type'"):
        ch.exchange_declare(broker.exchange_name(), "x-no-such-type")


def test_delete_if_unused_refuses_while_bound(broker, ch):
    exchange = broker.exchange()
    broker.queue(bind=(exchange, "k"))
    text = f"PRECONDITION_FAILED - exchange '{exchange}' in vhost '{VHOST}' in use"
    with channel_error(406, text):
        ch.exchange_delete(exchange, if_unused=True)


def test_delete_is_idempotent_and_takes_the_bindings_along(broker, ch):
    exchange = broker.exchange()
    queue = broker.queue(bind=(exchange, "k"))
    ch.exchange_delete(exchange)
    ch.exchange_delete(exchange)
    ch.exchange_declare(exchange, durable=True)
    broker.publish(exchange, "k")
    assert broker.depth(queue) == 0


def test_auto_delete_exchange_goes_with_its_last_binding(broker, ch):
    exchange = broker.exchange(auto_delete=True)
    first, second = broker.queue(bind=(exchange, "k")), broker.queue(bind=(exchange, "k"))
    ch.queue_unbind(first, exchange, "k")
    assert broker.exists("exchange", exchange)
    ch.queue_unbind(second, exchange, "k")
    eventually(lambda: broker.exists("exchange", exchange), False)


def test_internal_exchange_refuses_publishers(broker, ch):
    exchange = broker.exchange(internal=True)
    with channel_error(403, f"ACCESS_REFUSED - cannot publish to internal exchange '{exchange}'"):
        ch.basic_publish(exchange, "k", "m")
        sync(ch)
