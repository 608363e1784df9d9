"""The rates of channels and connections."""

import pytest

from features.kit import Api, Broker, publish

pytestmark = pytest.mark.http


def test_a_rate_covers_the_last_five_seconds_and_a_closed_channel_still_counts(server):
    server.flags += ["--test-clock", "0"]
    broker, api = Broker(server), Api(server)
    broker.start()
    other = broker.admin.connection.channel()
    other.confirm_delivery()

    def advance(by):
        assert api.call("POST", "clock", "advance", json={"by": by}).ok

    def published(kind):
        stats = api.get(kind)[0]["message_stats"]
        return stats["publish"], stats["publish_details"]["rate"]

    def send(count):
        for channel in [broker.admin, other] * count:
            publish(channel, "amq.direct", "", "x" * 1000)

    send(100)
    advance("1m")
    assert (published("channels"), published("connections")) == ((100, 0), (200, 0))
    assert api.get("connections")[0]["recv_oct_details"] == {"rate": 0}
    send(30)
    other.close()
    for _ in range(3):
        (total, rate), (both, both_rate) = published("channels"), published("connections")
        assert (total, both) == (130, 260) and 5 <= rate <= 6 and 10 <= both_rate <= 12
    assert 10_000 <= api.get("connections")[0]["recv_oct_details"]["rate"] <= 14_000
    advance("6s")
    assert (published("channels"), published("connections")) == ((130, 0), (260, 0))
