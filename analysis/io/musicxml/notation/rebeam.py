"""Add beams to the notes that a file leaves unbeamed."""

from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from lxml import etree

from analysis.io.musicxml.events import Event, compute_note_quarters
from analysis.io.musicxml.notation.beams import compute_beam_types, find_beam_groups
from analysis.io.musicxml.notation.rhythm import NoteValue
from analysis.score.table import QUARTER, Bars

TAGS_AFTER_BEAM = ("notations", "lyric", "play", "listen")
SKIPPED_NOTE_TAGS = frozenset({"rest", "beam", "lyric"})


def beam_events(events: Iterable[Event], bars: Bars) -> None:
    """Add beams to `events`, across hidden rests. Notes with lyrics keep their flags."""
    voices: dict[tuple[int, str | None], list[Event]] = defaultdict(list)
    for event in events:
        is_hidden_rest = "rest" in event.children and event.element.get("print-object") == "no"
        is_timed_note = event.element.tag == "note" and event.duration
        if is_timed_note and "chord" not in event.children and not is_hidden_rest:
            voice = event.children.get("voice")
            voices[event.bar, None if voice is None else voice.text].append(event)
    for (bar, _), notes in voices.items():
        unbeamed = [
            n.duration >= QUARTER or not SKIPPED_NOTE_TAGS.isdisjoint(n.children) for n in notes
        ]
        if not any(not a and not b for a, b in pairwise(unbeamed)):
            continue
        offset, metre = int(bars.offset[bar]), (int(bars.beats[bar]), int(bars.beat_type[bar]))
        rhythm = tuple((offset + n.start, n.duration, n.element.findtext("type")) for n in notes)
        beam_types = _compute_measure_beams(metre, rhythm, tuple(unbeamed))
        for event, marks in zip(notes, beam_types, strict=True):
            note = event.element
            index = len(note) - sum(child.tag in TAGS_AFTER_BEAM for child in note)
            for level, mark in enumerate(marks):
                note.insert(index + level, beam := etree.Element("beam", number=str(level + 1)))
                beam.text = mark


@lru_cache(maxsize=4096)
def _compute_measure_beams(
    metre: tuple[int, int],
    rhythm: tuple[tuple[int, int, str | None], ...],
    unbeamed: tuple[bool, ...],
) -> list[list[str]]:
    values = [
        NoteValue(
            Fraction(start, QUARTER),
            Fraction(length, QUARTER),
            Fraction(compute_note_quarters(note_type, 0) or 4),
        )
        for start, length, note_type in rhythm
    ]
    groups = find_beam_groups(*metre, values, unbeamed)
    return [
        marks for group in groups for marks in compute_beam_types(values[group.start : group.stop])
    ]
