"""Wait for SQLite's write lock in Python, to handle signals and report the lock's holder."""

import multiprocessing
import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

from sqlalchemy.exc import OperationalError
lazy import psutil

from store.outages import DelayReporter, is_sqlite_busy

# SQLite's busy timeout for each attempt, during which Python cannot handle signals.
BUSY_TIMEOUT_SECONDS = 0.5
REPORT_HOLDER_AFTER_SECONDS = 3
REPORT_UNKNOWN_AFTER_SECONDS = 10
LOCK_TIMEOUT_SECONDS = 60


class LockWaiter:
    def __init__(self, path: str, delay_reporter: DelayReporter) -> None:
        self._path, self._delay_reporter = path, delay_reporter
        self._timeout_seconds: float = LOCK_TIMEOUT_SECONDS

    def shorten_timeout(self) -> None:
        """Shorten all further waits, because the process is shutting down."""
        self._timeout_seconds = 2 * BUSY_TIMEOUT_SECONDS

    def retry_while_busy(self, operation: Callable[[], object]) -> None:
        start, holders = time.monotonic(), None
        while True:
            try:
                operation()
                return
            except (OperationalError, sqlite3.OperationalError) as error:
                elapsed = time.monotonic() - start
                if not is_sqlite_busy(error) or elapsed > self._timeout_seconds:
                    raise
            if elapsed > REPORT_HOLDER_AFTER_SECONDS and holders is None:
                holders = _describe_lock_holders(self._path)
            if holders or elapsed > REPORT_UNKNOWN_AFTER_SECONDS:
                holder = holders or "a long write, or another user's program"
                message = f"Waiting for the database, which is locked by {holder}."
                self._delay_reporter.report(message)
            time.sleep(0.02)  # the switch to WAL ignores the busy timeout


def _describe_lock_holders(path: str) -> str:
    """Describe the other processes that have `path` open. SQLite does not expose the holder."""
    resolved_path, parent = str(Path(path).resolve()), multiprocessing.parent_process()
    root_pid = parent.pid if parent else os.getpid()
    processes = {
        process.pid: process.info
        for process in psutil.process_iter(["name", "ppid", "status", "open_files"])
    }
    user_pids = {
        pid
        for pid, process in processes.items()
        if any(open_file.path == resolved_path for open_file in process["open_files"] or ())
    }
    suspended = {pid for pid in processes if processes[pid]["status"] == psutil.STATUS_STOPPED}
    # Report a suspended parent, which the user started, even if only its child has the file open.
    stopped = user_pids & suspended
    stopped |= {processes[pid]["ppid"] for pid in stopped} & suspended
    others = {pid for pid in user_pids if root_pid not in (pid, processes[pid]["ppid"])}
    candidates = stopped or others
    description = " or ".join(
        f"process {pid} ({processes[pid]['name']})"
        for pid in sorted(candidates)
        if processes[pid]["ppid"] not in candidates
    )
    if stopped:
        return f"the suspended {description}: resume it, as with `fg`, or end it"
    return description
