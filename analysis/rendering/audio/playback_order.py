"""The order in which bars are played: repeats, jumps, a practice range, count-in and loops."""

from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.rendering.options import Playback
from analysis.score.bar_positions import parse_bar_range
from analysis.score.metre import build_beat_grid, compute_beat_lengths
from analysis.score.repeats import compute_playback_order
from analysis.score.table import Bars

MIN_COUNT_IN_BEATS = 2


@dataclass(frozen=True, eq=False)
class PlaybackOrder:
    """The sequence of bars to play. Times are in playback ticks."""

    bars: Bars
    bar_rows: IntArray  # row indices into `bars`
    padding: IntArray  # rest after each played bar, which keeps the metre across a loop
    loop_starts: IntArray  # index in `bar_rows` at which each loop iteration starts
    start: int  # tick of the first bar, after the count-in
    cuts: IntArray | int = 0  # ticks omitted from the end of each played bar, after a Fine

    @property
    def durations(self) -> IntArray:
        """The ticks from the start of each played bar to the start of the next."""
        return self.bars.duration[self.bar_rows] - self.cuts + self.padding

    @property
    def onsets(self) -> IntArray:
        """The start tick of each played bar, followed by the end tick of the piece."""
        return np.cumsum(np.append(self.start, self.durations))

    def unfold_spans(
        self, onset: IntArray, duration: IntArray
    ) -> tuple[IntArray, IntArray, IntArray]:
        """Return (input row, onset, duration) for each playing of a written span.

        A span that is tied across a jump is truncated at the jump.
        """
        bars, bar_rows, onsets = self.bars, self.bar_rows, self.onsets
        bar = bars.find_rows(onset)
        sorted_rows = np.argsort(bar, kind="stable")
        bounds = np.searchsorted(bar[sorted_rows], np.arange(len(bars) + 1))
        counts = np.diff(bounds)[bar_rows]
        bar_index = np.repeat(np.arange(len(bar_rows)), counts)
        row_offsets = bounds[bar_rows] - np.cumsum(counts) + counts
        rows = sorted_rows[np.arange(len(bar_index)) + row_offsets[bar_index]]
        is_jump = np.append(np.diff(bar_rows) != 1, True) | (np.asarray(self.cuts) > 0)
        jumps = np.flatnonzero(is_jump)
        max_end = (onsets[1:] - self.padding)[jumps[np.searchsorted(jumps, bar_index)]]
        start = onsets[bar_index] + onset[rows] - bars.onset[bar[rows]]
        is_cut = np.broadcast_to(self.cuts, bar_rows.shape)[bar_index] > 0
        kept = ~is_cut | (start < max_end)
        return rows[kept], start[kept], np.minimum(duration[rows], max_end - start)[kept]

    def list_beats(self) -> tuple[IntArray, BoolArray]:
        """Return the tick of every beat, including the count-in, and whether it is a downbeat."""
        played_bars = self.bars[self.bar_rows]
        played_bars = replace(played_bars, onset=self.onsets[:-1], duration=self.durations)
        grid = build_beat_grid(played_bars)
        beat_length = int(compute_beat_lengths(played_bars)[0])
        bar_length = int(played_bars.full_length[0])
        downbeat = self.start - int(played_bars.offset[0])
        count_in = np.arange(downbeat % beat_length, self.start, beat_length)
        is_downbeat = np.append((count_in - downbeat) % bar_length == 0, grid.index == 0)
        return np.append(count_in, grid.onset), is_downbeat


def build_playback_order(
    bars: Bars, playback: Playback, fine_positions: IntArray, *, repeats: bool
) -> PlaybackOrder:
    """`fine_positions` are the ticks at which a da capo ends within each measure."""
    if playback.bars:
        first_pass = later_pass = _select_bar_rows(playback.bars, bars)
        # If the last bar is complete, later iterations omit the upbeat.
        has_upbeat = len(first_pass) > 1 and bars.offset[first_pass[0]]
        if has_upbeat and not _count_missing_ticks(bars, first_pass[-1]):
            later_pass = first_pass[1:]
    else:
        first_pass = later_pass = compute_playback_order(bars, repeats=repeats)
    bar_rows = np.concatenate([first_pass, *[later_pass] * (playback.loop - 1)])
    loop_starts = len(first_pass) + len(later_pass) * np.arange(playback.loop - 1)
    padding, cuts = np.zeros_like(bar_rows), np.zeros_like(bar_rows)
    if repeats and not playback.bars:
        # A da capo ends at an earlier bar that is followed by an unplayed bar or by nothing.
        furthest = np.maximum.accumulate(first_pass)
        ends = (first_pass < furthest) & (np.append(first_pass[1:], len(bars)) > furthest)
        cuts = np.tile(ends * (bars.duration - fine_positions)[first_pass], playback.loop)
    gap = _count_missing_ticks(bars, first_pass[-1]) + cuts[-1] + bars.offset[later_pass[0]]
    padding[loop_starts - 1] = gap % bars.full_length[first_pass[-1]]
    start = _compute_count_in_ticks(bars[bar_rows[:1]]) if playback.count_in else 0
    return PlaybackOrder(bars, bar_rows, padding, np.append(0, loop_starts), start, cuts)


def _count_missing_ticks(bars: Bars, row: int) -> int:
    """Return the ticks from the end of measure `row` to the next downbeat."""
    return max(int(bars.full_length[row] - bars.offset[row] - bars.duration[row]), 0)


def _select_bar_rows(bar_range: str, bars: Bars) -> IntArray:
    """Return the rows of the bars in `bar_range`, without repeats and using the last ending.

    An upbeat written as a separate measure belongs to the bar that follows it.
    """
    start, end = parse_bar_range(bar_range, bars)
    first, stop = np.searchsorted(bars.onset, [start, end]).tolist()
    if first and bars.offset[first - 1] and not bars.offset[first]:
        first -= 1
    if bars.offset[first] and bars.offset[stop - 1] and stop - first > 2:
        stop -= 1
    selected = bars[first:stop]
    if len(set(selected.ending.tolist()) - {0}) < 2:
        return np.arange(first, stop)
    return np.arange(first, stop)[compute_playback_order(selected, repeats=False)]


def _compute_count_in_ticks(first_bar: Bars) -> int:
    """Return the count-in length: at least one bar's beats, from a downbeat to the first note."""
    beat_length = int(compute_beat_lengths(first_bar)[0])
    bar_length, length = int(first_bar.full_length[0]), int(first_bar.offset[0])
    while length <= max(bar_length, MIN_COUNT_IN_BEATS * beat_length) - beat_length:
        length += bar_length
    return length
