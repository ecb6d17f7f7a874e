"""The steps of every fit: select the training pieces, save components, assemble a version."""

from collections.abc import Sequence
from importlib.metadata import version as get_package_version
from typing import Any

import msgspec
from sqlalchemy import Connection

from analysis.components import Component, Json, Provenance, TrainingPiece
from store.locks import acquire_lock
from store.queries import parameters
from store.queries.pieces import Piece, get_pieces, list_corpus_pieces
from store.queries.surprises import link_folds
from store.queue.runs import JobSpec
from worker.job import Job, Payload, Result, SaveCallback


class SelectPiecesPayload(Payload):
    kind = "select_pieces"
    corpus: str


class SelectPiecesResult(Result):
    job_kind = SelectPiecesPayload.kind
    corpus: str  # several are separated by commas
    training_ids: list[int]


class FitResult(Result):
    job_kind = "fit_*"
    kind: str
    corpus: str
    component: str  # the component's digest
    settings: Json  # overrides for the base version's settings


class AssemblePayload(Payload):
    kind = "assemble"
    name: str
    base_id: int
    continues: bool  # use the latest version of `name` as the base, if it exists


class AssembleResult(Result):
    job_kind = AssemblePayload.kind
    version_id: int


def build_training_set_job(corpus: str, *, after: Sequence[JobSpec] = ()) -> JobSpec:
    """Build the job that selects the pieces, so that all jobs of a fit see the same ones.

    If `after` has another such job, its pieces are selected too.
    """
    return SelectPiecesPayload(corpus).to_job_spec(f"corpus {corpus}", *after)


def build_version_job(
    name: str, base: parameters.Version, fits: Sequence[JobSpec], *, continues: bool
) -> JobSpec:
    """Build the job that adds a version of `name`: `base` with the components of `fits`."""
    return AssemblePayload(name, base.id, continues).to_job_spec(name, *fits)


def select_training_pieces(job: Job[SelectPiecesPayload]) -> SaveCallback[SelectPiecesResult]:
    """Select the pieces that a fit trains on: those of a parent job's corpora, then this one's."""
    with job.database.read() as connection:
        piece_ids = [piece.id for piece in list_corpus_pieces(connection, job.payload.corpus)]
    selections = job.get_parent_results(SelectPiecesResult)
    selections.append(SelectPiecesResult(job.payload.corpus, piece_ids))
    return lambda _: SelectPiecesResult(
        ", ".join(selection.corpus for selection in selections),
        [piece_id for selection in selections for piece_id in selection.training_ids],
    )


def assemble_version(job: Job[AssemblePayload]) -> SaveCallback[AssembleResult]:
    """Create a parameter version from a base and the components that this run fitted."""
    fits = job.get_parent_results(FitResult)

    def save_result(connection: Connection) -> AssembleResult:
        base = parameters.get_version(connection, job.payload.base_id)
        acquire_lock(connection, "versions")  # so that concurrent fits of one name keep both models
        latest = parameters.find_latest_version(connection, job.payload.name)
        if job.payload.continues and latest and latest.engine == base.engine:
            base = latest
        version = parameters.add_version(
            connection,
            job.payload.name,
            engine=base.engine,
            settings=base.settings | {k: v for fit in fits for k, v in fit.settings.items()},
            component_digests=base.components | {fit.kind: fit.component for fit in fits},
            description=", ".join(f"{fit.kind} fitted on {fit.corpus}" for fit in fits),
            parent_id=base.id,
        )
        return AssembleResult(version.id)

    return save_result


def load_training_pieces(job: Job[Any]) -> list[Piece]:
    """Return the pieces that the parent `select_pieces` job of `job` selected."""
    with job.database.read() as connection:
        return get_pieces(connection, job.get_parent_result(SelectPiecesResult).training_ids)


def prepare_component(
    job: Job[Any],
    kind: str,
    *,
    data: Json,
    report: Json,
    fit_settings: Json | msgspec.Struct,
    seed: int | None,
    engine_settings: Json | None = None,
    pieces: list[Piece] | None = None,
    fold_job_ids: dict[int, int] | None = None,
) -> SaveCallback[FitResult]:
    """Return a callback that saves a fitted component with its provenance.

    `engine_settings` override those of the base version. Pass `pieces` if only a subset was used.
    `fold_job_ids` gives, by fold, the jobs whose held-out results belong to the component.
    """
    used_pieces = load_training_pieces(job) if pieces is None else pieces
    provenance = Provenance(
        corpus=job.get_parent_result(SelectPiecesResult).corpus,
        pieces=[TrainingPiece(piece.name, piece.source, piece.licence) for piece in used_pieces],
        settings=msgspec.to_builtins(fit_settings),
        seed=seed,
        code_version=get_package_version("hidden-voices"),
    )

    def save_result(connection: Connection) -> FitResult:
        digest = parameters.save_component(connection, Component(kind, data, report, provenance))
        if fold_job_ids:
            link_folds(connection, digest, fold_job_ids)
        return FitResult(kind, provenance.corpus, digest, engine_settings or {})

    return save_result
