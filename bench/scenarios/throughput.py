"""The headline rates: one producer, one consumer."""

import functools

from harness.workloads import DURABLE, QUORUM, add_rate

add = functools.partial(add_rate, __name__)

add("transient-16", "Transient, 16 B", "", 35)
add("transient-1k", "Transient, 1 KiB", "--size 1KiB", 22)
add("transient-64k", "Transient, 64 KiB", "--size 64KiB", 1.3)
add("durable-serial", "Durable, 16 B, 1 unconfirmed", f"{QUORUM} --window 1 --ack-every 100", 2.6)
add("durable-100", "Durable, 16 B, 100 unconfirmed", f"{QUORUM} --window 100 --ack-every 100", 8)
add("durable-16", "Durable, 16 B, 1,000 unconfirmed", DURABLE, 40)
add("durable-1k", "Durable, 1 KiB, 1,000 unconfirmed", f"{DURABLE} --size 1KiB", 18)
add("topic", "Transient, 1,000 wildcard topic bindings", "--bindings 1000", 50)
add("hash", "Transient, consistent hash over 100 queues", "--hashed-keys 10000 --queues 100", 30)
add("fanout", "Transient, fanout to 10 queues (deliveries)", "--fanout --queues 10", 35)
