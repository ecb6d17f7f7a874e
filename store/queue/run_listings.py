"""Listings of runs and jobs for display."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, case, column, func, select, table

from store.queue.clock import DATABASE_TIME
from store.tables.jobs import JOB_IS_UNFINISHED, jobs, run_records

COUNT_COLUMNS = ("jobs", "queued", "running", "done", "failed", "cancelled")
RUN_COLUMNS = ("id", "state", *COUNT_COLUMNS, "seconds", "created_at", "description")

_runs_view = table("runs", *map(column, ("id", *COUNT_COLUMNS, "seconds")))
_elapsed_seconds = (
    case((jobs.c.state == "running", DATABASE_TIME), else_=jobs.c.finished_at) - jobs.c.started_at
)
_SELECT_JOBS = select(
    *jobs.c["id", "kind", "label", "state", "attempt", "progress"],
    _elapsed_seconds.label("seconds"),
    *jobs.c["worker", "error"],
)
JOB_COLUMNS = tuple(_SELECT_JOBS.selected_columns.keys())


def list_run_rows(
    connection: Connection, *, run_id: int | None = None, limit: int = 1, offset: int = 0
) -> list[dict[str, Any]]:
    """Return runs with their job counts, newest first."""
    query = select(run_records).order_by(run_records.c.id.desc()).limit(limit).offset(offset)
    records = connection.execute(query.filter_by(id=run_id) if run_id is not None else query).all()
    if not records:
        return []
    # The id range lets both databases count only the jobs of these runs.
    count_query = select(_runs_view).where(_runs_view.c.id.between(records[-1].id, records[0].id))
    counts = {row["id"]: dict(row) for row in connection.execute(count_query).mappings()}
    rows = []
    for record in records:
        row = counts[record.id] | {"description": record.description}
        row |= {"state": _derive_run_state(row), "created_at": _format_utc(record.created_at)}
        rows.append({name: _round_if_float(row[name]) for name in RUN_COLUMNS})
    return rows


def list_job_rows(
    connection: Connection,
    run_id: int,
    *,
    state: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[dict[str, Any]]:
    query = _SELECT_JOBS.where(jobs.c.run_id == run_id).order_by(jobs.c.id)
    if state:
        query = query.where(jobs.c.state == state)
    rows = connection.execute(query.limit(limit).offset(offset))
    return [dict(zip(JOB_COLUMNS, map(_round_if_float, row), strict=True)) for row in rows]


def has_run(connection: Connection, run_id: int) -> bool:
    return connection.scalar(select(run_records.c.id).filter_by(id=run_id)) is not None


def filter_job_ids_by_run(
    connection: Connection, run_id: int, job_ids: Collection[int]
) -> set[int]:
    query = select(jobs.c.id).where(jobs.c.run_id == run_id, jobs.c.id.in_(job_ids))
    return set(connection.scalars(query))


def count_unfinished_jobs(connection: Connection, kind: str, corpus: str) -> int:
    """Count the queued and running jobs of `kind` whose payload names `corpus`."""
    query = select(func.count()).where(
        JOB_IS_UNFINISHED, jobs.c.kind == kind, jobs.c.payload["corpus"].as_string() == corpus
    )
    return connection.scalar(query) or 0


def list_job_payloads(connection: Connection, run_id: int, kind: str) -> list[Any]:
    """Return the payloads of the run's jobs of `kind`, in queue order."""
    query = select(jobs.c.payload).filter_by(run_id=run_id, kind=kind).order_by(jobs.c.id)
    return list(connection.scalars(query))


def _derive_run_state(counts: dict[str, Any]) -> str:
    present = (state for state in ("running", "queued", "failed", "cancelled") if counts[state])
    return next(present, "done")


def _format_utc(timestamp: datetime) -> str:
    # SQLite returns naive datetimes in UTC.
    return f"{timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp:%Y-%m-%dT%H:%M:%SZ}"


def _round_if_float(value: object) -> object:
    return round(value, 2) if isinstance(value, float) else value
