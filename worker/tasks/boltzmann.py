"""The job of `fit boltzmann`, which fits the voice-leading cost weights."""

import numpy as np
from sqlalchemy import Connection

from analysis.arrays import IntArray
from analysis.errors import UserError
from analysis.models.options import BoltzmannFit
from analysis.models.transitions.boltzmann import extract_four_voice_transitions, fit_boltzmann
from analysis.models.transitions.paper_states import VOICE_COUNT
from analysis.models.transitions.passages import Passage
from analysis.score.variants import encode_interval_ngrams, extract_tune_ngrams, group_tunes
from store.queries.passages import load_passages
from store.queries.pieces import Piece, uses_paper_slicing
from store.queue.runs import JobSpec
from worker.job import Job, Payload, SaveCallback
from worker.scores import load_score
from worker.tasks.fitting import FitResult, load_training_pieces, prepare_component


class FitBoltzmannPayload(Payload):
    kind = "fit_boltzmann"
    settings: BoltzmannFit


def plan_boltzmann_fit(training: JobSpec, settings: BoltzmannFit) -> JobSpec:
    return FitBoltzmannPayload(settings).to_job_spec("cost weights", training)


def fit_weights(job: Job[FitBoltzmannPayload]) -> SaveCallback[FitResult]:
    """Fit the cost weights to the stored transitions between four-voice chords."""
    settings = job.payload.settings
    pieces = load_training_pieces(job)
    with job.database.read() as connection:
        passages = load_passages(connection, [piece.id for piece in pieces])
        transitions = {id_: extract_four_voice_transitions(passages[id_]) for id_ in passages}
        used_pieces = [piece for piece in pieces if len(transitions.get(piece.id, ()))]
        tunes = [_load_tune_ngrams(connection, piece, passages[piece.id]) for piece in used_pieces]
    if not used_pieces:
        raise UserError("the corpus has no transitions between four-voice chords; try `chorales`")
    used_transitions = [transitions[piece.id] for piece in used_pieces]
    data, report = fit_boltzmann(used_transitions, group_tunes(tunes), settings)
    return prepare_component(
        job,
        "boltzmann",
        data=data,
        report=report,
        fit_settings=settings,
        seed=settings.seed,
        engine_settings=data,
        pieces=used_pieces,
    )


def _load_tune_ngrams(connection: Connection, piece: Piece, passage: Passage) -> IntArray:
    """Return the tune's interval n-grams, from the stored top voice where possible.

    Parsing every score would take longer than the fit, and the top voice usually has the tune.
    """
    if piece.parts > VOICE_COUNT or uses_paper_slicing(connection, piece.id):
        return extract_tune_ngrams(load_score(connection, piece))
    top_voice = np.array([voicing[-1] for voicing in passage.voicings])
    return encode_interval_ngrams(top_voice[passage.beat % 1 == 0])
