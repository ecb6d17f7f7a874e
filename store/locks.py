"""Named locks for read-then-write transactions."""

from zlib import crc32

from sqlalchemy import Connection, func, select


def acquire_lock(connection: Connection, name: str) -> None:
    """Hold the lock `name` until the transaction ends. A no-op on SQLite, which has one writer."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(crc32(name.encode()))))
