"""Classic queues with x-max-priority."""

import pytest

from compat.kit import bodies


@pytest.mark.parametrize(
    ("arguments", "priorities", "order"),
    [
        ({"x-max-priority": 5}, [1, 5, None, 5, 0, 3], "bdface"),
        ({"x-max-priority": 2}, [1, 2, 200, 2], "bcda"),
        (None, [1, 9, 5], "abc"),
    ],
    ids=["highest-first-then-fifo", "capped-at-the-maximum", "ignored-by-a-plain-queue"],
)
def test_delivery_order(broker, arguments, priorities, order):
    queue, sent = broker.queue(arguments), dict(zip("abcdef", priorities, strict=False))
    for text, priority in sent.items():
        broker.fill(queue, text, priority=priority)
    messages = broker.drain(queue, len(sent))
    assert bodies(messages) == list(order)
    assert [message.props.priority for message in messages] == [sent[text] for text in order]
