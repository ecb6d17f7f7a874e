"""Read-only queries on PostgreSQL, safe even for a superuser.

A cursor accepts only a single SELECT. Its transaction is read-only and never committed, and its
connection is not reused. The remaining risk is functions with effects outside the transaction,
which write files, change settings, end sessions or run SQL from a string. PostgreSQL marks every
such function volatile, so a query that names one is rejected.
"""

import re
import time
from collections.abc import Generator
from contextlib import closing
from decimal import Decimal
from typing import Any

import psycopg
from psycopg import errors
from psycopg.types.string import TextLoader
from sqlalchemy import URL

from analysis.errors import LimitExceededError, UserError
from store.database import POSTGRESQL_TIMEOUTS
from store.readonly import results

TEMP_FILE_LIMIT = "1GB"  # server disk space for sorting; only a superuser can set it

# An extension's compiled function may run SQL from a string and still be declared stable.
_VOLATILE_FUNCTIONS = """
    SELECT lower(proname) FROM pg_catalog.pg_proc
    WHERE (provolatile = 'v' OR (provolatile = 's' AND probin IS NOT NULL))
      AND NOT 'internal'::regtype = ANY (proargtypes)
      AND proname NOT IN ('random', 'clock_timestamp', 'gen_random_uuid')
"""
# The server checks each row's length, so that an oversized row is never sent. The cast fails with
# the message; `left` prevents the planner from constant-folding it.
_ROW_SIZE_GUARD = """
    SELECT * FROM ({text}
    ) AS answer WHERE CASE WHEN octet_length(ROW(answer.*)::text) <= {max_bytes} THEN true
        ELSE ('{message}' || left(ROW(answer.*)::text, 0))::boolean END
    LIMIT {count}
"""
_SESSION_SETTINGS = f"""
    SET LOCAL jit = off; SET LOCAL work_mem = '32MB';
    SELECT set_config('temp_file_limit', '{TEMP_FILE_LIMIT}', true)
    WHERE current_setting('is_superuser')::bool
"""
_PRIMITIVE_TYPES = (type(None), bool, int, float, str, bytes)


def run_postgresql_query(url: URL, text: str, limits: results.QueryLimits) -> results.ResultBatches:
    deadline = time.monotonic() + limits.timeout_seconds
    connect_args = url.translate_connect_args(username="user", database="dbname")
    options: dict[str, Any] = {**connect_args, **url.query, **POSTGRESQL_TIMEOUTS}

    def set_statement_timeout() -> None:
        milliseconds = max(1, round(1000 * (deadline - time.monotonic())))
        connection.execute(f"SET LOCAL statement_timeout = {milliseconds}")

    try:
        with closing(psycopg.connect(**options)) as connection:
            connection.read_only = True
            for name in ("json", "jsonb"):
                connection.adapters.register_loader(name, TextLoader)
            connection.execute(_SESSION_SETTINGS)
            _reject_volatile_functions(connection, text)
            # Declaring the cursor, unexecuted, proves that `text` cannot escape its parentheses.
            with connection.cursor("bare") as cursor:
                set_statement_timeout()
                description = cursor.execute(text.encode()).description
                columns = [column.name for column in description or ()]
            set_statement_timeout()
            with closing(_stream_rows(connection, text, limits.max_rows)) as rows:
                yield from results.split_into_result_batches(columns, rows, limits)
    except errors.QueryCanceled as error:
        raise LimitExceededError(limits.timeout_message) from error
    except errors.ReadOnlySqlTransaction as error:
        raise UserError(results.ONLY_SELECT_MESSAGE) from error
    except psycopg.Error as error:
        message = (error.diag.message_primary or str(error)).splitlines()[0]
        if results.ROW_TOO_LONG_MESSAGE in message:
            raise LimitExceededError(results.ROW_TOO_LONG_MESSAGE) from error
        raise UserError(message[:500]) from error


def _reject_volatile_functions(connection: psycopg.Connection[Any], text: str) -> None:
    if 'u&"' in text.lower():
        raise UserError("write names without Unicode escapes")
    # Strings and comments are searched too, since a lexing mistake would bypass the check.
    for (name,) in connection.execute(_VOLATILE_FUNCTIONS):
        # PostgreSQL truncates identifiers to 63 bytes, so a long name matches with any suffix.
        boundary = "" if len(name.encode()) > 59 else r"(?!\w)"
        pattern = rf"(?<![a-z_]){re.escape(name)}{boundary}"
        if name in text.lower() and re.search(pattern, text.lower()):
            raise UserError(f"{name} is not allowed: `sql` only reads")


def _stream_rows(
    connection: psycopg.Connection[Any], text: str, max_rows: int | None
) -> Generator[results.Row]:
    limit = "ALL" if max_rows is None else max_rows + 1
    guarded = _ROW_SIZE_GUARD.format(
        text=text,
        max_bytes=results.MAX_ROW_BYTES,
        message=results.ROW_TOO_LONG_MESSAGE,
        count=limit,
    )
    for row in connection.cursor().stream(guarded.encode()):
        yield tuple(
            [cell if isinstance(cell, _PRIMITIVE_TYPES) else _to_primitive(cell) for cell in row]
        )


def _to_primitive(cell: object) -> object:
    """Convert `cell` to a number or a string, as SQLite would return it."""
    if not isinstance(cell, Decimal):
        return str(cell)
    return int(cell) if cell.as_tuple().exponent == 0 and cell.adjusted() < 19 else float(cell)
