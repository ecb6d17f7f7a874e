"""The time segments for which the search chooses notes.

A segment begins at every beat and measure, and at every time fixed by a cadence or the request. A
zero-length sentinel segment follows the end, so that every other segment has a successor.
"""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray, Table
from analysis.generation.constraints import OPEN_END, REST, FixedNotes
from analysis.generation.counterpoint.plan.cadences import FREE, CadenceGoals
from analysis.score.frames import SLOTS_PER_FRAME, Frames, find_section_ends
from analysis.score.repeats import compute_playback_order
from analysis.score.table import Bars, Score

# Indexed by whether the beat is compound, then by slot.
SLOT_FRACTIONS = np.array([[1, 1, 0, 0, 1, 1], [1, 1, 1, 1, 1, 1]]) / [[4], [6]]
SLOT_STRESS = np.array([[1, 0, 0, 0, 0.15, 0], [1, 0, 0.12, 0, 0.2, 0]])


@dataclass(frozen=True, eq=False)
class Segments(Table):
    onset: IntArray
    end: IntArray
    frame: IntArray
    times: IntArray  # (segments, slots)
    slot_fraction: FloatArray  # (segments, slots): fraction of the segment's duration
    stress: FloatArray  # (segments, slots): harmonic weight of the slot
    is_full_beat: BoolArray  # lasts exactly one beat
    compound: BoolArray  # uses all six slots
    strength: IntArray  # as `Frames.strength`, and -1 off the beat
    fixed: IntArray  # the MIDI number or `REST` that must begin here, else `FREE`
    is_opening: BoolArray  # the first downbeat of a section
    upbeat: BoolArray  # precedes that downbeat
    contiguous: BoolArray  # is played directly after the previous segment
    before_jump: BoolArray  # a repeat sign or an ending may jump from its end
    may_hold: BoolArray  # the previous note may be held into it
    may_divide: BoolArray  # may be divided into shorter notes


def build_segments(
    solo: Score,
    frames: Frames,
    fixed: FixedNotes,
    goals: CadenceGoals,
    jump_times: tuple[IntArray, IntArray],
) -> Segments:
    """Split the piece into segments. `jump_times` is the result of `find_jumps`."""
    bars, length, solo_end = solo.bars, solo.length, solo.notes.end.max()
    boundaries = np.r_[
        frames.onset, bars.onset, goals.onset, fixed.onset, fixed.end, solo_end, length
    ]
    onset: IntArray = np.unique(boundaries)
    onset = onset[(onset >= 0) & (onset <= length)]
    covering = np.searchsorted(fixed.onset, onset, side="left") - 1
    onset = onset[onset >= np.append(fixed.end, OPEN_END)[covering]]
    end, frame = np.append(onset[1:], length), frames.find_rows(onset)
    on_beat = onset == frames.onset[frame]
    is_full_beat = on_beat & (end - onset == frames.length[frame])
    compound = frames.compound[frame] | ~is_full_beat
    offsets = (end - onset)[:, None] * np.arange(SLOTS_PER_FRAME) // SLOTS_PER_FRAME

    section_starts = np.r_[0, bars.end[find_section_ends(bars)]]
    downbeats = np.append(frames.onset[(frames.index == 0) & (frames.onset >= 0)], length)
    openings = downbeats[np.searchsorted(downbeats, section_starts)]
    is_arrival = np.isin(onset, goals.onset)
    short_upbeat = np.isin(onset, section_starts) & ~on_beat & ~is_arrival
    pitch = np.where(short_upbeat | (onset >= solo_end), REST, FREE)
    pitch[np.searchsorted(onset, fixed.onset)] = fixed.midi
    has_fixed_end = np.isin(onset, fixed.onset[fixed.end != OPEN_END]) | (pitch == REST)
    jump_pairs, unjoined = jump_times
    authentic_onsets = goals.onset[goals.dominant != FREE]
    breaks = np.r_[section_starts, authentic_onsets, fixed.onset, fixed.end, jump_pairs.ravel()]
    return Segments(
        onset=onset,
        end=end,
        frame=frame,
        times=np.where(is_full_beat[:, None], frames.slot_times[frame], onset[:, None] + offsets),
        slot_fraction=SLOT_FRACTIONS[compound.astype(np.int64)],
        stress=SLOT_STRESS[compound.astype(np.int64)],
        is_full_beat=is_full_beat,
        compound=compound,
        strength=np.where(on_beat, frames.strength[frame], -1),
        fixed=pitch,
        is_opening=np.isin(onset, openings),
        upbeat=onset < openings[np.searchsorted(section_starts, onset, side="right") - 1],
        contiguous=~np.isin(onset, [0, *unjoined, length]),
        before_jump=np.isin(end, jump_pairs[:, 0]) & (end < length),
        may_hold=~np.isin(onset, breaks),
        may_divide=is_full_beat & ~has_fixed_end & ~np.isin(end, [length, *jump_pairs[:, 0]]),
    )


def find_previous_marked(mask: BoolArray) -> IntArray:
    """Return, per segment, the index of the last earlier segment in `mask`, or 0 if none."""
    return np.append(0, np.maximum.accumulate(np.arange(len(mask)) * mask)[:-1])


def find_jumps(bars: Bars) -> tuple[IntArray, IntArray]:
    """Return the times at which the playback order differs from the written order.

    The first array, of shape (jumps, 2), holds the (from, to) times of each jump. The second holds
    the boundaries of adjacent measures that are never played consecutively.
    """
    order = compute_playback_order(bars)
    pairs = np.unique(np.column_stack([order[:-1], order[1:]]), axis=0)
    is_adjacent = pairs[:, 1] == pairs[:, 0] + 1
    jump_pairs = pairs[~is_adjacent]
    unjoined = np.setdiff1d(np.arange(1, len(bars)), pairs[is_adjacent, 1])
    jump_times = np.column_stack([bars.end[jump_pairs[:, 0]], bars.onset[jump_pairs[:, 1]]])
    return jump_times, bars.onset[unjoined]
