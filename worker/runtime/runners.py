"""Runners host a claim loop, in a killable child process or in a thread.

A runner drains the ready jobs each time it is woken, and reports over a pipe.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection as Pipe
from typing import NamedTuple

from sqlalchemy import URL

from store.database import Database, format_process_name
from store.outages import format_database_error
from store.queue.leases import Lease
from worker.runtime.executor import ClaimLoop
from worker.runtime.scheduler import Child, ChildProcess
from worker.settings import QUICK_JOB_TIMEOUT_SECONDS, JobTimeouts


class DelayReport(NamedTuple):
    reason: str


class CrashReport(NamedTuple):
    reason: str


class Runner(Child):
    """A child that is busy from a wake-up until no job is ready."""

    name: str
    lease: Lease | None = None
    progress = 0.0
    elapsed_seconds = 0.0  # on the current job
    lease_lost_at: float | None = None  # when a renewal failed
    was_suspended = False

    def set_lease(self, lease: Lease | None) -> None:
        self.lease, self.is_busy = lease, lease is not None
        self.progress, self.elapsed_seconds, self.lease_lost_at = 0.0, 0.0, None

    def is_suspended(self) -> bool:
        return False

    def reset_watchdog(self) -> None:
        """Restart the watchdog timer, if any. The supervisor calls this on every iteration."""


class ProcessRunner(ChildProcess, Runner):
    def __init__(
        self, database: Database, timeouts: JobTimeouts, run_id: int | None, preload: Sequence[str]
    ) -> None:
        tag = _generate_tag()
        main = partial(_run_loop_in_child, database.url, tag, timeouts, run_id)
        super().__init__(main, fork_from=database, preload=preload)
        self.name = f"{format_process_name(self.process.pid)}/{tag}"


class ThreadRunner(Runner):
    """Starts instantly, but cannot be killed: a stopped thread may run until the process exits."""

    def __init__(self, database: Database, timeouts: JobTimeouts, run_id: int | None) -> None:
        self.name = f"{format_process_name()}/{_generate_tag()}"
        self.pipe, thread_end = multiprocessing.Pipe()
        self._time_limit_seconds = timeouts.time_limit_seconds or QUICK_JOB_TIMEOUT_SECONDS
        loop = ClaimLoop(database, self.name, timeouts.lease_seconds, run_id, thread_end.send)
        loop.is_stopped = lambda: self.pipe.closed
        self._thread = threading.Thread(target=_run_loop, args=(loop, thread_end), daemon=True)
        self.reset_watchdog()
        self._thread.start()

    def reset_watchdog(self) -> None:
        # A C call holding the GIL also blocks the supervisor, so a kernel timer ends the process.
        _set_cpu_kill_timer(self._time_limit_seconds + 1)

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def kill(self) -> str:
        _set_cpu_kill_timer(0)
        self.pipe.close()
        if not self.is_busy:
            self._thread.join()
        return "its thread ended"


def _generate_tag() -> str:
    """Return a random name suffix, as host names and pids can repeat, such as in containers."""
    return os.urandom(3).hex()


def _set_cpu_kill_timer(cpu_seconds: float) -> None:
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)


def _run_loop_in_child(
    url: URL, tag: str, timeouts: JobTimeouts, run_id: int | None, pipe: Pipe
) -> None:
    database = Database(url)
    database.delay_reporter.forward = lambda reason: pipe.send(DelayReport(reason))
    name = f"{format_process_name()}/{tag}"
    _run_loop(ClaimLoop(database, name, timeouts.lease_seconds, run_id, pipe.send), pipe)


def _run_loop(loop: ClaimLoop, pipe: Pipe) -> None:
    with suppress(EOFError, OSError):
        try:
            while pipe.recv():
                loop.drain_queue()
        except EOFError, ConnectionError:
            raise
        except Exception as error:
            pipe.send(CrashReport(format_database_error(error)))
        except SystemExit:
            pipe.send(CrashReport("it called exit"))
