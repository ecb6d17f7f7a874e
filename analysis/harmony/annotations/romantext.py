"""Reader for RomanText (Tymoczko, Gotham, Cuthbert and Ariza, 2019).

Numerals have music21's meaning. Variant readings are ignored, and a pivot chord is in the new key.
The format has no cadence syntax, so cadences are read from lines such as "Note: PAC m8 b3",
followed by "in D" if the cadence's key differs from its chord's.
"""

import re
from collections import defaultdict
from fractions import Fraction
from typing import Any, NamedTuple, get_args

lazy from music21.exceptions21 import Music21Exception
lazy from music21.meter.base import TimeSignature
lazy from music21.romanText.rtObjects import RTBeat, RTHandler

from analysis.errors import UserError
from analysis.harmony.annotations.numerals import parse_numeral
from analysis.harmony.annotations.tables import (
    ENDING_LETTERS,
    Downbeats,
    Label,
    build_cadence_table,
    build_label_table,
    build_phrase_table,
    renumber_from_zero,
)
from analysis.harmony.tables import Analysis, CadenceKind
from analysis.score.table import QUARTER, Bars
from analysis.theory.keys import Key
from analysis.theory.pitch import parse_tpc

MAX_QUARTER_DIVISIONS = 384
MEASURE_BEAT_PATTERN = r"m(\d+)([a-h]?)(?:\s+(b[\d.]+))?"
CADENCE_PATTERN = re.compile(
    rf"({'|'.join(get_args(CadenceKind))})\s+{MEASURE_BEAT_PATTERN}(?:\s+in\s+([A-Ga-g][#b]*))?"
)
PEDAL_PATTERN = re.compile(rf"([A-Ga-g][#b]?)\s+{MEASURE_BEAT_PATTERN}\s+{MEASURE_BEAT_PATTERN}")
KEY_PATTERN = re.compile(r"([A-Ga-g](?:#{0,2}|b{0,2}|-{0,2}));?:")


class _NumeralEntry(NamedTuple):
    """A numeral and its position within a bar, in ticks."""

    position: int
    numeral: str
    new_key: Key | None


def read_romantext(text: str, bars: Bars) -> Analysis:
    """Parse `text` and align its labels to `bars` by bar number and beat."""
    starts_at_zero = re.search(r"(?m)^[ \t]*m0\b", text)
    reader = _RomanTextReader(renumber_from_zero(bars) if starts_at_zero else bars)
    for line_number, line in enumerate(text.splitlines(), 1):
        try:
            if not (line := line.strip()):
                continue
            if re.match(r"m\d", line):
                reader.read_measure(RTHandler().tokenizeBody([line])[0])
            elif re.match(r"[^\d:]+:", line):
                tag, _, data = line.partition(":")
                reader.read_tag(tag.strip().lower(), data.strip(" \t?"))
            elif reader.key or re.match(r"(?i)m?\s*\d", line):
                raise UserError("it is neither a bar, such as m1 C: I, nor a tag, such as Note:")
        except (UserError, Music21Exception, ValueError, IndexError) as error:
            raise UserError(f"line {line_number}: {error}") from error
    return reader.build_analysis()


class _RomanTextReader:
    def __init__(self, bars: Bars) -> None:
        self.downbeats = Downbeats(bars)
        self.length = int(bars.end[-1])
        self.metre = TimeSignature(f"{bars.beats[0]}/{bars.beat_type[0]}")
        self.key: Key | None = None
        self.minor_degrees = {"sixth minor": "cautionary", "seventh minor": "cautionary"}
        self.labels: dict[int, Label | None] = {}
        # by bar number, for copies
        self.entries: dict[int, list[_NumeralEntry]] = defaultdict(list)
        self.seen_measures: set[tuple[int, str]] = set()
        self.cadences: dict[int, tuple[str, Key | None]] = {}
        self.pedals: list[tuple[int, int, int]] = []
        self.boundaries: list[int] = []
        self.phrase_ended = False
        self.last_bar = self.end = 0
        self.last_numeral = ""

    def read_tag(self, tag: str, data: str) -> None:
        if tag in ("time signature", "timesignature"):
            metre = " ".join(data.lower().split())
            if not re.fullmatch(r"(slow |fast )?[1-9]\d{0,2}/[1-9]\d?|c|cut|common", metre):
                raise UserError(f"{data!r} is not a time signature")
            self.metre = TimeSignature(metre)
        elif tag in self.minor_degrees:
            harmonic = "flat" if tag == "sixth minor" else "sharp"
            aliases = {"harmonic": harmonic, "courtesy": "cautionary"}
            self.minor_degrees[tag] = convention = aliases.get(data.lower(), data.lower())
            if convention not in ("flat", "sharp", "quality", "cautionary"):
                raise UserError(f"{data!r} is no way to read the {tag} degree")
        elif tag == "note" and (match := CADENCE_PATTERN.fullmatch(data)):
            self.cadences[self._parse_time(*match.groups()[1:4])] = (
                match[1],
                Key.from_letter(match[5]) if match[5] else None,
            )
        elif tag == "pedal" and (match := PEDAL_PATTERN.fullmatch(data)):
            start, stop = self._parse_time(*match.groups()[1:4]), self.length
            if int(match[5]) <= max(self.downbeats.numbers):
                stop = self._parse_time(*match.groups()[4:])
            self.pedals.append((start, stop, parse_tpc(match[1])))

    def read_measure(self, token: Any) -> None:
        if token.variantNumber is not None or token.variantLetter is not None:
            return
        first, last = token.number[0], token.number[-1]
        letter = (token.repeatLetter or [""])[0] or ""
        self.end = max(self.end, self.downbeats.get_end(last, _parse_ending(letter)))
        if (first, letter) in self.seen_measures:
            raise UserError(f"bar {first} is labelled twice; a second ending is m{first}b")
        self.seen_measures.add((first, letter))
        for number in range(self.last_bar + 1, first):
            self.entries[number] = (
                [_NumeralEntry(0, self.last_numeral, None)] if self.last_numeral else []
            )
        if token.isCopyDefinition:
            source = token.getCopyTarget()[0]
            if source[-1] - source[0] != last - first or source[-1] >= first:
                raise UserError("bars can only copy as many earlier bars")
            for offset in range(last - first + 1):
                self._copy_entries(first + offset, letter, self.entries[source[0] + offset])
        else:
            self._read_atoms(first, letter, [atom.src for atom in token.atoms])
        self.last_bar = last

    def _read_atoms(self, number: int, letter: str, atoms: list[str]) -> None:
        entries = [_NumeralEntry(0, self.last_numeral, None)] if self.last_numeral else []
        position, key, chords_on_beat = 0, None, 0
        for atom in atoms:
            if re.fullmatch(r"b[\d.]+", atom):
                if position > (position := self._parse_beat(atom)):
                    raise UserError("its beats are out of order")
                chords_on_beat = 0
            elif match := KEY_PATTERN.fullmatch(atom):
                self.key = key = Key.from_letter(match[1].replace("-", "b"))
            elif atom == "||":
                self.phrase_ended = True
            elif not re.fullmatch(r":?\|\|:?|KS-?\d|\?\S*", atom):
                if chords_on_beat > 1 and not key:  # two are allowed: the second is an alternative
                    raise UserError("several chords stand on one beat; give each its own, as b2")
                entries.append(_NumeralEntry(position, atom, key))
                self._add_label(number, letter, entries[-1])
                key, chords_on_beat = None, chords_on_beat + 1
        self.entries[number] = entries

    def _copy_entries(self, number: int, letter: str, entries: list[_NumeralEntry]) -> None:
        for entry in entries:
            self.key = entry.new_key or self.key
            self._add_label(number, letter, entry)
        self.entries[number] = entries

    def _add_label(self, number: int, letter: str, entry: _NumeralEntry) -> None:
        time = self.downbeats.get_time(number, entry.position, _parse_ending(letter))
        if self.key is None:
            raise UserError("the first chord has no key; begin as in m1 C: I")
        if entry.numeral in ("NC", "N.C.", "nc"):
            self.labels[time] = None
        else:
            self.labels[time] = parse_numeral(entry.numeral, self.key, *self.minor_degrees.values())
        self.last_numeral = entry.numeral
        if self.phrase_ended:
            self.boundaries.append(time)
            self.phrase_ended = False

    def _parse_beat(self, beat: str | None) -> int:
        if beat is None:
            return 0
        token = RTBeat(beat)
        if not 1 <= token.getBeatFloatOrFrac() < self.metre.beatCount + 1:
            raise UserError(f"a bar of {self.metre.ratioString} has no beat {beat[1:]}")
        # Beats are written as decimals, so tuplet positions are approximate.
        return round(
            Fraction(token.getOffset(self.metre)).limit_denominator(MAX_QUARTER_DIVISIONS) * QUARTER
        )

    def _parse_time(self, number: str, letter: str, beat: str | None) -> int:
        return self.downbeats.get_time(int(number), self._parse_beat(beat), _parse_ending(letter))

    def build_analysis(self) -> Analysis:
        changes: dict[int, Label | None] = {}
        previous = None
        for time, label in sorted(self.labels.items()):
            for start, stop, pedal in self.pedals:
                if label and start <= time < max(stop, start + 1):
                    label = label._replace(pedal=pedal)
            if label != previous:
                changes[time] = previous = label
        table = build_label_table(changes, self.end)
        cadences = build_cadence_table(self.cadences, changes, self.end)
        boundaries = self.boundaries + [self.end] * self.phrase_ended
        return Analysis(table, cadences, build_phrase_table(boundaries, table))


def _parse_ending(letter: str) -> int:
    return ENDING_LETTERS.index(letter) + 1
