"""A data directory of 0.1.0 loses nothing to the rule that the lower limit wins.

The archive was written by 0.1.0. Each of these queues has six messages, but for the last four.

| Queue     | Argument              | Policies, the highest first             |
| length    | max-length 100        | max-length 2                            |
| bytes     | max-length-bytes 1000 | max-length-bytes 10                     |
| ttl       | message-ttl 3650 days | message-ttl 1                           |
| expires   | expires 3650 days     | expires 1                               |
| shadowing |                       | max-age; max-length 2                   |
| foreign   |                       | max-age and max-length 6                |
| lettering | quorum, max-length 6  | ha-mode, and dead letters go to "dead"  |
| empty     | max-length 100        | max-length 2                            |
| dead      |                       |                                         |
| delayed   | max-length 100        | max-length 2                            |
| far       | max-length 100        | max-length 2                            |

Six messages that are due wait for "delayed" in a delayed exchange. Six that have expired wait in
another queue, from where dead letters go through one more to "far".
"""

import shutil

import pytest

from features.actions import fill, held, numbered, set_policy
from features.kit import Api, Broker, bodies
from support.server import ROOT

FILLED = ["length", "bytes", "ttl", "expires", "shadowing", "foreign", "lettering"]


@pytest.fixture
def broker(server):
    shutil.unpack_archive(ROOT / "tests/system/dumps/0.1.0/policies.tar.xz", server.directory)
    instance = Broker(server)
    instance.start()
    return instance


def test_every_message_is_there_after_restarts_and_an_import_of_the_same_policies(broker, server):
    api = Api(server)
    assert "queue 'length' in vhost '/' keeps its limits" in server.log.read_text()
    for policy in api.get("policies"):
        api.put("policies", "/", policy["name"], **policy)
    for how in ("SIGKILL", "SIGTERM"):
        broker.restart(how)
    assert {queue: held(api, queue, "ready") for queue in FILLED} == dict.fromkeys(
        FILLED, numbered(6)
    )


@pytest.mark.parametrize("queue", ["length", "bytes", "shadowing"])
def test_the_lower_limit_holds_for_good_once_the_queue_has_been_empty(broker, queue):
    assert bodies(broker.drain(queue, 6)) == numbered(6)
    for _ in range(2):
        fill(broker, queue, numbered(6))
        assert broker.depth(queue) == 2
        broker.restart()


def test_the_lower_limit_holds_at_once_on_an_empty_queue_and_by_a_changed_policy(broker, server):
    fill(broker, "empty", numbered(6))
    set_policy(Api(server), "length0", "length", {"max-length": 3})
    broker.restart()
    assert (broker.depth("empty"), broker.depth("length")) == (2, 3)


def test_a_policy_that_is_now_passed_over_trims_nothing_and_still_catches_what_is_stored(broker):
    for queue in ("foreign", "lettering"):
        broker.send(queue, "seventh")
    assert broker.depth("foreign") == 7
    assert bodies(broker.drain("dead", 1)) == numbered(1)


@pytest.mark.parametrize("queue", ["delayed", "far"])
def test_messages_on_their_way_to_an_empty_queue_all_arrive(broker, queue):
    assert bodies(broker.drain(queue, 6)) == numbered(6)
    broker.restart("SIGTERM")
    fill(broker, queue, numbered(6))
    assert broker.depth(queue) == 2


def test_a_change_of_policy_that_leaves_the_limit_alone_drops_nothing(broker, server):
    set_policy(Api(server), "length0", "(length)", {"max-length": 2, "track": "1d"}, priority=3)
    broker.restart()
    assert broker.depth("length") == 6
