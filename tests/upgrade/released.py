"""Stores and a parameter export that each release wrote; see `write.sh` under its schema."""

import sqlite3
import tarfile
from contextlib import closing
from functools import cache
from pathlib import Path

import psycopg


@cache
def read_released_files(schema="0006"):
    with tarfile.open(Path(__file__).parent / schema / "stores.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def restore_released_store(url, extra_sql="", *, schema="0006"):
    """Fill an empty database with the released store, then run `extra_sql` on it."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(read_released_files(schema)["sqlite.sql"].decode() + extra_sql)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(read_released_files(schema)["postgresql.sql"])
            connection.execute(f"RESET search_path; {extra_sql}")
