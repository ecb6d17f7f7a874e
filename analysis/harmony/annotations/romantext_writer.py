"""Writer for RomanText. Its output round-trips through `read_romantext`."""

from collections import defaultdict
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import numpy as np
lazy from music21.meter.base import TimeSignature

from analysis.harmony.annotations.numerals import format_numeral
from analysis.harmony.annotations.tables import ENDING_LETTERS, Downbeats, list_romans
from analysis.harmony.tables import NO_PEDAL, Analysis, Harmonies
from analysis.score.table import QUARTER, Bars
from analysis.theory.keys import Key
from analysis.theory.pitch import format_tpc


class _BarPosition(NamedTuple):
    bar: int  # index into `Downbeats.starts`
    measure: str  # such as "m12a"
    beat: str  # such as "b2.5"

    def __str__(self) -> str:
        return f"{self.measure} {self.beat}"


def write_romantext(analysis: Analysis, bars: Bars, headings: dict[str, str]) -> str:
    """Return `analysis` as RomanText.

    `headings` maps header tags to values, such as {"Title": "Prelude"}.
    """
    positions = _BarPositions(bars)
    atoms, comments = _build_atoms(analysis, positions), _build_tag_lines(analysis, positions)
    lines = [f"{tag}: {' '.join(text.split())}".rstrip() for tag, text in headings.items()]
    metre = None
    for bar in range(min(atoms), positions.locate_time(analysis.harmonies.end[-1] - 1).bar + 1):
        if metre != (metre := positions.metres[bar]):
            lines += [f"Time Signature: {metre}", ""]
        lines += [" ".join([positions.format_measure(bar), *atoms[bar]]), *comments[bar]]
    return "\n".join(lines) + "\n"


def _build_atoms(analysis: Analysis, positions: _BarPositions) -> dict[int, list[str]]:
    """Return the tokens of each bar. A chord is restated where a phrase or a bar begins."""
    harmonies, phrase_onsets = analysis.harmonies, set(analysis.phrases.onset.tolist())
    start, end = harmonies.onset[0], harmonies.end[-1]
    times = np.unique(
        np.r_[harmonies.onset, harmonies.end, analysis.phrases.onset, positions.bar_onsets]
    )
    times = times[(start <= times) & (times < end)]
    atoms: dict[int, list[str]] = defaultdict(list)
    bar_atoms: list[str] = []
    key, numerals = None, _format_numerals(harmonies)
    for time, row in zip(times.tolist(), harmonies.at(times).tolist(), strict=True):
        bar_atoms += ["||"] * (time in phrase_onsets)
        position = positions.locate_time(time)
        bar_atoms = atoms[position.bar]
        bar_atoms += [position.beat] * (position.beat != "b1")
        if time >= harmonies.end[row]:
            bar_atoms.append("NC")
            continue
        if key != (key := harmonies.get_key(row)):
            bar_atoms.append(f"{key.letter}:")
        bar_atoms.append(numerals[row])
    bar_atoms += ["||"] * bool(phrase_onsets)
    return atoms


def _format_numerals(harmonies: Harmonies) -> list[str]:
    numerals, all_tones = [], harmonies.tones.tolist()
    for row, roman in enumerate(list_romans(harmonies)):
        chord, key = harmonies.get_chord(row), harmonies.get_key(row)
        tones = tuple(all_tones[row][: len(chord.tones)])
        numerals.append(format_numeral(chord, tones, key, roman.partition("/")[2]))
    return numerals


def _build_tag_lines(analysis: Analysis, positions: _BarPositions) -> dict[int, list[str]]:
    """Return the "Pedal:" and "Note:" (cadence) lines that follow each bar."""
    lines: dict[int, list[str]] = defaultdict(list)
    harmonies = analysis.harmonies
    changes = harmonies[np.diff(harmonies.pedal, prepend=NO_PEDAL) != 0]
    starts = list(map(positions.locate_time, changes.onset))
    stops = [*starts[1:], positions.end_position]
    for start, stop, pedal in zip(starts, stops, changes.pedal.tolist(), strict=False):
        if pedal != NO_PEDAL:
            lines[start.bar].append(f"Pedal: {format_tpc(pedal)} {start} {stop}")
    cadences, romans = analysis.cadences, list_romans(harmonies)
    for row, chord_row in enumerate(harmonies.at(cadences.onset).tolist()):
        position, key = (
            positions.locate_time(cadences.onset[row]),
            Key(int(cadences.tonic[row]), bool(cadences.minor[row])),
        )
        is_ambiguous = key != harmonies.get_key(chord_row) or "/" in romans[chord_row]
        key_suffix = f" in {key.letter}" * is_ambiguous
        lines[position.bar].append(f"Note: {cadences.kind[row]} {position}{key_suffix}")
    return lines


class _BarPositions:
    """Converts times in ticks to RomanText measure and beat labels."""

    def __init__(self, bars: Bars) -> None:
        self._downbeats = downbeats = Downbeats(bars)
        first_measures = bars[np.array(downbeats.first_rows)]
        self.bar_onsets = first_measures.onset
        self.end_position = _BarPosition(
            len(first_measures), f"m{max(downbeats.numbers) + 1}", "b1"
        )
        # Lengthen the time signature of a bar that overflows it.
        lengths = np.r_[first_measures.onset[1:], bars.end[-1]] - downbeats.starts
        beats = np.maximum(
            first_measures.beats, -(-lengths * first_measures.beat_type // (4 * QUARTER))
        )
        self.metres = [
            f"{count}/{unit}" for count, unit in zip(beats, first_measures.beat_type, strict=True)
        ]

    def format_measure(self, bar: int) -> str:
        number = self._downbeats.numbers[bar]
        same_number = self._downbeats.indices_by_number[number]
        return f"m{number}{ENDING_LETTERS[same_number.index(bar)] if same_number[1:] else ''}"

    def locate_time(self, time: int) -> _BarPosition:
        bar = int(np.searchsorted(self.bar_onsets, time, side="right")) - 1
        position = Fraction(int(time) - self._downbeats.starts[bar], QUARTER)
        beat = float(_parse_time_signature(self.metres[bar]).getBeatProportion(position))
        digits = 2 if round(beat * 3, 6) % 1 == 0 else 6  # thirds are written .33 and .67
        return _BarPosition(
            bar, self.format_measure(bar), f"b{beat:.{digits}f}".rstrip("0").rstrip(".")
        )


@cache
def _parse_time_signature(metre: str) -> Any:
    return TimeSignature(metre)
