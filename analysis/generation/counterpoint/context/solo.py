"""Context columns that describe the solo."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray, Table
from analysis.generation.constraints import REST
from analysis.generation.counterpoint.plan.segments import Segments
from analysis.models.network.windows import compute_moving_sum
from analysis.score.frames import SLOTS_PER_FRAME
from analysis.score.slices import build_slices
from analysis.score.table import QUARTER, Notes
from analysis.theory.pitch import get_staff_step

NO_NOTE = 99  # sentinel number of scale steps
REST_CLASS = 12  # sentinel pitch class
CLASS_COUNT = 13
MIDI_TO_CLASS = np.where(np.arange(128) == REST, REST_CLASS, np.arange(128) % 12)


@dataclass(frozen=True, eq=False)
class SoloColumns(Table):
    """Columns have shape (segments, slots) unless stated otherwise. Silence is `REST`."""

    top: IntArray
    low: IntArray
    top_before: IntArray  # the top note just before the slot
    doubles: BoolArray  # (segments, slots, classes): the pitch class sounds in the solo
    solo_attack: BoolArray  # a solo note begins in the slot
    chord_bottom: IntArray  # the lowest note of a chord that begins in the slot
    sustained_low: IntArray  # the lowest note, if it lasts an eighth or more
    implied_bass: IntArray  # the sustained note of the solo's implied bass
    low_is_bass: BoolArray  # the lowest note belongs to the implied bass
    has_trill: BoolArray
    figure: IntArray  # top notes in scale steps from the segment's first note, else `NO_NOTE`
    steps_to_next: IntArray  # (segments): scale steps to the next segment's first note
    attack_count: IntArray  # (segments): number of distinct onsets
    in_run: BoolArray  # (segments): the solo moves in sixteenths or faster
    mean_pitch: FloatArray  # (segments): moving average of the pitch


def build_solo_columns(
    segments: Segments, notes: Notes, implied_bass: Notes, trill_onsets: list[int]
) -> SoloColumns:
    """Build the columns. `trill_onsets` are the onsets of the notes that have a trill."""
    times, count = segments.times.ravel(), len(segments)

    def gather_by_slot(values: IntArray, rows: IntArray) -> IntArray:
        return np.asarray(np.append(values, REST)[rows].reshape(count, SLOTS_PER_FRAME))

    slices = build_slices(notes, times)
    top, low = gather_by_slot(notes.midi, slices.highest), gather_by_slot(notes.midi, slices.lowest)
    doubles = np.zeros((count * SLOTS_PER_FRAME, CLASS_COUNT), dtype=bool)
    row, column = np.nonzero(slices.sounding)
    doubles[row, notes.midi[slices.members[row, column]] % 12] = True
    onset_count = np.searchsorted(notes.onset, times, "right") - np.searchsorted(notes.onset, times)
    onset_count = onset_count.reshape(count, SLOTS_PER_FRAME) * (segments.slot_fraction > 0)
    onsets = np.unique(notes.onset)
    attack_count = np.searchsorted(onsets, segments.end) - np.searchsorted(onsets, segments.onset)

    steps = gather_by_slot(get_staff_step(notes.midi, notes.tpc), slices.highest)
    on_grid = (onset_count > 0).sum(axis=1) == attack_count
    bass = gather_by_slot(implied_bass.midi, build_slices(implied_bass, times).lowest)
    sums = np.column_stack([(top + low).sum(axis=1) / 2, (top != REST).sum(axis=1)])
    pitch_sum, slot_count = compute_moving_sum(sums, 4, 4).T
    return SoloColumns(
        top=top,
        low=low,
        top_before=gather_by_slot(notes.midi, build_slices(notes, times - 1).highest),
        doubles=doubles.reshape(count, SLOTS_PER_FRAME, CLASS_COUNT),
        solo_attack=onset_count > 0,
        chord_bottom=low * (onset_count > 1),
        sustained_low=low * (gather_by_slot(notes.duration, slices.lowest) >= QUARTER // 2),
        implied_bass=bass,
        low_is_bass=(bass == low) & (low != REST),
        has_trill=np.isin(gather_by_slot(notes.onset + 1, slices.highest) - 1, trill_onsets),
        figure=np.where((onset_count > 0) & on_grid[:, None], steps - steps[:, :1], NO_NOTE),
        steps_to_next=np.diff(steps[:, 0], append=0),
        attack_count=attack_count,
        in_run=attack_count >= np.where(segments.compound, 5, 4),
        mean_pitch=np.where(slot_count > 0, pitch_sum / slot_count.clip(1), notes.midi.mean()),
    )
