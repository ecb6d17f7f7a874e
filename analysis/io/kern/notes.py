"""Parse one kern note or rest token."""

import re
from fractions import Fraction
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from analysis.io.draft import WHOLE, Time, apply_dots, scale_time
from analysis.io.musicxml import signs
from analysis.score.limits import MAX_NOTE_LENGTH_WHOLES, check_limit

MARKS = frozendict(
    {
        **{"'": "staccato", "`": "staccatissimo", "~": "tenuto", "^": "accent", ";": "fermata"},
        **{"t": "trill-mark", "T": "trill-mark", "m": "inverted-mordent", "M": "inverted-mordent"},
        **{"w": "mordent", "W": "mordent", "S": "turn", "$": "inverted-turn", ":": "arpeggiate"},
        **{"v": "up-bow", "u": "down-bow", "o": "harmonic", ",": "breath-mark", "s": "spiccato"},
    }
)


class _KernNote(NamedTuple):
    length: Time | None  # None if omitted, as is allowed in a chord
    written_length: Time
    head: tuple[str, int, int, bool, bool, bool] | None
    marks: tuple[str, ...]


@lru_cache(maxsize=8192)
def parse_note_token(token: str) -> _KernNote:
    lengths = re.findall(r"(\d+)(?:%(\d+))?", token)
    pitches = [match[0] for match in re.finditer(r"([a-gA-G])\1*", token)]
    if len(lengths) > 1 or (len(pitches) != 1 and "r" not in token):
        raise ValueError(f"{token[:20]!r} is not a note or a rest")
    length: Time | None = None
    written: Time = WHOLE // 8
    if lengths:
        denominator, numerator = lengths[0]  # 00 is a long; 3%2 is two thirds of a whole note
        if int(denominator):
            undotted = Fraction(int(numerator or 1), int(denominator))
        else:
            undotted = Fraction(2 ** len(denominator))
        check_limit(int(undotted), MAX_NOTE_LENGTH_WHOLES, "whole notes in one kern note")
        if undotted < Fraction(1, 1024):
            raise ValueError(f"{token[:20]!r} has no length that can be written (1/1024 or more)")
        dots = token.count(".")
        written = length = apply_dots(scale_time(WHOLE, *undotted.as_integer_ratio()), dots)
        if undotted.denominator.bit_count() > 1:
            exponent = next(n for n in count() if Fraction(1 << n, 1024) >= undotted)
            written = apply_dots(scale_time(WHOLE, 1 << exponent, 1024), dots)
    head = None
    if "r" not in token:
        name, alter = pitches[0], token.count("#") - token.count("-")
        if abs(alter) > 3:
            raise ValueError(f"{token[:20]!r} has too many accidentals; the limit is 3")
        octave = 3 + len(name) if name.islower() else 4 - len(name)
        show_accidental = bool(re.search("n(?!y)|[#-]X", token))
        ties = "[" in token or "_" in token, "]" in token or "_" in token
        head = name[0].upper(), octave, alter, show_accidental, *ties
    marks = tuple(dict.fromkeys(signs.MARK_XML[MARKS[sign]] for sign in token if sign in MARKS))
    return _KernNote(0 if "q" in token.lower() else length, written, head, marks)
