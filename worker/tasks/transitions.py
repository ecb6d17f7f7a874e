"""The jobs of `fit transitions`: split the corpus, train each fold and the full model, combine."""

from collections.abc import Sequence

import msgspec
import numpy as np
from sqlalchemy import Connection

from analysis.errors import UserError
from analysis.models.options import TransitionFit
from analysis.models.transitions.next_chord.model import NextChordModel
from analysis.models.transitions.next_chord.scoring import build_next_chord_report, score_held_out
from analysis.models.transitions.passages import Passage
from analysis.models.transitions.voicing_chain import fit_voicing_chain
from analysis.score.variants import assign_folds, extract_tune_ngrams, group_tunes
from store.queries.passages import load_passages
from store.queries.sources import load_source, save_source
from store.queries.surprises import build_surprise_columns, save_surprises
from store.queue.runs import JobSpec
from worker.job import Job, Payload, Result, SaveCallback
from worker.scores import load_score
from worker.tasks.fitting import FitResult, load_training_pieces, prepare_component

type TrainingJob = Job[TrainFoldPayload] | Job[TrainFullModelPayload]


class SplitTunesPayload(Payload):
    kind = "transition_folds"
    settings: TransitionFit


class SplitTunesResult(Result):
    job_kind = SplitTunesPayload.kind
    fold_ids: list[list[int]]


class TrainFullModelPayload(Payload):
    kind = "next_chord_whole"
    settings: TransitionFit


class TrainFullModelResult(Result):
    job_kind = TrainFullModelPayload.kind
    next_chord: str  # the hash of the stored model


class TrainFoldPayload(Payload):
    kind = "next_chord_fold"
    settings: TransitionFit
    fold: int


class TrainFoldResult(Result):
    job_kind = TrainFoldPayload.kind
    fold: int
    job_id: int
    totals: dict[str, float]


class CombineModelsPayload(Payload):
    kind = "fit_transitions"
    settings: TransitionFit


def plan_transition_fit(training: JobSpec, settings: TransitionFit) -> JobSpec:
    split = SplitTunesPayload(settings).to_job_spec("folds by tune", training)
    full_model = TrainFullModelPayload(settings).to_job_spec("next chord, all pieces", split)
    folds = [
        TrainFoldPayload(settings, fold).to_job_spec(f"next chord, fold {fold}", split)
        for fold in range(1, settings.folds + 1)
    ]
    return CombineModelsPayload(settings).to_job_spec(
        "transition model", training, *folds, full_model
    )


def split_folds(job: Job[SplitTunesPayload]) -> SaveCallback[SplitTunesResult]:
    """Split the pieces that have transitions into folds, keeping a tune's settings together."""
    settings, pieces = job.payload.settings, load_training_pieces(job)
    with job.database.read() as connection:
        passages = load_passages(connection, [piece.id for piece in pieces])
        if not passages:
            raise UserError("the corpus has no transitions, which need two voices; try `chorales`")
        # Reject a corpus that is too small for the Markov chain now, before any training.
        fit_voicing_chain(passages.values(), min_outgoing=settings.least_outgoing)
        tunes = [extract_tune_ngrams(load_score(connection, p)) for p in pieces if p.id in passages]
    piece_folds = assign_folds(group_tunes(tunes), settings.folds, settings.seed)
    piece_ids = np.array(list(passages))
    fold_ids = [piece_ids[piece_folds == number].tolist() for number in range(settings.folds)]
    return lambda _: SplitTunesResult(fold_ids)


def train_full_model(job: Job[TrainFullModelPayload]) -> SaveCallback[TrainFullModelResult]:
    """Train the next-chord model on every fold."""
    model = _train_model(job, _load_fold_passages(job))
    # Store it as a source file, since job results are listed and must stay small.
    content = msgspec.json.encode(model.to_data())
    return lambda connection: TrainFullModelResult(save_source(connection, content))


def train_fold(job: Job[TrainFoldPayload]) -> SaveCallback[TrainFoldResult]:
    """Train the next-chord model without one fold, and store that fold's surprisal."""
    folds = _load_fold_passages(job)
    held_out = folds.pop(job.payload.fold - 1)
    evaluation = score_held_out(_train_model(job, folds), list(held_out.values()))
    columns = build_surprise_columns(held_out, evaluation)

    def save_result(connection: Connection) -> TrainFoldResult:
        save_surprises(connection, job.id, columns)
        return TrainFoldResult(job.payload.fold, job.id, evaluation.totals)

    return save_result


def combine_models(job: Job[CombineModelsPayload]) -> SaveCallback[FitResult]:
    """Combine the Markov chain, the next-chord model and its held-out scores into one component."""
    settings = job.payload.settings
    pieces, full_model = load_training_pieces(job), job.get_parent_result(TrainFullModelResult)
    with job.database.read() as connection:
        passages = load_passages(connection, [piece.id for piece in pieces])
        next_chord = msgspec.json.decode(load_source(connection, full_model.next_chord))
    chain, report = fit_voicing_chain(passages.values(), min_outgoing=settings.least_outgoing)
    folds = job.get_parent_results(TrainFoldResult)
    return prepare_component(
        job,
        "transitions",
        data={"chain": chain, "next_chord": next_chord},
        report=report | build_next_chord_report([fold.totals for fold in folds]),
        fit_settings=settings,
        seed=settings.seed,
        pieces=[piece for piece in pieces if piece.id in passages],
        fold_job_ids={fold.fold: fold.job_id for fold in folds},
    )


def _load_fold_passages(job: TrainingJob) -> list[dict[int, Passage]]:
    """Return the passages of each fold, by piece id."""
    folds = job.get_parent_result(SplitTunesResult).fold_ids
    with job.database.read() as connection:
        return [load_passages(connection, piece_ids) for piece_ids in folds]


def _train_model(job: TrainingJob, folds: Sequence[dict[int, Passage]]) -> NextChordModel:
    passages = [passage for fold in folds for passage in fold.values()]
    settings = job.payload.settings
    return NextChordModel.fit(
        passages, epochs=settings.epochs, seed=settings.seed, progress=job.report_progress
    )
