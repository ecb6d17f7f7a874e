"""Realization of ornaments, following Bach's ornament table, and spreading of bowed chords."""

from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray, Table
from analysis.io.musicxml.notation.staff import ACCIDENTALS
from analysis.rendering.audio.tempo_map import TempoMap
from analysis.rendering.written import WrittenNote
from analysis.score.table import Score
from analysis.theory.pitch import get_alter

# Diatonic steps relative to the main note, which comes last and takes the remaining duration.
ORNAMENT_STEPS = frozendict(
    {
        "trill-mark": (1, 0, 1, 0),
        "shake": (1, 0, 1, 0),
        "mordent": (0, -1, 0),
        "inverted-mordent": (0, 1, 0),
        "turn": (1, 0, -1, 0),
        "inverted-turn": (-1, 0, 1, 0),
    }
)
ORNAMENT_NOTES_PER_SECOND = 12
TRILL_FRACTION = 0.8  # of a long note's duration; the rest is the main note
SPREAD_SECONDS = 0.09
STRING_COUNT = 4


@dataclass(frozen=True, eq=False)
class PlayedNotes(Table):
    onset: IntArray
    duration: IntArray
    midi: IntArray
    part: IntArray
    stress: FloatArray  # 1.0 on a downbeat
    dynamic: FloatArray  # 1 for mezzo-forte
    slurred: BoolArray
    staccato: BoolArray
    source: IntArray  # row index in the score's note table


def spread_chords(notes: PlayedNotes, is_bowed: BoolArray, tempo_map: TempoMap) -> PlayedNotes:
    """Spread bowed chords: the lowest two notes start on the beat, the others are delayed.

    `is_bowed` has one flag per part. Notes below the top two are released early, unless they
    outlast the top two, which marks them as melody notes.
    """
    onset, duration = notes.onset.copy(), notes.duration.copy()
    order = np.lexsort((notes.midi, notes.onset, notes.part))
    changes = np.flatnonzero(np.diff(notes.onset[order]) | np.diff(notes.part[order])) + 1
    edges = np.concatenate([[0], changes, [len(order)]])
    for index in np.flatnonzero((np.diff(edges) > 2) & (np.diff(edges) <= STRING_COUNT)):
        chord = order[edges[index] : edges[index + 1]]
        if not is_bowed[notes.part[chord[0]]] or len(set(notes.midi[chord])) < len(chord):
            continue
        max_upper_duration = duration[chord[-2:]].max()
        spread = SPREAD_SECONDS * tempo_map.get_ticks_per_second(onset[chord[:1]])[0]
        delay = int(min(spread, duration[chord].min() / 3))
        released = chord[:-2][duration[chord[:-2]] <= max_upper_duration]
        duration[released] = 2 * delay
        onset[chord[2:]] += delay
        duration[chord[2:]] -= delay
    return replace(notes, onset=onset, duration=duration)


def realize_ornaments(
    notes: PlayedNotes, score: Score, written: list[WrittenNote], tempo_map: TempoMap
) -> PlayedNotes:
    """Expand ornaments into notes. `written` has one entry per row of `score.notes`."""
    ornamented = [row for row, note in enumerate(written) if note.notations.keys() & ORNAMENT_STEPS]
    counts, realizations = np.ones_like(notes.onset), {}
    for row in np.flatnonzero(np.isin(notes.source, ornamented)).tolist():
        source, duration = int(notes.source[row]), int(notes.duration[row])
        note = written[source]
        sign = next(sign for sign in ORNAMENT_STEPS if sign in note.notations)
        ticks_per_second = tempo_map.get_ticks_per_second(notes.onset[row : row + 1])[0]
        length = int(ticks_per_second / ORNAMENT_NOTES_PER_SECOND)
        steps = ORNAMENT_STEPS[sign]
        if steps == ORNAMENT_STEPS["trill-mark"]:
            steps = (1, 0) * max(2, round(TRILL_FRACTION * duration / length / 2))
        semitones = {s: _find_neighbour_interval(score, source, s, note) for s in (-1, 1)}
        intervals = [semitones.get(step, 0) for step in steps]
        realizations[row] = intervals, min(length, duration // len(steps))
        counts[row] = len(steps)
    expanded = notes[np.repeat(np.arange(len(notes)), counts)]
    first_rows = np.cumsum(counts) - counts
    for row, (intervals, length) in realizations.items():
        first, last = first_rows[row], first_rows[row] + len(intervals) - 1
        expanded.midi[first : last + 1] += intervals
        expanded.onset[first : last + 1] += length * np.arange(len(intervals))
        expanded.duration[first:last] = length
        expanded.duration[last] -= length * (len(intervals) - 1)
        expanded.slurred[first + 1 : last + 1] = True
        expanded.staccato[first:last] = False
    return expanded


def _find_neighbour_interval(score: Score, row: int, step: int, written: WrittenNote) -> int:
    """Return the signed semitones to the neighbour note `step` (-1 or 1) letters away.

    Its accidental comes from the ornament's accidental mark, else from the last note with that
    letter in the bar, else from the key signature.
    """
    notes, bars = score.notes, score.bars
    main_tpc, bar = int(notes.tpc[row]), bars.find_rows(notes.onset[row : row + 1])[0]
    flattest_tpc = int(bars.fifths[bar]) - 1
    tpc = flattest_tpc + (main_tpc + 2 * step - flattest_tpc) % 7
    first, stop = np.searchsorted(notes.onset, [bars.onset[bar], notes.onset[row] + 1])
    earlier_tpcs = notes.tpc[first:stop]
    if len(same_letter := earlier_tpcs[(earlier_tpcs - tpc) % 7 == 0]):
        tpc = int(same_letter[-1])
    if (mark := written.notations.get("accidental-mark")) is not None:
        alter = next((n for n, name in ACCIDENTALS.items() if name == mark.text), get_alter(tpc))
        is_turn = written.notations.keys() & {"turn", "inverted-turn"}
        if not is_turn or (mark.get("placement") == "below") == (step < 0):
            tpc += 7 * (alter - get_alter(tpc))
    return step * min(max((7 * step * (tpc - main_tpc) + 6) % 12 - 6, 1), 2)
