"""Fitting the motion and roughness weights to four-voice transitions (section 4 of the paper)."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray
from analysis.components import Json
from analysis.errors import UserError
from analysis.models.options import BoltzmannFit
from analysis.models.roughness import Curve, compute_chord_roughness
from analysis.models.transitions.boltzmann_candidates import (
    ObservedTransitions,
    Voicings,
    build_candidate_chords,
)
from analysis.models.transitions.boltzmann_likelihood import Likelihood
from analysis.models.transitions.paper_states import VOICE_COUNT
from analysis.models.transitions.passages import Passage
from analysis.score.variants import assign_folds

NOTE_PAIR_COUNT = 6  # in a four-voice chord
MAX_REPORTED_RANK = 50
ZERO_WEIGHTS = np.zeros(2)  # gives a uniform distribution over the candidates


def extract_four_voice_transitions(passage: Passage) -> IntArray:
    """Return the pitches before and after each transition, shape (transitions, 2, 4)."""
    has_four = np.array([len(voicing) == VOICE_COUNT for voicing in passage.voicings])
    midi = np.zeros((len(has_four), VOICE_COUNT), dtype=np.int64)
    midi[has_four] = np.reshape(list(compress(passage.voicings, has_four)), (-1, VOICE_COUNT))
    keep: BoolArray = passage.follows[1:] & has_four[:-1] & has_four[1:]
    return np.stack([midi[:-1], midi[1:]], axis=1)[keep]


def fit_boltzmann(
    pieces: Sequence[IntArray], groups: IntArray, settings: BoltzmannFit
) -> tuple[Json, Json]:
    """Fit the weights; return a component's data, scaled for one voice, and its report.

    `pieces` holds results of `extract_four_voice_transitions`, and `groups` holds each piece's tune
    number.
    """
    chords, transitions = index_chords(pieces, groups, settings.curve)
    candidates = build_candidate_chords(settings.candidates, chords, transitions)
    training = transitions[: settings.limit]
    likelihood = Likelihood(candidates, training)
    weights = likelihood.maximize(settings.optimizer, ZERO_WEIGHTS)
    errors = likelihood.compute_standard_errors(weights)
    ranks = candidates.compute_ranks(weights, training)
    # Ranks 1 to MAX_REPORTED_RANK, then one bin for all higher ranks.
    rank_bins = (ranks - 1).clip(max=MAX_REPORTED_RANK)
    lambda1, lambda2 = weights.tolist()
    report = {
        "transitions": len(training),
        "chords": len(chords),
        "lambda1": lambda1,
        "lambda1_error": float(errors[0]),
        "lambda2": lambda2,
        "lambda2_error": float(errors[1]),
        "nll": likelihood.compute_nll(weights) / len(training),
        "uniform_nll": likelihood.compute_nll(ZERO_WEIGHTS) / len(training),
        **_cross_validate(chords, transitions, weights, settings),
        "rank_1": float((ranks == 1).mean()),
        "median_rank": float(np.median(ranks)),
        "rank_counts": np.bincount(rank_bins, minlength=MAX_REPORTED_RANK + 1).tolist(),
    }
    # Motion is summed over the voices, but roughness is averaged over their pairs.
    data = {"lambda1": lambda1, "lambda2": lambda2 / NOTE_PAIR_COUNT, "curve": settings.curve}
    return data, report


def index_chords(
    pieces: Sequence[IntArray], groups: IntArray, curve: Curve
) -> tuple[Voicings, ObservedTransitions]:
    """Return the distinct chords, and every transition as a pair of indices into them."""
    lengths = [len(piece) for piece in pieces]
    midi = np.sort(np.concatenate(pieces), axis=2).reshape(-1, VOICE_COUNT)
    codes = midi @ 128 ** np.arange(VOICE_COUNT)
    _, first, index = np.unique(codes, return_index=True, return_inverse=True)
    chords = Voicings(midi[first], compute_chord_roughness(midi[first], curve))
    return chords, ObservedTransitions(index[::2], index[1::2], np.repeat(groups, lengths))


def _cross_validate(
    chords: Voicings, transitions: ObservedTransitions, initial: FloatArray, settings: BoltzmannFit
) -> Json:
    """Cross-validate by tune. Weights and candidates both come from the training folds.

    A transition to a chord outside the candidates has no likelihood; the coverage is the fraction
    that have one.
    """
    fold_count = min(settings.folds, len(np.unique(transitions.group)))
    fold = assign_folds(transitions.group, fold_count, settings.seed)
    nll, uniform, covered = 0.0, 0.0, 0
    for index in range(fold_count if fold_count > 1 else 0):
        training, test = transitions[fold != index], transitions[fold == index]
        candidates = build_candidate_chords(settings.candidates, chords, training)
        likelihood = Likelihood(candidates, training[: settings.limit])
        try:
            weights = likelihood.maximize("newton", initial)
        except UserError:
            continue  # too little training data; this fold counts as uncovered
        test = test[candidates.contains_targets(test)]
        likelihood = Likelihood(candidates, test)
        nll += likelihood.compute_nll(weights)
        uniform += likelihood.compute_nll(ZERO_WEIGHTS)
        covered += len(test)
    return {
        "held_out_nll": nll / covered if covered else None,
        "held_out_uniform_nll": uniform / covered if covered else None,
        "held_out_coverage": covered / len(transitions),
    }
