"""Beat grid. A beat is a quarter note, or three units in compound time, from the bar line."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import FloatArray, IntArray, Table
from analysis.score.table import QUARTER, Bars


@dataclass(frozen=True, eq=False)
class Beats(Table):
    onset: IntArray
    bar: IntArray  # row of `Bars`
    index: IntArray  # 0 on the downbeat


def compute_beat_lengths(bars: Bars) -> IntArray:
    compound = (bars.beats % 3 == 0) & (bars.beat_type >= 8)
    return np.where(compound, 12 * QUARTER // bars.beat_type, QUARTER)


def count_beats(bars: Bars) -> IntArray:
    """Return the number of beats in a full bar, for each measure."""
    return -(-bars.full_length // compute_beat_lengths(bars))


def compute_beat_groups(bars: Bars) -> IntArray:
    """Return the beats per stress group: three in 6/4, two in 3/2, the whole bar in 5/4."""
    count = count_beats(bars)
    is_triple = (bars.beats % 3 == 0) & (bars.beat_type == 4)
    return np.select([is_triple, count % 2 == 0], [3, 2], count)


def build_beat_grid(bars: Bars) -> Beats:
    """Return every beat in `bars`. An upbeat shorter than a beat contains none."""
    length = compute_beat_lengths(bars)
    first = -(-bars.offset // length)
    count = -(-(bars.offset + bars.duration) // length) - first
    bar = np.repeat(np.arange(len(bars)), count)
    index = np.arange(len(bar)) - (np.cumsum(count) - count - first)[bar]
    return Beats(onset=(bars.onset - bars.offset)[bar] + index * length[bar], bar=bar, index=index)


def compute_bar_offsets(bars: Bars, time: IntArray) -> IntArray:
    """Return the ticks from the downbeat of the full bar to each `time`."""
    return time - (bars.onset - bars.offset)[bars.find_rows(time)]


def compute_beat_numbers(bars: Bars, time: IntArray) -> FloatArray:
    """Return each `time` as a 1-based beat: 1 on the downbeat, 2.5 halfway through beat 2."""
    return 1 + compute_bar_offsets(bars, time) / compute_beat_lengths(bars)[bars.find_rows(time)]
