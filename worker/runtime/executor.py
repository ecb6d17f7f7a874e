"""The claim loop, which runs every job: in a command, in the web server and under Celery."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Any, get_args, get_type_hints

import msgspec
from sqlalchemy import Connection

from analysis.errors import UserError
from store.database import Database
from store.outages import format_database_error
from store.queue import leases, recovery
from store.queue.leases import ClaimedJob, Lease, open_queue_transaction
from worker import tasks
from worker.job import Job, SaveCallback

OUTAGE_RETRY_SECONDS = 0.5

# The lease of a newly claimed job, its progress, or None when no job is ready.
type StatusReport = Lease | float | None

log = logging.getLogger(__name__)


@dataclass
class ClaimLoop:
    """Claims and runs jobs. Its supervisor receives each report, renews leases, handles crashes."""

    database: Database
    name: str
    lease_seconds: float
    run_id: int | None
    report_status: Callable[[StatusReport], None]
    is_stopped: Callable[[], bool] = lambda: False
    _last_run_id: int = 0

    def drain_queue(self) -> None:
        """Run jobs until none is ready."""
        claim = self._run_transaction(self._claim_job)
        while claim:
            self._last_run_id = claim.lease.run_id
            self.report_status(claim.lease)
            claim = self._run_job(claim) or self._run_transaction(self._claim_job)
        self.report_status(None)

    def _run_job(self, claim: ClaimedJob) -> ClaimedJob | None:
        """Run a claimed job. Return the next job if the finishing transaction claimed one."""
        lease = claim.lease
        try:
            handler, payload_type = _resolve_handler(lease.kind)
            payload = msgspec.convert(claim.payload, payload_type)
            job = Job(lease.id, payload, self.database, self.report_status)
            save = self._retry_on_outage(lambda: handler(job))
            return self._retry_on_outage(lambda: self._finish_job(lease, save))
        except UserError as error:
            recover, reason = recovery.fail_job, str(error)
        except Exception as error:
            log.info("Job %d raised an error.", lease.id, exc_info=True)
            recover = recovery.requeue_job
            reason = f"internal error: {format_database_error(error)}"
        log.info("Job %d: %s", lease.id, reason)
        self._run_transaction(lambda connection: recover(connection, lease, reason))
        return None

    def _finish_job(self, lease: Lease, save: SaveCallback[Any]) -> ClaimedJob | None:
        # Update the job's row last, so that its lease can be renewed during a long save.
        with self.database.write() as connection:
            if leases.finish_job(connection, lease, save(connection)):
                return self._claim_job(connection)
            connection.rollback()
        return None

    def _claim_job(self, connection: Connection) -> ClaimedJob | None:
        if self.is_stopped():
            return None
        return leases.claim_job(
            connection,
            self.name,
            self.lease_seconds,
            run_id=self.run_id,
            after_run_id=self._last_run_id,
        )

    def _run_transaction[T](self, operation: Callable[[Connection], T]) -> T:
        def run_once() -> T:
            with open_queue_transaction(self.database) as connection:
                return operation(connection)

        return self._retry_on_outage(run_once)

    def _retry_on_outage[T](self, operation: Callable[[], T]) -> T:
        while True:
            with self.database.delay_reporter.suppress_outages():
                return operation()
            time.sleep(OUTAGE_RETRY_SECONDS)


@cache
def _resolve_handler(kind: str) -> tuple[Callable[[Job[Any]], SaveCallback[Any]], Any]:
    """Return the handler of `kind` and the payload type in its `job: Job[...]` annotation."""
    handler = resolve_name(tasks.HANDLERS[kind])
    (payload_type,) = get_args(get_type_hints(handler).get("job")) or (Any,)
    return handler, payload_type
