"""Conversion from playback ticks to seconds. Fermatas and the ritardando are tempo changes."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.io.musicxml.fermatas import merge_fermata_spans
from analysis.rendering.audio.playback_order import PlaybackOrder
from analysis.rendering.written import WrittenNote
from analysis.score.table import QUARTER

FERMATA_STRETCH = 1.75
RITARDANDO_SECONDS = 2.5  # before the last note, measured at the preceding tempo
FINAL_TEMPO_RATIO = 0.72  # relative to the tempo before the ritardando
MIN_RITARDANDO_BARS = 4  # shorter pieces have no real final cadence


@dataclass(frozen=True, eq=False)
class TempoMap:
    """A piecewise constant tempo between consecutive `ticks`; the last tick is the end."""

    ticks: IntArray
    tempos: FloatArray  # quarter notes per minute; length is len(ticks) - 1

    def to_seconds(self, ticks: IntArray) -> FloatArray:
        elapsed = np.cumsum(np.diff(self.ticks) / QUARTER * 60 / self.tempos)
        return np.asarray(np.interp(ticks, self.ticks, np.append(0, elapsed)))

    def get_ticks_per_second(self, ticks: IntArray) -> FloatArray:
        segment = np.searchsorted(self.ticks[:-1], ticks, side="right") - 1
        return np.asarray(self.tempos[segment.clip(0)] * (QUARTER / 60))

    @property
    def duration_seconds(self) -> float:
        return float(self.to_seconds(self.ticks[-1:])[0])


def build_tempo_map(
    order: PlaybackOrder, tempos: FloatArray, notes: list[WrittenNote], *, ritardando: bool
) -> TempoMap:
    """Return the tempo map of `order`. `tempos` has one tempo per written bar."""
    timed = [note for note in notes if note.duration]
    rows, onset, duration = order.unfold_spans(*np.array([(n.onset, n.duration) for n in timed]).T)
    has_fermata = np.array(["fermata" in note.notations for note in timed])[rows]
    onsets = np.unique(onset)
    fermata_spans = zip(onset[has_fermata], (onset + duration)[has_fermata], strict=True)
    ends = np.array([end for _, end in merge_fermata_spans(fermata_spans)], dtype=np.int64)
    # Notes moving under a fermata keep their tempo; only the last of them is lengthened.
    starts = onsets[np.searchsorted(onsets, ends) - 1]

    attacks = onset[np.array([note.pitch is not None for note in timed])[rows]]
    last_attack = int(attacks.max(initial=0))
    last_bar = order.bar_rows[-1]
    span = int(RITARDANDO_SECONDS * tempos[last_bar] / 60 * QUARTER)
    reaches_end = last_bar == len(order.bars) - 1 or "fine" in order.bars.marks[last_bar]
    slows = ritardando and reaches_end and len(order.bars) >= MIN_RITARDANDO_BARS
    slowing_ticks = onsets[onsets > last_attack - span] if slows else onsets[:0]

    ticks = np.unique(np.concatenate([[0], order.onsets, starts, ends, slowing_ticks]))
    bar_index = (np.searchsorted(order.onsets, ticks[:-1], side="right") - 1).clip(0)
    started, ended = (np.searchsorted(times, ticks[:-1], "right") for times in (starts, ends))
    tempo_ratio = np.where(started > ended, 1 / FERMATA_STRETCH, 1)
    if slows:
        progress = (1 - (last_attack - ticks[:-1]) / span).clip(0, 1)
        tempo_ratio *= 1 - (1 - FINAL_TEMPO_RATIO) * progress**2
    return TempoMap(ticks, tempos[order.bar_rows[bar_index]] * tempo_ratio)
