"""Runs, jobs, job dependencies and workers. Times are Unix times in seconds."""

from sqlalchemy import (
    JSON,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
)

from store.tables.base import define_created_at_column, metadata

run_records = Table(
    "run_records",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("description", Text, nullable=False),
    define_created_at_column(),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", ForeignKey("run_records.id"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("state", Text, nullable=False, server_default="queued"),
    # The number of starts. It never decreases, so it serves as the lease's fencing token.
    Column("attempt", Integer, nullable=False, server_default="0"),
    # The number of failed attempts since the job was queued or retried.
    Column("faults", Integer, nullable=False, server_default="0"),
    # The number of parents that are not done yet.
    Column("waiting_for", Integer, nullable=False, server_default="0"),
    Column("progress", Double, nullable=False, server_default="0"),
    Column("worker", Text),
    Column("lease_until", Double),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("error", Text),
    Column("payload", JSON, nullable=False),
    Column("result", JSON(none_as_null=True)),
    CheckConstraint("state IN ('queued', 'running', 'done', 'failed', 'cancelled')", name="state"),
    Index(None, "state", "waiting_for", "run_id", "id"),
    Index(None, "run_id", "state"),
)
JOB_IS_UNFINISHED = jobs.c.state.in_(("queued", "running"))

job_dependencies = Table(
    "job_dependencies",
    metadata,
    Column("job_id", ForeignKey("jobs.id"), primary_key=True),
    Column("parent_id", ForeignKey("jobs.id"), primary_key=True, index=True),
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("processes", Integer, nullable=False),
    Column("lease_until", Double, nullable=False),
    # The problem that blocks the worker, shown by commands that wait for a run.
    Column("problem", Text),
)
