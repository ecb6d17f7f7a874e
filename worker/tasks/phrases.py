"""The jobs of `fit phrases`: extract symbols, fit each state count and restart, then select."""

import msgspec
import numpy as np

from analysis.models.options import PhraseFit
from analysis.models.phrases import fit
from store.queries.analyses import find_analysis, load_analysis
from store.queue.runs import JobSpec
from worker.job import Job, Payload, Result, SaveCallback
from worker.scores import load_document
from worker.tasks.fitting import FitResult, load_training_pieces, prepare_component


class ExtractSymbolsPayload(Payload):
    kind = "phrase_symbols"
    settings: PhraseFit


class ExtractSymbolsResult(Result):
    job_kind = ExtractSymbolsPayload.kind
    symbols: list[list[int]]


class TrainCandidatePayload(Payload):
    kind = "phrase_candidate"
    settings: PhraseFit
    states: int
    restart: int


class SelectCandidatePayload(Payload):
    kind = "fit_phrases"
    settings: PhraseFit


class TrainCandidateResult(fit.PhraseCandidate, Result):
    job_kind = TrainCandidatePayload.kind


def plan_phrase_fit(training: JobSpec, settings: PhraseFit) -> JobSpec:
    symbols_job = ExtractSymbolsPayload(settings).to_job_spec("phrase symbols", training)
    candidates = [
        TrainCandidatePayload(settings, state_count, restart).to_job_spec(
            f"{state_count} phrase states, start {restart}", symbols_job
        )
        for state_count, restart in settings.list_restarts()
    ]
    return SelectCandidatePayload(settings).to_job_spec("phrase model", training, *candidates)


def extract_symbols(job: Job[ExtractSymbolsPayload]) -> SaveCallback[ExtractSymbolsResult]:
    """Convert the training pieces to symbol sequences, which all candidates share."""
    settings = job.payload.settings
    pieces, sequences = load_training_pieces(job), []
    for piece in pieces:
        with job.database.read() as connection:
            root = load_document(connection, piece)
            analysis = load_analysis(connection, find_analysis(connection, piece.id, None))
        keys_at = analysis.harmonies.keys_at
        sequences.append(fit.extract_training_symbols(root, settings.line, keys_at))
        job.report_progress(len(sequences) / len(pieces))
    fit.validate_training_size(sequences, settings)
    return lambda _: ExtractSymbolsResult([sequence.tolist() for sequence in sequences])


def train_candidate(job: Job[TrainCandidatePayload]) -> SaveCallback[TrainCandidateResult]:
    """Fit a phrase model with one state count from one random initialization."""
    payload, symbols = job.payload, job.get_parent_result(ExtractSymbolsResult).symbols
    sequences = [np.array(sequence, dtype=np.int64) for sequence in symbols]
    candidate = fit.fit_candidate(sequences, payload.states, payload.restart, payload.settings)
    return lambda _: TrainCandidateResult(*msgspec.structs.astuple(candidate))


def select_candidate(job: Job[SelectCandidatePayload]) -> SaveCallback[FitResult]:
    """Select the phrase model with the lowest BIC, and report the score of every candidate."""
    data, report = fit.select_best_candidate(list(job.get_parent_results(TrainCandidateResult)))
    settings = job.payload.settings
    return prepare_component(
        job, "phrases", data=data, report=report, fit_settings=settings, seed=settings.seed
    )
