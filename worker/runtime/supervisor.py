"""Supervision of claim loops: lease renewal, time limits and crashes.

The supervisor renews the leases, because a job cannot while a C call holds the GIL.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection as Pipe
from typing import Self

from sqlalchemy import Connection

from analysis.errors import UserError
from store.database import Database
from store.queue import leases, recovery
from store.queue.leases import Lease, open_queue_transaction
from worker.runtime.executor import OUTAGE_RETRY_SECONDS
from worker.runtime.runners import CrashReport, DelayReport, ProcessRunner, Runner, ThreadRunner
from worker.runtime.scheduler import Scheduler
from worker.settings import get_job_timeouts

# Give up after this many consecutive runners crash before claiming a job.
MAX_STARTUP_FAILURES = 3
# A renewal also fails if the job has just finished, so allow time for the runner's next report.
LOST_LEASE_GRACE_SECONDS = 1

# Applied to the job of a stopped runner: `recovery.fail_job` or `recovery.requeue_job`.
type RecoveryAction = Callable[[Connection, Lease, str], None]

log = logging.getLogger(__name__)


class Supervisor:
    """Starts up to `max_runners` runners as jobs become ready. One thread calls `poll_runners`."""

    def __init__(
        self,
        database: Database,
        max_runners: int,
        *,
        run_id: int | None = None,
        preload: Sequence[str] = (),
        in_thread: bool = False,
    ) -> None:
        """Supervise the jobs of `run_id`, or of all runs. A new process first imports `preload`."""
        self._database, self._timeouts = database, get_job_timeouts()
        self._run_id, self._preload, self._in_thread = run_id, preload, in_thread
        self.scheduler = Scheduler(max_runners, self._start_runner)
        # Stopped runners whose jobs have not yet been updated in the database.
        self._pending_recoveries: deque[tuple[Runner, RecoveryAction | None, str]] = deque()
        self._startup_failures = 0
        self._last_checked_at = self._last_renewed_at = time.monotonic()
        self._next_sweep_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Stop all runners and requeue their jobs. If the database is down, their leases expire."""
        for runner in list(self.scheduler.children):
            self._stop_runner(runner)
        with self._database.delay_reporter.suppress_outages():
            self._apply_recoveries()

    @property
    def is_busy(self) -> bool:
        return bool(self._pending_recoveries or self.scheduler.busy_children)

    def poll_runners(self, timeout_seconds: float, *, wakeup: Pipe | None = None) -> None:
        """Supervise until `timeout_seconds` pass, all runners are idle or `wakeup` is readable."""
        deadline = time.monotonic() + min(timeout_seconds, self._timeouts.renewal_seconds)
        while True:
            with self._database.delay_reporter.suppress_outages():
                self._apply_recoveries()
                self._check_runners()
                self.sweep_if_due()
                self._wake_runners()
            remaining_seconds = max(deadline - time.monotonic(), 0)
            for runner in self.scheduler.wait_for_replies(remaining_seconds, wakeup):
                self._receive_reports(runner)
            if not self.is_busy or (wakeup and wakeup.poll()) or time.monotonic() >= deadline:
                return

    def sweep_if_due(self) -> None:
        """Requeue jobs with expired leases, unless a recent outage may have blocked renewals."""
        outage = self._database.delay_reporter.get_recent_reason(self._timeouts.lease_seconds)
        if outage or time.monotonic() < self._next_sweep_at:
            return
        self._next_sweep_at = time.monotonic() + self._timeouts.renewal_seconds / 3
        with self._database.read() as connection:
            has_expired = recovery.has_expired_leases(connection)
        if has_expired:
            with open_queue_transaction(self._database) as connection:
                recovery.requeue_expired_jobs(connection)

    def _wake_runners(self) -> None:
        """Wake one runner for each ready job that no woken runner is about to claim."""
        scheduler = self.scheduler
        if not scheduler.free_slot_count:
            return
        with self._database.read() as connection:
            ready_count = leases.count_ready_jobs(connection, scheduler.size, run_id=self._run_id)
        claiming_count = sum(runner.lease is None for runner in scheduler.busy_children)
        for _ in range(min(ready_count - claiming_count, scheduler.free_slot_count)):
            scheduler.acquire_child().send_message(True)

    def _start_runner(self) -> Runner:
        if not self._in_thread:
            return ProcessRunner(self._database, self._timeouts, self._run_id, self._preload)
        self._in_thread = False  # replace a failed thread with a process
        return ThreadRunner(self._database, self._timeouts, self._run_id)

    def _receive_reports(self, runner: Runner) -> None:
        try:
            while runner.pipe.poll():
                match runner.pipe.recv():
                    case CrashReport(reason):
                        return self._handle_crash(runner, reason)
                    case DelayReport(reason):
                        self._database.delay_reporter.report(reason)
                    case float(fraction):
                        runner.progress = fraction
                    case lease:
                        if lease:
                            log.info(
                                "Job %d (%s) of run %d starts.", lease.id, lease.kind, lease.run_id
                            )
                        runner.set_lease(lease)
                        self._startup_failures = 0
        except EOFError, OSError:
            self._handle_crash(runner, "")

    def _handle_crash(self, runner: Runner, exit_reason: str) -> None:
        reason = self._stop_runner(runner, recovery.requeue_job, exit_reason)
        self._startup_failures += runner.is_busy and runner.lease is None
        if self._startup_failures >= max(MAX_STARTUP_FAILURES, self.scheduler.size + 1):
            raise UserError(f"cannot run jobs: {reason}")

    def _check_runners(self) -> None:
        timestamp, renewal_seconds = time.monotonic(), self._timeouts.renewal_seconds
        # Time spent suspended or in a database outage does not count toward the time limit.
        max_age = max(renewal_seconds, OUTAGE_RETRY_SECONDS * 2)
        is_delayed = self._database.delay_reporter.get_recent_reason(max_age)
        elapsed = 0 if is_delayed else min(timestamp - self._last_checked_at, 2 * renewal_seconds)
        self._last_checked_at = timestamp
        is_renewal_due = timestamp - self._last_renewed_at >= renewal_seconds
        for runner in list(self.scheduler.children):
            runner.reset_watchdog()
            runner.elapsed_seconds += elapsed
            limit = self._timeouts.get_time_limit(runner.lease.kind) if runner.lease else math.inf
            if runner.elapsed_seconds > limit:
                reason = f"it ran past its time limit of {limit:g} s (HIDDEN_VOICES_TIME_LIMIT)"
                self._stop_runner(runner, recovery.fail_job, reason)
            elif timestamp > (runner.lease_lost_at or math.inf) + LOST_LEASE_GRACE_SECONDS:
                log.info("Stopping a job that was cancelled or was claimed by another worker.")
                self._stop_runner(runner)
            elif is_renewal_due and runner.is_busy:
                self._renew_lease(runner)
        if is_renewal_due:
            self._last_renewed_at = timestamp

    def _renew_lease(self, runner: Runner) -> None:
        # Require two observations: after Ctrl-Z, the child may resume later than this process.
        was_suspended, runner.was_suspended = runner.was_suspended, runner.is_suspended()
        if runner.was_suspended:
            if was_suspended:
                self._stop_runner(runner, recovery.requeue_job, "its process stopped answering")
        elif (lease := runner.lease) and not runner.lease_lost_at:
            with open_queue_transaction(self._database) as connection:
                is_held = leases.renew_lease(
                    connection, lease, self._timeouts.lease_seconds, runner.progress
                )
            runner.lease_lost_at = None if is_held else time.monotonic()

    def _stop_runner(
        self, runner: Runner, recover: RecoveryAction | None = None, reason: str = ""
    ) -> str:
        exit_reason = self.scheduler.remove_child(runner)
        if runner.is_busy:
            self._pending_recoveries.append((runner, recover, reason or exit_reason))
        return reason or exit_reason

    def _apply_recoveries(self) -> None:
        while self._pending_recoveries:
            runner, recover, reason = self._pending_recoveries[0]
            with open_queue_transaction(self._database) as connection:
                if recover and runner.lease:
                    recover(connection, runner.lease, reason)
                    log.info("Job %d: %s.", runner.lease.id, reason)
                # The runner may have claimed another job just before it stopped.
                recovery.release_worker_jobs(connection, runner.name)
            self._pending_recoveries.popleft()
