"""Tables and bar lookup shared by the label readers."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from analysis.arrays import IntArray, StrArray
from analysis.errors import UserError
from analysis.harmony.annotations.romans import format_roman
from analysis.harmony.names import list_chord_names
from analysis.harmony.tables import NO_PEDAL, Cadences, Harmonies, Phrases
from analysis.score.table import Bars
from analysis.theory.chords import Chord
from analysis.theory.keys import Key

ENDING_LETTERS = "abcdefgh"  # RomanText suffixes for bars that share a number
# By kind of cadence: the root of its last chord, in fifths above the tonic, in major and in minor.
ARRIVAL_FIFTHS = frozendict(PAC=(0, 0), IAC=(0, 0), PC=(0, 0), HC=(1, 1), DC=(3, -4))


@dataclass(frozen=True, eq=False)
class Labels(Harmonies):
    """An analyst's chords. They may leave part of the piece unlabelled."""

    label: StrArray  # as written
    written_tones: IntArray  # like `tones`, but a suspension replaces its resolution
    roman: StrArray  # in the program's notation, such as "V(64)/iv"

    @property
    def tones(self) -> IntArray:
        return self.written_tones


class Label(NamedTuple):
    key: Key
    chord: Chord
    tones: tuple[int, ...]  # three or four; see `Labels.written_tones`
    text: str
    targets: tuple[Key, ...] = ()  # the keys that the chord is applied to, outermost first
    pedal: int = NO_PEDAL

    @property
    def roman(self) -> str:
        if not (self.text or self.targets) and self.tones == self.chord.tones:
            return self.chord.format_roman_numeral(self.key)  # only the tones are given
        return format_roman(self.chord, self.tones, (self.key, *self.targets))

    def find_cadence_key(self, kind: str) -> Key:
        """Return the key of a cadence of `kind` that arrives on this chord.

        A perfect cadence on I/V is in the dominant, but a deceptive one on viio/V is in `key`.
        """
        for target in reversed(self.targets):
            if self.chord.root - target.tonic == ARRIVAL_FIFTHS[kind][target.minor]:
                return target
        return self.key


def list_romans(harmonies: Harmonies) -> list[str]:
    """Return each chord's numeral; an analyst's keeps its suspensions and applied degree."""
    if isinstance(harmonies, Labels):
        return list(harmonies.roman.tolist())
    return [names.roman for names in list_chord_names(harmonies)]


class Downbeats:
    """Downbeat times by bar number; an incomplete bar starts where it would if it were full.

    Where several bars share a number, as under first and second endings, `ending` selects one,
    counting from 1.
    """

    def __init__(self, bars: Bars) -> None:
        starts, first = np.unique(bars.onset - bars.offset, return_index=True)
        self.starts: list[int] = starts.tolist()
        self.first_rows: list[int] = first.tolist()  # first row of `bars` for each downbeat
        self._ends: list[int] = [*bars.onset[first[1:]].tolist(), int(bars.end[-1])]
        self.numbers = _parse_bar_numbers(bars.number[first].tolist(), upbeat=bool(bars.offset[0]))
        self.indices_by_number: dict[int, list[int]] = defaultdict(list)
        for index, number in enumerate(self.numbers):
            self.indices_by_number[number].append(index)

    def get_time(self, number: int, position: int, ending: int = 1) -> int:
        return max(self.starts[self._find_index(number, ending)] + position, 0)

    def get_end(self, number: int, ending: int = 1) -> int:
        return self._ends[self._find_index(number, ending)]

    def get_end_of_row(self, row: int) -> int:
        """Return the end of the bar that contains the measure `row` of `bars`."""
        return self._ends[bisect_right(self.first_rows, row) - 1]

    def _find_index(self, number: int, ending: int) -> int:
        if not (indices := self.indices_by_number.get(number)):
            raise UserError(f"the score has no bar {number}")
        return indices[min(max(ending, 1), len(indices)) - 1]


def renumber_from_zero(bars: Bars) -> Bars:
    """Return `bars` with an upbeat that is printed as bar 1 numbered 0, as analysts number it."""
    if not (bars.offset[0] and bars.number[0] == "1"):
        return bars
    numbers = bars.number.tolist()[1:]
    if numbers[:1] != ["1"]:
        numbers = [re.sub(r"^\d{1,9}", lambda n: str(int(n[0]) - 1), name) for name in numbers]
    return replace(bars, number=np.array(["0", *numbers]))


def _parse_bar_numbers(printed: list[str], *, upbeat: bool) -> list[int]:
    """Return the `printed` numbers, correcting isolated misprints.

    If more bars share a number than there are `ENDING_LETTERS`, number all bars sequentially.
    """
    numbers: list[int] = []
    for name in printed:
        match = re.match(r"\d{1,9}", name)
        numbers.append(int(match[0]) if match else numbers[-1] if numbers else 0)
    for index in range(1, len(numbers) - 1):
        previous, current, following = numbers[index - 1 : index + 2]
        if following == previous + 2 and current not in (previous, following):
            numbers[index] = previous + 1
    if max(Counter(numbers).values()) > len(ENDING_LETTERS):
        return [index + (not upbeat) for index in range(len(numbers))]
    return numbers


def build_label_table(labels: dict[int, Label | None], end: int) -> Labels:
    """Build a table from `labels` keyed by onset; each lasts until the next. None is no chord."""
    times = sorted(time for time in labels if time < end)
    spans = zip(times, [*times[1:], end], strict=False)
    rows = [(time, stop - time, label) for time, stop in spans if (label := labels[time])]
    if not rows:
        raise UserError("it labels no chord")
    numbers = [(time, ticks, *row.key, *row.chord, row.pedal) for time, ticks, row in rows]
    onset, duration, tonic, minor, root, quality, inversion, pedal = np.array(numbers).T
    return Labels(
        *(onset, duration, tonic, minor > 0, root, quality, inversion, pedal),
        confidence=np.ones(len(rows)),
        label=np.array([row.text for *_, row in rows]),
        written_tones=np.array([(*row.tones, row.tones[0])[:4] for *_, row in rows]),
        roman=np.array([row.roman for *_, row in rows]),
    )


def build_cadence_table(
    cadences: dict[int, tuple[str, Key | None]], labels: dict[int, Label | None], end: int
) -> Cadences:
    """Build a table from `cadences`, which maps each onset to (kind, key).

    A key of None is taken from the chord in `labels` on which the cadence arrives.
    """
    times = sorted(time for time in cadences if time < end)
    chords = sorted((time, label) for time, label in labels.items() if label)
    keys = []
    for time in times:
        kind, key = cadences[time]
        _, arrival = chords[max(bisect_right(chords, time, key=lambda entry: entry[0]) - 1, 0)]
        keys.append(key or arrival.find_cadence_key(kind))
    return Cadences(
        onset=np.array(times, dtype=np.int64),
        kind=np.array([cadences[time][0] for time in times], dtype=np.str_),
        tonic=np.array([key.tonic for key in keys], dtype=np.int64),
        minor=np.array([key.minor for key in keys], dtype=bool),
    )


def build_phrase_table(boundaries: Iterable[int], labels: Labels) -> Phrases:
    """Build a table of phrases, which is empty if `boundaries` is empty."""
    times, end = np.fromiter(boundaries, dtype=np.int64), labels.end[-1]
    interior = times[(labels.onset[0] < times) & (times < end)]
    onset = np.union1d(0, interior) if len(times) else times
    return Phrases(onset, np.diff(onset, append=end))
