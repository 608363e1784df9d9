"""Runs the test suites that AMQP clients publish with their packages, against Waybill.

The suites expect a broker on localhost:5672, so each runs beside a new one in a network namespace
that has nothing but loopback. Tests that are about other hosts, closed ports, TLS or Docker are
left out.
"""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness.brokers import BINARY, ROOT, call_api
from harness.processes import Process

WORK = ROOT / "build/interop"
PYTHON = str(WORK / "venv/bin/python")
TEST_TOOLS = "pytest pytest-timeout pytest-rerunfailures requests redis pydantic"
PYTEST = [PYTHON, "-m", "pytest", "-q", "--timeout=300", "-p", "no:cacheprovider"]
UNSHARE = "unshare --net --map-root-user --pid --fork --kill-child --mount-proc"
CELERY_VARIABLES = {"TEST_BACKEND": "redis://localhost:6379/0", "WORKER_LOGLEVEL": "INFO"}
GO_VARIABLES = {"GOMEGA_DEFAULT_EVENTUALLY_TIMEOUT": "5s"}
PYTEST_COUNT = r"(\d+) passed"
GINKGO_COUNT = r"-- (\d+) Passed"
AMQP10_GO_LEFT_OUT = (
    "TLS",
    "wrong (Port|Host|uris)|one correct uri|Environment strategy",  # other hosts, a closed port
    "Declare With Parameters and Get/Delete",  # wants a node named rabbit
    "fail to a not existing exchange",  # fails on RabbitMQ too
)

# What these suites' own scripts set up with rabbitmqctl or definitions.
ALL_RIGHTS = {"configure": ".*", "write": ".*", "read": ".*"}
RABBIT_HOLE_RESOURCES = {
    "users/policymaker": {"password": "policymaker", "tags": "policymaker"},
    "permissions/%2F/policymaker": ALL_RIGHTS,
    "vhosts/rabbit%2Fhole": {},
    "permissions/rabbit%2Fhole/guest": ALL_RIGHTS,
    "cluster-name": {"name": "rabbitmq@localhost"},
}
AMQP10_GO_RESOURCES = {
    "users/user_1": {"password": "user_1", "tags": "administrator"},
    "vhosts/vhost_user_1": {},
    "permissions/vhost_user_1/user_1": ALL_RIGHTS,
}

# In place of the fixture that starts RabbitMQ in Docker.
AIO_PIKA_FIXTURES = """
def pytest_configure(config):
    pass


@pytest.fixture(scope="session")
def amqp_direct_url():
    return URL("amqp://guest:guest@127.0.0.1:5672//")
"""


def run(*command: str, where: Path = WORK) -> str:
    return subprocess.run(command, cwd=where, check=True, stdout=subprocess.PIPE, text=True).stdout


def unpack(archive: Path, into: Path) -> None:
    into.mkdir()
    run("tar", "xzf", str(archive), "--strip-components=1", where=into)
    archive.unlink()


def from_pypi(package: str, tools: str = "") -> Callable[[Path], None]:
    def prepare(into: Path) -> None:
        if not Path(PYTHON).exists():
            run(sys.executable, "-m", "venv", "venv")
        pip = [PYTHON, "-m", "pip", "--quiet", "--disable-pip-version-check"]
        run(*pip, "install", package, *TEST_TOOLS.split(), *tools.split())
        run(*pip, "download", "--no-deps", "--no-binary", package.partition("=")[0], package)
        unpack(next(WORK.glob("*.tar.gz")), into)

    return prepare


def prepare_aio_pika(into: Path) -> None:
    from_pypi("aio-pika==9.6.0", "aiomisc aiomisc-pytest shortuuid timeout-decorator")(into)
    with (into / "tests/conftest.py").open("a") as fixtures:
        fixtures.write(AIO_PIKA_FIXTURES)


def prepare_amqplib(into: Path) -> None:
    unpack(WORK / run("npm", "pack", "--silent", "amqplib@2.0.1").strip(), into)


def from_go_proxy(module: str, into: Path) -> None:
    run("go", "mod", "download", module)
    source = Path(run("go", "env", "GOMODCACHE").strip(), module)
    run("cp", "-r", "--no-preserve=mode", str(source), str(into))


def prepare_go(into: Path) -> None:
    from_go_proxy("github.com/rabbitmq/amqp091-go@v1.14.0", into)
    run("go", "test", "-c", "-tags", "integration", "-o", "suite", where=into)


def prepare_rabbit_hole(into: Path) -> None:
    from_go_proxy("github.com/michaelklishin/rabbit-hole/v3@v3.5.0", into)
    # Its upstreams name other hosts only to read the names back, but a link would dial them.
    specs = into / "rabbithole_test.go"
    text = re.sub(r"amqp://(server-name|example\.com)", "amqp://localhost", specs.read_text())
    specs.write_text(text.replace("amqp://128.0.0.", "amqp://127.0.0."))
    run("go", "test", "-c", "-o", "suite", where=into)


def prepare_amqp10_go(into: Path) -> None:
    from_go_proxy("github.com/rabbitmq/rabbitmq-amqp-go-client@v0.4.0", into)
    package = into / "pkg/rabbitmqamqp"
    # Its tokens are signed with a secret from RabbitMQ's configuration, and have no issuer to ask.
    (package / "oauth2_test.go").unlink()
    run("go", "test", "-c", "-o", "../../suite", where=package)


def go_tests(folder: Path) -> list[str]:
    files = ("integration_test.go", "connection_test.go", "recovery_test.go")
    text = "".join((folder / name).read_text() for name in files)
    names = "|".join(re.findall(r"^func (Test\w+)\(t ", text, re.MULTILINE))
    return ["./suite", "-test.v", "-test.run", f"^({names})$"]


@dataclass
class Suite:
    prepare: Callable[[Path], None]
    command: Callable[[Path], list[str]]
    passes: str = PYTEST_COUNT  # matches once with the count, or else once for each test
    product: str = "Waybill"  # some tests want the handshake to say RabbitMQ
    resources: dict[str, dict[str, str]] = field(default_factory=dict)  # by their path in the API


def pytest(paths: str, left_out: str) -> Callable[[Path], list[str]]:
    return lambda _folder: [*PYTEST, *paths.split(), "-k", f"not ({left_out})"]


def ginkgo(*left_out: str) -> Callable[[Path], list[str]]:
    skips = [f"-ginkgo.skip={pattern}" for pattern in left_out]
    return lambda _folder: ["./suite", "-ginkgo.no-color", *skips]


def celery(module: str) -> Suite:
    paths = f"-p celery.contrib.pytest t/integration/{module}.py"
    return Suite(from_pypi("celery==5.6.3"), pytest(paths, "test_task_redis_result_backend"))


SUITES = {
    "amqplib": Suite(
        prepare_amqplib,
        lambda _folder: [
            *("node", "--test", "--test-reporter=tap", "--test-timeout=120000"),
            "--test-name-pattern=^(?!<root>|Connect( |$)|Connection refused|ipv6|with a given)",
            *(f"test/{name}.test.js" for name in ("callback_api", "channel_api", "connect")),
        ],
        r"^# pass (\d+)",
        product="RabbitMQ",
    ),
    "amqp091-go": Suite(prepare_go, go_tests, r"^--- PASS", product="RabbitMQ"),
    "amqp10-go": Suite(
        prepare_amqp10_go,
        ginkgo(*AMQP10_GO_LEFT_OUT),
        GINKGO_COUNT,
        product="RabbitMQ",
        resources=AMQP10_GO_RESOURCES,
    ),
    "rabbit-hole": Suite(
        prepare_rabbit_hole, ginkgo(), GINKGO_COUNT, resources=RABBIT_HOLE_RESOURCES
    ),
    "py-amqp": Suite(from_pypi("amqp==5.3.1"), pytest("t/integration/test_rmq.py", "tls")),
    "kombu": Suite(
        from_pypi("kombu==5.6.2"),
        pytest("t/integration/test_py_amqp.py", "Failover or test_failed_"),
    ),
    "aio-pika": Suite(
        prepare_aio_pika, pytest("tests --ignore tests/test_amqps.py", "connection_refused")
    ),
    # Apart, since workers in one process share an event loop and take each other's replies.
    "celery": celery("test_tasks"),
    "celery-delays": celery("test_native_delayed_delivery_binding"),
    "celery-cycles": celery("test_rabbitmq_quorum_queue_cycle_detection"),
}


@contextlib.contextmanager
def servers(product: str, other_broker: list[str] | None) -> Iterator[None]:
    """The broker, and the Redis in which Celery's tests keep results."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "servers.log")
        command = other_broker or [str(BINARY), "serve", "--data", folder + "/d"]
        with (
            Process(command, log, {"WAYBILL_PRODUCT": product}) as broker,
            Process(["redis-server", "--bind", "127.0.0.1", "--save", ""], log) as redis,
        ):
            broker.await_port(5672)
            broker.await_port(15672)
            redis.await_port(6379)
            yield


def run_in_namespace(name: str, other_broker: list[str] | None) -> int:
    suite, folder, log = SUITES[name], WORK / name, WORK / f"{name}.log"
    run("ip", "link", "set", "lo", "up")
    with servers(suite.product, other_broker), log.open("w") as output:
        for path, body in suite.resources.items():
            call_api(15672, "PUT", path, body)
        status = subprocess.call(
            suite.command(folder),
            cwd=folder,
            env=os.environ | CELERY_VARIABLES | GO_VARIABLES,
            stdout=output,
            stderr=output,
        )
    found = re.findall(suite.passes, log.read_text(), re.MULTILINE)
    passed = int(found[-1]) if found and found[-1].isdigit() else len(found)
    print(f"{name}: {passed} passed" + (f", and some FAILED: see {log}" if status else ""))
    return int(status != 0 or passed == 0)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev interop", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument(
        "--broker", type=str.split, metavar="COMMAND", help="starts another broker to compare with"
    )
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - SUITES.keys():
        parser.error(f"there is no suite '{unknown.pop()}'")
    if options.inside:
        return run_in_namespace(options.names[0], options.broker)

    WORK.mkdir(parents=True, exist_ok=True)
    isolated = [*UNSHARE.split(), sys.executable, __file__, "--inside"]
    if options.broker:
        isolated += ["--broker", " ".join(options.broker)]
    status = 0
    for name in options.names or SUITES:
        prepared = WORK / f"{name}.ready"
        if not prepared.exists():
            run("rm", "-rf", name)
            SUITES[name].prepare(WORK / name)
            prepared.touch()
        status |= subprocess.call([*isolated, name])
    return status


if __name__ == "__main__":
    sys.exit(main())
