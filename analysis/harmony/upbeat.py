"""Upbeat estimation for MIDI files that start on a bar line, as many programs write them.

Each onset of the first bar is a candidate downbeat. Rhythmic features select a shortlist, and
harmonic features rank it. `benchmarks/upbeats.py` fits and evaluates the weights.
"""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.errors import UserError
from analysis.harmony.downbeats import (
    DownbeatFeatures,
    compute_harmonic_features,
    compute_rhythmic_features,
    list_first_bar_onsets,
)
from analysis.io.load import ParsedPiece, parse_document, read_pieces
from analysis.io.musicxml.reader import read_score
from analysis.models.network.prediction import Predictor
from analysis.score.table import Score
from analysis.score.upbeats import format_upbeat

WEIGHTS_FILE = Path(__file__).with_name("upbeat.json")
MIN_BAR_COUNT = 4
MAX_SHORTLIST_SIZE, MIN_SHORTLIST_PROBABILITY = 3, 0.01
CONFIDENCE_THRESHOLD = 0.98


def read_with_upbeat(
    data: bytes, name: str, upbeat: int | None, predictor: Predictor
) -> list[ParsedPiece | UserError]:
    """Call `read_pieces`, estimating the upbeat if `upbeat` is None and the file may have one."""
    pieces = read_pieces(data, name, upbeat=upbeat)
    if not (isinstance(reading := pieces[0], ParsedPiece) and reading.hides_upbeat):
        return pieces
    score = read_score(parse_document(reading.document))
    bars = score.bars
    if (
        np.ptp(bars.beats)
        or np.ptp(bars.beat_type)
        or (bars.duration[:-1] < bars.full_length[0]).any()
    ):
        return pieces  # assume that a file with metre changes has correct bar lines
    times, probabilities = rank_upbeats(score, _read_weights(), predictor)
    if times[0]:
        (reading,) = read_pieces(data, name, upbeat=int(times[0]))
    elif probabilities[0] >= CONFIDENCE_THRESHOLD:
        return pieces
    assumed = f"an upbeat of {format_upbeat(times[0])}" if times[0] else "no upbeat"
    alternative = format_upbeat(times[1]) if len(times) > 1 else "0"
    notice = (
        f"{assumed} was assumed; if that is wrong, give its length, as in --upbeat {alternative}"
    )
    return [reading._replace(notices=(notice,)) if isinstance(reading, ParsedPiece) else reading]


def rank_upbeats(
    score: Score, weights: dict[str, float], predictor: Predictor
) -> tuple[IntArray, FloatArray]:
    """Return candidate upbeat lengths in ticks and their probabilities, most probable first."""
    if len(score.bars) < MIN_BAR_COUNT or len(list_first_bar_onsets(score)) < 2:
        return np.zeros(1, dtype=np.int64), np.ones(1)
    times, probabilities = shortlist_upbeats(score, weights)
    if len(times) > 1:
        with suppress(UserError):  # too dense to analyse
            probabilities = compute_upbeat_probabilities(
                compute_shortlist_features(score, times, probabilities, predictor), weights
            )
    order = np.argsort(-probabilities, kind="stable")
    return times[order], probabilities[order]


def shortlist_upbeats(score: Score, weights: dict[str, float]) -> tuple[IntArray, FloatArray]:
    times = list_first_bar_onsets(score)
    probabilities = compute_upbeat_probabilities(compute_rhythmic_features(score, times), weights)
    best = np.argsort(-probabilities, kind="stable")[:MAX_SHORTLIST_SIZE]
    best = best[probabilities[best] >= min(MIN_SHORTLIST_PROBABILITY, probabilities.max())]
    return times[best], probabilities[best]


def compute_shortlist_features(
    score: Score, times: IntArray, probabilities: FloatArray, predictor: Predictor
) -> DownbeatFeatures:
    prior: DownbeatFeatures = {"rhythm": np.log(probabilities), "an upbeat": times > 0}
    return prior | compute_harmonic_features(score, times, predictor)


def compute_upbeat_probabilities(
    features: DownbeatFeatures, weights: dict[str, float]
) -> FloatArray:
    logits = np.sum([weights[name] * column for name, column in features.items()], axis=0)
    odds: FloatArray = np.exp(logits - logits.max())
    return odds / float(odds.sum())


@cache
def _read_weights() -> dict[str, float]:
    weights: dict[str, float] = json.loads(WEIGHTS_FILE.read_text("utf-8"))["weights"]
    return weights
