"""Throwaway PostgreSQL, MariaDB, SQLite and Redis, from Debian's packages, on loopback."""

import contextlib
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psycopg
import pymysql
import pytest

from harness.ports import free_port

SERVERS = ["postgresql", "mysql"]
DIALECTS = [*SERVERS, "sqlite"]
PASSWORD = "correct-horse"
DATABASE_ERRORS = (psycopg.Error, pymysql.Error, sqlite3.Error, OSError)


class Server:
    """A server process with its own folder and port, which a test may kill and start again."""

    account = None  # Whom to run as when the tests run as root.
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="waybill-db-"))
        self.user = self.account if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self.port = free_port()
        self.process = None

    def __enter__(self):
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.process.send_signal(self.stop_signal)
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def prepare(self):
        pass

    def spawn(self, *command):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                command, user=self.user, cwd=self.folder, stdout=log, stderr=log
            )

    def set_up_with(self, *command):
        assert self.spawn(*command).wait() == 0, (self.folder / "log").read_text()

    def start(self):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            # A killed server's children can hold its files for a moment, and fail the next start.
            if self.process is None or self.process.poll() is not None:
                self.process = self.spawn(*self.command())
            with contextlib.suppress(*DATABASE_ERRORS):
                return self.probe()
            time.sleep(0.05)
        raise TimeoutError((self.folder / "log").read_text()[-2000:])

    def kill(self):
        self.process.kill()
        self.process.wait()


class SqlServer(Server):
    def __init__(self, *settings, syncs=False):
        """Killing a process loses nothing that it has written, so only benchmarks need syncs."""
        super().__init__()
        self.settings, self.syncs = settings, syncs

    def probe(self):
        self.connect().close()

    def fresh_database(self, options=""):
        self.start()  # An earlier test may have failed between killing and starting it.
        name = f"test_{uuid.uuid4().hex}"
        with self.connect() as admin:
            admin.cursor().execute(f"CREATE DATABASE {name} {options}")
        url = f"{self.dialect}://waybill:{PASSWORD}@127.0.0.1:{self.port}/{name}"
        return Database(self.dialect, url, lambda: self.connect(name), self)


class Postgres(SqlServer):
    dialect = "postgresql"
    account = "postgres"
    stop_signal = signal.SIGQUIT

    def program(self, name):
        return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))

    def prepare(self):
        (self.folder / "password").write_text(PASSWORD)
        options = "-D data -U waybill --pwfile password -A scram-sha-256 -E UTF8 --no-sync"
        self.set_up_with(self.program("initdb"), "--no-locale", *options.split())

    def command(self):
        options = f"-D data -h 127.0.0.1 -p {self.port} --fsync={self.syncs} -k"
        return [self.program("postgres"), *options.split(), "", *self.settings]

    def connect(self, name="postgres"):
        url = f"postgresql://waybill:{PASSWORD}@127.0.0.1:{self.port}/{name}"
        return psycopg.connect(url, autocommit=True)

    def kill(self):
        """Kills every process: sessions would outlive the postmaster and go on committing."""
        pid = self.process.pid
        self.process.send_signal(signal.SIGSTOP)
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(child), signal.SIGKILL)
        super().kill()


class MariaDb(SqlServer):
    dialect = "mysql"
    account = "mysql"

    def options(self):
        return ["--no-defaults", f"--datadir={self.folder}/data", f"--tmpdir={self.folder}"]

    def prepare(self):
        self.set_up_with("mariadb-install-db", *self.options(), "--skip-test-db")
        (self.folder / "init.sql").write_text(
            f"GRANT ALL ON *.* TO waybill@'%' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n"
        )

    def command(self):
        return [
            "/usr/sbin/mariadbd",
            *self.options(),
            f"--init-file={self.folder}/init.sql",
            f"--socket={self.folder}/socket",
            f"--port={self.port}",
            "--bind-address=127.0.0.1",
            "--skip-name-resolve",
            f"--innodb-flush-log-at-trx-commit={1 if self.syncs else 2}",
            "--default-time-zone=+08:00",  # So that anything which assumes UTC fails.
            *self.settings,
        ]

    def connect(self, name=None):
        login = {"user": "waybill", "password": PASSWORD, "ssl_disabled": True}
        return pymysql.connect(
            host="127.0.0.1", port=self.port, database=name, autocommit=True, **login
        )


class GaleraNode(MariaDb):
    """Joins `other`, or else starts a cluster.

    The stock ways to send a node's data listen on every interface. So a joiner begins with a copy
    of the files, a stand-in script sends nothing, and Galera itself sends what has happened since.
    """

    SEND_NOTHING = """#!/bin/sh
        state=$(cat "$(dirname "$0")/copied-state")
        case $2 in joiner) echo ready 127.0.0.1; echo $state;; *) echo done $state;; esac
    """

    def __init__(self, other=None):
        self.other, self.address = other, f"127.0.0.1:{free_port()}"
        network = f"gmcast.listen_addr=tcp://{self.address};ist.recv_addr=127.0.0.1:{free_port()}"
        super().__init__(
            "--wsrep-on",
            "--wsrep-provider=/usr/lib/galera/libgalera_smm.so",
            f"--wsrep-provider-options={network};gcache.size=8M",
            f"--wsrep-cluster-address=gcomm://{other.address if other else ''}",
            f"--wsrep-node-address={self.address}",
            "--wsrep-sst-method=nothing",
            "--binlog-format=ROW",
            "--innodb-autoinc-lock-mode=2",
        )

    def prepare(self):
        if not self.other:
            return super().prepare()
        self.other.process.terminate()
        self.other.process.wait()
        saved = (self.other.folder / "data/grastate.dat").read_text()
        state = ":".join(re.findall(r"(?:uuid|seqno): +(\S+)", saved))
        (self.other.folder / "copied-state").write_text(state)
        (self.other.folder / "wsrep_sst_nothing").write_text(self.SEND_NOTHING)
        (self.other.folder / "wsrep_sst_nothing").chmod(0o755)
        subprocess.run(["cp", "-a", f"{self.other.folder}/.", self.folder], check=True)
        return self.other.start()

    def command(self):
        return ["env", f"PATH={self.folder}:{os.environ['PATH']}", *super().command()]

    def probe(self):
        with self.connect() as connection:
            connection.cursor().execute("SELECT 1 FROM mysql.user")


class PgBouncer(Server):
    """Lends a database's sessions, by default one, to all its clients in turn."""

    account = "postgres"

    def __init__(self, database, mode="transaction", sessions=1):
        super().__init__()
        self.target, self.mode, self.sessions = database.server.port, mode, sessions
        url = database.url.replace(f":{self.target}/", f":{self.port}/")
        self.database = Database(
            "postgresql", url, lambda: psycopg.connect(url, autocommit=True, prepare_threshold=None)
        )

    def prepare(self):
        (self.folder / "users").write_text(f'"waybill" "{PASSWORD}"\n')
        (self.folder / "settings").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.target}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = plain\nauth_file = users\npool_mode = {self.mode}\n"
            f"default_pool_size = {self.sessions}\n"
        )

    def command(self):
        return ["/usr/sbin/pgbouncer", "settings"]

    def probe(self):
        self.database.query("SELECT 1")


class Redis(Server):
    @property
    def url(self):
        return f"redis://:{PASSWORD}@127.0.0.1:{self.port}"

    def command(self):
        options = f"--bind 127.0.0.1 --port {self.port} --requirepass {PASSWORD} --appendonly yes"
        return ["redis-server", *options.split()]

    def call(self, *words):
        """Runs one command, and returns its answer as redis-cli prints it."""
        command = ["redis-cli", "-h", "127.0.0.1", "-p", str(self.port), *words]
        environment = {**os.environ, "REDISCLI_AUTH": PASSWORD}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        return done.stdout.strip()

    def probe(self):
        if self.call("PING") != "PONG":
            raise ConnectionError


class Session:
    """One connection, in autocommit until BEGIN. Placeholders are `?` on every database."""

    def __init__(self, dialect, connection):
        self.placeholder = "?" if dialect == "sqlite" else "%s"
        self.connection = connection

    def query(self, statement, *params):
        cursor = self.connection.cursor()
        cursor.execute(statement.replace("?", self.placeholder), *([params] if params else []))
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def insert(self, table, **columns):
        marks = ", ".join("?" * len(columns))
        self.query(
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", *columns.values()
        )

    def close(self):
        self.connection.close()


class Database:
    """An empty database. `server` is None for SQLite."""

    def __init__(self, dialect, url, connect, server=None):
        self.dialect, self.url, self.connect, self.server = dialect, url, connect, server
        self.name = url.rpartition("/")[2]

    @contextlib.contextmanager
    def session(self):
        with contextlib.closing(Session(self.dialect, self.connect())) as session:
            yield session

    @contextlib.contextmanager
    def transaction(self):
        with self.session() as session:
            session.query("BEGIN IMMEDIATE" if self.dialect == "sqlite" else "BEGIN")
            yield session
            session.query("COMMIT")

    def query(self, statement, *params):
        with self.session() as session:
            return session.query(statement, *params)

    @contextlib.contextmanager
    def global_setting(self, name, value):
        """MariaDB's, for the sessions that begin meanwhile."""
        self.query(f"SET GLOBAL {name} = ?", value)
        try:
            yield
        finally:
            self.query(f"SET GLOBAL {name} = DEFAULT")

    def run_script(self, script):
        """Each statement must end its line with a semicolon."""
        with self.session() as session:
            for statement in filter(str.strip, script.split(";\n")):
                session.connection.cursor().execute(statement)


class Account:
    """An ordinary user of one database. `database` has that user's URL."""

    def __init__(self, database):
        self.name = f"user_{uuid.uuid4().hex[:16]}"
        url = database.url.replace("//waybill:", f"//{self.name}:")
        self.database = Database(database.dialect, url, database.connect, database.server)
        self.run("CREATE ROLE {} LOGIN", "CREATE USER {}")
        self.run(
            f"ALTER ROLE {{}} PASSWORD '{PASSWORD}'", f"ALTER USER {{}} IDENTIFIED BY '{PASSWORD}'"
        )
        self.run("GRANT ALL ON SCHEMA public TO {}", f"GRANT ALL ON {database.name}.* TO {{}}")

    def run(self, on_postgresql, on_mysql):
        """Runs the administrator's statement, in which `{}` is the user."""
        statement = on_postgresql if self.database.dialect == "postgresql" else on_mysql
        self.database.query(statement.format(self.name))

    def lock(self, locked):
        role, account = ("NOLOGIN", "LOCK") if locked else ("LOGIN", "UNLOCK")
        self.run(f"ALTER ROLE {{}} {role}", f"ALTER USER {{}} ACCOUNT {account}")

    def disconnect(self):
        self.run(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{}'",
            "KILL USER {}",
        )


def sqlite_database(path):
    return Database(
        "sqlite", f"sqlite:{path}", lambda: sqlite3.connect(path, timeout=60, isolation_level=None)
    )


@pytest.fixture(scope="session")
def postgresql_server():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def mysql_server():
    with MariaDb() as server:
        yield server


@pytest.fixture
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(params=DIALECTS)
def database(request, tmp_path):
    """Each kind in turn; narrow it with `parametrize("database", [...], indirect=True)`."""
    if request.param == "sqlite":
        return sqlite_database(tmp_path / "app.db")
    return request.getfixturevalue(f"{request.param}_server").fresh_database()


if __name__ == "__main__":
    # For the benchmarks and the Java tests: prints the URL of an empty database, and serves until
    # stdin closes. A line there names one of the actions below, and is answered when that is done.
    with {"postgresql": Postgres, "mysql": MariaDb}[sys.argv[1]](syncs=True) as lent:
        print(lent.fresh_database().url, flush=True)
        actions = {
            "kill": lent.kill,
            "start": lent.start,
            "fresh": lambda: lent.fresh_database().url,
        }
        for line in sys.stdin:
            print(actions[line.strip()](), flush=True)
