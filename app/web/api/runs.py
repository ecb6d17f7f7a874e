"""API routes for monitoring, retrying and cancelling runs, and for their results."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field

from analysis.errors import LimitExceededError, NotFoundError, UserError
from app.services import jobs, queries, runs
from app.services.compare import compare_versions, list_run_versions
from app.services.evaluate import evaluate_voices
from app.services.export import load_voice_entries
from app.services.run_results import load_run_results
from app.web.dependencies import Db, Id, Paging, PathId, Text
from app.web.pools import DOWNLOAD_POOL
from store.database import Database
from store.queries.paging import Page
from store.queue.runs import JobSpec

router = APIRouter(tags=["Jobs"])

MAX_COMPARED_VOICES = 2000

JobState = Literal["queued", "running", "done", "failed", "cancelled"]
JobIdsQuery = Annotated[
    tuple[Id, ...], Query(alias="job", description="Only these jobs of the run.")
]


class Run(BaseModel):
    id: int
    description: str
    state: JobState
    jobs: int
    queued: int
    running: int
    done: int
    failed: int
    cancelled: int
    seconds: float | None
    created_at: str


class JobSummary(BaseModel):
    id: int
    kind: str
    label: str
    state: JobState
    attempt: int
    progress: float
    seconds: float | None
    error: str | None


class RunResults(BaseModel):
    piece_ids: list[int]
    imported: dict[str, int] = Field(description="How many were added, updated and unchanged.")
    voice_ids: list[int]
    params: list[str] = Field(description="The versions that it fitted.")
    problems: list[str]
    remarks: list[str] = Field(description="What was assumed of a file, or what a revision stored.")


class MetricChange(BaseModel):
    measure: str
    baseline: str
    params: str
    baseline_percent: float
    percent: float
    difference: float
    low: float | None = Field(description="Of the difference's 95% interval over pieces.")
    high: float | None
    pieces: int
    seeds: str = Field(description='Such as "1-3"; "none" for the voices of no seed.')


class DifferingBar(BaseModel):
    piece: str
    bar: str
    baseline: str
    params: str
    percent: float = Field(description="Of the bar's length, in which the voices differ.")
    semitones: float
    baseline_notes: str
    notes: str
    seeds: str
    voice_ids: list[int] = Field(description="The two voices, unless pieces share a name.")


class Comparison(BaseModel):
    versions: list[str] = Field(description="The first is the baseline.")
    parameters: list[dict[str, Any]]
    measures: list[MetricChange]
    bars: list[DifferingBar]


def queue_jobs(database: Database, description: str, specs: Iterable[JobSpec]) -> Run:
    return get_run(database, runs.submit_run(database, description, specs))


@router.get("/runs")
def list_runs_route(database: Db, paging: Paging) -> Page[Run]:
    """Runs, newest first."""
    rows = jobs.list_runs(database, limit=paging.limit, offset=paging.offset)
    return Page([Run(**row) for row in rows], queries.count_runs(database), *paging)


@router.get("/runs/{run_id}")
def get_run(database: Db, run_id: PathId) -> Run:
    """How a run stands. It has ended when none of its jobs is queued or running."""
    return Run(**jobs.load_run_summary(database, run_id))


RunDependency = Annotated[Run, Depends(get_run)]


@router.get("/runs/{run_id}/jobs")
def list_jobs_route(
    database: Db, run: RunDependency, paging: Paging, state: JobState | None = None
) -> Page[JobSummary]:
    """A run's jobs, in the order queued."""
    rows = jobs.list_jobs(database, run.id, state=state, limit=paging.limit, offset=paging.offset)
    return Page([JobSummary(**row) for row in rows], getattr(run, state or "jobs"), *paging)


@router.get("/runs/{run_id}/results")
def get_run_results(database: Db, run: RunDependency) -> RunResults:
    """What a run has made so far, less what has been removed since, and why any job failed."""
    return RunResults(**load_run_results(database, run.id))


@router.get("/runs/{run_id}/comparison")
def get_run_comparison(
    database: Db, run: RunDependency, baseline: Text | None = None
) -> Comparison:
    """What `compare` reports, over the voices of a run that used several versions.

    The baseline is the first version that the run was asked for, unless another is named.
    """
    if run.done > MAX_COMPARED_VOICES:
        raise LimitExceededError(
            f"the run has {run.done:,} voices; "
            f"for more than {MAX_COMPARED_VOICES:,} voices, use the `compare` command"
        )
    labels = list_run_versions(database, run.id)
    if baseline and baseline not in labels:
        raise NotFoundError(f"this run has no version {baseline}; it has {', '.join(labels)}")
    labels.sort(key=lambda label: label != baseline)
    run_results = get_run_results(database, run)
    try:
        return _build_comparison(database, tuple(labels), tuple(run_results.voice_ids))
    except UserError as error:
        raise UserError("; ".join([str(error), *run_results.problems[:1]])) from error


@router.post("/runs/{run_id}/retry")
def retry_run(database: Db, run: RunDependency, job_ids: JobIdsQuery = ()) -> Run:
    """Queue the failed and cancelled jobs again."""
    jobs.retry_run_jobs(database, run.id, job_ids)
    return get_run(database, run.id)


@router.post("/runs/{run_id}/cancel")
def cancel_run(database: Db, run: RunDependency, job_ids: JobIdsQuery = ()) -> Run:
    """Cancel the jobs that are queued or running."""
    jobs.cancel_run_jobs(database, run.id, job_ids)
    return get_run(database, run.id)


@lru_cache(maxsize=8)
def _build_comparison(
    database: Database, labels: tuple[str, ...], voice_ids: tuple[int, ...]
) -> Comparison:
    entries = load_voice_entries(database, voice_ids)
    if len(labels) < 2:
        raise UserError("this run has no voices of two different parameter versions")
    tables = DOWNLOAD_POOL.run(
        compare_versions, database, labels, entries, evaluate_voices(database, entries)
    )
    ids_by_name: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for entry in entries:
        ids_by_name[entry.piece.name, entry.params].setdefault(entry.piece.id, entry.voice.id)
    for row in tables["bars"]:
        pair = [
            voice_id
            for side in ("baseline", "params")
            for voice_id in ids_by_name[row["piece"], row[side]].values()
        ]
        row["voice_ids"] = pair if len(pair) == 2 else []
    return Comparison.model_validate({"versions": labels, **tables})
