"""What an administrator has set, and the cluster's name, are the same under every leader."""

from clusters import make_leader
from harness.brokers import call_api


def test_parameters_limits_and_the_name_follow_the_lead(make_cluster):
    cluster = make_cluster()
    first = cluster.start()
    port = first.http_port
    call_api(port, "PUT", "global-parameters/site", {"value": "east"})
    call_api(port, "PUT", "vhost-limits/%2F/max-queues", {"value": 3})
    call_api(port, "PUT", "user-limits/guest/max-channels", {"value": 9})
    paths = ["cluster-name", "global-parameters", "vhost-limits", "user-limits"]
    before = [first.api(path) for path in paths]
    assert all(before)
    second = cluster.followers(first)[0]
    make_leader(second)
    assert [second.api(path) for path in paths] == before
