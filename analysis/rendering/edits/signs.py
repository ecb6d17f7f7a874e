"""The signs of a MusicXML part, keyed so that they compare equal across notation programs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from analysis.io.musicxml.events import (
    Element,
    Event,
    compute_note_quarters,
    iter_part_events,
    parse_written_pitch,
)
from analysis.io.musicxml.mark_reader import MAX_MARK_TEXT_LENGTH, SINGLE_NOTE_TAGS, parse_offset
from analysis.score.table import Bars

NOTATION_GROUPS = ("articulations", "technical", "ornaments")
RHYTHM_TAGS = ("tied", "tuplet")
POSITION_TAGS = ("offset", "staff", "duration", "extend", "syllabic")
SPAN_TAGS = ("slur", "wedge", "pedal", "dashes", "bracket", "octave-shift", "wavy-line")


class Sign(NamedTuple):
    onset: int
    kind: str  # the tag; "tempo" for both `<metronome>` and `<sound tempo>`
    value: str
    element: Element
    event: Event  # the child of `<measure>` that contains `element`

    @property
    def key(self) -> tuple[int, str, str]:
        return self.onset, self.kind, self.value


def list_signs(part: Element, bars: Bars) -> list[Sign]:
    """Return the signs of `part`, except pitches, rhythm, repeats and layout."""
    signs, onsets = [], bars.onset.tolist()
    current: dict[tuple[object, str], str] = {}  # the clef of each staff
    for event in iter_part_events(part):
        onset = onsets[event.bar] + event.start + parse_offset(event)
        for element in _iter_sign_elements(event):
            kind, value = _describe_sign(element)
            if kind == "clef":
                staff = kind, element.get("number", "1")
                if current.get(staff) == value:
                    continue
                current[staff] = value
            elif kind in SINGLE_NOTE_TAGS and "pitch" in event.children:
                value += f" on {parse_written_pitch(event.element)}"
            if value or kind != "words":
                signs.append(Sign(onset, kind, value, element, event))
    return signs


def subtract_signs(signs: Iterable[Sign], others: Iterable[Sign]) -> list[Sign]:
    """Return the `signs` that are not in `others`.

    Notation programs move a sign that has an `<offset>` to a note, so such a sign also matches one
    elsewhere in its measure or the next.
    """
    candidates = defaultdict(list)
    for other in others:
        for bar in range(other.event.bar - 1, other.event.bar + 2):
            candidates[bar, other.kind, other.value].append(other)
    return [
        sign
        for sign in signs
        if not any(
            sign.onset == other.onset or "offset" in sign.event.children | other.event.children
            for other in candidates.get((sign.event.bar, sign.kind, sign.value), ())
        )
    ]


def remove_signs(signs: Sequence[Sign]) -> None:
    """Remove `signs` from their tree, with each container that they leave empty."""
    for sign in signs:
        element = sign.element
        while (parent := element.getparent()) is not None:
            parent.remove(element)
            if parent.tag in ("measure", "note") or not all(
                child.tag in (*POSITION_TAGS, "voice") for child in parent
            ):
                break
            element = parent


def normalize_text(text: str | None) -> str:
    return " ".join((text or "").split())


def _iter_sign_elements(event: Event) -> Iterator[Element]:
    element = event.element
    match element.tag:
        case "direction":
            yield from element.xpath("direction-type/* | sound[@tempo]")
        case "sound" if element.get("tempo"):
            yield element
        case "harmony" | "figured-bass":
            yield element
        case "attributes":
            yield from element.xpath("clef | time[@symbol='common' or @symbol='cut']")
        case "barline":
            yield from element.iterchildren("fermata")
        case "note":
            for child in element.iterchildren("grace", "cue", "notehead", "lyric"):
                if child.text != "normal":
                    yield child
            for child in element.iterfind("notations/*") if "notations" in event.children else ():
                if child.tag in NOTATION_GROUPS:
                    yield from child.iterfind("*")
                elif child.tag not in RHYTHM_TAGS:
                    yield child


def _describe_sign(element: Element) -> tuple[str, str]:
    """Return the kind and the value of the sign `element`."""
    tag = str(element.tag)
    if tag in ("sound", "metronome") and (tempo := _parse_tempo(element)):
        return "tempo", f"{tempo:.0f}"
    if tag == "dynamics":
        levels = (normalize_text(level.text) or str(level.tag) for level in element.iterfind("*"))
        return "words", " ".join(levels)
    if tag in SPAN_TAGS:
        return tag, element.get("type", "")
    if tag in ("grace", "cue"):
        return tag, _join_text(element.xpath("../pitch/*[not(self::alter and . = 0)]"))
    leaves = (e for e in element.iter("*") if e.tag not in POSITION_TAGS)
    return tag, _join_text(leaves)[:MAX_MARK_TEXT_LENGTH]


def _join_text(elements: Iterable[Element]) -> str:
    return normalize_text(" ".join(element.text or "" for element in elements))


def _parse_tempo(element: Element) -> float:
    """Return the quarter notes per minute of a `<sound>` or `<metronome>`, or 0 if unreadable."""
    dot_count = len(element.findall("beat-unit-dot"))
    unit = compute_note_quarters(element.findtext("beat-unit") or "quarter", dot_count)
    try:
        return unit * float(element.get("tempo") or element.findtext("per-minute") or 0)
    except ValueError:
        return 0
