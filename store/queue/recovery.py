"""Job recovery: requeueing, failing, cancelling and retrying.

A queued job whose parent fails or is cancelled ends in the same state, with an error that names the
cause. The recovery lock keeps this invariant under concurrent updates.
"""

from collections.abc import Collection
from itertools import batched
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, select, text, update

from store.locks import acquire_lock
from store.queue.clock import DATABASE_TIME
from store.queue.leases import LEASE_COLUMNS, Lease, update_if_held
from store.tables.jobs import JOB_IS_UNFINISHED, job_dependencies, jobs

MAX_FAULTS = 3
MAX_ERROR_LENGTH = 1000
RECOVERY_LOCK = "recovery"
ID_BATCH_SIZE = 5000

_IS_QUEUED = jobs.c.state == "queued"
_IS_ABORTED = jobs.c.state.in_(("failed", "cancelled"))
_IS_ABORTED_BY_PARENT = and_(_IS_ABORTED, jobs.c.attempt == 0, jobs.c.error.is_not(None))
_SELECT_RUNNING = (
    select(*LEASE_COLUMNS, jobs.c.worker).filter_by(state="running").order_by(jobs.c.id)
)
_SELECT_EXPIRED = _SELECT_RUNNING.where(jobs.c.lease_until < DATABASE_TIME)
_TERMINATE_BACKEND = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE application_name = :process AND xact_start IS NOT NULL AND pid <> pg_backend_pid()"
    " AND datname = current_database() AND usename = current_user"
)


def fail_job(connection: Connection, lease: Lease, error: str) -> None:
    """Fail a job permanently, together with every job that depends on it."""
    acquire_lock(connection, RECOVERY_LOCK)
    error = _sanitize_error(error)
    if update_if_held(connection, lease, state="failed", error=error, finished_at=DATABASE_TIME):
        _propagate_failure(connection, lease.id)


def requeue_job(connection: Connection, lease: Lease, error: str) -> None:
    """Requeue a job after a possibly transient fault, or fail it after `MAX_FAULTS` faults."""
    acquire_lock(connection, RECOVERY_LOCK)
    if not update_if_held(connection, lease, faults=jobs.c.faults + 1):
        return
    fault_count = connection.execute(select(jobs.c.faults).filter_by(id=lease.id)).scalar_one()
    if fault_count < MAX_FAULTS:
        update_if_held(connection, lease, state="queued", progress=0, error=_sanitize_error(error))
    else:
        fail_job(connection, lease, f"{error} ({fault_count} attempts)")


def release_worker_jobs(connection: Connection, worker: str) -> None:
    """Requeue the jobs that `worker` holds, without counting a fault."""
    statement = update(jobs).filter_by(state="running", worker=worker)
    connection.execute(statement.values(state="queued", progress=0))


def has_expired_leases(connection: Connection) -> bool:
    return connection.execute(_SELECT_EXPIRED).first() is not None


def requeue_expired_jobs(connection: Connection) -> None:
    """Requeue the jobs whose leases have expired."""
    if connection.dialect.name == "postgresql":
        # A worker that hangs while saving holds locks that would block the next attempt.
        for row in connection.execute(_SELECT_EXPIRED).all():
            connection.execute(_TERMINATE_BACKEND, {"process": row.worker.partition("/")[0]})
    acquire_lock(connection, RECOVERY_LOCK)
    for row in connection.execute(_SELECT_EXPIRED.with_for_update(skip_locked=True)).all():
        requeue_job(connection, Lease(*row[:-1]), "its worker died or stopped answering")


def cancel_jobs(connection: Connection, run_id: int, job_ids: Collection[int] = ()) -> int:
    """Cancel a run's unfinished jobs, or `job_ids` and their dependents. Return the count."""
    acquire_lock(connection, RECOVERY_LOCK)
    selected = _select_job_ids(connection, run_id, job_ids, JOB_IS_UNFINISHED)
    values = {"state": "cancelled", "error": None, "finished_at": DATABASE_TIME}
    cancelled = _update_jobs(connection, selected, JOB_IS_UNFINISHED, **values)
    dependent_counts = (_propagate_failure(connection, job_id) for job_id in cancelled if job_ids)
    return len(cancelled) + sum(dependent_counts)


def retry_jobs(connection: Connection, run_id: int, job_ids: Collection[int] = ()) -> int:
    """Requeue a run's failed and cancelled jobs. Return the count.

    With `job_ids`, requeue those jobs, their ancestors, and the dependents that ended only because
    of them.
    """
    acquire_lock(connection, RECOVERY_LOCK)
    selected, blockers = _select_job_ids(connection, run_id, job_ids, _IS_ABORTED), set[int]()
    if job_ids:
        selected |= _find_related_jobs(connection, selected, _IS_ABORTED, ancestors=True)
        selected |= _find_related_jobs(connection, selected, _IS_ABORTED_BY_PARENT)
        blockers = _find_related_jobs(connection, selected, _IS_ABORTED, ancestors=True)
    cleared_columns = dict.fromkeys(("error", "worker", "started_at", "finished_at"))
    queued = _update_jobs(
        connection, selected, _IS_ABORTED, state="queued", faults=0, progress=0, **cleared_columns
    )
    return len(queued) - sum(_propagate_failure(connection, job_id) for job_id in sorted(blockers))


def _propagate_failure(connection: Connection, job_id: int) -> int:
    """End the queued dependents of a failed or cancelled job. Return the count."""
    if not (dependents := _find_related_jobs(connection, {job_id}, _IS_QUEUED)):
        return 0
    query = select(*jobs.c["label", "state", "error"]).filter_by(id=job_id)
    cause = connection.execute(query).one()
    outcome = f"failed: {cause.error}" if cause.state == "failed" else "was cancelled"
    error = _sanitize_error(f"needs job {job_id} ({cause.label}), which {outcome}")
    values = {"state": cause.state, "error": error, "finished_at": DATABASE_TIME}
    return len(_update_jobs(connection, dependents, _IS_QUEUED, **values))


def _find_related_jobs(
    connection: Connection,
    job_ids: set[int],
    condition: ColumnElement[bool],
    *,
    ancestors: bool = False,
) -> set[int]:
    """Return the transitive dependents (or `ancestors`) of `job_ids` that satisfy `condition`.

    The search is breadth-first in Python: on both databases, a recursive query took quadratic time
    on a large run.
    """
    source, target = job_dependencies.c.parent_id, job_dependencies.c.job_id
    if ancestors:
        source, target = target, source
    query = select(target).where(select(condition).where(jobs.c.id == target).scalar_subquery())
    visited, frontier = set(job_ids), job_ids
    while frontier:
        batches = batched(frontier, ID_BATCH_SIZE, strict=False)
        neighbours = (connection.scalars(query.where(source.in_(ids))) for ids in batches)
        frontier = set[int]().union(*neighbours) - visited
        visited |= frontier
    return visited - job_ids


def _update_jobs(
    connection: Connection, job_ids: set[int], condition: ColumnElement[bool], **values: Any
) -> list[int]:
    """Update the jobs that satisfy `condition` and return their ids.

    Rows are locked in id order, to avoid a deadlock with a finishing parent.
    """
    changed: list[int] = []
    for ids in batched(sorted(job_ids), ID_BATCH_SIZE, strict=False):
        query = select(jobs.c.id, condition).where(jobs.c.id.in_(ids)).order_by(jobs.c.id)
        locked = connection.execute(query.with_for_update(key_share=True))
        matching = [job_id for job_id, matches in locked if matches]
        connection.execute(update(jobs).where(jobs.c.id.in_(matching)).values(**values))
        changed += matching
    return changed


def _select_job_ids(
    connection: Connection, run_id: int, job_ids: Collection[int], condition: ColumnElement[bool]
) -> set[int]:
    query = select(jobs.c.id).where(jobs.c.run_id == run_id, condition)
    return set(connection.scalars(query.where(jobs.c.id.in_(job_ids)) if job_ids else query))


def _sanitize_error(error: str) -> str:
    truncated = error if len(error) <= MAX_ERROR_LENGTH else f"{error[:MAX_ERROR_LENGTH]}…"
    return truncated.replace("\0", " ").encode(errors="replace").decode()
