"""Notation that MusicXML may leave implicit, but that Verovio draws only if it is explicit."""

from fractions import Fraction
from itertools import groupby

from lxml import etree

from analysis.io.musicxml.notation.layout import get_note_type_name
from analysis.io.musicxml.notation.staff import ACCIDENTALS
from analysis.io.musicxml.reader import Event
from analysis.score.table import QUARTER
from analysis.theory.pitch import LETTERS

# Duration in quarters -> (note value, dots, actual notes, normal notes). Simpler entries win.
NOTE_VALUES = frozendict(
    {
        written * (2 - Fraction(1, 2**dots)) * normal / actual: (written, dots, actual, normal)
        for actual, normal in ((7, 4), (5, 4), (3, 2), (1, 1))
        for dots in (2, 1, 0)
        for written in (Fraction(2) ** power for power in range(-6, 4))
    }
)


def add_omitted_signs(part: list[Event]) -> None:
    """Add the missing accidentals, note values and tuplet signs to the events of a `<part>`."""
    fifths = 0
    for _, bar in groupby(part, key=lambda event: event.bar):
        events = list(bar)
        active_alters: dict[tuple[str | None, ...], int] = {}
        for event in sorted(events, key=lambda event: event.start):
            element = event.element
            if "key" in event.children:
                fifths = int(element.findtext("key/fifths") or 0)
            if "pitch" in event.children:
                _add_accidental(event, fifths, active_alters)
            if element.tag == "note" and "type" not in event.children:
                _add_note_value(event)
        tuplet_notes = [event for event in events if "time-modification" in event.children]
        if all(event.element.find("notations/tuplet") is None for event in tuplet_notes):
            _add_tuplets(tuplet_notes)


def _add_tuplets(events: list[Event]) -> None:
    """Add tuplet signs, closing a group as soon as its total duration needs no tuplet."""
    group: list[Event] = []
    for event in events:
        if "chord" in event.children:
            continue
        group.append(event)
        if Fraction(sum(note.duration for note in group), QUARTER).denominator.bit_count() == 1:
            if len(group) > 1:
                for note, kind in ((group[0], "start"), (event, "stop")):
                    notations = etree.SubElement(note.element, "notations")
                    etree.SubElement(notations, "tuplet", type=kind)
            group = []


def _add_accidental(
    event: Event, fifths: int, active_alters: dict[tuple[str | None, ...], int]
) -> None:
    note, children = event.element, event.children
    pitch = {child.tag: (child.text or "").strip() for child in children["pitch"]}
    letter, alter = pitch["step"], round(float(pitch.get("alter") or 0))
    position = children["staff"].text if "staff" in children else "1", letter, pitch["octave"]
    expected = active_alters.get(position, (fifths - LETTERS.index(letter) + 6) // 7)
    active_alters[position] = alter
    is_needed = alter != expected and note.find("tie[@type='stop']") is None
    if is_needed and alter in ACCIDENTALS and "accidental" not in children:
        children["accidental"] = etree.SubElement(note, "accidental")
        children["accidental"].text = ACCIDENTALS[alter]


def _add_note_value(event: Event) -> None:
    note, value = event.element, NOTE_VALUES.get(Fraction(event.duration, QUARTER))
    # A rest without a <type> is drawn as a whole-bar rest.
    is_bar_rest = "rest" in event.children and len(note.xpath("../note")) == 1
    if value is None or is_bar_rest or note.find("rest[@measure='yes']") is not None:
        return
    written, dots, actual, normal = value
    etree.SubElement(note, "type").text = get_note_type_name(written)
    note.extend(etree.Element("dot") for _ in range(dots))
    if actual > 1 and "time-modification" not in event.children:
        ratio = event.children["time-modification"] = etree.SubElement(note, "time-modification")
        etree.SubElement(ratio, "actual-notes").text = str(actual)
        etree.SubElement(ratio, "normal-notes").text = str(normal)
