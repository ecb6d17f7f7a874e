"""Copying a user's notation onto a part that was written from stored notes and marks."""

from bisect import bisect_right
from collections import defaultdict
from copy import deepcopy

from lxml import etree

from analysis.io.musicxml.events import Element, Event, iter_part_events, parse_written_pitch
from analysis.io.musicxml.notation.divisions import format_decimal
from analysis.io.musicxml.notation.staff import set_attribute
from analysis.rendering.edits.signs import (
    NOTATION_GROUPS,
    RHYTHM_TAGS,
    Sign,
    list_signs,
    remove_signs,
)
from analysis.score.table import QUARTER, Bars

# The last children of `<note>`, in schema order.
NOTE_TAIL_TAGS = ("stem", "notehead", "notehead-text", "staff", "beam", "notations", "lyric")
# Written from the voice's marks, because a rewrite of some bars may remove them.
MARK_SPAN_KINDS = ("slur", "wedge")

type NoteKey = tuple[int, bool, tuple[int, int] | None]  # onset, is grace, written pitch


def overlay_notation(part: Element, source: Element, bars: Bars) -> None:
    """Copy the clefs, directions and note signs of the last staff of `source` to `part`.

    A sign on a note is copied only if `part` still has that note, and beams and stems only if it
    still has the whole measure.
    """
    staff = (source.findtext("measure/attributes/staves") or "1").strip()

    def is_on_staff(element: Element) -> bool:
        number = element.get("number") if element.tag == "clef" else element.findtext("staff")
        return (number or "1").strip() == staff

    source_signs = [
        sign
        for sign in list_signs(source, bars)
        if sign.kind not in (*MARK_SPAN_KINDS, "time")
        and is_on_staff(sign.element if sign.kind == "clef" else sign.event.element)
    ]
    notes = _index_notes(part, bars)
    source_notes = {k: e for k, e in _index_notes(source, bars).items() if is_on_staff(e.element)}
    _copy_note_signs(notes, source_notes)
    matched_onsets = {key[0] for key in notes.keys() & source_notes.keys()}
    staff_signs = [
        sign
        for sign in source_signs
        if sign.event.element.tag not in ("note", "barline")
        and (sign.kind != "figured-bass" or sign.onset in matched_onsets)
    ]
    keys = {_build_replacement_key(sign) for sign in source_signs}
    if any(sign.kind == "figured-bass" for sign in source_signs):
        keys |= {(onset, "figured-bass") for onset in matched_onsets}
    signs = [sign for sign in list_signs(part, bars) if sign.event.element.tag != "note"]
    remove_signs([sign for sign in signs if _build_replacement_key(sign) in keys])
    insert_signs(part, staff_signs, bars)


def _build_replacement_key(sign: Sign) -> object:
    """Return a key that is equal for a sign of the user and the generated ones that it replaces."""
    if sign.kind == "clef":
        return sign.kind
    return (sign.onset, sign.kind) if sign.kind in ("harmony", "figured-bass") else sign.key


def _index_notes(part: Element, bars: Bars) -> dict[NoteKey, Event]:
    return {
        (
            int(bars.onset[event.bar]) + event.start,
            "grace" in event.children,
            parse_written_pitch(event.element) if "pitch" in event.children else None,
        ): event
        for event in iter_part_events(part)
        if event.element.tag == "note" and "cue" not in event.children
    }


def _copy_note_signs(notes: dict[NoteKey, Event], source_notes: dict[NoteKey, Event]) -> None:
    rhythm, source_rhythm = (
        {(e.bar, key, e.duration) for key, e in events.items()} for events in (notes, source_notes)
    )
    changed_bars = {bar for bar, *_ in rhythm ^ source_rhythm}
    voices = defaultdict(set)
    for event in source_notes.values():
        voices[event.bar].add(event.element.findtext("voice"))
    has_beams = any("beam" in event.children for event in source_notes.values())
    for key, event in notes.items():
        note = event.element
        etree.strip_elements(note, "stem")  # it was chosen for the generated clef
        if key not in source_notes:
            continue
        tags = ["notehead", "notehead-text", "notations", "lyric"]
        if event.bar not in changed_bars and len(voices[event.bar]) == 1:
            tags += ["stem"] + ["beam"] * has_beams
        spans = list(note.iter("slur", *RHYTHM_TAGS))
        copies = [deepcopy(child) for child in source_notes[key].element.iterchildren(*tags)]
        notations = etree.Element("notations")
        notations.extend(spans)
        for copy in copies:
            etree.strip_attributes(copy, "id")
            etree.strip_elements(copy, "slur", "dynamics", *RHYTHM_TAGS)
            if copy.tag == "notations":
                notations.extend(c for c in list(copy) if len(c) or c.tag not in NOTATION_GROUPS)
        etree.strip_elements(note, *tags)
        tail = [*note.iterchildren(*NOTE_TAIL_TAGS), *(c for c in copies if c.tag != "notations")]
        tail += [notations] * (len(notations) > 0)
        note.extend(sorted(tail, key=lambda child: NOTE_TAIL_TAGS.index(str(child.tag))))


def insert_signs(part: Element, signs: list[Sign], bars: Bars) -> None:
    """Insert a copy of each of `signs` before the note of `part` that sounds at its onset."""
    anchors: dict[int, Event] = {}
    for event in iter_part_events(part):
        if event.element.tag == "note":
            anchors.setdefault(int(bars.onset[event.bar]) + event.start, event)
    onsets, measures = sorted(anchors), part.findall("measure")
    by_element = {s.element if s.kind == "clef" else s.event.element: s for s in signs}
    for element, sign in by_element.items():
        onset = onsets[max(bisect_right(onsets, sign.onset) - 1, 0)]
        anchor, copy = anchors[onset], deepcopy(element)
        etree.strip_attributes(copy, "id")
        etree.strip_elements(copy, "staff", "voice", "offset", "wedge")
        for empty in copy.xpath("direction-type[not(*)]"):
            copy.remove(empty)
        for duration in copy.iterchildren("duration"):
            duration.text = format_decimal(sign.event.duration * anchor.divisions / QUARTER)
        if sign.onset != onset and copy.tag in ("direction", "harmony"):
            offset = etree.Element("offset")
            offset.text = format_decimal((sign.onset - onset) * anchor.divisions / QUARTER)
            copy.insert(len(copy) - len(copy.xpath("sound | listening")), offset)
        if copy.tag == "clef":
            copy.attrib.pop("number", "")
            if not anchor.start:
                set_attribute(measures[anchor.bar], copy)
                continue
            clef, copy = copy, etree.Element("attributes")
            copy.append(clef)
        anchor.element.addprevious(copy)
