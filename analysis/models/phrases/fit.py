"""Fitting of the phrase model: Baum-Welch with restarts for each state count, selected by BIC."""

from collections.abc import Callable

import msgspec
import numpy as np

from analysis.arrays import IntArray
from analysis.components import Json
from analysis.errors import UserError
from analysis.io.musicxml.reader import Element, read_score
from analysis.models.options import PhraseFit, PhraseInput
from analysis.models.phrases.states import SYMBOL_COUNT, PhraseModel, encode_phrase_symbols
from analysis.models.transitions.paper_states import extract_paper_top_notes
from analysis.score.slices import build_onset_slices
from analysis.score.table import Notes
lazy from analysis.models.phrases.baum_welch import run_baum_welch


class PhraseCandidate(msgspec.Struct):
    states: int
    restart: int
    log_likelihood: float
    bic: float
    iterations: int
    model: Json


def extract_training_symbols(
    root: Element, source: PhraseInput, keys_at: Callable[[IntArray], IntArray]
) -> IntArray:
    """Return the symbols of a piece's melody, or of the top notes of the paper's states."""
    score = read_score(root)
    is_paper = source == "paper"
    notes = extract_paper_top_notes(score, root) if is_paper else _extract_melody(score.notes)
    return encode_phrase_symbols(notes, score.bars, keys_at(notes.onset))


def initialize_phrase_model(state_count: int, restart: int, seed: int) -> PhraseModel:
    """Return a random model with sticky, similar states, which avoids many poor local optima."""
    rng = np.random.default_rng([seed, state_count, restart])
    return PhraseModel(
        start=np.full(state_count, 1 / state_count),
        transitions=(np.eye(state_count) + rng.dirichlet(np.full(state_count, 5), state_count)) / 2,
        emissions=rng.dirichlet(np.full(SYMBOL_COUNT, 10), state_count),
    )


def count_free_parameters(state_count: int) -> int:
    return (state_count - 1) + state_count * (state_count - 1) + state_count * (SYMBOL_COUNT - 1)


def validate_training_size(sequences: list[IntArray], settings: PhraseFit) -> None:
    note_count, required = sum(map(len, sequences)), count_free_parameters(settings.max_states)
    if note_count < required:
        raise UserError(
            f"{note_count} notes cannot fit the {required} parameters of {settings.max_states} "
            "phrase states: add pieces or lower --max-states"
        )


def fit_candidate(
    sequences: list[IntArray], state_count: int, restart: int, settings: PhraseFit
) -> PhraseCandidate:
    model, log_likelihood, iterations = run_baum_welch(
        [sequence for sequence in sequences if len(sequence)],
        initialize_phrase_model(state_count, restart, settings.seed),
        iterations=settings.iterations,
        tolerance=settings.tolerance,
    )
    penalty = count_free_parameters(state_count) * float(np.log(sum(map(len, sequences))))
    bic = penalty - 2 * log_likelihood
    return PhraseCandidate(state_count, restart, log_likelihood, bic, iterations, model.to_data())


def select_best_candidate(candidates: list[PhraseCandidate]) -> tuple[Json, Json]:
    """Return the model with the lowest BIC, and a report with every candidate's scores."""
    ordered = sorted(candidates, key=lambda candidate: (candidate.states, candidate.restart))
    best = min(ordered, key=lambda candidate: candidate.bic)
    scores = [
        {name: value for name, value in msgspec.structs.asdict(c).items() if name != "model"}
        for c in ordered
    ]
    return best.model, {
        **scores[ordered.index(best)],
        "temperatures": PhraseModel.from_data(best.model).compute_temperatures().tolist(),
        "candidates": scores,
    }


def _extract_melody(notes: Notes) -> Notes:
    """Return the notes that are the highest sounding at their onset."""
    slices = build_onset_slices(notes)
    top = notes[slices.highest]
    return top[top.onset == slices.onset]
