"""Content-addressed file storage, keyed by SHA-256."""

import hashlib
import zlib

from sqlalchemy import Connection, bindparam, select

from analysis.errors import UserError
from store.bulk import build_insert_or_ignore
from store.tables.pieces import sources

_SELECT_CONTENT = select(sources.c.compressed).where(sources.c.sha256 == bindparam("digest"))


def compute_sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def save_source(connection: Connection, content: bytes) -> str:
    row = {"sha256": compute_sha256(content), "compressed": zlib.compress(content, level=1)}
    connection.execute(build_insert_or_ignore(connection, sources), row)
    return str(row["sha256"])


def load_source(connection: Connection, digest: str) -> bytes:
    if (compressed := connection.scalar(_SELECT_CONTENT, {"digest": digest})) is None:
        raise UserError("the file was removed from the store: import it again")
    return zlib.decompress(compressed)


def is_source_stored(connection: Connection, content: bytes) -> bool:
    query = select(sources.c.sha256).where(sources.c.sha256 == compute_sha256(content))
    return connection.execute(query).first() is not None
