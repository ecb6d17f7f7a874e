"""Submitting runs and waiting for them."""

from collections.abc import Callable, Iterable, Sequence

from analysis.errors import NotFoundError
from store.database import Database
from store.queue.runs import JobOutcome, JobSpec, enqueue_run, load_job_outcomes
from worker.job import collect_results
from worker.runtime.dispatch import RunProgressCallback, notify_workers, wait_for_run
from worker.settings import QUICK_JOB_KINDS, validate_worker_settings
from worker.tasks.extraction import ExtractResult
from worker.tasks.figures import FigurePiecesPayload
from worker.tasks.generation import GeneratePayload


def submit_run(database: Database, description: str, specs: Iterable[JobSpec]) -> int:
    validate_worker_settings()
    with database.write() as connection:
        run_id = enqueue_run(connection, description, specs)
    notify_workers(database)
    return run_id


def wait_for_outcomes(
    database: Database,
    run_id: int,
    on_progress: RunProgressCallback | None = None,
    *,
    should_stop: Callable[[], bool] = lambda: False,
) -> list[JobOutcome]:
    """Return the run's job outcomes once all have finished or `should_stop` returns True."""
    wait_for_run(database, run_id, on_progress, should_stop)
    with database.read() as connection:
        return load_job_outcomes(connection, run_id)


def load_run_outcomes(database: Database, run_id: int) -> list[JobOutcome]:
    """Return the current job outcomes of run `run_id`, without waiting."""
    with database.read() as connection:
        job_outcomes = load_job_outcomes(connection, run_id)
    if not job_outcomes:
        raise NotFoundError(f"there is no run {run_id}")
    return job_outcomes


def has_exportable_results(jobs: Sequence[JobOutcome]) -> bool:
    """Return whether `export` can write files from `jobs` once they are done."""
    return any(job.kind in (GeneratePayload.kind, FigurePiecesPayload.kind) for job in jobs)


def _collect_extractions(job_outcomes: Sequence[JobOutcome]) -> list[tuple[str, ExtractResult]]:
    return [
        (job.label, result)
        for job in job_outcomes
        for result in collect_results([job], ExtractResult)
    ]


def collect_import_notices(job_outcomes: Sequence[JobOutcome]) -> list[str]:
    """Return the notices about assumptions made while parsing the run's files."""
    return [
        f"{label}: {notice}"
        for label, result in _collect_extractions(job_outcomes)
        for notice in result.notices
    ]


def collect_problems(job_outcomes: Sequence[JobOutcome]) -> list[str]:
    """Return one message per cause of failure, omitting jobs whose dependency failed."""
    # Report each score separately, but merge the parallel jobs of a fit that share an error.
    causes = {}
    for job in job_outcomes:
        if job.state == "failed" and job.attempt:
            subject = job.label if job.kind in QUICK_JOB_KINDS else job.kind
            causes[subject, job.error] = f"{job.label}: {job.error}"
    cancelled_count = sum(job.state == "cancelled" for job in job_outcomes)
    rejections = [
        f"{label}: {reason}"
        for label, result in _collect_extractions(job_outcomes)
        for reason in result.refused
    ]
    cancellations = [f"{cancelled_count} of the jobs were cancelled"] if cancelled_count else []
    return [*causes.values(), *rejections, *cancellations]
