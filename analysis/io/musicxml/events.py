"""Compute the start time and duration of each child of a MusicXML measure."""

from collections.abc import Iterator
from dataclasses import dataclass

from lxml import etree

from analysis.score.table import QUARTER
from analysis.theory.pitch import compute_midi, compute_tpc

type Element = etree._Element

NOTE_TYPES = (
    *("long", "breve", "whole", "half", "quarter", "eighth"),
    *("16th", "32nd", "64th", "128th", "256th", "512th", "1024th"),
)
QUARTERS_BY_TYPE = frozendict({name: 16 / (1 << index) for index, name in enumerate(NOTE_TYPES)})


@dataclass(slots=True)
class Event:
    """A child element of a `<measure>`, with its start and duration."""

    bar: int
    start: int  # ticks from the start of the measure
    duration: int
    divisions: float  # current divisions per quarter note
    element: Element
    children: dict[object, Element]  # by tag


def iter_part_events(part: Element) -> Iterator[Event]:
    """Yield every child of every measure of `part`, in document order.

    Many programs round tuplets to their divisions (85 + 85 + 86 of 256). These get exact lengths,
    so `cursor` can differ from `file_time`, the sum of the file's own durations.
    """
    divisions = 1.0
    for bar, measure in enumerate(part.iterchildren("measure")):
        cursor = file_time = start = 0.0
        corrected: dict[int, float] = {}
        for element in measure:
            tag = element.tag
            # In lxml, slicing a short element is faster than iterating over it.
            children: dict[object, Element] = {child.tag: child for child in element[:]}
            if "duration" not in children or "grace" in children:
                if "divisions" in children:
                    divisions = float(children["divisions"].text or "")
                    if not 0 < divisions < 1e12:
                        raise ValueError(f"divisions of {divisions:g}; expected 0 < n < 1e12")
                yield Event(bar, round(cursor), 0, divisions, element, children)
                continue
            exact_length = length = float(children["duration"].text or "") * QUARTER / divisions
            if length < 0:
                raise ValueError(f"a negative duration, {children['duration'].text}")
            if "time-modification" in children:
                exact_length = _restore_tuplet_length(element, length, QUARTER / divisions)
            if "chord" not in children:
                start = cursor
                if tag == "note":
                    cursor, file_time = cursor + exact_length, file_time + length
                    if cursor != file_time:
                        corrected[round(file_time)] = cursor
                elif tag in ("forward", "backup"):
                    file_time = max(0, file_time + (length if tag == "forward" else -length))
                    cursor = corrected.get(round(file_time), file_time)
            start_tick = round(start)
            duration = round(start + exact_length) - start_tick
            yield Event(bar, start_tick, duration, divisions, element, children)


def parse_written_pitch(note: Element) -> tuple[int, int]:
    """Return the written pitch of `note` as (MIDI number, tonal pitch class)."""
    letter, octave = note.findtext("pitch/step", "").strip(), int(note.findtext("pitch/octave", ""))
    alter = round(float(note.findtext("pitch/alter") or 0))
    return compute_midi(letter, alter, octave), compute_tpc(letter, alter)


def parse_transposition(transpose: Element | None) -> tuple[int, int]:
    """Return the (semitones, fifths) from written to sounding pitch in a `<transpose>`."""
    if transpose is None:
        return 0, 0
    chromatic = round(float(transpose.findtext("chromatic") or 0))
    diatonic = int(transpose.findtext("diatonic") or round(chromatic * 7 / 12))
    if abs(7 * chromatic - 12 * diatonic) > 12:  # inconsistent values: trust `chromatic`
        diatonic = round(chromatic * 7 / 12)
    octaves = int(transpose.findtext("octave-change") or 0)
    return chromatic + 12 * octaves, 7 * chromatic - 12 * diatonic


class Transposition:
    """The interval from written to sounding pitch for each staff of a part."""

    def __init__(self) -> None:
        self.intervals: dict[int, tuple[int, int]] = {0: (0, 0)}  # key 0 applies to all staves

    def read(self, attributes: Element) -> None:
        for transpose in attributes.iterchildren("transpose"):
            if not (staff := int(transpose.get("number", 0))):
                self.intervals.clear()
            self.intervals[staff] = parse_transposition(transpose)

    def get_interval(self, staff: int) -> tuple[int, int]:
        """Return the (semitones, fifths) of `staff`."""
        return self.intervals.get(staff) or self.intervals[0]


def compute_note_quarters(note_type: str | None, dots: int) -> float:
    """Return the length in quarters of `note_type` with `dots`, or 0 for an unknown type."""
    return QUARTERS_BY_TYPE.get(note_type or "", 0) * (2 - 1 / (1 << dots))


def _restore_tuplet_length(note: Element, length: float, division: float) -> float:
    written = QUARTER * compute_note_quarters(note.findtext("type"), len(note.findall("dot")))
    normal = int(note.findtext("time-modification/normal-notes") or 1)
    exact = written * normal / (int(note.findtext("time-modification/actual-notes") or 1) or 1)
    return exact if abs(exact - length) <= min(4 * division, exact / 8) else length
