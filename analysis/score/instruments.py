"""Instruments available for the second voice. Ranges are sounding MIDI numbers."""

from dataclasses import dataclass
from typing import Literal

InstrumentName = Literal["cello", "double-bass", "viola", "violin", "bassoon"]


@dataclass(frozen=True)
class Instrument:
    name: str
    abbreviation: str
    lowest: int
    highest: int
    easy_highest: int  # top of first position on string instruments
    clefs: tuple[str, ...]  # the default clef first, then those for higher passages
    midi_program: int  # General MIDI, 1-based
    octaves_below_written: int = 0
    open_strings: tuple[int, ...] = ()  # ascending
    reach: int = 0  # semitones from an open string to the fourth finger in first position
    solo_highest: int = 127  # upper limit in solo writing, high on the top string

    @property
    def first_position(self) -> list[int]:
        """Pitches playable without a shift or extension; the easy range if it has no strings."""
        if not self.open_strings:
            return list(range(self.lowest, self.easy_highest + 1))
        stops = (0, *range(2, self.reach + 1))  # the first finger lies a tone above the nut
        return sorted({string + stop for string in self.open_strings for stop in stops})


INSTRUMENTS: frozendict[str, Instrument] = frozendict(
    {
        "cello": Instrument(
            *("Violoncello", "Vc.", 36, 69, 62, ("bass", "tenor", "treble"), 43),
            open_strings=(36, 43, 50, 57),
            reach=5,
            solo_highest=81,
        ),
        "double-bass": Instrument(
            *("Double bass", "Db.", 28, 55, 47, ("bass", "tenor", "treble"), 44),
            octaves_below_written=1,
            open_strings=(28, 33, 38, 43),
            reach=4,
            solo_highest=69,
        ),
        "viola": Instrument(
            *("Viola", "Va.", 48, 81, 76, ("alto", "treble"), 42),
            open_strings=(48, 55, 62, 69),
            reach=7,
            solo_highest=88,
        ),
        "violin": Instrument(
            *("Violin", "Vn.", 55, 88, 83, ("treble",), 41),
            open_strings=(55, 62, 69, 76),
            reach=7,
            solo_highest=100,
        ),
        "bassoon": Instrument(
            "Bassoon", "Bsn.", 34, 69, 62, ("bass", "tenor"), 71, solo_highest=75
        ),
    }
)
