"""Chords, and their names as symbols and as Roman numerals.

Intervals are counted in fifths, like spelled pitch: a major third is 4 and a minor third -3.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from analysis.theory.keys import Key
from analysis.theory.pitch import format_tpc, get_pitch_class


class Quality(NamedTuple):
    name: str
    symbol: str  # after the root's name
    sign: str  # after the Roman numeral
    tones: tuple[int, ...]  # root, third, fifth and seventh, in fifths above the root


QUALITIES = (
    Quality("major", "", "", (0, 4, 1)),
    Quality("minor", "m", "", (0, -3, 1)),
    Quality("diminished", "dim", "o", (0, -3, -6)),
    Quality("dominant seventh", "7", "", (0, 4, 1, -2)),
    Quality("minor seventh", "m7", "", (0, -3, 1, -2)),
    Quality("half-diminished seventh", "m7b5", "ø", (0, -3, -6, -2)),
    Quality("major seventh", "maj7", "M", (0, 4, 1, 5)),
    Quality("diminished seventh", "dim7", "o", (0, -3, -6, -9)),
    # The remaining qualities are rare and occur only in annotations.
    Quality("augmented", "aug", "+", (0, 4, 8)),
    Quality("minor-major seventh", "mMaj7", "M", (0, -3, 1, 5)),
    Quality("augmented seventh", "aug7", "+", (0, 4, 8, -2)),
    Quality("augmented major seventh", "augMaj7", "+M", (0, 4, 8, 5)),
    Quality("Italian sixth", "It", "It", (0, -10, -6)),
    Quality("German sixth", "Ger", "Ger", (0, -10, -6, -9)),
    Quality("French sixth", "Fr", "Fr", (0, 4, -6, -2)),
)
MAJOR, MINOR, DIMINISHED, DOMINANT_7, MINOR_7, HALF_DIMINISHED_7, MAJOR_7, DIMINISHED_7 = range(8)
COMMON_QUALITY_COUNT = 8
QUALITY_NAMES = [quality.name for quality in QUALITIES]
AUGMENTED_SIXTHS = frozendict({"It": 6, "Ger": 6, "Fr": 2})  # the root, in fifths above the tonic
# (qualities, 4): the tones in fifths and in semitones above the root; a triad repeats its root.
CHORD_FIFTHS = np.array([(*quality.tones, 0)[:4] for quality in QUALITIES])
CHORD_TONES = get_pitch_class(CHORD_FIFTHS)

DEGREES = ("I", "II", "III", "IV", "V", "VI", "VII")
FIGURES = frozendict({3: ("", "6", "64"), 4: ("7", "65", "43", "42")})
# The triads that a secondary dominant can point to, by fifths above the tonic.
MAJOR_TARGETS = frozendict({-1: "IV", 1: "V", 2: "ii", 3: "vi", 4: "iii"})
MINOR_TARGETS = frozendict({-4: "VI", -3: "III", -2: "VII", -1: "iv", 1: "V"})


def find_nearest_quality(tones: Sequence[int]) -> int:
    """Return the quality nearest to `tones` (fifths above the root), weighting the third most."""

    def compute_distance(quality: int) -> int:
        terms = zip((0, 4, 2, 1), QUALITIES[quality].tones, tones, strict=False)
        return sum(weight for weight, expected, actual in terms if expected != actual)

    candidates = (i for i, quality in enumerate(QUALITIES) if len(quality.tones) == len(tones))
    return min(candidates, key=compute_distance)


class Chord(NamedTuple):
    root: int  # on the line of fifths
    quality: int  # index into QUALITIES
    inversion: int = 0

    @property
    def tones(self) -> tuple[int, ...]:
        """Root, third, fifth and seventh, on the line of fifths."""
        return tuple(self.root + tone for tone in QUALITIES[self.quality].tones)

    @property
    def name(self) -> str:
        """The chord symbol, such as "D7" or "F#m", ignoring inversion."""
        return format_tpc(self.root) + QUALITIES[self.quality].symbol

    def format_roman_numeral(self, key: Key) -> str:
        """Return the Roman numeral in `key`, such as "V65", "iiø7" or "viio6/V".

        In minor, an upper-case VI or VII is built on the natural degree and a lower-case one on the
        raised degree.
        """
        quality = QUALITIES[self.quality]
        figure = quality.sign + FIGURES[len(quality.tones)][self.inversion]
        if quality.sign in AUGMENTED_SIXTHS:
            target = Chord(self.root - AUGMENTED_SIXTHS[quality.sign], MAJOR)
            return figure if target.root == key.tonic else f"{figure}/{target.format_degree(key)}"
        if applied_to := self._find_tonicized_degree(key):
            return f"{'V' if quality.tones[1] == 4 else 'vii'}{figure}/{applied_to}"
        return self.format_degree(key) + figure

    def format_degree(self, key: Key) -> str:
        """Return the root's degree in `key` as a bare numeral, such as "ii" or "bVI"."""
        fifths = self.root - key.tonic
        is_upper_case = QUALITIES[self.quality].tones[1] == 4
        degree = DEGREES[fifths * 4 % 7]
        alter = (fifths + (4 if key.minor else 1)) // 7
        if key.minor and not is_upper_case and degree in ("VI", "VII"):
            alter -= 1
        return "#" * alter + "b" * -alter + (degree if is_upper_case else degree.lower())

    def _find_tonicized_degree(self, key: Key) -> str | None:
        """Return the degree that this chord tonicizes, or None if it is diatonic or has none."""
        fifths = [tone - key.tonic for tone in self.tones]
        scale = (-4, -3, -2, -1, 0, 1, 2, 3, 5) if key.minor else range(-1, 6)
        is_picardy = fifths == [0, 4, 1]
        if is_picardy or all(tone in scale for tone in fifths):
            return None
        targets = MINOR_TARGETS if key.minor else MAJOR_TARGETS
        if self.quality in (MAJOR, DOMINANT_7):
            return targets.get(fifths[0] - 1)
        if self.quality in (DIMINISHED, HALF_DIMINISHED_7, DIMINISHED_7):
            return targets.get(fifths[0] - 5)
        return None
