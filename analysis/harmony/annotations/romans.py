"""Roman numerals that keep what an analyst wrote: applied chords and suspensions."""

import re
from functools import lru_cache
from itertools import pairwise

from analysis.harmony.names import format_key_numeral
from analysis.theory.chords import AUGMENTED_SIXTHS, FIGURES, QUALITIES, Chord
from analysis.theory.keys import Key


@lru_cache(maxsize=4096)
def format_roman(chord: Chord, tones: tuple[int, ...], keys: tuple[Key, ...]) -> str:
    """Return a numeral such as "V(64)/iv", in the program's notation.

    `keys` is the local key, followed by each key that the chord is applied to, outermost first.
    """
    key, quality = keys[-1], QUALITIES[chord.quality]
    if quality.sign in AUGMENTED_SIXTHS:
        numeral = chord.format_roman_numeral(key)
    else:
        figure = FIGURES[len(quality.tones)][chord.inversion]
        numeral = chord.format_degree(key) + quality.sign + figure
        suspensions = sorted(list_suspensions(chord, tones), key=lambda entry: -entry[1])
        intervals = (f"{_format_accidental(tone, key)}{added}" for _, added, tone in suspensions)
        numeral += f"({''.join(intervals)})" * bool(suspensions)
    targets = [format_key_numeral(inner, outer) for outer, inner in pairwise(keys)]
    return "/".join([numeral, *reversed(targets)])


def list_suspensions(chord: Chord, tones: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """Return (omitted interval, added interval, added tone) where `tones` differ from `chord`."""
    return [
        (2 * index + 1, (tone - chord.root) * 4 % 7 + 1, tone)
        for index, (resolution, tone) in enumerate(zip(chord.tones, tones, strict=False))
        if tone != resolution
    ]


def strip_figures(roman: str) -> str:
    """Return `roman` in root position and without suspensions: "V7/ii" for "V65(4)/ii"."""
    return re.sub(r"\(.*\)|(65|43|42)|64?", lambda match: "7" if match[1] else "", roman)


def _format_accidental(tone: int, key: Key) -> str:
    alter = (tone - key.tonic + (4 if key.minor else 1)) // 7
    return "#" * alter + "b" * -alter
