"""Distinguish transient database errors (down, busy, full) from others, and report them."""

import logging
import math
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DBAPIError
lazy import psycopg

# When a quota or a file size limit is exceeded, SQLite reports only a failed write.
DISK_FULL_CODES = ("53100", "SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
# SQLSTATE prefixes: connection lost, deadlock, too many clients, shutdown, idle timeout.
TRANSIENT_CODES = (*DISK_FULL_CODES, "SQLITE_BUSY", "08", "40", "53300", "57P", "25P03")
REPORT_INTERVAL_SECONDS = 60

log = logging.getLogger(__name__)


def is_outage(error: BaseException) -> bool:
    """Return whether `error` is transient, so that a retry of the transaction may succeed."""
    dbapi_error = error if isinstance(error, DBAPIError) else None
    if dbapi_error and dbapi_error.connection_invalidated:
        return True
    if code := _get_error_code(error):
        return code.startswith(TRANSIENT_CODES)
    cause = _unwrap_error(error)
    if not type(cause).__module__.startswith("psycopg"):
        return False
    has_statement = dbapi_error and dbapi_error.statement
    return isinstance(cause, psycopg.OperationalError) and not has_statement


def is_sqlite_busy(error: BaseException) -> bool:
    return _get_error_code(error).startswith("SQLITE_BUSY")


def format_database_error(error: BaseException) -> str:
    """Return `error` as one line, without the statement and parameters that SQLAlchemy appends."""
    cause = _unwrap_error(error)
    return f"{type(cause).__name__}: {cause}".splitlines()[0].rstrip(": ")


def _unwrap_error(error: BaseException) -> BaseException:
    # COPY raises driver errors, which SQLAlchemy does not wrap.
    return (error.orig if isinstance(error, DBAPIError) else None) or error


def _get_error_code(error: BaseException) -> str:
    cause = _unwrap_error(error)
    attribute = "sqlite_errorname" if isinstance(cause, sqlite3.Error) else "sqlstate"
    return getattr(cause, attribute, None) or ""


class DelayReporter:
    """Logs why work on a database is delayed, at most once a minute for each reason."""

    def __init__(self) -> None:
        self.forward: Callable[[str], None] | None = None  # set in a child process
        self._last_logged_at: dict[str, float] = {}
        self._last_report = -math.inf, ""

    def report(self, reason: str) -> None:
        timestamp = time.monotonic()
        self._last_report = timestamp, reason
        if self.forward:
            self.forward(reason)
        elif timestamp - self._last_logged_at.get(reason, -math.inf) >= REPORT_INTERVAL_SECONDS:
            self._last_logged_at[reason] = timestamp
            log.warning(reason)

    def get_recent_reason(self, max_age_seconds: float) -> str | None:
        """Return the last reason if it was reported within `max_age_seconds`, else None."""
        reported_at, reason = self._last_report
        return reason if time.monotonic() - reported_at < max_age_seconds else None

    @contextmanager
    def suppress_outages(self) -> Iterator[None]:
        """Suppress and report a transient database error raised in the block."""
        try:
            yield
        except Exception as error:
            if not is_outage(error):
                raise
            if _get_error_code(error).startswith(DISK_FULL_CODES):
                self.report("The database's disk is full. Jobs wait, and go on once it has room.")
            elif not is_sqlite_busy(error):  # `LockWaiter` has reported it
                reason = format_database_error(error)
                self.report(f"The database does not answer; still trying. ({reason})")
