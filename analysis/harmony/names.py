"""Canonical names of keys, chords and sections, for display and storage."""

from functools import cache
from typing import NamedTuple

import numpy as np

from analysis.arrays import IntArray
from analysis.harmony.tables import Harmonies
from analysis.score.frames import find_section_ends
from analysis.score.table import Bars
from analysis.theory.chords import MAJOR, MINOR, QUALITIES, Chord
from analysis.theory.keys import Key


class ChordNames(NamedTuple):
    key: str  # "D minor"
    mode: str
    chord: str  # "A7"
    quality: str  # "dominant seventh"
    numeral: str  # "V7"
    roman: str  # "V65"


def list_chord_names(harmonies: Harmonies) -> list[ChordNames]:
    h = harmonies
    columns = h.tonic, h.minor, h.root, h.quality, h.inversion
    return list(map(_build_chord_names, *(column.tolist() for column in columns), strict=False))


@cache
def _build_chord_names(
    tonic: int, minor: bool, root: int, quality: int, inversion: int
) -> ChordNames:
    key, chord = Key(tonic, minor), Chord(root, quality)
    return ChordNames(
        key.name,
        key.mode,
        chord.name,
        QUALITIES[quality].name,
        chord.format_roman_numeral(key),
        Chord(root, quality, inversion).format_roman_numeral(key),
    )


def find_home_key(harmonies: Harmonies) -> Key:
    """Return the first key or the last key, whichever has the greater total duration."""
    keys = harmonies.key_number
    first_duration, last_duration = (harmonies.duration[keys == keys[row]].sum() for row in (0, -1))
    return harmonies.get_key(0 if first_duration > last_duration else -1)


@cache
def format_key_numeral(key: Key, home: Key) -> str:
    """Return the numeral of the tonic chord of `key` in `home`, such as "V" or "vi"."""
    return Chord(key.tonic, MINOR if key.minor else MAJOR).format_degree(home)


def compute_section_numbers(bars: Bars) -> IntArray:
    """Return each measure's section, from 1. A second ending is in the section of the first."""
    is_start = find_section_ends(bars)[:-1] & (bars.ending[1:] == 0)
    return np.cumsum(np.r_[True, is_start])
