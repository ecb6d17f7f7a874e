"""Onsets of a voice that follows an anchor line note for note, subject to pins and an edit."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import BoolArray, IntArray, Table
from analysis.generation.constraints import OPEN_END, REST, FixedNotes
from analysis.score.table import Notes


@dataclass(frozen=True, eq=False)
class Attacks(Table):
    onset: IntArray
    duration: IntArray
    anchor: IntArray  # row of the anchor line; during a rest, the preceding note
    is_fixed: BoolArray  # pinned, or kept from the parent voice
    midi: IntArray  # set only where `is_fixed`
    tpc: IntArray


def build_attacks(anchors: Notes, length: int, fixed: FixedNotes) -> Attacks:
    """Return the `fixed` notes, plus one note per anchor that no fixed note or rest covers."""
    previous_fixed = np.searchsorted(fixed.onset, anchors.onset, side="right") - 1
    uncovered = anchors.onset >= np.append(fixed.end, 0)[previous_fixed]
    onset = np.union1d(anchors.onset[uncovered], fixed.onset)

    # A note with no fixed duration lasts until the next onset or end of an anchor.
    boundaries = np.unique(np.concatenate([anchors.onset, anchors.end, [length]]))
    end = boundaries[np.searchsorted(boundaries, onset, side="right")]
    rows = np.searchsorted(onset, fixed.onset)
    end[rows] = np.where(fixed.end == OPEN_END, end[rows], fixed.end)
    midi, tpc = np.zeros((2, len(onset)), dtype=np.int64)
    midi[rows], tpc[rows] = fixed.midi, fixed.tpc
    is_fixed = np.isin(onset, fixed.onset)
    return Attacks(
        onset=onset,
        duration=np.minimum(end, np.append(onset[1:], length)) - onset,
        anchor=(np.searchsorted(anchors.onset, onset, side="right") - 1).clip(min=0),
        is_fixed=is_fixed,
        midi=midi,
        tpc=tpc,
    )[~is_fixed | (midi != REST)]
