"""Work in which a client waits for each answer, so that it cannot batch."""

import functools

from harness.workloads import QUORUM, add_rate

add = functools.partial(add_rate, __name__)

add("reply-1", "Request and reply, 1 client", "reply", 3)
add("reply-50", "Request and reply, 50 clients", "reply --clients 50", 8.5)
add("connect", "Connect, publish one message, close", "connect", 6.5)
add("transactions", "Transactions of one persistent message", f"transactions {QUORUM}", 3.2)
