"""Metrics of a voice separation: agreement with an arrangement of the solo, and smoothness.

Grace notes are excluded.
"""

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.implied_voices.features import MAJOR_THIRD
from analysis.implied_voices.table import ALTO, BASS, SOPRANO, TENOR
from analysis.ml.ratios import Ratio, compute_ratio
from analysis.score.staves import is_on_bass_staff
from analysis.score.table import Notes

FIFTH_SEMITONES = 7
PITCH_STRIDE = 256


def find_arranged_roles(solo: Notes, arrangement: Notes) -> tuple[BoolArray, BoolArray]:
    """Return two masks over `solo`: notes with an unambiguous role, and notes in the bass.

    `arrangement` must be in the solo's key. A solo note matches the arrangement's notes with the
    same onset and pitch class, or only those in the same octave if there are any. Its role is
    unambiguous if the matches are all in the bass or all above it.
    """

    def match_notes(candidates: Notes, semitones: int, modulus: int = PITCH_STRIDE) -> BoolArray:
        keys = candidates.onset * PITCH_STRIDE + (candidates.midi + semitones) % modulus
        return np.isin(solo.onset * PITCH_STRIDE + solo.midi % modulus, keys)

    shift = max(range(-36, 37, 12), key=lambda semitones: match_notes(arrangement, semitones).sum())
    exact, in_bass = match_notes(arrangement, shift), is_on_bass_staff(arrangement)
    matches_bass, matches_upper = (
        np.where(exact, match_notes(staff, shift), match_notes(staff, shift, modulus=12))
        for staff in (arrangement[in_bass], arrangement[~in_bass])
    )
    return matches_bass != matches_upper, matches_bass & ~matches_upper


def evaluate_bass_stream(solo: Notes, stream: IntArray, arrangement: Notes) -> dict[str, Ratio]:
    unambiguous, reference = find_arranged_roles(solo, arrangement)
    estimated = unambiguous & (stream == BASS)
    true_positives = int((estimated & reference).sum())
    return {
        "f_score": Ratio(2 * true_positives, int(estimated.sum() + reference.sum())),
        "precision": compute_ratio(reference[estimated]),
        "recall": compute_ratio(estimated[reference]),
    }


def compute_small_interval_ratio(solo: Notes, stream: IntArray) -> Ratio:
    """Count the intervals of at most a major third between successive notes of upper streams.

    Successive notes of a stream count however far apart they are in time.
    """
    intervals = [np.diff(solo.midi[stream == upper]) for upper in (TENOR, ALTO, SOPRANO)]
    return compute_ratio(np.abs(np.concatenate(intervals)) <= MAJOR_THIRD)


def assign_baseline_streams(solo: Notes) -> IntArray:
    """Return each note's stream in the baseline separation, which has one upper stream.

    The bass takes the lowest note of each chord, and each local pitch minimum that is approached or
    left by a fifth or more.
    """
    midi = solo.midi
    _, bottom, size = np.unique(solo.onset, return_index=True, return_counts=True)
    falls, rises = -np.diff(midi, prepend=midi[0]), np.diff(midi, append=midi[-1])
    low_point = (np.minimum(falls, rises) >= 0) & (np.maximum(falls, rises) >= FIFTH_SEMITONES)
    stream = np.full(len(solo), SOPRANO)
    stream[bottom[(size > 1) | low_point[bottom]]] = BASS
    return stream
