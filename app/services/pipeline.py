"""Planning one run that extracts files, fits models, stores a version and generates voices."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from analysis.errors import UserError
from app.datasets.corpora import DOWNLOADABLE_CORPORA
from app.services import published_corpora
from app.services.corpus import ImportBatch
from app.services.fits import FitPlan
from app.services.voices import VoicePlan, VoiceRequest, plan_voices
from store.database import Database
from store.queries.pieces import list_corpus_pieces, load_corpus_totals
from worker.tasks.fitting import build_training_set_job

type NoticeCallback = Callable[[str], None]  # displays a licence notice before a download


def plan_pipeline(
    database: Database,
    fit_plan: FitPlan,
    training: ImportBatch,
    request: VoiceRequest,
    on_notice: NoticeCallback,
) -> VoicePlan:
    """Plan the run. A published corpus of solos that is not yet stored is imported in it."""
    fit_job = fit_plan.build_job(build_training_set_job(training.corpus, after=training.jobs))
    if request.corpus:
        solo_batch = _import_unless_stored(database, request.corpus, on_notice)
    else:
        solo_batch = ImportBatch(database)
    stored_request = replace(request, corpus=None) if solo_batch.jobs else request
    plan = plan_voices(database, stored_request, import_jobs=solo_batch.jobs, fit_job=fit_job)
    return plan._replace(
        description=f"pipeline {fit_plan.name} on {training.corpus}",
        jobs=plan.jobs and [fit_job, *plan.jobs],
        problems=solo_batch.problems + plan.problems,
    )


def prepare_training_corpus(
    database: Database, corpus: str, paths: Sequence[Path], on_notice: NoticeCallback
) -> ImportBatch:
    """Return the batch to import into `corpus`; empty if it is stored and `paths` is empty."""
    if not paths:
        return _import_unless_stored(database, corpus, on_notice)
    batch = ImportBatch(database, corpus)
    batch.add_paths(paths)
    if batch.problems:
        # Fitting on the remaining files would train on a different corpus than requested.
        raise UserError(batch.problems[0])
    return batch


def _import_unless_stored(
    database: Database, corpus: str, on_notice: NoticeCallback
) -> ImportBatch:
    with database.read() as connection:
        is_stored = any(row["corpus"] == corpus for row in load_corpus_totals(connection))
        if is_stored or corpus not in (*published_corpora.BUNDLED_CORPORA, *DOWNLOADABLE_CORPORA):
            list_corpus_pieces(connection, corpus)  # raises for an unknown corpus
            return ImportBatch(database, corpus)
    if notice := published_corpora.get_licence_notice(corpus):
        on_notice(notice)
    return published_corpora.import_published_corpus(database, corpus)
