"""Temporary PostgreSQL and Redis servers on loopback, which tests may stop and start."""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
import redis


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, *, timeout=30, description="the condition"):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {description}"
        time.sleep(0.05)
    return value


@contextmanager
def serve_in_thread(server_class, handler):
    """Run a `socketserver` server in a thread and yield its port."""
    with server_class(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def require_program(name):
    """Return the path of program `name`, or skip. Debian keeps PostgreSQL's off the PATH."""
    directories = [
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
        os.environ["PATH"],
    ]
    path = shutil.which(name, path=os.pathsep.join(map(str, directories)))
    if path is None:
        pytest.skip(f"{name} is not installed")
    return path


class Postgres:
    def __init__(self, password=None):
        initdb = require_program("initdb")
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        self.directory = Path(tempfile.mkdtemp(prefix="postgres-"))
        if self.user:
            shutil.chown(self.directory, self.user)
        self.port = find_free_port()
        self.login, auth_options = "voices", ["-A", "trust"]
        if password:
            (self.directory / "password").write_text(password)
            self.login, auth_options = (
                f"voices:{password}",
                ["-A", "scram-sha-256", "--pwfile=password"],
            )
        self._run(initdb, "-D", "data", "-U", "voices", *auth_options, "-E", "UTF8", "--no-sync")
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.directory} -c fsync=off"
        self._run(
            require_program("pg_ctl"), "-D", "data", "-l", "log", "-o", options, "-w", "start"
        )

    def stop(self, mode="fast"):
        self._run(require_program("pg_ctl"), "-D", "data", "-m", mode, "-w", "stop")

    def close(self):
        self.stop("immediate")
        shutil.rmtree(self.directory)

    def url(self, database):
        return f"postgresql://{self.login}@127.0.0.1:{self.port}/{database}"

    def new_database(self, like="template1"):
        """Create a database and return its URL: empty, or a copy of the one at the URL `like`."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2]}")
        return self.url(name)

    @contextmanager
    def drop_on_exit(self, url):
        """Drop the database at `url` on exit, while its unflushed files are quick to delete."""
        yield url
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _run(self, *command):
        subprocess.run(command, cwd=self.directory, user=self.user, check=True, capture_output=True)


class Redis:
    """A server with persistence disabled, so a restart loses its queue."""

    def __init__(self, *options):
        self.port, self.password, self.options = find_free_port(), uuid.uuid4().hex, options
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self.options]
        self.process = subprocess.Popen(
            [require_program("redis-server"), *options, "--requirepass", self.password],
            stdout=subprocess.DEVNULL,
        )
        wait_until(lambda: is_listening(self.port), description="Redis")

    def stop(self):
        self.process.kill()
        self.process.wait()
