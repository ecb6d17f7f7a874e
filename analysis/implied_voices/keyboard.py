"""Distribution of streams between the two hands of a keyboard part."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from analysis.score.slices import build_slices
from analysis.score.table import Notes

MAX_SPAN_SEMITONES = 12


def split_between_hands(streams: Sequence[Notes]) -> tuple[Notes, Notes]:
    """Return the right and left hand, each with its outer stream as voice 1 and the rest as 2.

    The left hand takes the lowest stream, the notes of the next that it can reach, and any other
    inner note that is the lowest sounding.
    """
    streams = sorted(filter(len, streams), key=lambda stream: stream.midi.mean())
    rank = np.repeat(np.arange(len(streams)), [len(stream) for stream in streams])
    columns = zip(*(vars(stream).values() for stream in streams), strict=True)
    notes = Notes(*map(np.concatenate, columns))
    outer = (rank == 0) | (rank == len(streams) - 1)
    notes = replace(notes, voice=np.where(outer, 1, 2))
    # Of simultaneous notes in unison, keep that of the outer stream.
    order = np.lexsort((notes.voice, notes.midi, notes.onset))
    order = order[np.unique(np.c_[notes.onset, notes.midi][order], axis=0, return_index=True)[1]]
    notes, rank = notes[order], rank[order]
    above_lowest = notes.midi - notes.midi[build_slices(notes, notes.onset).lowest]
    reachable = above_lowest <= np.where(rank == 1, MAX_SPAN_SEMITONES, 0)
    left = ((rank == 0) | reachable) & (rank < len(streams) - 1)
    notes = replace(notes, voice=np.where(left, 1 + (above_lowest > 0), notes.voice))
    return _truncate_unplayable_holds(notes[~left]), _truncate_unplayable_holds(notes[left])


def _truncate_unplayable_holds(hand: Notes) -> Notes:
    """End each note when its voice moves, its key is restruck or the hand moves out of reach."""
    sounding = build_slices(hand, hand.onset)
    attacked, column = np.nonzero(sounding.sounding)
    held = sounding.members[attacked, column]
    elapsed = hand.onset[attacked] - hand.onset[held]
    span = np.abs(hand.midi[attacked] - hand.midi[held])
    blocked = (span == 0) | (span > MAX_SPAN_SEMITONES)
    released = (elapsed > 0) & ((hand.voice[attacked] == hand.voice[held]) | blocked)
    duration = hand.duration.copy()
    np.minimum.at(duration, held[released], elapsed[released])
    return replace(hand, duration=duration)
