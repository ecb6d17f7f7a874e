"""Read-only queries on SQLite, each in a subprocess.

SQLite cannot interrupt a slow function, and its memory limit applies to the whole process. In a
subprocess, a query can sort in memory instead of in files, and can be killed at any time.
"""

import os
import pickle
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from analysis.errors import LimitExceededError, UserError
from store.readonly.results import (
    MAX_ROW_BYTES,
    ONLY_SELECT_MESSAGE,
    ROW_TOO_LONG_MESSAGE,
    QueryLimits,
    QueryResult,
    ResultBatches,
    split_into_result_batches,
)

MAX_HEAP_BYTES = 300_000_000
TIMEOUT_EXIT_CODE = 3
_READ_ACTIONS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE)
_UNSAFE_FUNCTIONS = ("load_extension", "fts3_tokenizer")
_SCHEMA_PRAGMAS = ("table_info", "table_list")
# A double-quoted identifier, or a string, identifier or comment that may contain double quotes.
_QUOTED_TOKEN = re.compile(
    r""""(?P<name>(?:[^"]|"")*)"|'[^']*'|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL
)


def run_sqlite_query(path: str, text: str, limits: QueryLimits) -> ResultBatches:
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        assert child.stdin
        assert child.stdout
        try:
            with child.stdin:
                pickle.dump((path, text, limits), child.stdin)
            with suppress(EOFError, pickle.UnpicklingError):  # see the exit code below
                while isinstance(reply := pickle.load(child.stdout), QueryResult):
                    yield reply
                if reply:
                    raise UserError(reply)
                return
            if child.wait() == TIMEOUT_EXIT_CODE:
                raise LimitExceededError(limits.timeout_message)
            raise UserError(f"the query's process ended with status {child.returncode}")
        finally:
            child.kill()


def _authorize_action(
    action: int, first_argument: str | None, second_argument: str | None, *_: object
) -> int:
    allowed = (
        action in _READ_ACTIONS
        or (action == sqlite3.SQLITE_FUNCTION and second_argument not in _UNSAFE_FUNCTIONS)
        or (action == sqlite3.SQLITE_PRAGMA and first_argument in _SCHEMA_PRAGMAS)
        # Requested on first use of a table-valued function such as json_each; nothing is written.
        or (action == sqlite3.SQLITE_UPDATE and first_argument == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _validate_quoted_identifiers(connection: sqlite3.Connection, text: str) -> None:
    """Reject unknown double-quoted identifiers, which SQLite would treat as strings.

    The query is compiled again with backticks, which have no such fallback.
    """

    def quote_with_backticks(match: re.Match[str]) -> str:
        if match["name"] is None:
            return match[0]
        return " `" + match["name"].replace('""', '"').replace("`", "``") + "` "

    if (strict_text := _QUOTED_TOKEN.sub(quote_with_backticks, text)) != text:
        connection.execute(f"EXPLAIN {text}")
        try:
            connection.execute(f"EXPLAIN {strict_text}")
        except sqlite3.OperationalError as error:
            raise UserError(f"{error} (double quotes hold a name; text goes in 'single')") from None


def _execute_query(path: str, text: str, limits: QueryLimits) -> ResultBatches:
    connection = sqlite3.connect(f"{Path(path).as_uri()}?mode=ro", uri=True)
    connection.execute("PRAGMA temp_store = MEMORY")
    connection.execute(f"PRAGMA hard_heap_limit = {MAX_HEAP_BYTES}")
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES)
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.set_authorizer(_authorize_action)
    _validate_quoted_identifiers(connection, text)
    cursor = connection.execute(text)
    return split_into_result_batches([column[0] for column in cursor.description], cursor, limits)


def _serve_query() -> None:
    """Read a query from stdin; write each batch, then an error message (empty on success)."""
    path, text, limits = pickle.load(sys.stdin.buffer)
    watchdog = threading.Timer(limits.timeout_seconds, os._exit, [TIMEOUT_EXIT_CODE])
    watchdog.daemon = True
    watchdog.start()
    error_message = ""
    with os.fdopen(sys.stdout.fileno(), "wb") as output:
        try:
            for batch in _execute_query(path, text, limits):
                pickle.dump(batch, output)
        except MemoryError:
            error_message = f"the query needs more than {MAX_HEAP_BYTES // 10**6} MB of memory"
        except (sqlite3.Error, UserError) as error:
            messages = {"SQLITE_AUTH": ONLY_SELECT_MESSAGE, "SQLITE_TOOBIG": ROW_TOO_LONG_MESSAGE}
            error_message = messages.get(getattr(error, "sqlite_errorname", ""), str(error)[:500])
        pickle.dump(error_message, output)


if __name__ == "__main__":
    _serve_query()
