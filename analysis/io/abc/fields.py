"""Parsers for ABC field values (standard 2.1, sections 3, 4.6 and 8.2)."""

import html
import re
import unicodedata
from fractions import Fraction
from typing import NamedTuple

from analysis.io.draft import get_signature_alter
from analysis.io.musicxml.notation.clefs import CLEFS
from analysis.score.limits import MAX_BARS, check_limit, validate_metre
from analysis.theory.pitch import LETTERS, parse_tpc

ALTERS = frozendict({"__": -2, "_": -1, "=": 0, "^": 1, "^^": 2})
MODE_FIFTHS = frozendict(
    {
        **{"": 0, "maj": 0, "ion": 0, "m": -3, "min": -3, "aeo": -3},
        **{"mix": -1, "dor": -2, "phr": -4, "lyd": 1, "loc": -5},
    }
)
ACCENTS = dict(
    zip(
        "`'^~\"cuvH=.;",
        "\u0300\u0301\u0302\u0303\u0308\u0327\u0306\u030c\u030b\u0304\u0307\u0328",
        strict=True,
    )
)
SPECIAL_LETTERS = frozendict(
    {
        **{"ss": "ß", "AE": "Æ", "ae": "æ", "OE": "Œ", "oe": "œ", "AA": "Å", "aa": "å", "oA": "Å"},
        **{"oa": "å", "/O": "Ø", "/o": "ø", "/L": "Ł", "/l": "ł"},
        **{"DH": "Ð", "dh": "ð", "TH": "Þ", "th": "þ"},
    }
)
CLEF_PATTERN = re.compile(
    r"(?:clef=)?(treble|alto|tenor|bass|baritone|perc|none)(\d?)([-+]8)?|clef=([GCF])(\d?)([-+]8)?"
)
CLEF_LINES = frozendict(
    {
        **CLEFS,
        **{"baritone": ("F", 3), "perc": ("percussion", 3), "none": ("G", 2)},
        **{"G": ("G", 2), "C": ("C", 3), "F": ("F", 4)},
    }
)
# The staff step of each clef's reference pitch, above C0.
CLEF_STEPS = frozendict(G=32, C=28, F=24, percussion=34)


class KeyField(NamedTuple):
    fifths: int
    alters: dict[str, int]


def decode_text(value: str) -> str:
    """Replace the accent escapes and HTML entities in `value` with Unicode characters."""

    def decode_escape(match: re.Match[str]) -> str:
        code = match[1]
        if len(code) == 5:
            return chr(int(code[1:], 16))
        if code.isdecimal():
            return chr(int(code, 8))
        if code in SPECIAL_LETTERS or len(code) == 1:
            return SPECIAL_LETTERS.get(code, code)
        return code[-1] + ACCENTS[code[0]]

    accents = re.escape("".join(ACCENTS))
    letters = "|".join(SPECIAL_LETTERS)
    escape_pattern = rf"u[0-9a-fA-F]{{4}}|[23][0-7]{{2}}|{letters}|[{accents}][A-Za-z]|[\\%&\"]"
    value = re.sub(r"(\\.)\{(\w)\}", r"\1\2", value)  # TeX-style braces, here and below
    value = re.sub(r"\{(\\[^{}]{2})\}", r"\1", value)
    value = re.sub(r"(?<!\\)&#?\w+;", lambda entity: html.unescape(entity[0]), value)
    return unicodedata.normalize("NFC", re.sub(rf"\\({escape_pattern})", decode_escape, value))


def parse_metre(value: str) -> tuple[int, int] | None:
    value = value.replace(" ", "")
    if value.lower() in ("", "none"):
        return None
    if value in ("C", "C|"):
        return (4, 4) if value == "C" else (2, 2)
    if not (match := re.fullmatch(r"\(?(\d+(?:\+\d+)*)\)?/(\d+)", value)):
        raise ValueError(f"M:{value[:20]} is not a metre")
    return validate_metre(sum(map(int, match[1].split("+"))), int(match[2]))


def parse_unit_length(value: str) -> Fraction:
    """Return the value of an L: field in whole notes."""
    if not (match := re.fullmatch(r"([1-9]\d?)(?: */ *([1-9]\d{0,2}))?", value)):
        raise ValueError(f"L:{value[:20]} is not a note length")
    return Fraction(int(match[1]), int(match[2] or 1))


def parse_tempo(value: str, unit: Fraction) -> float:
    """Return the tempo of a Q: field in quarter notes per minute, or 0 if it has none.

    The legacy forms `Q:120` and `Q:C3=60` count in multiples of `unit`.
    """
    beats, _, bpm = re.sub(r'"[^"]*"', "", value).rpartition("=")
    if not re.fullmatch(r"\d{1,4}(\.\d+)?", bpm.strip()):
        return 0
    beat_length = sum(int(a) / int(b) for a, b in re.findall(r"(\d{1,3})/([1-9]\d{0,2})", beats))
    unit_match = re.search(r"[CL](\d)", beats)
    return 4 * float(bpm) * float(beat_length or unit * (int(unit_match[1]) if unit_match else 1))


def parse_settings(value: str) -> dict[str, str]:
    """Return the `name=value` pairs of a K: or V: field."""
    pairs = re.findall(r'(\w+) *= *("[^"]*"|\S+)', value)
    return {name: setting.strip('"') for name, setting in pairs}


def parse_key(value: str, current_key: KeyField) -> KeyField | None:
    """Return the key of a K: field, or None if it sets only a clef or other settings."""
    key_text = re.sub(r'\b[a-z]{2,}=("[^"]*"|\S+)|(?<!\S)[mt]=\S+', "", value)
    key_text = CLEF_PATTERN.sub("", key_text).strip()
    if value.split()[:1] in ([], ["none"]):
        return KeyField(0, {})
    if not key_text:
        return None
    if key_text[:2] in ("HP", "Hp"):  # Highland bagpipe scale, with or without a printed signature
        key_text = "D" + key_text[2:]
    match = re.fullmatch(
        r"(?:([A-G][#b]?) *([A-Za-z]*))?( *exp)?((?: *(?:\^\^?|__?|=)[A-Ga-g])*)", key_text
    )
    mode = (match[2] or "").lower()[:3] if match else ""
    if not match or mode not in (*MODE_FIFTHS, "exp"):
        raise ValueError(f"K:{value[:20]} is not a key")
    fifths, alters = current_key
    if match[1]:
        fifths = 0 if match[3] or mode == "exp" else parse_tpc(match[1]) + MODE_FIFTHS[mode]
        alters = {letter: get_signature_alter(letter, fifths) for letter in LETTERS}
    alters = alters | {n.upper(): ALTERS[a] for a, n in re.findall(r"([_^=]+)(\w)", match[4])}
    total = sum(alters.values())
    is_standard = all(
        alters.get(letter, 0) == get_signature_alter(letter, total) for letter in LETTERS
    )
    return KeyField(total if is_standard else fifths, alters)


def parse_clef(value: str) -> tuple[str, int, int] | None:
    """Return the sign, staff line and octave shift of the clef in `value`, or None."""
    for word in re.sub(r'"[^"]*"', "", value.replace("clef =", "clef=").replace("= ", "=")).split():
        if word != "none" and (match := CLEF_PATTERN.fullmatch(word)):
            name, line, octave_shift = match.groups()[:3] if match[1] else match.groups()[3:]
            sign, default_line = CLEF_LINES[name]
            return sign, int(line or default_line), int(octave_shift or 0) // 8
    return None


def parse_octave(letter: str, octave_marks: str) -> int:
    return 4 + letter.islower() + octave_marks.count("'") - octave_marks.count(",")


def compute_middle_shift(middle: str, sign: str, line: int) -> int:
    """Return the octaves by which `middle=` shifts printed notes from their ABC spelling."""
    if not (match := re.fullmatch(r"([A-Ga-g])([,']*)", middle)):
        raise ValueError(f"middle={middle[:10]} is not a note")
    source_step = 7 * parse_octave(*match.groups()) + "CDEFGAB".index(match[1].upper())
    return round((CLEF_STEPS[sign] + 2 * (3 - line) - source_step) / 7)


def expand_part_order(value: str) -> str:
    """Expand `A(BC)2` to `ABCBC`. Return "" if `value` is other text, such as a name."""
    order = re.sub(r"[. ]", "", value)
    if not re.fullmatch(r"[A-Z()\d]{1,200}", order):
        return ""
    while match := re.search(r"([A-Z])(\d+)|\(([A-Z]*)\)(\d*)", order):
        parts, repeat_count = match[1] or match[3], int(match[2] or match[4] or 1)
        expanded_length = len(order) + max(len(parts), 1) * repeat_count
        check_limit(expanded_length, MAX_BARS, "parts in a playing order")
        order = order[: match.start()] + parts * repeat_count + order[match.end() :]
    return order if order.isalpha() else ""
