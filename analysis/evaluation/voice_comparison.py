"""Comparison of the voices of two parameter versions, by metric and bar by bar."""

from typing import NamedTuple

import numpy as np
lazy from scipy.stats import bootstrap

from analysis.arrays import FloatArray
from analysis.score.slices import SILENT, find_top_pitches
from analysis.score.table import Bars, Notes

RESAMPLE_COUNT = 4000
CONFIDENCE_LEVEL = 0.95
# Resamples drawn at once, to bound memory on a large corpus.
RESAMPLE_BATCH_SIZE = 200


class ConfidenceInterval(NamedTuple):
    difference: float
    low: float | None  # None with one piece, which cannot be resampled
    high: float | None


def compute_paired_interval(first: FloatArray, second: FloatArray) -> ConfidenceInterval:
    """Return the mean of `second - first` and its percentile bootstrap interval.

    Each array has one value per piece.
    """
    differences = second - first
    if len(differences) < 2:
        return ConfidenceInterval(float(differences.mean()), None, None)
    low, high = bootstrap(
        (differences,),
        np.mean,
        n_resamples=RESAMPLE_COUNT,
        batch=RESAMPLE_BATCH_SIZE,
        confidence_level=CONFIDENCE_LEVEL,
        method="percentile",
        random_state=np.random.default_rng(0),
    ).confidence_interval
    return ConfidenceInterval(float(differences.mean()), float(low), float(high))


def compute_bar_differences(bars: Bars, first: Notes, second: Notes) -> FloatArray:
    """Return the ticks per bar in which the voices differ, and those ticks times semitones.

    The result has shape (2, measures). A note against a rest counts as a difference of an octave.
    """
    boundaries = [bars.onset, first.onset, first.end, second.onset, second.end]
    times = np.unique(np.concatenate(boundaries))
    durations = np.diff(times, append=bars.end[-1])
    first_midi, second_midi = find_top_pitches(first, times), find_top_pitches(second, times)
    one_rests = (first_midi == SILENT) != (second_midi == SILENT)
    semitones = np.where(one_rests, 12, np.abs(first_midi - second_midi))
    bar, weights = bars.find_rows(times), (semitones > 0, semitones)
    return np.array([np.bincount(bar, durations * weight, len(bars)) for weight in weights])
