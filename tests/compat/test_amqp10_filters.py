"""Reading a stream over AMQP 1.0 through property filters and SQL."""

import pytest
from proton import Described, symbol, timestamp, ulong

from support.amqp10 import symbols

FIRST = {"from": Described(symbol("rabbitmq:stream-offset-spec"), "first")}


def sql(text):
    return {"sql-filter": Described(symbol("amqp:sql-filter"), text)}


def fields(**wanted):
    named = symbols({name.replace("_", "-"): value for name, value in wanted.items()})
    return {"amqp:properties-filter": Described(symbol("amqp:properties-filter"), named)}


def properties(**wanted):
    name = "amqp:application-properties-filter"
    return {name: Described(symbol(name), wanted)}


@pytest.fixture
def read(broker, client10):
    """Gives the bodies that pass, joined, and the names of the filters that are in force."""
    stream = broker.queue({"x-queue-type": "stream"})
    address = f"/queues/{stream}"
    for body, named, others in [
        (b"a", {"n": 1, "colour": "red", "f": 1.5}, {"subject": "order.new", "id": ulong(1)}),
        (b"b", {"n": 2, "colour": "røse", "on": True}, {"subject": "order.paid", "priority": 9}),
        (b"c", {"n": -3, "colour": "50%", "a b": "it's"}, {"creation_time": 5, "group_id": "&g"}),
    ]:
        client10.publish(address, body, properties=named, **others)
    broker.publish("", stream, "d", headers={"n": 4, "colour": "red"}, app_id="old")

    def through(filters):
        receiver = client10.receiver(address, filters=FIRST | filters)
        applied = receiver.link.remote_source.filter
        applied.rewind()
        applied.next()
        names = set(applied.get_object()) - set(FIRST)
        taken = receiver.drain()
        receiver.close()
        return b"".join(one.message.body for one in taken).decode(), names

    return through


def test_property_filters_choose_messages_of_both_protocols(read):
    for filters, expected in [
        (fields(subject="order.new"), "a"),
        (fields(subject="&p:order."), "ab"),
        (fields(subject="&s:paid"), "b"),
        (fields(group_id="&&g"), "c"),
        (fields(group_id="old"), "d"),
        (fields(message_id=ulong(1), subject="order.paid"), ""),
        (fields(creation_time=timestamp(5000)), "c"),
        (properties(colour="red"), "ad"),
        (properties(colour="&p:r", n=2), "b"),
        (properties(colour="red") | fields(subject="&p:o"), "a"),
    ]:
        assert read(filters) == (expected, set(filters)), filters


def test_sql_chooses_messages_of_both_protocols(read):
    for text, expected in [
        ("n > 1", "bd"),
        ("n * 2 + 1 = 5 OR -n = 3", "bc"),
        ("n % 2 = 0 AND NOT (n >= 4)", "b"),
        ("n / 2 = 0.5 AND f < 1.6E0", "a"),
        ("n / 0 = 1", ""),
        ("colour IN ('red', '50%') AND n <> 4", "ac"),
        ("colour NOT IN ('red')", "bc"),
        ("colour LIKE 'r_se'", "b"),
        ("colour LIKE '%!%' ESCAPE '!'", "c"),
        ("colour NOT LIKE 'r%'", "c"),
        ("colour > 'red'", "b"),
        ("on", "b"),
        ("NOT on", ""),
        ("on IS NULL AND f IS NOT NULL", "a"),
        ("missing = 1 OR n = 1", "a"),
        ("[a b] = 'it''s'", "c"),
        ("properties.subject LIKE 'order.%' AND header.priority > 4", "b"),
        ("p.creation_time > 0 AND p.creation_time < UTC() - 1000", "c"),
        ("p.group_id = 'old' AND a.n = 4", "d"),
    ]:
        assert read(sql(text)) == (expected, {"sql-filter"}), text


def test_an_invalid_filter_is_left_out_of_the_answer(read):
    too_long = " OR ".join(["n = 1"] * 100)
    for filters in [
        *map(sql, ["n >", "n = 1 1", "colour = 'red", "p.nothing = 1", too_long]),
        fields(nothing="a"),
        fields(subject=1),
        {"unknown": Described(symbol("unknown"), 1)},
    ]:
        assert read(filters) == ("abcd", set()), filters
