"""Read the marks of a MusicXML part: the inverse of `write_marks`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from analysis.errors import ScoreParseError
from analysis.io.musicxml.events import (
    NOTE_TYPES,
    Element,
    Event,
    iter_part_events,
    parse_written_pitch,
)
from analysis.io.musicxml.marks import GROUP_BY_MARK, HAIRPINS, Mark
from analysis.io.musicxml.signs import MARK_GROUPS
from analysis.score.table import QUARTER, Bars
from analysis.theory.pitch import format_note_name

# Marks that apply to one note of a double stop rather than to the whole chord.
SINGLE_NOTE_TAGS = ("fingering", "string", "open-string", "harmonic", "arpeggiate")
# Signs that the note table or the score's bars already store.
IGNORED_TAGS = ("tied", "tuplet", "metronome", "segno", "coda", "rehearsal", "octave-shift")
MAX_MARK_TEXT_LENGTH = 200


class PartMarks(NamedTuple):
    marks: tuple[Mark, ...]
    unread: dict[str, int]  # unsupported tags, with the tick of their first occurrence


def read_marks(part: Element, bars: Bars, *, staff: int | None = None) -> PartMarks:
    """Return the marks of `part`, limited to `staff` if it is given."""
    reader, onsets = _MarkReader(), bars.onset.tolist()
    for event in iter_part_events(part):
        on_staff = staff is None or (event.element.findtext("staff") or "1").strip() == str(staff)
        if on_staff and event.element.tag == "note" and "cue" not in event.children:
            reader.read_note(event, onsets[event.bar] + event.start)
        elif on_staff and event.element.tag == "direction":
            time = onsets[event.bar] + event.start + parse_offset(event)
            reader.read_direction(event.element, min(max(time, 0), int(bars.end[-1])))
    return PartMarks(reader.collect_marks(), reader.unread)


class _MarkReader:
    def __init__(self) -> None:
        self.entries: list[tuple[Mark, Element | None]] = []  # (mark, its single note)
        self.unread: dict[str, int] = {}
        self.notes_by_onset: dict[int, list[Element]] = defaultdict(list)
        self.open_spans: dict[tuple[str, str], Mark] = {}  # slurs and hairpins, by tag and number

    def read_note(self, event: Event, time: int) -> None:
        note, is_grace = event.element, "grace" in event.children
        if "pitch" in event.children:
            if not is_grace:
                self.notes_by_onset[time].append(note)
            elif "chord" not in event.children:
                self.entries.append((Mark("grace", time, text=_format_grace_text(note)), None))
        if "lyric" in event.children:
            self.unread.setdefault("lyric", time)
        # Process stops first: a slur must close before another with its number opens.
        signs = _iter_notation_signs(note) if "notations" in event.children else ()
        for sign in sorted(signs, key=lambda sign: sign.get("type") != "stop"):
            if sign.tag == "slur":
                self._read_span(sign, "slur", time)
            elif sign.tag in GROUP_BY_MARK:
                text = _extract_text(sign) if GROUP_BY_MARK[sign.tag] == "technical" else ""
                target_note = note if sign.tag in SINGLE_NOTE_TAGS else None
                self.entries.append((Mark(str(sign.tag), time, text=text), target_note))
            else:
                self._read_direction_sign(sign, time)

    def read_direction(self, direction: Element, time: int) -> None:
        sound = direction.find("sound")
        if sound is None or not {"tempo", "dacapo", "dalsegno", "fine"} & set(sound.attrib):
            for sign in direction.iterfind("direction-type/*"):
                self._read_direction_sign(sign, time)

    def collect_marks(self) -> tuple[Mark, ...]:
        marks = []
        for mark, note in self.entries:
            chord = [] if note is None else self.notes_by_onset[mark.onset]
            member = sorted(chord, key=parse_written_pitch).index(note) if note in chord else 0
            marks.append(Mark(mark.kind, mark.onset, mark.end, mark.text, member))
        # Remove duplicate marks, except grace notes, which may repeat.
        unique = {(m, row if m.kind == "grace" else 0): m for row, m in enumerate(marks)}
        return tuple(sorted(unique.values(), key=lambda mark: mark.onset))

    def _read_direction_sign(self, sign: Element, time: int) -> None:
        if sign.tag == "wedge":
            self._read_span(sign, sign.get("type", ""), time)
        elif sign.tag == "dynamics":
            for level in sign.iterfind("*"):
                if re.fullmatch("[a-z]{1,6}", str(level.tag)):
                    self.entries.append((Mark("dynamics", time, text=str(level.tag)), None))
                elif _extract_text(level):
                    self.entries.append((Mark("words", time, text=_extract_text(level)), None))
        elif sign.tag == "words":
            if _extract_text(sign):
                self.entries.append((Mark("words", time, text=_extract_text(sign)), None))
        elif sign.tag not in IGNORED_TAGS:
            self.unread.setdefault(str(sign.tag), time)

    def _read_span(self, sign: Element, kind: str, time: int) -> None:
        key = str(sign.tag), sign.get("number", "1")
        if sign.get("type") in ("start", *HAIRPINS):
            self.open_spans[key] = Mark(kind, time)
        elif sign.get("type") == "stop" and key in self.open_spans:
            start_mark = self.open_spans.pop(key)
            if time >= start_mark.onset:
                self.entries.append((Mark(start_mark.kind, start_mark.onset, time), None))


def _iter_notation_signs(note: Element) -> Iterator[Element]:
    for child in note.iterfind("notations/*"):
        yield from child.iterfind("*") if child.tag in MARK_GROUPS else [child]


def parse_offset(direction: Event) -> int:
    text = direction.element.findtext("offset") or "0"
    try:
        return round(float(text) * QUARTER / direction.divisions)
    except (ValueError, OverflowError) as error:
        raise ScoreParseError(
            f"broken MusicXML: the offset {text[:20]!r} is not a number"
        ) from error


def _extract_text(sign: Element) -> str:
    return " ".join((sign.text or "").split())[:MAX_MARK_TEXT_LENGTH]


def _format_grace_text(note: Element) -> str:
    value = (note.findtext("type") or "").strip()
    slash = " slash" * (note.find("grace[@slash='yes']") is not None)
    name = format_note_name(*parse_written_pitch(note))
    return f"{name} {value if value in NOTE_TYPES else 'eighth'}{slash}"
