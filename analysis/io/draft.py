"""Intermediate score representation between the kern, MEI and ABC readers and MusicXML."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from fractions import Fraction

from analysis.score.limits import MAX_BARS, MAX_PARTS, check_limit
from analysis.score.table import QUARTER
from analysis.theory.pitch import compute_tpc

# In ticks. Integers are much faster; only rare tuplets, such as 17, need a `Fraction`.
type Time = int | Fraction
WHOLE = 4 * QUARTER


def scale_time(time: Time, numerator: int, denominator: int) -> Time:
    quotient, remainder = divmod(time * numerator, denominator)
    return Fraction(time * numerator, denominator) if remainder else int(quotient)


def apply_dots(time: Time, dots: int) -> Time:
    return scale_time(time, (2 << min(dots, 8)) - 1, 1 << min(dots, 8))


@dataclass(slots=True)
class Notehead:
    letter: str
    octave: int
    alter: int
    show_accidental: bool = False  # print the accidental even if it is redundant
    tie_start: bool = False
    tie_stop: bool = False
    is_cue: bool = False  # printed, but silent
    shape: str = ""  # text of <notehead>, such as "diamond"


@dataclass(slots=True)
class NoteGroup:
    """A note, a chord or, if `heads` is empty, a rest."""

    start: Time  # from the start of its bar
    length: Time  # 0 for a grace note
    written_length: Time  # length without tuplet scaling
    heads: list[Notehead]
    voice: int = 1
    beam: int = 0  # beam group id
    stem: str = ""
    slashed: bool = False
    hidden: bool = False
    marks: tuple[str, ...] = ()  # children of <notations>
    lyrics: str = ""

    @property
    def end(self) -> Time:
        return self.start + self.length


@dataclass(slots=True)
class StaffBar:
    chords: list[NoteGroup] = field(default_factory=list)
    signs: list[tuple[Time, str]] = field(default_factory=list)  # XML fragments from `signs`
    keys: list[tuple[Time, int]] = field(default_factory=list)  # in fifths
    figures: dict[Time, str] = field(default_factory=dict)  # children of <figured-bass>


@dataclass(slots=True)
class Bar:
    number: str = ""  # if empty, numbered consecutively from the previous bar
    metre: tuple[int, int] | None = None  # None if unchanged
    metre_symbol: str = ""
    repeat_start: bool = False
    repeat_times: int = 0
    style: str = ""  # of the closing bar line
    ending: str = ""
    starts_movement: bool = False  # of a work; its bars are numbered from 1
    staves: defaultdict[Hashable, StaffBar] = field(default_factory=lambda: defaultdict(StaffBar))

    @property
    def length(self) -> Time:
        return max((c.end for staff in self.staves.values() for c in staff.chords), default=0)

    def is_short(self, metre: tuple[int, int] | None) -> bool:
        return self.length < compute_bar_length(metre)


@dataclass
class Draft:
    # keyword arguments of `create_score_root`
    headings: dict[str, str] = field(default_factory=dict)
    staves: dict[Hashable, str] = field(default_factory=dict)  # staff names, top to bottom
    braces: dict[Hashable, object] = field(default_factory=dict)  # equal for the staves of one part
    bars: list[Bar] = field(default_factory=list)
    # The bar indices of each section in playback order, if the file lists one.
    playback_order: list[range] = field(default_factory=list)
    # The sections of `playback_order` within which the repeat signs still apply.
    repeating_sections: set[range] = field(default_factory=set)
    notices: list[str] = field(default_factory=list)

    def ensure_bar(self, index: int) -> Bar:
        """Return the bar at `index`, appending empty bars as needed."""
        if index >= len(self.bars):
            check_limit(index + 1, MAX_BARS, "bars")
            check_limit(len(self.staves), MAX_PARTS, "parts")
            self.bars += [Bar() for _ in range(index + 1 - len(self.bars))]
        return self.bars[index]

    def remove_empty_content(self) -> None:
        """Remove empty staves and the empty bars after the last bar line."""
        while len(self.bars) > 1 and not self.bars[-1].length:
            for staff, content in self.bars.pop().staves.items():
                words = [sign for _, sign in content.signs if "<words>" in sign]
                self.bars[-1].staves[staff].signs += [(self.bars[-1].length, w) for w in words]
        used = {s for bar in self.bars for s, content in bar.staves.items() if content.chords}
        self.staves = {staff: name for staff, name in self.staves.items() if staff in used}


def get_signature_alter(letter: str, fifths: int) -> int:
    """Return the alteration of `letter`, in semitones, in the key signature `fifths`."""
    return (fifths + 5 - compute_tpc(letter)) // 7


def compute_bar_length(metre: tuple[int, int] | None) -> Time:
    return scale_time(WHOLE, *metre or (4, 4))
