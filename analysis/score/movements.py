"""The movements of a score that contains a whole work."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from analysis.score.table import Bars, Score

MOVEMENT_MARK = "movement"  # in `Bars.marks`, on the first measure of each movement but the first


def list_movement_rows(bars: Bars) -> list[range]:
    """Return the rows of `bars` in each movement. A da capo pair of dances is one movement."""
    starts = np.flatnonzero(np.char.find(bars.marks[1:], MOVEMENT_MARK) >= 0) + 1
    return [range(*bounds) for bounds in pairwise([0, *starts.tolist(), len(bars)])]


def split_movements(score: Score) -> list[tuple[int, Score]]:
    """Return each movement's start tick in `score`, and its `Score` with times from 0.

    The movements' notes, concatenated, are the rows of `score.notes` in order. A movement may have
    no notes, as when `score` is one part that is tacet.
    """
    movement_rows = list_movement_rows(score.bars)
    if len(movement_rows) == 1:
        return [(0, score)]
    measure, movements = score.bars.find_rows(score.notes.onset), []
    for rows in movement_rows:
        bars = score.bars[rows.start : rows.stop]
        notes = score.notes[(measure >= rows.start) & (measure < rows.stop)]
        start, end = int(bars.onset[0]), int(bars.end[-1])
        marks = np.char.strip(np.char.replace(bars.marks, MOVEMENT_MARK, ""))
        duration = np.minimum(notes.duration, end - notes.onset)
        bars = replace(bars, onset=bars.onset - start, marks=marks)
        notes = replace(notes, onset=notes.onset - start, duration=duration)
        movements.append((start, replace(score, bars=bars, notes=notes)))
    return movements
