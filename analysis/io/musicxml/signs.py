"""Format attributes, bar lines, directions and other signs as MusicXML fragments."""

import re
from collections.abc import Sequence
from html import escape

from analysis.theory.pitch import get_alter, get_letter, parse_tpc

# The child of <notations> that holds each kind of mark on a note.
MARK_GROUPS = frozendict(
    articulations=(
        *("accent", "strong-accent", "staccato", "staccatissimo", "tenuto", "detached-legato"),
        *("spiccato", "breath-mark", "caesura"),
    ),
    technical=(
        *("up-bow", "down-bow", "fingering", "string", "open-string", "harmonic"),
        *("thumb-position", "snap-pizzicato", "stopped"),
    ),
    ornaments=("trill-mark", "mordent", "inverted-mordent", "turn", "inverted-turn"),
    notations=("fermata", "arpeggiate"),  # direct children of <notations>
)
MARK_XML = frozendict(
    (kind, f"<{kind}/>" if group == "notations" else f"<{group}><{kind}/></{group}>")
    for group, kinds in MARK_GROUPS.items()
    for kind in kinds
)
DYNAMIC_PATTERN = re.compile(r"p{1,6}|f{1,6}|m[pf]|sf|sfp|sfz|fp|fz|rf|rfz")
CHORD_SYMBOL_PATTERN = re.compile(
    r"([A-G][#b]?)(m|7|m7|maj7|dim|aug|6|m6|9|sus4|)(?:/([A-G][#b]?))?"
)
CHORD_KINDS = frozendict(
    {
        **{"": "major", "m": "minor"},
        **{"7": "dominant", "m7": "minor-seventh", "maj7": "major-seventh"},
        **{"dim": "diminished", "aug": "augmented", "6": "major-sixth", "m6": "minor-sixth"},
        **{"9": "dominant-ninth", "sus4": "suspended-fourth"},
    }
)
FIGURE_SIGNS = frozendict(
    {
        **{"##": "double-sharp", "x": "double-sharp", "bb": "flat-flat"},
        **{"#": "sharp", "b": "flat", "n": "natural", "+": "plus"},
        **{"\\": "back-slash", "|": "vertical"},
    }
)
_ASCII_SIGNS = str.maketrans("♯♭♮𝄪\u20e5\u0338\u2013\u2014", "#bnx\\\\__", "()[]")
_SIGN_PATTERN = r"##|bb|[#bnx+]"
_FIGURE_PATTERN = re.compile(
    rf"({_SIGN_PATTERN})?(1[0-4]|[1-9])(?:((?:{_SIGN_PATTERN})(?!\d)|[\\|])[\\|]?)?_*"
    rf"|({_SIGN_PATTERN})_*|_+"
)


def sanitize_text(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))


def format_direction(sign: str, placement: str = "above", offset: float = 0) -> str:
    """Return a `<direction>` that shows `sign`, `offset` divisions after the cursor."""
    children = f"<direction-type>{sign}</direction-type>"
    children += f"<offset>{offset:g}</offset>" if offset else ""
    return f'<direction placement="{placement}">{children}</direction>'


def format_words(text: str, placement: str = "above") -> str:
    return format_direction(f"<words>{escape(sanitize_text(text))}</words>", placement)


def format_rehearsal(text: str) -> str:
    return format_direction(f"<rehearsal>{escape(sanitize_text(text))}</rehearsal>")


def format_jump_sign(name: str) -> str:
    """Return the direction for `name`: "segno" or "coda"."""
    return format_direction(f"<{name}/>")


def format_dynamic(text: str) -> str:
    if DYNAMIC_PATTERN.fullmatch(text):
        return format_direction(f"<dynamics><{text}/></dynamics>", "below")
    return format_words(text, "below")


def format_hairpin(kind: str) -> str:
    return format_direction(f'<wedge type="{kind}"/>', "below")


def format_tempo(quarters_per_minute: float) -> str:
    return f'<sound tempo="{quarters_per_minute:g}"/>'


def format_attributes(children: str, *, divisions: int = 0) -> str:
    """Return an `<attributes>` with `divisions`, unless 0, and `children`; "" if it is empty."""
    children = (f"<divisions>{divisions}</divisions>" if divisions else "") + children
    return children and f"<attributes>{children}</attributes>"


def format_key(fifths: int) -> str:
    return f"<key><fifths>{fifths}</fifths></key>"


def format_time(beats: int, beat_type: int, symbol: str = "") -> str:
    symbol = symbol and f' symbol="{symbol}"'
    return f"<time{symbol}><beats>{beats}</beats><beat-type>{beat_type}</beat-type></time>"


def format_clef(sign: str, line: int, octaves: int = 0) -> str:
    change = f"<clef-octave-change>{octaves}</clef-octave-change>" if octaves else ""
    return f"<clef><sign>{sign}</sign><line>{line}</line>{change}</clef>"


def format_transposition(semitones: int, steps: int | None = None) -> str:
    """Return a `<transpose>` attribute of `semitones` from written to sounding pitch."""
    octaves = int(semitones / 12)
    steps = round(semitones * 7 / 12) if steps is None else steps
    return (
        f"<transpose><diatonic>{steps - 7 * octaves}</diatonic>"
        f"<chromatic>{semitones - 12 * octaves}</chromatic>"
        f"<octave-change>{octaves}</octave-change></transpose>"
    )


def format_slur(kind: str, number: int) -> str:
    return f'<slur type="{kind}" number="{number % 16 + 1}"/>'


def format_lyric(
    text: str, verse: int, *, joins_last: bool = False, joins_next: bool = False
) -> str:
    syllabic = (("single", "begin"), ("end", "middle"))[joins_last][joins_next]
    return (
        f'<lyric number="{verse}"><syllabic>{syllabic}</syllabic>'
        f"<text>{escape(sanitize_text(text))}</text></lyric>"
    )


def format_chord_symbol(text: str) -> str:
    """Return `text` as a `<harmony>`, or as words if its kind is not in `CHORD_KINDS`."""
    if not (match := CHORD_SYMBOL_PATTERN.fullmatch(text)):
        return format_words(text)

    def format_pitch(tag: str, name: str) -> str:
        tpc = parse_tpc(name)
        alter = f"<{tag}-alter>{get_alter(tpc)}</{tag}-alter>" if get_alter(tpc) else ""
        return f"<{tag}><{tag}-step>{get_letter(tpc)}</{tag}-step>{alter}</{tag}>"

    root, kind, bass = match.groups()
    return (
        f'<harmony>{format_pitch("root", root)}<kind text="{kind}">{CHORD_KINDS[kind]}</kind>'
        f"{format_pitch('bass', bass) if bass else ''}</harmony>"
    )


def format_figure_stack(text: str) -> str | None:
    """Return the `<figure>`s of a stack such as "6 4", "7/#" or "♭65"; None for other text."""
    text = text.translate(_ASCII_SIGNS)
    if _FIGURE_PATTERN.sub("", text).strip(" \n\t/,"):
        return None
    stack = ""
    for match in _FIGURE_PATTERN.finditer(text):
        prefix, number, suffix, bare_sign = match.groups()
        if prefix == "+" or bare_sign == "+":
            prefix, suffix, bare_sign = "", "+" * bool(number), "#" * (not number)
        prefix = prefix or bare_sign
        stack += "<figure>"
        stack += f"<prefix>{FIGURE_SIGNS[prefix]}</prefix>" if prefix else ""
        stack += f"<figure-number>{number}</figure-number>" if number else ""
        stack += f"<suffix>{FIGURE_SIGNS[suffix]}</suffix>" if suffix else ""
        if match[0].endswith("_"):
            stack += f'<extend type="{"start" if number or bare_sign else "continue"}"/>'
        stack += "</figure>"
    return stack


def format_barlines(
    endings: Sequence[str], *, repeat_start: bool, repeat_times: int, style: str, plain: str = ""
) -> tuple[str, str]:
    """Return the left and right `<barline>` of a measure; "" where none is needed.

    `endings` holds the ending numbers of the previous, this and the next measure. `style` applies
    to the right bar line, and `plain` is the style of one that only carries an ending.
    """
    previous_ending, ending, next_ending = endings
    left = right = ""
    if ending and ending != previous_ending:
        left = f'<ending number="{ending}" type="start"/>'
    if ending and ending != next_ending:
        right = f'<ending number="{ending}" type="{"stop" if repeat_times else "discontinue"}"/>'
    if repeat_start:
        left += '<repeat direction="forward"/>'
    if repeat_times:
        times = f' times="{repeat_times}"' * (repeat_times != 2)
        right += f'<repeat direction="backward"{times}/>'
    return (
        _format_barline("left", left, "heavy-light" if repeat_start else left and plain),
        _format_barline(
            "right", right, "light-heavy" if repeat_times else style or (right and plain)
        ),
    )


def format_middle_repeat(*, closes: bool, opens: bool) -> str:
    """Return the `<barline>` elements of a repeat sign inside a bar."""
    directions = ["backward"] * closes + ["forward"] * opens
    return "".join(_format_barline("middle", f'<repeat direction="{d}"/>') for d in directions)


def _format_barline(location: str, children: str, style: str = "") -> str:
    children = (style and f"<bar-style>{style}</bar-style>") + children
    return children and f'<barline location="{location}">{children}</barline>'
