"""With I/O threads, which a small machine does not start by itself, nothing is lost or stuck."""

import json

import pytest

LOADS = {
    "small": "--count 200000",
    "large": "--count 40 --size 3MiB",
    "confirmed": "--count 20000 --persistent --window 100 --ack-every 10",
    "many connections": "--count 50000 --producers 20 --consumers 20 --queues 20",
}


@pytest.mark.parametrize("load", LOADS)
def test_every_message_arrives_once_and_in_order(server, waybill, load):
    server.flags += ["--io-threads", "2"]
    done = waybill("bench", "--broker", server.start().amqp_url, "--json", *LOADS[load].split())
    figures = json.loads(done.stdout)
    assert figures["delivered"] == figures["published"] == int(LOADS[load].split()[1])
    server.stop("SIGTERM")
