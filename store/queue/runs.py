"""Enqueue a run of jobs and query its state."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, insert, select

from store.tables.jobs import JOB_IS_UNFINISHED, job_dependencies, jobs, run_records

MIN_JOBS_FOR_ANALYZE = 1000

_SELECT_UNFINISHED = select(jobs.c.kind, jobs.c.attempt).where(
    jobs.c.run_id == bindparam("run"), JOB_IS_UNFINISHED
)


@dataclass(frozen=True, eq=False)
class JobSpec:
    """A job to enqueue. It starts when all jobs in `after` are done, and fails if one fails."""

    kind: str
    label: str
    payload: object  # stored as JSON
    after: tuple[JobSpec, ...] = ()


class JobOutcome(NamedTuple):
    id: int
    kind: str
    label: str
    state: str
    attempt: int  # 0 if it never ran
    error: str | None
    result: Any


_SELECT_OUTCOMES = select(*(jobs.c[field] for field in JobOutcome._fields))
_SELECT_PARENT_OUTCOMES = (
    _SELECT_OUTCOMES.join(job_dependencies, job_dependencies.c.parent_id == jobs.c.id)
    .where(job_dependencies.c.job_id == bindparam("job"))
    .order_by(job_dependencies.c.parent_id)
)


def enqueue_run(connection: Connection, description: str, specs: Iterable[JobSpec]) -> int:
    """Enqueue `specs` and their ancestors, parents first, as a new run. Return the run's id."""
    ordered: dict[JobSpec, None] = {}

    def add_with_parents(spec: JobSpec) -> None:
        if spec not in ordered:
            for parent in spec.after:
                add_with_parents(parent)
            ordered[spec] = None

    for spec in specs:
        add_with_parents(spec)
    insert_run = insert(run_records).values(description=description).returning(run_records.c.id)
    run_id: int = connection.execute(insert_run).scalar_one()
    if not ordered:
        return run_id
    rows = [
        {
            "run_id": run_id,
            "kind": spec.kind,
            "label": spec.label,
            "payload": spec.payload,
            "waiting_for": len(set(spec.after)),
        }
        for spec in ordered
    ]
    connection.execute(insert(jobs), rows)
    job_ids = connection.scalars(select(jobs.c.id).filter_by(run_id=run_id).order_by(jobs.c.id))
    ids = dict(zip(ordered, job_ids, strict=True))
    edges = [{"job_id": ids[s], "parent_id": ids[p]} for s in ordered for p in set(s.after)]
    if edges:
        connection.execute(insert(job_dependencies), edges)
    if len(rows) >= MIN_JOBS_FOR_ANALYZE and connection.dialect.name == "postgresql":
        # Refresh statistics, or workers would keep query plans made for small tables.
        connection.exec_driver_sql("ANALYZE (SKIP_LOCKED) jobs, job_dependencies")
    return run_id


def list_unfinished_jobs(connection: Connection, run_id: int, limit: int) -> list[tuple[str, int]]:
    """Return the kind and attempt of up to `limit` queued or running jobs of a run."""
    rows = connection.execute(_SELECT_UNFINISHED.limit(limit), {"run": run_id})
    return [(row.kind, row.attempt) for row in rows]


def list_unfinished_run_ids(connection: Connection, kind: str) -> list[int]:
    """Return the ids of the runs that have a queued or running job of `kind`."""
    query = select(jobs.c.run_id).where(jobs.c.kind == kind, JOB_IS_UNFINISHED)
    return list(connection.scalars(query.distinct().order_by(jobs.c.run_id)))


def count_jobs_by_state(connection: Connection, run_id: int) -> Counter[str]:
    query = select(jobs.c.state, func.count()).filter_by(run_id=run_id).group_by(jobs.c.state)
    return Counter({row[0]: row[1] for row in connection.execute(query)})


def load_job_outcomes(connection: Connection, run_id: int) -> list[JobOutcome]:
    query = _SELECT_OUTCOMES.filter_by(run_id=run_id).order_by(jobs.c.id)
    return [JobOutcome(*row) for row in connection.execute(query)]


def load_parent_outcomes(connection: Connection, job_id: int) -> list[JobOutcome]:
    """Return the outcomes of the parents of `job_id`, in queue order."""
    rows = connection.execute(_SELECT_PARENT_OUTCOMES, {"job": job_id})
    return [JobOutcome(*row) for row in rows]
