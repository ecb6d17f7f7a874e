"""Read a partwise MusicXML tree into the note table. Every input format ends here."""

import re
from functools import cache
from textwrap import shorten

import numpy as np

from analysis.arrays import IntArray
from analysis.errors import ScoreParseError
from analysis.io.musicxml.bar_signs import BarsBuilder
from analysis.io.musicxml.events import Element, Event, Transposition, iter_part_events
from analysis.score import limits
from analysis.score.limits import check_limit
from analysis.score.slices import compute_max_polyphony
from analysis.score.table import Bars, Notes, Part, Score
from analysis.theory.pitch import LETTER_SEMITONES, compute_midi, compute_tpc

__all__ = [
    "Element",
    "Event",
    "build_no_notes_error",
    "iter_part_events",
    "read_score",
    "read_score_title",
]


def read_score(root: Element) -> Score:
    parts = root.findall("part")
    if root.tag != "score-partwise":
        raise ScoreParseError(f"not a MusicXML score: the root element is <{str(root.tag)[:40]}>")
    check_limit(len(parts), limits.MAX_PARTS, "parts")
    if root.find("part/measure/note") is None:
        raise build_no_notes_error()
    builder = BarsBuilder(parts, read_score_title(root))
    readers = [_PartReader(part, index, builder) for index, part in enumerate(parts)]
    rows = [row for reader in readers for row in reader.read()]
    check_limit(len(rows), limits.MAX_NOTES, "notes")
    if not any(duration for _, _, duration, *_ in rows):
        raise build_no_notes_error(percussion=any(reader.has_percussion for reader in readers))
    bars = builder.build()
    names = {p.get("id"): _read_text(p, "part-name") for p in root.iterfind("part-list/score-part")}
    notes = _build_notes(np.array(rows, dtype=np.int64), bars)
    _validate_polyphony(notes.drop_grace_notes())
    return Score(
        title=read_score_title(root),
        work=_read_title_element(root, "work/work-title"),
        composer=_read_text(root, "identification/creator[@type='composer']"),
        parts=tuple(Part(p.get("id", ""), names.get(p.get("id"), "")) for p in parts),
        bars=bars,
        notes=notes,
    )


def build_no_notes_error(*, percussion: bool = False) -> ScoreParseError:
    if percussion:
        return ScoreParseError("the score has only percussion, and a second voice needs pitches")
    return ScoreParseError("the score has no notes")


def _validate_polyphony(notes: Notes) -> None:
    polyphony = compute_max_polyphony(notes.onset, notes.end)
    check_limit(polyphony, limits.MAX_POLYPHONY, "notes at once")
    cell_count = polyphony * len(np.unique(notes.onset))
    check_limit(cell_count, limits.MAX_SLICE_CELLS, "onsets times maximum polyphony")


def read_score_title(root: Element) -> str:
    movement_title = _read_title_element(root, "movement-title")
    return movement_title or _read_title_element(root, "work/work-title")


def _read_title_element(root: Element, path: str) -> str:
    # music21 saves an untitled score under the name of its file.
    title = _read_text(root, path)
    return "" if title.lower().endswith((".mxl", ".xml", ".musicxml")) else title


def _read_text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


class _PartReader:
    """Reads the sounding notes of a part: hidden notes are included, cue notes are not."""

    def __init__(self, part: Element, index: int, builder: BarsBuilder) -> None:
        self.part, self.index, self.builder = part, index, builder
        self.note_extents = [0] * len(builder.number)
        self.padding_extents = [0] * len(builder.number)
        builder.note_extents.append(self.note_extents)
        builder.padding_extents.append(self.padding_extents)
        self.transposition = Transposition()
        self.drum_staves: set[int] = set()
        self.has_percussion = False
        self.parse_pitch = cache(_parse_written_pitch)
        self.voice_numbers: dict[str | None, int] = {}
        self.rows: list[tuple[int, ...]] = []

    def read(self) -> list[tuple[int, ...]]:
        event = None
        try:
            for event in iter_part_events(self.part):
                tag = event.element.tag
                if tag in ("note", "forward"):
                    self._read_note(event)
                elif tag == "attributes":
                    self._read_attributes(event)
                elif tag == "barline":
                    self.builder.read_barline(event)
                elif tag in ("direction", "sound"):
                    self.builder.read_direction(event)
        except (ValueError, OverflowError) as error:
            bar = self.builder.number[event.bar if event else 0]
            text = re.sub(
                r"^(invalid literal|could not convert).*?: ", "not a number: ", str(error)
            )
            cause = shorten(text, 100)
            location = f"part {self.index + 1} near bar {bar!r}"
            raise ScoreParseError(f"broken MusicXML in {location}: {cause}") from error
        return self.rows

    def _read_attributes(self, event: Event) -> None:
        self.transposition.read(event.element)
        for clef in event.element.iterchildren("clef"):
            staff = int(clef.get("number", 1))
            self.drum_staves.discard(staff)
            if clef.findtext("sign") == "percussion":
                self.drum_staves.add(staff)
        self.builder.read_attributes(event, transposed_fifths=self.transposition.get_interval(1)[1])

    def _read_note(self, event: Event) -> None:
        children = event.children
        is_padding = event.element.tag == "forward" or (
            "rest" in children and _is_whole_bar_rest(event)
        )
        extents = self.padding_extents if is_padding else self.note_extents
        if (end := event.start + event.duration) > extents[event.bar]:
            extents[event.bar] = end
        if "pitch" not in children or "cue" in children:
            self.has_percussion |= "unpitched" in children
            return
        staff = int(children["staff"].text or 1) if "staff" in children else 1
        if staff in self.drum_staves:
            self.has_percussion = True
            return
        if not event.duration and "grace" not in children and "duration" not in children:
            raise ValueError("a note with no duration")
        pitch = {child.tag: child.text for child in children["pitch"][:]}
        midi, tpc, alter = self.parse_pitch(
            pitch.get("step"), pitch.get("alter"), pitch.get("octave")
        )
        semitones, fifths = self.transposition.get_interval(staff)
        midi += semitones
        if not (0 <= midi < 128 and -3 <= alter <= 3 and 0 < staff < 100):
            raise ValueError(
                f"MIDI note {midi}, alter {alter}, staff {staff}; expected 0..127, -3..3, 1..99"
            )
        marks: list[object] = []
        if "notations" in children or "tie" in children:
            for mark in event.element.iter("tie", "tied", "fermata"):
                marks.append("fermata" if mark.tag == "fermata" else mark.get("type"))
        voice = children["voice"].text if "voice" in children else "1"
        self.rows.append(
            (
                event.bar,
                event.start,
                event.duration,
                midi,
                tpc + fifths,
                self.index,
                staff,
                self.voice_numbers.get(voice) or self._assign_voice_number(voice),
                "fermata" in marks,
                "start" in marks or "continue" in marks,
                "stop" in marks or "continue" in marks,
            )
        )

    def _assign_voice_number(self, name: str | None) -> int:
        """Assign a number to the voice `name`, which MusicXML allows to be any text."""
        number = int(name) if name and name.isdecimal() and len(name) < 4 else 0
        self.voice_numbers[name] = number or len(self.voice_numbers) + 1
        return self.voice_numbers[name]


def _parse_written_pitch(
    step: str | None, alter: str | None, octave: str | None
) -> tuple[int, int, int]:
    """Return (MIDI number, tonal pitch class, alteration in semitones)."""
    letter, sharps = (step or "").strip(), round(float(alter or 0))
    if letter not in LETTER_SEMITONES:
        raise ValueError(f"a note called {letter!r}; expected A to G")
    return compute_midi(letter, sharps, int(octave or "")), compute_tpc(letter, sharps), sharps


def _is_whole_bar_rest(event: Event) -> bool:
    note_type = event.element.findtext("type") or "whole"
    return event.start == 0 and (note_type == "whole" or "measure" in event.children["rest"].attrib)


def _build_notes(rows: IntArray, bars: Bars) -> Notes:
    bar, start, duration, midi, tpc, part, staff, voice, fermata, tie_start, tie_stop = rows.T
    onset = bars.onset[bar] + start
    keep = np.ones(len(rows), dtype=bool)
    open_ties: dict[tuple[int, int], list[int]] = {}  # by part and pitch
    tied = np.flatnonzero((tie_start | tie_stop) & (duration > 0))
    for row in tied[np.argsort(onset[tied], kind="stable")]:
        head, heads = row, open_ties.setdefault((part[row], midi[row]), [])
        # A note of an arpeggiated chord may be tied across later notes, but by at most one bar.
        earliest_end = bars.onset[max(bar[row] - 1, 0)] if start[row] == 0 else bars.onset[bar[row]]
        if bar[row] and bars.ending[bar[row] - 1] not in (0, bars.ending[bar[row]]):
            earliest_end = onset[row] - 1
        heads[:] = [h for h in heads if onset[h] + duration[h] > min(earliest_end, onset[row] - 1)]
        ended = [h for h in heads if onset[h] + duration[h] <= onset[row]]
        if tie_stop[row] and ended:
            head = max(ended, key=lambda h: onset[h] + duration[h])
            heads.remove(head)
            duration[head] = onset[row] + duration[row] - onset[head]
            fermata[head] |= fermata[row]
            keep[row] = False
        if tie_start[row]:
            heads.append(head)
    notes = Notes(onset, duration, midi, tpc, part, staff, voice, fermata > 0)[keep]
    return notes[np.lexsort((notes.midi, notes.part, notes.onset))]
