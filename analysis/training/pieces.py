"""Training pieces, split into melody, bass and labels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.harmony.tables import Analysis, Cadences, has_chord_at
from analysis.score.slices import build_slices
from analysis.score.staves import compute_staff_indices, is_on_bass_staff
from analysis.score.table import Bars, Notes, Score
from analysis.theory.pitch import get_pitch_class

MIN_BASS_FRACTION = 0.1  # of the duration; a piece with less bass counts as a solo
# The network's quality for each of `QUALITIES`: a rare one becomes the nearest common one.
NETWORK_QUALITIES = np.array([*range(8), 0, 1, 3, 6, 2, 7, 3])
BASS_VOICE = 2  # `Notes.voice` of the notes that a synthesized solo takes from the bass


@dataclass(frozen=True, eq=False)
class TrainingPiece:
    bars: Bars
    melody: Notes  # the top staff
    bass: Notes  # monophonic; empty for a solo
    notes: Notes  # every voice
    changes: IntArray  # onset of each label, or of a gap between labels
    keys: IntArray  # `Key.number`
    chords: IntArray  # 12 * quality + root
    inversions: IntArray
    is_labelled: BoolArray  # false for a gap
    cadences: Cadences  # empty if the analyst marks none

    def find_rows(self, times: IntArray) -> IntArray:
        return (np.searchsorted(self.changes, times, side="right") - 1).clip(0)

    def get_harmony_at(self, times: IntArray) -> tuple[IntArray, IntArray]:
        """Return the key number and the chord number at each of `times`."""
        row = self.find_rows(times)
        return self.keys[row], self.chords[row]

    def scale_durations(self, factor: int, divisor: int) -> Self:
        """Return the piece with note values times `factor / divisor`, as from 3/4 to 3/8."""

        def scale_notes(notes: Notes) -> Notes:
            onset = notes.onset * factor // divisor
            return replace(notes, onset=onset, duration=notes.end * factor // divisor - onset)

        bars = replace(
            self.bars,
            onset=self.bars.onset * factor // divisor,
            duration=self.bars.duration * factor // divisor,
            offset=self.bars.offset * factor // divisor,
            beat_type=self.bars.beat_type * divisor // factor,
        )
        return replace(
            self,
            bars=bars,
            melody=scale_notes(self.melody),
            bass=scale_notes(self.bass),
            notes=scale_notes(self.notes),
            changes=self.changes * factor // divisor,
            cadences=replace(self.cadences, onset=self.cadences.onset * factor // divisor),
        )


def extract_training_piece(score: Score, analysis: Analysis) -> TrainingPiece:
    notes, harmonies = score.notes.drop_grace_notes(), analysis.harmonies
    changes = np.union1d(np.r_[0, harmonies.onset], harmonies.end)
    labels = harmonies[harmonies.at(changes)]
    return TrainingPiece(
        score.bars,
        melody=notes[compute_staff_indices(notes) == 0],
        bass=_extract_bass(notes, score.length),
        notes=notes,
        changes=changes,
        keys=labels.key_number,
        chords=12 * NETWORK_QUALITIES[labels.quality] + get_pitch_class(labels.root),
        inversions=labels.inversion,
        is_labelled=has_chord_at(harmonies, changes),
        cadences=analysis.cadences,
    )


def _extract_bass(notes: Notes, length: int) -> Notes:
    """Return the lowest line of the bass staff, or no notes if there is no such staff."""
    in_bass = is_on_bass_staff(notes)
    if np.any(in_bass & (compute_staff_indices(notes) == 0)):
        return notes[:0]
    lower = notes[in_bass]
    slices = build_slices(lower, np.unique(lower.onset))
    bass = lower[slices.lowest[lower.onset[slices.lowest] == slices.onset]]
    bass = replace(bass, duration=np.minimum(bass.duration, np.diff(bass.onset, append=length)))
    return bass if bass.duration.sum() >= MIN_BASS_FRACTION * length else notes[:0]
