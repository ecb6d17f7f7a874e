"""Context columns from the harmonic analysis: keys, chords and spelling."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray, Table
from analysis.generation.constraints import REST, FixedNotes
from analysis.generation.counterpoint.context.solo import CLASS_COUNT, REST_CLASS, SoloColumns
from analysis.generation.counterpoint.plan.cadences import FREE, is_annotated
from analysis.generation.counterpoint.plan.segments import Segments
from analysis.harmony.tables import Harmonies
from analysis.models.network.windows import compute_moving_sum
from analysis.score.table import Notes
from analysis.theory.chords import DIMINISHED, DIMINISHED_7, DOMINANT_7, HALF_DIMINISHED_7, MAJOR
from analysis.theory.keys import MAJOR_SCALE, NATURAL_MINOR_SCALE
from analysis.theory.pitch import get_letter_index, get_pitch_class, spell_pitch_near

SPELLING_WINDOW_BEATS = 2  # on each side, within which the solo's spelling of a pitch class applies
ESTIMATED_CHORD_WEIGHT = 0.5  # relative to the network's other chord hypotheses for the beat
_PITCH_CLASSES = np.arange(CLASS_COUNT)
# By mode, then semitones above the tonic. Minor has both forms of its sixth and seventh.
_IN_KEY = np.array([np.isin(range(12), s) for s in (MAJOR_SCALE, (*NATURAL_MINOR_SCALE, 9, 11))])


@dataclass(frozen=True, eq=False)
class HarmonyColumns(Table):
    """Columns have shape (segments, slots) unless stated otherwise. Notes are pitch classes."""

    root: IntArray
    fifth: IntArray
    leading_note: IntArray  # of the chord if it has one, else of the key
    chord_bass: IntArray
    confidence: FloatArray
    annotated: BoolArray  # the chord is annotated, not estimated, so the voice must follow it
    new_chord: BoolArray  # a chord begins in this slot
    in_chord: BoolArray  # (segments, slots, classes); true for a rest
    tonic: IntArray  # (segments)
    outside_key: BoolArray  # (segments, classes): not in the key, the chord or the nearby solo
    cross_related: BoolArray  # (segments, classes): the solo has its letter with another accidental
    tpc: IntArray  # (segments, classes)


def build_harmony_columns(
    segments: Segments, notes: Notes, solo: SoloColumns, harmonies: Harmonies, fixed: FixedNotes
) -> HarmonyColumns:
    row, annotated = harmonies.at(segments.times), is_annotated(harmonies)
    tones, tonic = harmonies.pitch_classes, get_pitch_class(harmonies.tonic)
    members = (tones[..., None] == _PITCH_CLASSES).any(axis=1) | (_PITCH_CLASSES == REST_CLASS)
    previous_row = np.r_[-1, row.ravel()[:-1]].reshape(row.shape)
    # The last eighth of a simple beat is slot 4; slots 2 and 3 only duplicate it.
    previous_row[:, 4] = np.where(segments.compound, previous_row[:, 4], row[:, 1])
    supertonic = harmonies.minor & (harmonies.root - harmonies.tonic == 2)
    is_applied = (harmonies.quality == MAJOR) & np.isin(harmonies.root - harmonies.tonic, (2, 3, 4))
    third_leads = (harmonies.quality == DOMINANT_7) | is_applied
    root_leads = np.isin(harmonies.quality, (DIMINISHED, DIMINISHED_7)) & ~supertonic
    leading_note = np.select(
        [third_leads, root_leads], [tones[:, 1], tones[:, 0]], (tonic + 11) % 12
    )
    first_row, in_chord = row[:, 0], members[row]
    tpc = _spell_pitch_classes(segments, notes, harmonies[first_row], fixed)
    in_solo = solo.doubles.max(axis=1)
    mode = harmonies.minor[first_row, None].astype(np.int64)
    in_key = _IN_KEY[mode, (_PITCH_CLASSES - tonic[first_row, None]) % 12]
    near_solo = compute_moving_sum(in_solo.astype(np.float64), 1, 1) > 0
    letters = 1 << get_letter_index(tpc)
    solo_letters = np.bitwise_or.reduce(letters * in_solo, axis=1, keepdims=True)
    return HarmonyColumns(
        root=tones[row, 0],
        fifth=np.where(
            np.isin(harmonies.quality, (DIMINISHED_7, HALF_DIMINISHED_7)), FREE, tones[:, 2]
        )[row],
        leading_note=leading_note[row],
        chord_bass=get_pitch_class(harmonies.bass)[row],
        confidence=np.where(annotated, 1, ESTIMATED_CHORD_WEIGHT * harmonies.confidence)[row],
        annotated=annotated[row],
        new_chord=(row != previous_row)
        & (segments.slot_fraction > 0)
        & ((tones[row, 0] != tones[previous_row, 0]) | annotated[row]),
        in_chord=in_chord,
        tonic=tonic[first_row],
        outside_key=~(in_key | near_solo | in_chord[:, 0]),
        cross_related=(letters & solo_letters > 0) & ~in_solo & (_PITCH_CLASSES != REST_CLASS),
        tpc=tpc,
    )


def _spell_pitch_classes(
    segments: Segments, notes: Notes, chords: Harmonies, fixed: FixedNotes
) -> IntArray:
    """Return the tpc of each pitch class in each segment, with shape (segments, classes).

    In order of precedence, the spelling comes from a pin, the nearby solo, the chord or the key.
    """
    rows = np.arange(len(segments))
    tpc = spell_pitch_near(_PITCH_CLASSES, (chords.tonic + 2 * ~chords.minor)[:, None])
    tpc[rows[:, None], chords.pitch_classes] = chords.tones
    row = np.searchsorted(segments.onset, notes.onset, side="right") - 1
    for distance in sorted(
        range(-SPELLING_WINDOW_BEATS, SPELLING_WINDOW_BEATS + 1), key=abs, reverse=True
    ):
        tpc[(row + distance).clip(0, rows[-1]), notes.midi % 12] = notes.tpc
    pinned = fixed[fixed.midi != REST]
    tpc[np.searchsorted(segments.onset, pinned.onset), pinned.midi % 12] = pinned.tpc
    return tpc
