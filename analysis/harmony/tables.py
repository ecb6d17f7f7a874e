"""The tables of an analysis, whether estimated or read from an analyst's labels."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray, StrArray, Table
from analysis.theory.chords import CHORD_FIFTHS, DIMINISHED, MAJOR, Chord
from analysis.theory.keys import Key
from analysis.theory.pitch import get_pitch_class

# Perfect and imperfect authentic, half, deceptive and plagal.
CadenceKind = Literal["PAC", "IAC", "HC", "DC", "PC"]
NO_PEDAL = 99  # sentinel outside the usable line of fifths


@dataclass(frozen=True, eq=False)
class Harmonies(Table):
    """One row per chord, in time order. Non-chord tones do not start a new row."""

    onset: IntArray
    duration: IntArray
    tonic: IntArray  # of the local key, on the line of fifths
    minor: BoolArray
    root: IntArray  # on the line of fifths
    quality: IntArray  # index into `QUALITIES`
    inversion: IntArray
    pedal: IntArray  # a bass held under the chord, on the line of fifths, or `NO_PEDAL`
    confidence: FloatArray  # from 0 to 1

    def keys_at(self, times: IntArray) -> IntArray:
        """Return the key number, 0 to 23, at each of `times`."""
        return self.key_number[self.at(times)]

    def at(self, time: IntArray) -> IntArray:
        """Return the row active at each `time`, or row 0 for a time before the first onset."""
        return np.maximum(np.searchsorted(self.onset, time, side="right") - 1, 0)

    @property
    def end(self) -> IntArray:
        return self.onset + self.duration

    @property
    def key_number(self) -> IntArray:
        """See `Key.number`."""
        return get_pitch_class(self.tonic) + 12 * self.minor

    @property
    def tones(self) -> IntArray:
        """(rows, 4) on the line of fifths: root, third, fifth, and the seventh or the root."""
        tones: IntArray = self.root[:, None] + CHORD_FIFTHS[self.quality]
        return tones

    @property
    def pitch_classes(self) -> IntArray:
        """The pitch classes of `tones`."""
        return get_pitch_class(self.tones)

    @property
    def has_major_third(self) -> BoolArray:
        mask: BoolArray = CHORD_FIFTHS[self.quality, 1] == CHORD_FIFTHS[MAJOR, 1]
        return mask

    @property
    def is_diminished(self) -> BoolArray:
        """Whether each chord has a diminished fifth."""
        mask: BoolArray = CHORD_FIFTHS[self.quality, 2] == CHORD_FIFTHS[DIMINISHED, 2]
        return mask

    @property
    def bass(self) -> IntArray:
        """The pedal, or else the tone that the inversion puts lowest, on the line of fifths."""
        lowest = self.tones[np.arange(len(self)), self.inversion]
        return np.where(self.pedal == NO_PEDAL, lowest, self.pedal)

    def get_key(self, row: int) -> Key:
        return Key(int(self.tonic[row]), bool(self.minor[row]))

    def get_chord(self, row: int) -> Chord:
        return Chord(int(self.root[row]), int(self.quality[row]), int(self.inversion[row]))

    def merge_runs(self) -> Self:
        """Return the table with each run of equal rows merged into one row."""
        labels = np.array(
            [self.tonic, self.minor, self.root, self.quality, self.inversion, self.pedal]
        )
        first = np.flatnonzero(np.r_[True, np.diff(labels).any(axis=0)])
        duration = np.add.reduceat(self.duration, first)
        confidence = np.add.reduceat(self.confidence * self.duration, first) / duration
        return replace(self[first], duration=duration, confidence=confidence.round(3))


@dataclass(frozen=True, eq=False)
class Cadences(Table):
    """One row per cadence, in time order."""

    onset: IntArray  # of the arrival chord
    kind: StrArray  # a `CadenceKind`
    tonic: IntArray  # of the key, on the line of fifths
    minor: BoolArray


@dataclass(frozen=True, eq=False)
class Phrases(Table):
    """Contiguous phrases that cover the whole piece."""

    onset: IntArray
    duration: IntArray


@dataclass(frozen=True, eq=False)
class Analysis:
    harmonies: Harmonies
    cadences: Cadences
    phrases: Phrases


def has_chord_at(harmonies: Harmonies, times: IntArray) -> BoolArray:
    """Return whether `harmonies` labels a chord at each of `times`."""
    row = harmonies.at(times)
    return (harmonies.onset[row] <= times) & (times < harmonies.end[row])


def compare_keys_and_roots(
    estimated: Harmonies, reference: Harmonies, times: IntArray
) -> tuple[BoolArray, BoolArray]:
    """Return two masks over `times`: where the keys match, and where the roots match."""
    estimated_rows, reference_rows = estimated[estimated.at(times)], reference[reference.at(times)]
    labelled = has_chord_at(estimated, times) & has_chord_at(reference, times)
    return (
        labelled & (estimated_rows.key_number == reference_rows.key_number),
        labelled & (get_pitch_class(estimated_rows.root) == get_pitch_class(reference_rows.root)),
    )
