"""Notes and rests as notated, including the details that the note table omits."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from analysis.io.musicxml.events import Element, Event, Transposition, iter_part_events
from analysis.score.table import QUARTER, Bars
from analysis.theory.pitch import compute_midi


@dataclass(slots=True)
class WrittenNote:
    id: str
    part: int
    voice: str
    onset: int
    duration: int
    pitch: int | None  # sounding MIDI pitch; None for a rest
    slurred: bool  # slurred from the previous note
    continues_tie: bool
    notations: dict[object, Element]  # every element of its <notations>, by tag
    # Short grace notes only: 1 is the last before the beat, 2 the one before it.
    grace_position: int = 0
    # Ticks that an appoggiatura takes from its main note. Set on both notes.
    appoggiatura_ticks: int = 0


def iter_note_ids(document: Element) -> Iterator[tuple[Element, str]]:
    """Yield each `<note>` with its id, or with one built from its part and note index ("n0-12")."""
    for part_index, part in enumerate(document.iterfind("part")):
        for note_index, note in enumerate(part.iterfind("measure/note")):
            yield note, note.get("id") or f"n{part_index}-{note_index}"


def assign_note_ids(document: Element) -> None:
    """Set an id on every note, so that excerpts and extracted parts keep the full score's ids."""
    for note, note_id in iter_note_ids(document):
        note.set("id", note_id)


def read_written_notes(document: Element, bars: Bars) -> list[WrittenNote]:
    ids = dict(iter_note_ids(document))
    return [
        note
        for index, part in enumerate(document.iterfind("part"))
        for note in _read_part(part, index, bars.onset.tolist(), ids)
    ]


def _read_part(
    part: Element, part_index: int, bar_onsets: list[int], ids: dict[Element, str]
) -> list[WrittenNote]:
    slur_starts: dict[str, dict[str, int]] = defaultdict(dict)
    graces: dict[tuple[str, int], list[WrittenNote]] = defaultdict(list)
    notes, unslashed, transposition = [], set(), Transposition()
    for event in iter_part_events(part):
        element, children = event.element, event.children
        if "transpose" in children:
            transposition.read(element)
        if element.tag != "note" or "cue" in children:
            continue
        voice, onset = element.findtext("voice") or "1", bar_onsets[event.bar] + event.start
        signs = [sign for notations in element.iterfind("notations") for sign in notations.iter()]
        semitones = transposition.get_interval(int(element.findtext("staff") or 1))[0]
        note = WrittenNote(
            id=ids[element],
            part=part_index,
            voice=voice,
            onset=onset,
            duration=event.duration,
            pitch=_read_sounding_pitch(event, semitones),
            slurred=any(start < onset for start in slur_starts[voice].values()),
            continues_tie=any(tie.get("type") == "stop" for tie in element.iter("tie", "tied")),
            notations={sign.tag: sign for sign in signs},
        )
        for slur in (sign for sign in signs if sign.tag == "slur"):
            if slur.get("type") == "start":
                slur_starts[voice][slur.get("number", "1")] = onset
            elif slur.get("type") == "stop":
                # A slur may start and end in different voices.
                for starts in slur_starts.values():
                    starts.pop(slur.get("number", "1"), None)
        if not event.duration:
            group = graces[voice, onset]
            if "chord" not in children:
                for earlier in group:
                    earlier.grace_position += 1
            note.grace_position = 1
            group.append(note)
            if "grace" in children and children["grace"].get("slash") != "yes":
                unslashed.add(note.id)
        notes.append(note)
    appoggiaturas = {key: g[0] for key, g in graces.items() if len(g) == 1 and g[0].id in unslashed}
    _assign_appoggiatura_durations(appoggiaturas, notes)
    return notes


def _assign_appoggiatura_durations(
    graces: dict[tuple[str, int], WrittenNote], notes: list[WrittenNote]
) -> None:
    """Give each grace half of the main note nearest in pitch, or a third if that note is dotted."""
    chords = defaultdict(list)
    for note in notes:
        if (note.voice, note.onset) in graces and note.duration and note.pitch is not None:
            chords[note.voice, note.onset].append(note)
    for key, chord in chords.items():
        grace = graces[key]
        main = min(chord, key=lambda note: abs((note.pitch or 0) - (grace.pitch or 0)))
        is_dotted = Fraction(main.duration, QUARTER).numerator % 3 == 0
        ticks = main.duration // (3 if is_dotted else 2)
        grace.appoggiatura_ticks = main.appoggiatura_ticks = ticks
        grace.grace_position, main.slurred = 0, True


def _read_sounding_pitch(event: Event, semitones: int) -> int | None:
    pitch = event.children.get("pitch")
    if pitch is None:
        return None
    step, alter = pitch.findtext("step", "").strip(), round(float(pitch.findtext("alter") or 0))
    return compute_midi(step, alter, int(pitch.findtext("octave", ""))) + semitones
