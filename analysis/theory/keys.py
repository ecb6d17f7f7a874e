"""Keys, with a spelled tonic."""

from typing import NamedTuple, Self

from analysis.theory.pitch import format_tpc, get_pitch_class, parse_tpc, spell_pitch_near

MAJOR_SCALE = (0, 2, 4, 5, 7, 9, 11)
NATURAL_MINOR_SCALE = (0, 2, 3, 5, 7, 8, 10)
KEY_COUNT = 24


class Key(NamedTuple):
    tonic: int  # on the line of fifths
    minor: bool

    @classmethod
    def from_letter(cls, letter: str) -> Self:
        """Parse a key such as "Eb" or "f#": the inverse of the `letter` property."""
        return cls(parse_tpc(letter), letter[0].islower())

    @property
    def number(self) -> int:
        """0 to 11 for C major to B major, then 12 to 23 for the minor keys."""
        return get_pitch_class(self.tonic) + 12 * self.minor

    @property
    def mode(self) -> str:
        return "minor" if self.minor else "major"

    @property
    def name(self) -> str:
        """The full name, such as "Eb major" or "F# minor"."""
        return f"{format_tpc(self.tonic)} {self.mode}"

    @property
    def letter(self) -> str:
        """The label used before a Roman numeral: "Eb" for major, "f#" for minor."""
        return format_tpc(self.tonic).lower() if self.minor else format_tpc(self.tonic)

    def spell_pitch(self, midi: int) -> int:
        """Return the usual tonal pitch class of `midi` in this key."""
        return spell_pitch_near(midi, self.tonic + (0 if self.minor else 2))
