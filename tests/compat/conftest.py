"""The tests share one broker: each uses unique `wb.*` names, and deletes what it made."""

import pika
import pytest

from compat.kit import Broker, Management
from compat.sites import make_site  # noqa: F401
from harness.ports import free_ports
from support.server import Server


@pytest.fixture(scope="package")
def shared_server(request, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("broker")) as server:
        if peer := request.config.getoption("--peer"):
            server.amqp_port, server.http_port, *server.metrics_ports = map(int, peer.split(","))
        else:
            server.metrics_ports = free_ports(1)
            server.flags += ["--metrics", f"127.0.0.1:{server.metrics_ports[0]}"]
            server.start()
        yield server


@pytest.fixture
def metrics_port(shared_server):
    assert shared_server.metrics_ports, "give --peer the port for Prometheus too, as the third"
    return shared_server.metrics_ports[0]


@pytest.fixture
def broker(shared_server):
    """Makes uniquely named queues and exchanges, and deletes them afterwards."""
    instance = Broker(shared_server.amqp_url)
    yield instance
    instance.clean_up()


@pytest.fixture
def wire_options(shared_server):
    return lambda: {"params": pika.URLParameters(shared_server.amqp_url)}


@pytest.fixture
def api(shared_server):
    """A management API client that deletes the vhosts, users and policies it made."""
    if shared_server.process:
        shared_server.wait_for(shared_server.http_port)
    client = Management(shared_server.api_url)
    yield client
    client.clean_up()


@pytest.fixture
def there(shared_server, api, make_site):  # noqa: F811
    return make_site(shared_server)


@pytest.fixture
def here(shared_server, there, make_site):  # noqa: F811
    return make_site(shared_server)
