"""Performance marks of a part: slurs, bowings, fingerings, ornaments and dynamics.

Marks are keyed by time, so they keep their positions when other bars are regenerated.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from html import escape
from itertools import count

import msgspec
from lxml import etree

from analysis.io.musicxml.events import Element, Event, iter_part_events
from analysis.io.musicxml.note_elements import format_note, format_note_type, format_pitch
from analysis.io.musicxml.signs import MARK_GROUPS, format_direction
from analysis.score.table import QUARTER, Bars
from analysis.theory.intervals import Pitch
from analysis.theory.pitch import get_octave

GROUP_BY_MARK = frozendict({kind: group for group, kinds in MARK_GROUPS.items() for kind in kinds})
HAIRPINS = ("crescendo", "diminuendo")
DIRECTION_MARKS = ("dynamics", "words", *HAIRPINS)


class Mark(msgspec.Struct, frozen=True, omit_defaults=True):
    """A mark whose `kind` is "slur", "grace", or in `DIRECTION_MARKS` or `MARK_GROUPS`."""

    kind: str
    onset: int
    end: int | None = None  # onset of a slur's last note, or the end of a hairpin
    text: str = ""  # a finger, a dynamic such as "mf", words, or a grace note such as "F#3 eighth"
    member: int = 0  # index of the note in a double stop, from the lowest


def write_marks(part: Element, bars: Bars, marks: Iterable[Mark]) -> None:
    """Attach each of `marks` to the note of `part` that starts or sounds at its onset."""
    events_by_onset: dict[int, list[Event]] = defaultdict(list)
    for event in iter_part_events(part):
        if event.element.tag == "note":
            events_by_onset[int(bars.onset[event.bar]) + event.start].append(event)
    times = sorted(events_by_onset)

    def find_note(time: int, member: int = 0) -> Element:
        events = events_by_onset[times[bisect_right(times, time) - 1]]
        pitched = [event for event in events if "rest" not in event.children] or events
        return pitched[min(member, len(pitched) - 1)].element

    def insert_direction(time: int, sign: str, placement: str = "below") -> None:
        start = times[bisect_right(times, time) - 1]
        event = events_by_onset[start][0]
        offset = max(time - start, 0) * event.divisions / QUARTER
        event.element.addprevious(etree.fromstring(format_direction(sign, placement, offset)))

    span_ends: dict[tuple[bool, int], int] = {}

    def allocate_number(mark: Mark, end: int) -> str:
        """Return the lowest number that no open span of the same kind uses."""
        is_slur = mark.kind == "slur"
        number = next(n for n in count(1) if span_ends.get((is_slur, n), -1) < mark.onset)
        span_ends[is_slur, number] = end
        return str(number)

    graces: dict[int, Element] = {}
    for mark in sorted(marks, key=lambda mark: (mark.onset, mark.kind != "grace")):
        end = mark.onset if mark.end is None else mark.end
        if mark.kind == "grace":
            graces.setdefault(mark.onset, grace := _build_grace_note(mark.text))
            find_note(mark.onset).addprevious(grace)
        elif mark.kind == "slur":
            number = allocate_number(mark, end)
            first, last = find_note(mark.onset), find_note(end)
            add_slur(graces.get(end, first) if end == mark.onset else first, last, number)
        elif mark.kind in HAIRPINS:
            number = allocate_number(mark, end)
            insert_direction(mark.onset, f'<wedge type="{mark.kind}" number="{number}"/>')
            insert_direction(end, f'<wedge type="stop" number="{number}"/>')
        elif mark.kind == "dynamics":
            insert_direction(mark.onset, f"<dynamics><{mark.text}/></dynamics>")
        elif mark.kind == "words":
            insert_direction(mark.onset, f"<words>{escape(mark.text)}</words>", "above")
        else:
            add_note_mark(find_note(mark.onset, mark.member), mark.kind, mark.text)


def add_slur(first_note: Element, last_note: Element, number: str) -> None:
    for note, kind in ((first_note, "start"), (last_note, "stop")):
        etree.SubElement(_ensure_child(note, "notations"), "slur", type=kind, number=number)


def add_note_mark(note: Element, kind: str, text: str = "") -> None:
    """Add a mark whose `kind` is in `MARK_GROUPS` to the `<notations>` of `note`."""
    group = _ensure_child(note, "notations")
    if GROUP_BY_MARK[kind] != group.tag:
        group = _ensure_child(group, GROUP_BY_MARK[kind])
    etree.SubElement(group, kind).text = text or None


def _build_grace_note(text: str) -> Element:
    """Build a grace `<note>` from `text`: written pitch, note value and optional "slash"."""
    name, value, *slash = text.split()
    midi, tpc = Pitch.from_name(name)
    pitch = format_pitch(tpc, get_octave(midi, tpc), write_zero_alter=True)
    note = format_note(pitch, None, 1, format_note_type(value), slashed=bool(slash))
    return etree.fromstring(note)


def _ensure_child(parent: Element, tag: str) -> Element:
    child = parent.find(tag)
    return etree.SubElement(parent, tag) if child is None else child
