"""Database connections, and read, write and schema transactions."""

import logging
import os
import socket
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from platformdirs import user_data_path
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from analysis.errors import UserError
from store.locks import acquire_lock
from store.outages import DelayReporter
from store.schema import MARKER_TABLE, get_schema_revision, list_migrations, upgrade_schema
from store.sqlite_locks import BUSY_TIMEOUT_SECONDS, LockWaiter
lazy from store.backups import write_upgrade_backup

# Without keepalives, a connection to an unreachable server would block for hours.
POSTGRESQL_TIMEOUTS = frozendict(
    {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 2}
)
MIN_SQLITE_VERSION = (3, 35)  # for RETURNING

log = logging.getLogger(__name__)


class StoreNotFoundError(UserError):
    def __init__(self, url: URL) -> None:
        location = format_database_location(url)
        super().__init__(f"there is no store at {location}: check HIDDEN_VOICES_DB")


def format_database_location(url: URL) -> str:
    """Return the path or address of `url` without credentials, for use in messages."""
    if url.get_backend_name() == "sqlite":
        return url.database or ""
    return str(URL.create("postgresql", host=url.host, port=url.port, database=url.database))


class Database:
    def __init__(self, url: URL) -> None:
        self.url = url
        self.delay_reporter = DelayReporter()
        self.lock_waiter = LockWaiter(url.database or "", self.delay_reporter)
        self.engine = _create_engine(url, self.lock_waiter)
        # Closing the last connection, also at exit, checkpoints SQLite's WAL into the main file.
        weakref.finalize(self, self.engine.dispose)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Open a transaction that commits on exit. Keep it short: SQLite allows one writer."""
        with self.engine.connect() as connection:
            connection.execution_options(writes=True)
            with connection.begin():
                yield connection

    @contextmanager
    def alter(self) -> Iterator[Connection]:
        """Open a transaction that may change the schema."""
        with self.engine.connect() as connection:
            is_sqlite = connection.dialect.name == "sqlite"
            if is_sqlite:
                # SQLite alters a table by copying and dropping it, which violates foreign keys.
                connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
                connection.detach()
            connection.execution_options(writes=True)
            with connection.begin():
                yield connection


def resolve_database_url(text: str | None = None) -> URL:
    """Parse `text`, else `HIDDEN_VOICES_DB`; default to SQLite in the user's data directory."""
    text = text or os.environ.get("HIDDEN_VOICES_DB")
    if not text:
        return _get_default_url()
    try:
        url = make_url(text)
    except (ArgumentError, ValueError) as error:
        raise UserError(
            "HIDDEN_VOICES_DB is not a URL such as sqlite:///voices.db or postgresql://host/voices"
        ) from error
    if url.get_backend_name() in ("postgresql", "postgres"):
        if text.count("@") > 1 + (url.username or "").count("@"):
            # Otherwise the rest of the password would appear in errors as the host name.
            raise UserError("write the @ in HIDDEN_VOICES_DB's password as %40")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise UserError("HIDDEN_VOICES_DB must name a SQLite file or a PostgreSQL database")
    return URL.create("sqlite", database=str(Path(url.database or "").expanduser().absolute()))


def open_database(url: str | None = None, *, create: bool = True) -> Database:
    """Open the database at `resolve_database_url(url)` and upgrade its schema, after a backup.

    If `create` is false, a missing database is created only at the default URL, which cannot be
    mistyped.
    """
    resolved_url = resolve_database_url(url)
    create = create or resolved_url == _get_default_url()
    database, revision = connect_to_store(resolved_url, create=create)
    if revision != max(list_migrations()):
        with database.alter() as connection:
            _back_up_and_upgrade(connection)
    return database


def _back_up_and_upgrade(connection: Connection) -> None:
    # The revision is read again under the lock, so that concurrent commands write one backup.
    acquire_lock(connection, "schema")
    revision, head = get_schema_revision(connection), max(list_migrations())
    if revision is None:
        upgrade_schema(connection)
    elif revision != head:
        backup_path = write_upgrade_backup(connection, revision)
        try:
            upgrade_schema(connection)
        except BaseException:
            # The transaction rolls back. Otherwise each failed attempt would add an equal backup.
            backup_path.unlink()
            raise
        log.warning(
            "Backed up the store to %s before upgrading it from schema %s to %s.",
            backup_path,
            revision,
            head,
        )


def connect_to_store(url: URL, *, create: bool) -> tuple[Database, str | None]:
    """Return the unmigrated database and its revision (None if empty, which requires `create`)."""
    if url.get_backend_name() == "sqlite":
        if sqlite3.sqlite_version_info < MIN_SQLITE_VERSION:
            required = ".".join(map(str, MIN_SQLITE_VERSION))
            raise UserError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and {required} is needed: "
                "use a newer Python, or PostgreSQL"
            )
        path = Path(url.database or "")
        if create:
            _create_private_file(path.resolve())
        elif not path.exists() or not path.stat().st_size:
            raise StoreNotFoundError(url)
    database = Database(url)
    with database.read() as connection:
        revision = get_schema_revision(connection)
    if revision is None and not create:
        raise StoreNotFoundError(url)
    return database, revision


def _get_default_url() -> URL:
    return URL.create("sqlite", database=str(user_data_path("hidden-voices") / "store.db"))


def _create_private_file(path: Path) -> None:
    """Give a new or empty file mode 0600. SQLite copies the mode to its WAL and SHM files."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)
    elif path.is_file() and not path.stat().st_size:
        with suppress(PermissionError):  # the file belongs to another user
            path.chmod(0o600)


def format_process_name(pid: int | None = None) -> str:
    """Return `host:pid`, within PostgreSQL's 63-character limit on `application_name`."""
    return f"{socket.gethostname()[:50]}:{pid or os.getpid()}"


def _create_engine(url: URL, lock_waiter: LockWaiter) -> Engine:
    json_options: dict[str, Any] = {
        "json_serializer": lambda value: msgspec.json.encode(value).decode(),
        "json_deserializer": msgspec.json.decode,
    }
    if url.get_backend_name() == "postgresql":
        options = POSTGRESQL_TIMEOUTS | {"application_name": format_process_name()}
        try:
            return create_engine(url, pool_pre_ping=True, connect_args=options, **json_options)
        except ImportError as error:  # on Windows on ARM, psycopg does not bundle libpq
            raise UserError("PostgreSQL needs its client library, libpq, on the PATH") from error
    engine = create_engine(url, connect_args={"timeout": BUSY_TIMEOUT_SECONDS}, **json_options)
    event.listen(engine, "connect", partial(_configure_sqlite, lock_waiter))
    event.listen(engine, "begin", partial(_begin_sqlite_transaction, lock_waiter))
    return engine


def _configure_sqlite(
    lock_waiter: LockWaiter, connection: sqlite3.Connection, _record: object
) -> None:
    connection.isolation_level = None
    lock_waiter.retry_while_busy(lambda: _enable_wal(connection))
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA foreign_keys = ON")


def _enable_wal(connection: sqlite3.Connection) -> None:
    """Enable WAL mode, except in another application's database: the mode persists in the file."""
    tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    if not tables or (MARKER_TABLE,) in tables:
        connection.execute("PRAGMA journal_mode = WAL")


def _begin_sqlite_transaction(lock_waiter: LockWaiter, connection: Connection) -> None:
    # A writer locks before reading; otherwise concurrent updates could be lost.
    is_write = connection.get_execution_options().get("writes")
    statement = "BEGIN IMMEDIATE" if is_write else "BEGIN"
    lock_waiter.retry_while_busy(lambda: connection.exec_driver_sql(statement))
