"""Transactions that together outgrow memory take turns, or are refused. None is left waiting."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from pika import spec

from features.kit import eventually

MIB = 1 << 20
ANSWERS = (spec.Tx.CommitOk, spec.Channel.Close)


@pytest.fixture(autouse=True)
def little_memory(server):
    server.flags += ["--memory-max", "128MiB"]


def transaction(dial, queue, messages, size):
    """A connection that has sent the messages, and no commit yet."""
    wire = dial().open()
    wire.sock.settimeout(60)
    wire.call(spec.Tx.Select(), spec.Tx.SelectOk)
    for _ in range(messages):
        wire.publish("", queue, bytes(size))
    return wire


def commit(wire):
    wire.send(spec.Tx.Commit())
    return wire.expect(ANSWERS)


@pytest.mark.parametrize(("messages", "size"), [(200, 120_000), (1, 24 * MIB), (6, 4 * MIB)])
def test_large_transactions_take_turns(broker, dial, messages, size):
    queue = broker.queue()
    with ThreadPoolExecutor(6) as pool:
        work = [
            pool.submit(lambda: commit(transaction(dial, queue, messages, size))) for _ in range(6)
        ]
    assert [type(one.result()) for one in work] == [spec.Tx.CommitOk] * 6
    assert broker.depth(queue) == 6 * messages


def test_one_that_waits_for_an_idle_one_is_refused_and_small_ones_go_on(broker, dial):
    queue = broker.queue()
    idle = transaction(dial, queue, 250, 120_000)
    idle.call(spec.Basic.Qos(), spec.Basic.QosOk)
    assert isinstance(commit(transaction(dial, queue, 3, 1000)), spec.Tx.CommitOk)
    refusal = commit(transaction(dial, queue, 100, 120_000))
    assert refusal.reply_code == 406 and "memory-max" in refusal.reply_text
    assert isinstance(commit(idle), spec.Tx.CommitOk)
    assert broker.depth(queue) == 253


def test_one_that_alone_outgrows_memory_is_refused_and_frees_it(broker, dial):
    queue = broker.queue()
    refusal = commit(transaction(dial, queue, 1200, 120_000))
    assert refusal.reply_code == 406 and "larger than the limit" in refusal.reply_text
    assert isinstance(commit(transaction(dial, queue, 250, 120_000)), spec.Tx.CommitOk)


def raise_alarm(broker, dial, queue):
    wire = transaction(dial, queue, 1, 127 * MIB)
    eventually(lambda: "publishers are blocked" in broker.server.log.read_text(), True)
    return wire


def test_a_commit_gets_through_the_alarm_even_behind_another_channels_publishes(broker, dial):
    queue = broker.queue()
    wire = raise_alarm(broker, dial, queue)
    wire.call(spec.Channel.Open(), spec.Channel.OpenOk, 2)
    for _ in range(4):
        wire.publish("", queue, bytes(100_000), channel=2)
    assert isinstance(commit(wire), spec.Tx.CommitOk)
    broker.send(queue)
    assert broker.depth(queue) == 6


def test_an_idle_one_that_keeps_the_alarm_on_is_rolled_back(broker, dial):
    queue = broker.queue()
    wire = raise_alarm(broker, dial, queue)
    broker.send(queue)
    assert "idle" in wire.expect(spec.Channel.Close).reply_text
    assert broker.depth(queue) == 1


def test_a_lost_connection_gives_its_turn_up(broker, dial):
    queue = broker.queue()
    lost = transaction(dial, queue, 250, 120_000)
    lost.call(spec.Basic.Qos(), spec.Basic.QosOk)
    lost.drop()
    assert isinstance(commit(transaction(dial, queue, 250, 120_000)), spec.Tx.CommitOk)
    assert broker.depth(queue) == 250
