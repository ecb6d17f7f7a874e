"""The pages that list runs and the jobs of a run."""

from functools import lru_cache

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.services.compare import list_run_versions
from app.services.library import list_corpus_names
from app.services.parameters import list_voice_version_labels
from app.services.run_results import find_job_outputs
from app.web.api import runs
from app.web.dependencies import Db, OffsetQuery
from app.web.pages.forms import VoiceFields
from app.web.templating import render_template
from store.database import Database
from store.queries.paging import PageRange

router = APIRouter()

RUNS_PER_PAGE, JOBS_PER_PAGE = 15, 50


@router.get("/runs")
def render_runs_page(request: Request, database: Db, offset: OffsetQuery = 0) -> HTMLResponse:
    return render_template(
        request,
        "runs.html",
        runs=runs.list_runs_route(database, PageRange(offset, RUNS_PER_PAGE)),
        corpora=list_corpus_names(database),
        versions=list_voice_version_labels(database),
        default_form=VoiceFields(),
        is_comparison=lambda run: _is_comparison(database, run),
    )


@router.get("/runs/{run_id}")
def render_run_page(
    request: Request,
    database: Db,
    run: runs.RunDependency,
    state: runs.JobState | None = None,
    offset: OffsetQuery = 0,
) -> HTMLResponse:
    jobs = runs.list_jobs_route(database, run, PageRange(offset, JOBS_PER_PAGE), state)
    outputs = find_job_outputs(database, [job.id for job in jobs.items])
    return render_template(
        request,
        "run.html",
        run=run,
        jobs=jobs,
        state=state,
        outputs=outputs,
        is_comparison=_is_comparison(database, run),
    )


def _is_comparison(database: Database, run: runs.Run) -> bool:
    """Return whether `run` has finished with several versions and few enough voices to compare."""
    if run.queued or run.running or not 2 <= run.done <= runs.MAX_COMPARED_VOICES:
        return False
    return _count_versions(database, run.id, run.done) > 1


@lru_cache(maxsize=256)
def _count_versions(database: Database, run_id: int, _done_count: int) -> int:
    return len(list_run_versions(database, run_id))
