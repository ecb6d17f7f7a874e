"""The job protocol: claim a job under a lease, renew it, and finish only while it is held.

A lease is held while its job is running with the claimed attempt number. These statements run for
every job, so they are built once.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import Connection, Double, ScalarSelect, Update, bindparam, func, select, update

from store.database import Database
from store.queue.clock import DATABASE_TIME
from store.tables.jobs import job_dependencies, jobs

MAX_ID = 2**31 - 1


class Lease(NamedTuple):
    id: int
    attempt: int
    run_id: int
    kind: str


class ClaimedJob(NamedTuple):
    lease: Lease
    payload: dict[str, Any]


LEASE_COLUMNS = tuple(jobs.c[field] for field in Lease._fields)
LEASE_EXPIRY = DATABASE_TIME + bindparam("seconds", type_=Double)

_ready_jobs = jobs.alias("ready")
_SELECT_READY = (
    select(_ready_jobs.c.id)
    .where(_ready_jobs.c.state == "queued", _ready_jobs.c.waiting_for == 0)
    .order_by(_ready_jobs.c.run_id, _ready_jobs.c.id)
)


def _select_first_ready(min_run_parameter: str) -> ScalarSelect[Any]:
    in_range = _SELECT_READY.where(
        _ready_jobs.c.run_id.between(bindparam(min_run_parameter), bindparam("last"))
    )
    return in_range.limit(1).with_for_update(skip_locked=True).scalar_subquery()


_CLAIM_JOB = (
    update(jobs)
    .where(jobs.c.id == func.coalesce(_select_first_ready("next"), _select_first_ready("first")))
    .values(
        state="running",
        attempt=jobs.c.attempt + 1,
        worker=bindparam("holder"),
        progress=0,
        started_at=DATABASE_TIME,
        lease_until=LEASE_EXPIRY,
    )
    .returning(*LEASE_COLUMNS, jobs.c.payload)
)
_SELECT_READY_WITH_LIMIT = _SELECT_READY.where(
    _ready_jobs.c.run_id.between(bindparam("first"), bindparam("last"))
).limit(bindparam("limit"))
_UPDATE_IF_HELD = update(jobs).where(
    jobs.c.id == bindparam("job"), jobs.c.attempt == bindparam("held"), jobs.c.state == "running"
)
_RENEW_LEASE = _UPDATE_IF_HELD.values(lease_until=LEASE_EXPIRY, progress=bindparam("fraction"))
_FINISH_JOB = _UPDATE_IF_HELD.values(
    state="done", progress=1, error=None, finished_at=DATABASE_TIME, result=bindparam("value")
)
_SELECT_CHILDREN = (
    select(job_dependencies.c.job_id)
    .where(job_dependencies.c.parent_id == bindparam("job"))
    .order_by(job_dependencies.c.job_id)
)
_DECREMENT_WAITING_FOR = (
    update(jobs).where(jobs.c.id == bindparam("job")).values(waiting_for=jobs.c.waiting_for - 1)
)


@contextmanager
def open_queue_transaction(database: Database) -> Iterator[Connection]:
    """Open a write transaction that PostgreSQL aborts after 15 s idle, to release its row locks."""
    with database.write() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '15s'")
        yield connection


def claim_job(
    connection: Connection,
    worker: str,
    lease_seconds: float,
    *,
    run_id: int | None = None,
    after_run_id: int = 0,
) -> ClaimedJob | None:
    """Claim a job whose parents are all done, from `run_id` or else from any run.

    Runs are served round-robin, starting after `after_run_id`, so that a large run starves no
    other.
    """
    values = {"holder": worker, "seconds": lease_seconds, "next": run_id or after_run_id + 1}
    row = connection.execute(_CLAIM_JOB, values | _build_run_id_range(run_id)).first()
    return ClaimedJob(Lease(*row[:-1]), row[-1]) if row else None


def count_ready_jobs(connection: Connection, limit: int, *, run_id: int | None = None) -> int:
    values = {"limit": limit} | _build_run_id_range(run_id)
    return len(connection.execute(_SELECT_READY_WITH_LIMIT, values).all())


def renew_lease(
    connection: Connection, lease: Lease, lease_seconds: float, progress: float
) -> bool:
    return _execute_if_held(
        connection, _RENEW_LEASE, lease, seconds=lease_seconds, fraction=progress
    )


def finish_job(connection: Connection, lease: Lease, result: object) -> bool:
    """Mark a job done in the transaction that wrote its rows. Roll back if this returns False."""
    if not _execute_if_held(connection, _FINISH_JOB, lease, value=result):
        return False
    # Rows are always locked in id order, so that two finishing parents cannot deadlock.
    if children := connection.scalars(_SELECT_CHILDREN, {"job": lease.id}).all():
        connection.execute(_DECREMENT_WAITING_FOR, [{"job": child} for child in children])
    return True


def update_if_held(connection: Connection, lease: Lease, **values: Any) -> bool:
    return _execute_if_held(connection, _UPDATE_IF_HELD.values(**values), lease)


def _execute_if_held(
    connection: Connection, statement: Update, lease: Lease, **values: Any
) -> bool:
    lease_values = {"job": lease.id, "held": lease.attempt}
    return connection.execute(statement, lease_values | values).rowcount == 1


def _build_run_id_range(run_id: int | None) -> dict[str, int]:
    return {"first": run_id or 0, "last": run_id or MAX_ID}
