"""Listing, retrying and cancelling runs and their jobs."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection

from analysis.errors import LimitExceededError, NotFoundError
from store.database import Database
from store.queue import recovery, run_listings
from store.queue.leases import MAX_ID, open_queue_transaction
from worker.runtime.dispatch import notify_workers
from worker.runtime.dispatch import run_background_worker as run_background_worker
from worker.settings import validate_worker_settings

MAX_JOB_IDS = 1000


def list_runs(database: Database, *, limit: int = 20, offset: int = 0) -> list[dict[str, Any]]:
    """Return runs, newest first, each with its state and its job counts by state."""
    with database.read() as connection:
        return run_listings.list_run_rows(connection, limit=limit, offset=offset)


def load_run_summary(database: Database, run_id: int) -> dict[str, Any]:
    with database.read() as connection:
        _validate_run_and_jobs(connection, run_id)
        return run_listings.list_run_rows(connection, run_id=run_id)[0]


def list_jobs(
    database: Database,
    run_id: int,
    *,
    state: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[dict[str, Any]]:
    with database.read() as connection:
        _validate_run_and_jobs(connection, run_id)
        return run_listings.list_job_rows(
            connection, run_id, state=state, limit=limit, offset=offset
        )


def resume_run(database: Database, run_id: int) -> None:
    """Notify the workers if run `run_id` still has queued jobs."""
    validate_worker_settings()
    if load_run_summary(database, run_id)["queued"]:
        notify_workers(database)


def retry_run_jobs(database: Database, run_id: int, job_ids: Collection[int] = ()) -> int:
    """Requeue the failed and cancelled jobs among `job_ids`, or of the whole run if empty."""
    validate_worker_settings()
    with open_queue_transaction(database) as connection:
        _validate_run_and_jobs(connection, run_id, job_ids)
        job_count = recovery.retry_jobs(connection, run_id, job_ids)
    if job_count:
        notify_workers(database)
    return job_count


def cancel_run_jobs(database: Database, run_id: int, job_ids: Collection[int] = ()) -> int:
    """Cancel the queued and running jobs among `job_ids`, or of the whole run if empty."""
    with open_queue_transaction(database) as connection:
        _validate_run_and_jobs(connection, run_id, job_ids)
        return recovery.cancel_jobs(connection, run_id, job_ids)


def _validate_run_and_jobs(
    connection: Connection, run_id: int, job_ids: Collection[int] = ()
) -> None:
    if not (0 < run_id <= MAX_ID and run_listings.has_run(connection, run_id)):
        raise NotFoundError(f"there is no run {run_id}")
    if len(job_ids) > MAX_JOB_IDS:
        raise LimitExceededError(
            f"{len(job_ids):,} ids; name at most {MAX_JOB_IDS:,} jobs, or none for the whole run"
        )
    valid_ids = [job_id for job_id in job_ids if 0 < job_id <= MAX_ID]
    run_job_ids = (
        run_listings.filter_job_ids_by_run(connection, run_id, valid_ids) if job_ids else ()
    )
    if unknown_ids := set(job_ids).difference(run_job_ids):
        raise NotFoundError(f"run {run_id} has no job {min(unknown_ids)}")
