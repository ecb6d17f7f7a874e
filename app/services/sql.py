"""Running a user's read-only SQL query."""

import os
from collections.abc import Generator
from contextlib import closing
from functools import lru_cache

from sqlalchemy import inspect

from analysis.errors import UserError
from app.rows import format_csv
from store.database import Database
from store.readonly.results import QueryLimits, QueryResult, ResultBatches, validate_single_query
lazy from store.readonly import postgresql, reader, sqlite

CLI_LIMITS = QueryLimits(timeout_seconds=30, max_rows=1_000_000, max_megabytes=128)
CONSOLE_LIMITS = QueryLimits(timeout_seconds=10, max_rows=1000, max_megabytes=8)
STREAMING_LIMITS = QueryLimits(timeout_seconds=300)
MAX_TIMEOUT_SECONDS = 86_400


def run_sql(
    database: Database,
    sql: str,
    *,
    timeout_seconds: float | None = None,
    max_rows: int | None = None,
    is_console: bool = False,
) -> QueryResult:
    """Run one SELECT. On PostgreSQL, `is_console` requires the SELECT-only login."""
    default_limits = CONSOLE_LIMITS if is_console else CLI_LIMITS
    limits = default_limits._replace(max_rows=max_rows or default_limits.max_rows)
    batches = list(_execute_in_batches(database, sql, limits, timeout_seconds, is_console))
    return batches[-1]._replace(rows=[row for batch in batches for row in batch.rows])


def stream_csv(
    database: Database, sql: str, *, timeout_seconds: float | None = None, is_console: bool = False
) -> Generator[str]:
    """Yield all rows of one SELECT as CSV chunks. An error can be raised after some chunks."""
    batches = _execute_in_batches(database, sql, STREAMING_LIMITS, timeout_seconds, is_console)
    with closing(batches):
        for index, batch in enumerate(batches):
            yield format_csv(None if index else batch.columns, batch.rows)


def _execute_in_batches(
    database: Database,
    sql: str,
    default_limits: QueryLimits,
    timeout_seconds: float | None,
    is_console: bool,
) -> ResultBatches:
    timeout_seconds = default_limits.timeout_seconds if timeout_seconds is None else timeout_seconds
    if not 0 < timeout_seconds <= MAX_TIMEOUT_SECONDS:
        raise UserError(
            f"the time limit must be above 0 and at most {MAX_TIMEOUT_SECONDS:,} seconds, "
            f"not {timeout_seconds:g}"
        )
    limits = default_limits._replace(timeout_seconds=timeout_seconds)
    sql, url = validate_single_query(sql), database.url
    if url.get_backend_name() == "sqlite":
        return sqlite.run_sqlite_query(url.database or "", sql, limits)

    if login := os.environ.get("HIDDEN_VOICES_READER"):
        url = reader.ensure_reader_url(database, login)
    elif is_console:
        raise UserError(
            "on PostgreSQL the console needs a login that can only SELECT: start the server with "
            "HIDDEN_VOICES_READER=NAME:PASSWORD, and that login is created"
        )
    return postgresql.run_postgresql_query(url, sql, limits)


@lru_cache(maxsize=1)
def list_view_columns(database: Database) -> dict[str, list[str]]:
    with database.read() as connection:
        inspector = inspect(connection)
        names = sorted([*inspector.get_view_names(), "jobs"])
        return {name: [column["name"] for column in inspector.get_columns(name)] for name in names}
