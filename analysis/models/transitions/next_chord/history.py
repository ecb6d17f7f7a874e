"""Causal features of each slice, computed from that slice and earlier ones only."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from analysis.arrays import BoolArray, FloatArray, IntArray, Table
from analysis.models.roughness import compute_chord_roughness
from analysis.models.transitions.passages import Passage, Voicing

MAX_VOICING_SIZE = 16  # only the lowest notes of a larger slice are modelled
METRE_CODES = frozendict({"4/4": 1, "3/4": 2, "3/2": 3})
MATCH_LENGTHS = (1, 2, 3, 5, 8)
HALF_LIVES = np.array([3, 10, 60])  # in slices

type Pitches = NDArray[np.int8]


@dataclass(frozen=True, eq=False)
class History(Table):
    """Features per slice.

    Voicings have shape (slices, MAX_VOICING_SIZE), lowest note first, padded with the top note.
    """

    size: IntArray
    voicing: Pitches
    moves: Pitches  # (slices, 3, MAX_VOICING_SIZE): last three intervals, latest first
    last_change: Pitches  # each note's last nonzero interval
    age: Pitches  # eighth notes since `last_change`
    matched_voicing: Pitches  # successor of the longest earlier match in the piece
    matched_size: IntArray
    match_level: IntArray  # how many of MATCH_LENGTHS that match reaches; 0 if there is none
    chroma: NDArray[np.float16]  # (slices, 6, 12): the last three slices, then moving averages
    tonic: IntArray  # pitch class of the key signature's major key
    metre: IntArray
    beat: FloatArray
    onset_gap: FloatArray  # quarter notes since the previous slice
    fermata: BoolArray
    phrase: IntArray  # number of earlier fermatas
    phrase_time: FloatArray  # quarter notes since the phrase began
    roughness: FloatArray


def pad_voicings(voicings: Sequence[Voicing]) -> Pitches:
    rows = [(voicing + voicing[-1:] * MAX_VOICING_SIZE)[:MAX_VOICING_SIZE] for voicing in voicings]
    return np.array(rows, dtype=np.int64).reshape(-1, MAX_VOICING_SIZE).clip(0, 127).astype(np.int8)


def build_history(passage: Passage) -> History:
    voicing, onset = pad_voicings(passage.voicings), passage.onset
    size = np.array([len(pitches) for pitches in passage.voicings]).clip(max=MAX_VOICING_SIZE)
    rows, notes = np.arange(len(size)), np.arange(MAX_VOICING_SIZE)
    interval = np.diff(voicing, axis=0, prepend=voicing[:1])
    change_row = np.maximum.accumulate(rows[:, None] * (interval != 0))
    matched, match_level = _find_earlier_matches(passage.voicings)
    starts_phrase = np.append(False, passage.fermata[:-1] & ~passage.fermata[1:])
    sounding = np.where(notes < size[:, None], voicing, -1).astype(np.int64)
    return History(
        size=size,
        voicing=voicing,
        moves=np.stack([interval[(rows - lag).clip(min=0)] for lag in range(3)], axis=1),
        last_change=interval[change_row, notes],
        age=np.ceil(2 * (onset[:, None] - onset[change_row])).clip(max=127).astype(np.int8),
        matched_voicing=voicing[matched],
        matched_size=size[matched],
        match_level=match_level,
        chroma=_compute_chroma(voicing),
        tonic=np.full(len(rows), passage.key_signature * 7 % 12),
        metre=np.full(len(rows), METRE_CODES.get(passage.time_signature, 0)),
        beat=passage.beat,
        onset_gap=np.diff(onset, prepend=onset[0]),
        fermata=passage.fermata,
        phrase=np.cumsum(starts_phrase),
        phrase_time=onset - onset[np.maximum.accumulate(rows * starts_phrase)],
        roughness=compute_chord_roughness(sounding, "table-1"),
    )


def _find_earlier_matches(voicings: list[Voicing]) -> tuple[IntArray, IntArray]:
    """Return, per slice, the row after the longest earlier suffix match, and the match level."""
    successors: dict[tuple[Voicing, ...], int] = {}
    matched, match_level = np.arange(len(voicings)), np.zeros(len(voicings), dtype=np.int64)
    for row in range(len(voicings)):
        for level, length in enumerate(MATCH_LENGTHS, 1):
            if length <= row + 1:
                suffix = tuple(voicings[row + 1 - length : row + 1])
                if suffix in successors:
                    matched[row], match_level[row] = successors[suffix], level
                successors[suffix] = row + 1
    return matched, match_level


def _compute_chroma(voicing: Pitches) -> NDArray[np.float16]:
    rows = np.arange(len(voicing))
    present = np.zeros((len(rows), 12))
    present[rows[:, None], voicing % 12] = 1
    decay = 0.5 ** (1 / HALF_LIVES[:, None])
    averages = (1 - decay) * present[:, None]
    for row in rows[1:]:
        averages[row] += decay * averages[row - 1]
    averages *= 4 / averages.sum(axis=2, keepdims=True)
    latest = np.stack([present[(rows - lag).clip(min=0)] for lag in range(3)], axis=1)
    return np.concatenate([latest, averages], axis=1).astype(np.float16)
