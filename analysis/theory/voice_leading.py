"""Parallel fifths and octaves between two voices.

Pitches are MIDI numbers, in arrays that broadcast, and either voice may be the higher. Compound
intervals count as simple ones, and a unison as an octave. Rests are for the caller to leave out.
"""

import numpy as np

from analysis.arrays import BoolArray, IntArray

DISSONANT_INTERVALS = (1, 2, 5, 6, 10, 11)
PERFECT_INTERVALS = (0, 7)
C3 = 48  # a second below this pitch sounds rough

type Pitches = IntArray | int
type Motion = tuple[Pitches, Pitches]  # a voice's pitch before and after

NOT_PERFECT, FIFTH, OCTAVE = range(3)
_CLASS_BY_SEMITONES = np.array([{7: FIFTH, 0: OCTAVE}.get(size, NOT_PERFECT) for size in range(12)])


def classify_perfect_interval(first: Pitches, second: Pitches) -> IntArray:
    """Return `FIFTH`, `OCTAVE` or `NOT_PERFECT` for each pair of pitches."""
    return np.asarray(_CLASS_BY_SEMITONES[np.abs(first - second) % 12])


def is_similar_motion(first: Motion, second: Motion) -> BoolArray:
    """Return where both voices rise or both fall."""
    return np.asarray((first[1] - first[0]) * (second[1] - second[0]) > 0)


def is_parallel_perfect(first: Motion, second: Motion) -> BoolArray:
    """Return where a fifth moves to a fifth, or an octave to an octave, in similar motion."""
    return _is_same_perfect_interval(first, second) & is_similar_motion(first, second)


def is_consecutive_perfect(first: Motion, second: Motion) -> BoolArray:
    """Return where perfect intervals repeat in similar or contrary motion.

    An octave leap in contrary motion does not count.
    """
    both_change = ((first[1] - first[0]) % 12 != 0) & ((second[1] - second[0]) % 12 != 0)
    is_moving = is_similar_motion(first, second) | both_change
    return np.asarray(_is_same_perfect_interval(first, second) & is_moving)


def _is_same_perfect_interval(first: Motion, second: Motion) -> BoolArray:
    before = classify_perfect_interval(first[0], second[0])
    after = classify_perfect_interval(first[1], second[1])
    return np.asarray((before == after) & (before != NOT_PERFECT))


def is_low_second(midi: IntArray, other_midi: IntArray) -> BoolArray:
    """Return whether the pitches are one or two semitones apart, with the lower below C3."""
    is_second = (midi != other_midi) & (np.abs(midi - other_midi) <= 2)
    return np.asarray(is_second & (np.minimum(midi, other_midi) < C3))
