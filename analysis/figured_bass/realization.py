"""Keyboard realization of a figured bass: three right-hand notes per chord, within an octave.

Every close voicing of a chord is a state, and Viterbi finds the minimum-cost path. The rules are
costs, not hard constraints, so a path always exists.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations

import numpy as np

from analysis.arrays import FloatArray, IntArray, Table
from analysis.ml.viterbi import decode_viterbi
from analysis.score.table import Notes
from analysis.theory import voice_leading
from analysis.theory.pitch import get_pitch_class
from analysis.theory.voice_leading import is_consecutive_perfect

MIN_MIDI, MAX_MIDI = 55, 79  # G3 to G5
MAX_SPAN_SEMITONES = 12
PREFERRED_TOP_MIDI = 71
PREFERRED_BOTTOM_MIDI = 59
VOICINGS_PER_CHORD = 14
CHORDS_PER_CHUNK = 256  # for computing transition costs
NO_TPC = 1000  # equals no tonal pitch class

# Costs, in semitones of motion.
REGISTER_COST = 0.06  # times the squared distance of the top note from `PREFERRED_TOP_MIDI`
LOW_NOTE_COST = 1.5  # per semitone below `PREFERRED_BOTTOM_MIDI`
MISSING_TONE_COSTS = (30, 30, 7, 30)  # root, third, fifth, seventh
DOUBLED_TENDENCY_TONE_COST = 25  # a leading note or a seventh
DOUBLED_MAJOR_THIRD_COST = 6
BELOW_BASS_COST = 20
PARALLELS_COST = 200
SOLO_PARALLELS_COST = 5
HIDDEN_PARALLELS_COST = 8  # between the outer voices, with a leap in the top voice
UNRESOLVED_SEVENTH_COST = 14
UNRESOLVED_LEADING_NOTE_COST = 8
AUGMENTED_STEP_COST = 10
SIMILAR_MOTION_COST = 2
TOP_LEAP_COST = 1.5  # per semitone beyond a third


@dataclass(frozen=True, eq=False)
class ContinuoChords(Table):
    """The chords to realize, with the bass and solo pitches that sound against them."""

    onset: IntArray
    duration: IntArray
    tones: IntArray  # (chords, 4) as `Harmony.tones`
    bass: IntArray  # MIDI number at the chord's onset
    last_bass: IntArray  # MIDI number at the chord's end
    highest_bass: IntArray
    solo: IntArray  # the solo's top MIDI number at the chord's onset, or -1 in a rest


def realize_right_hand(chords: ContinuoChords) -> Notes:
    """Return the right-hand notes: three rows per chord, lowest first."""
    # The third of a chord that is the dominant of the next is a leading note.
    leading_note = np.roll(chords.tones[:, 0], -1) + 5
    leading_note[(chords.tones != leading_note[:, None]).all(axis=1)] = NO_TPC
    leading_note[-1] = NO_TPC
    columns = (chords.bass.tolist(), chords.highest_bass.tolist(), leading_note.tolist())
    voicings = map(_select_voicings, map(tuple, chords.tones.tolist()), *columns, strict=True)
    midi, tpc, costs = map(np.array, zip(*voicings, strict=True))
    transitions = np.empty((len(chords) - 1, VOICINGS_PER_CHORD, VOICINGS_PER_CHORD))
    for start in range(0, len(transitions), CHORDS_PER_CHUNK):
        chunk = slice(start, start + CHORDS_PER_CHUNK + 1)
        transitions[start : start + CHORDS_PER_CHUNK] = _compute_transition_costs(
            chords[chunk], midi[chunk], tpc[chunk], leading_note[chunk]
        )
    path = np.arange(len(chords)), decode_viterbi(-costs, -transitions)
    onset, duration = chords.onset.repeat(3), chords.duration.repeat(3)
    return Notes.from_arrays(onset, duration, midi[path].ravel(), tpc[path].ravel())


@cache
def _list_close_voicings(tones: tuple[int, ...]) -> tuple[IntArray, IntArray]:
    """Return every three-note voicing of `tones` within the hand's span, as MIDI and tpc."""
    tpc_by_class = {get_pitch_class(tone): tone for tone in tones}
    pitches = [midi for midi in range(MIN_MIDI, MAX_MIDI + 1) if midi % 12 in tpc_by_class]
    voicings = np.array(list(combinations(pitches, 3)))
    voicings = voicings[voicings[:, 2] - voicings[:, 0] <= MAX_SPAN_SEMITONES]
    return voicings, np.array([[tpc_by_class[midi % 12] for midi in row] for row in voicings])


@lru_cache(maxsize=4096)
def _select_voicings(
    tones: tuple[int, ...], bass: int, highest_bass: int, leading_note: int
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the `VOICINGS_PER_CHORD` lowest-cost voicings over `bass`, with their costs."""
    midi, tpc = _list_close_voicings(tones)
    cost = REGISTER_COST * (midi[:, 2] - PREFERRED_TOP_MIDI) ** 2
    cost += BELOW_BASS_COST * (midi < highest_bass).sum(axis=1)
    cost += LOW_NOTE_COST * (PREFERRED_BOTTOM_MIDI - midi[:, 0]).clip(0)
    # Over a non-chord bass every tone is figured, so none may be omitted.
    is_chord_bass = bass % 12 in map(get_pitch_class, tones)
    missing_costs = MISSING_TONE_COSTS if is_chord_bass else [max(MISSING_TONE_COSTS)] * 4
    for index, tone in enumerate(dict.fromkeys(tones)):
        count = (tpc == tone).sum(axis=1) + (get_pitch_class(tone) == bass % 12)
        cost += missing_costs[index] * (count == 0)
        cost += DOUBLED_TENDENCY_TONE_COST * (count > 1) * (tone == leading_note or index == 3)
        cost += DOUBLED_MAJOR_THIRD_COST * (count > 1) * (tone == tones[0] + 4)
    best = np.resize(np.argsort(cost, kind="stable"), VOICINGS_PER_CHORD)
    return midi[best], tpc[best], cost[best]


def _compute_transition_costs(
    chords: ContinuoChords, midi: IntArray, tpc: IntArray, leading_note: IntArray
) -> FloatArray:
    """Return costs of shape (chords - 1, from, to), summed over the three right-hand voices."""

    def expand_dims(values: IntArray) -> IntArray:
        return values[:, None, None, None]

    before, after = midi[:-1, :, None], midi[1:, None]
    tpc_before, step = tpc[:-1, :, None], after - before
    bass, next_bass = expand_dims(chords.bass[:-1]), expand_dims(chords.bass[1:])
    solo, next_solo = expand_dims(chords.solo[:-1]), expand_dims(chords.solo[1:])
    last_bass = expand_dims(chords.last_bass[:-1])
    root, seventh = chords.tones[:-1, 0], chords.tones[:-1, 3]
    must_resolve = (seventh != root) & (chords.tones[1:] != seventh[:, None]).all(axis=1)
    is_seventh = tpc_before == expand_dims(np.where(must_resolve, seventh, NO_TPC))
    lower, upper = ((before[..., voices], after[..., voices]) for voices in ([0, 0, 1], [1, 2, 2]))
    voice_costs = (
        np.abs(step)
        + PARALLELS_COST * is_consecutive_perfect((bass, next_bass), (before, after))
        + PARALLELS_COST * is_consecutive_perfect((last_bass, next_bass), (before, after))
        + PARALLELS_COST * is_consecutive_perfect(lower, upper)
        + UNRESOLVED_SEVENTH_COST * (is_seventh & (step != -1) & (step != -2))
        + AUGMENTED_STEP_COST * (np.abs(tpc[1:, None] - tpc_before) == 9)
    )
    top_step, bass_direction = step[..., 2:], np.sign(next_bass - bass)
    outer_interval = voice_leading.classify_perfect_interval(after[..., 2:], next_bass)
    is_similar_leap = (np.abs(top_step) > 2) & (np.sign(top_step) == bass_direction)
    hidden_parallels = is_similar_leap & (outer_interval != voice_leading.NOT_PERFECT)
    is_leading_note = tpc_before[..., 2:] == expand_dims(leading_note[:-1])
    solo_parallels = is_consecutive_perfect((solo, next_solo), (before[..., 2:], after[..., 2:]))
    chord_costs = (
        TOP_LEAP_COST * (np.abs(top_step) - 4).clip(0)
        + HIDDEN_PARALLELS_COST * hidden_parallels
        + SIMILAR_MOTION_COST * np.all(step * bass_direction > 0, axis=3, keepdims=True)
        + UNRESOLVED_LEADING_NOTE_COST * (is_leading_note & (top_step != 1))
        + SOLO_PARALLELS_COST * (solo_parallels & (solo >= 0) & (next_solo >= 0))
    )
    costs: FloatArray = voice_costs.sum(axis=3) + chord_costs[..., 0]
    return costs
