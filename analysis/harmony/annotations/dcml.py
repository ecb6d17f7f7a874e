"""Reader for DCML harmonies tables (dcmlab.github.io/standards) with expanded label columns.

Chord tones are counted in fifths above the local tonic, and listed from the bass up.
"""

import logging
import re
from collections import defaultdict
from typing import get_args

from analysis.errors import UserError
from analysis.harmony.annotations.tables import (
    Downbeats,
    Label,
    build_cadence_table,
    build_label_table,
    build_phrase_table,
    renumber_from_zero,
)
from analysis.harmony.tables import NO_PEDAL, Analysis, CadenceKind
from analysis.io.dcml.tables import Row, format_cell_error, parse_ticks, read_rows
from analysis.score.table import Bars
from analysis.theory.chords import QUALITIES, QUALITY_NAMES, Chord, find_nearest_quality
from analysis.theory.keys import Key

REQUIRED_COLUMNS = ("mn", "mn_onset", "globalkey", "localkey", "root", "chord_tones")
# Scale degrees on the line of fifths, in major and in minor.
DEGREE_FIFTHS = frozendict(
    {
        "I": (0, 0),
        "II": (2, 2),
        "III": (4, -3),
        "IV": (-1, -1),
        "V": (1, 1),
        "VI": (3, -4),
        "VII": (5, -2),
    }
)
CHORD_TYPES = frozendict(
    {
        "M": "major",
        "m": "minor",
        "o": "diminished",
        "+": "augmented",
        "Mm7": "dominant seventh",
        "mm7": "minor seventh",
        "%7": "half-diminished seventh",
        "MM7": "major seventh",
        "o7": "diminished seventh",
        "mM7": "minor-major seventh",
        "+7": "augmented seventh",
        "+M7": "augmented major seventh",
        "It": "Italian sixth",
        "Ger": "German sixth",
        "Fr": "French sixth",
    }
)
MAX_UNMATCHED_FRACTION = 0.1  # of all labels
INVERSIONS = frozendict({"": 0, "7": 0, "6": 1, "65": 1, "64": 2, "43": 2, "2": 3, "42": 3})


def read_dcml(text: str, bars: Bars, file_name: str | None = None) -> Analysis:
    """Parse `text` and align its labels to `bars`. Evaded cadences are omitted.

    If `file_name` is given, warn under that name about labels outside the score.
    """
    rows = list(map(_normalize_decimals, read_rows(text, "harmonies", REQUIRED_COLUMNS)))
    starts_at_zero = any(row["mn"] == "0" for row in rows)
    locator = _LabelLocator(renumber_from_zero(bars) if starts_at_zero else bars)
    labels: dict[int, Label | None] = {}
    cadences: dict[int, tuple[str, Key | None]] = {}
    phrase_marks: dict[int, str] = {}
    end, unmatched = 0, []
    for line_number, row in enumerate(rows, 2):
        try:
            time, bar_end = locator.locate_label(row)
            if time >= bar_end:
                unmatched.append(f"line {line_number}, in bar {row['mn']}")
                continue
            duration = round(float(row.get("duration_qb") or 0) * parse_ticks("1/4"))
            end = max(end, bar_end, time + duration)
            if row["chord_tones"]:
                labels[time] = _parse_label(row)
            elif row.get("chord") == "@none":
                labels[time] = None
        except (KeyError, ValueError, ArithmeticError) as error:
            raise UserError(
                f"line {line_number} is not a DCML label: {format_cell_error(error)}"
            ) from error
        if (kind := row.get("cadence", "").partition(".")[0].upper()) in get_args(CadenceKind):
            cadences[time] = kind, None
        elif kind not in ("", "EC"):
            raise UserError(f"line {line_number}: {kind[:40]!r} is no kind of cadence")
        if mark := row.get("phraseend"):
            phrase_marks[time] = mark
    _validate_unmatched_labels(unmatched, len(rows), file_name)
    end = min(end, int(bars.end[-1]))
    table = build_label_table(labels, end)
    return Analysis(
        table,
        build_cadence_table(cadences, labels, end),
        build_phrase_table(_find_phrase_boundaries(phrase_marks, list(labels), end), table),
    )


class _LabelLocator:
    """Finds the times of a table's labels, which are passed in the table's order.

    Bar numbers (`mn`) repeat, so the measure count (`mc`) selects among the measures that have
    the label's number. It cannot be used alone: another edition may split other bars.
    """

    def __init__(self, bars: Bars) -> None:
        self._bars, self._downbeats = bars, Downbeats(bars)
        self._indices_by_number: dict[str, list[int]] = defaultdict(list)
        for index, number in enumerate(bars.number.tolist()):
            self._indices_by_number[number].append(index)
        self._shift = -1  # index into `bars` minus `mc`, at the previous label

    def locate_label(self, row: Row) -> tuple[int, int]:
        """Return the time of `row` and the end of its bar; both are 0 if there is no such bar."""
        number, position = int(row["mn"]), parse_ticks(row["mn_onset"])
        if row.get("mc") and row.get("mc_onset"):
            count, measure_position = int(row["mc"]), parse_ticks(row["mc_onset"])
            index = self._find_measure(number, position - measure_position, count + self._shift)
            if index is not None:
                self._shift = index - count
                time = int(self._bars.onset[index]) + measure_position
                return time, self._downbeats.get_end_of_row(index)
        if number not in self._downbeats.indices_by_number:
            return 0, 0
        ending = int(row.get("volta") or 1)
        time = self._downbeats.get_time(number, position, ending)
        return time, self._downbeats.get_end(number, ending)

    def _find_measure(self, number: int, offset: int, expected_index: int) -> int | None:
        """Return the index of the measure that starts `offset` ticks into bar `number`."""
        indices = self._indices_by_number[str(number)]
        # Tables and scores can disagree on the offset of a measure that continues a bar.
        if expected_index in indices and (not offset or expected_index - 1 in indices):
            return expected_index
        matches = (index for index in indices if self._bars.offset[index] == offset)
        return min(matches, key=lambda index: abs(index - expected_index), default=None)


def _normalize_decimals(row: Row) -> Row:
    """Replace the decimal commas that a spreadsheet writes in many locales."""
    return row | {
        name: cell.replace(",", ".").removesuffix(".0")
        for name, cell in row.items()
        if "," in cell and name != "chord_tones" and re.fullmatch(r"-?\d+,\d+", cell)
    }


def _validate_unmatched_labels(
    unmatched: list[str], label_count: int, file_name: str | None
) -> None:
    """Warn about labels outside the score; raise if they exceed `MAX_UNMATCHED_FRACTION`.

    A few are tolerated because editions can differ by a bar.
    """
    if unmatched:
        message = f"{len(unmatched)} of {label_count} labels are outside the score: {unmatched[0]}"
        if len(unmatched) > MAX_UNMATCHED_FRACTION * label_count:
            raise UserError(message)
        if file_name:
            logging.getLogger(__name__).warning("%s: %s. They are left out.", file_name, message)


def _parse_label(row: Row) -> Label:
    key = _resolve_relative_keys(_parse_key(row["globalkey"]), row["localkey"])[-1]
    tones = [key.tonic + _parse_fifths(tone) for tone in row["chord_tones"].split(",")]
    root = key.tonic + _parse_fifths(row["root"])
    inversion = -tones.index(root) % len(tones) if root in tones else 0
    if "figbass" in row:
        inversion = INVERSIONS[row["figbass"]]
    if len(tones) < 3 or inversion >= min(len(tones), 4):
        raise ValueError(f"the chord {row['chord_tones']!r}")
    pedal = _resolve_relative_keys(key, row["pedal"])[-1].tonic if row.get("pedal") else NO_PEDAL
    tones_from_root = tones[-inversion:] + tones[:-inversion]
    if chord_type := row.get("chord_type"):
        quality = QUALITY_NAMES.index(CHORD_TYPES[chord_type])
    else:
        quality = find_nearest_quality([tone - root for tone in tones_from_root[:4]])
    inversion %= len(QUALITIES[quality].tones)
    text = row.get("chord", "")
    applied_to = row.get("relativeroot") or text.partition("/")[2]
    targets = _resolve_relative_keys(key, applied_to) if applied_to else ()
    chord = Chord(root, quality, inversion)
    return Label(key, chord, tuple(tones_from_root), text, targets, pedal)


def _parse_fifths(text: str) -> int:
    if abs(fifths := int(text)) > 21:
        raise ValueError(f"the tone {fifths}")
    return fifths


def _parse_key(name: str) -> Key:
    if not re.fullmatch("[A-Ga-g](#{0,2}|b{0,2})", name):
        raise ValueError(f"the key {name!r}")
    return Key.from_letter(name)


def _resolve_relative_keys(key: Key, numerals: str) -> tuple[Key, ...]:
    """Return the keys that `numerals` name in `key`: for "V/iii", the mediant and its dominant."""
    keys = []
    for token in reversed(numerals.split("/")):
        numeral = token.lstrip("#b")
        degree = DEGREE_FIFTHS[numeral.upper()][key.minor] + 7 * (
            token.count("#") - token.count("b")
        )
        key = Key(key.tonic + degree, numeral.islower())
        keys.append(key)
    return tuple(keys)


def _find_phrase_boundaries(marks: dict[int, str], chord_onsets: list[int], end: int) -> list[int]:
    """Return phrase onsets: each "{", and the next chord after a "}" that no "{" follows."""
    times = sorted(marks)
    boundaries = []
    for time, next_time in zip(times, [*times[1:], end], strict=False):
        if "{" in marks[time]:
            boundaries.append(time)
        elif marks.get(next_time) != "{":
            boundaries.append(min((onset for onset in chord_onsets if onset > time), default=end))
    return boundaries
