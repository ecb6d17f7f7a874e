"""Assignment of an instrument to each part of a document."""

import re
from typing import cast

from lxml import etree

from analysis.io.musicxml.reader import Element
from analysis.score.instruments import INSTRUMENTS, Instrument, InstrumentName
from analysis.score.table import Score

# General MIDI programs, 1-based.
MIDI_PROGRAMS = frozendict({name: i.midi_program for name, i in INSTRUMENTS.items()})
INSTRUMENTS_BY_PROGRAM: frozendict[int | None, Instrument] = frozendict(
    {i.midi_program: i for i in INSTRUMENTS.values()}
)
PIANO, HARPSICHORD, ORGAN, GUITAR = 1, 7, 20, 25
KEYBOARD_PROGRAMS = (PIANO, HARPSICHORD, ORGAN)
# Part name pattern -> program. The first match is used.
PROGRAMS_BY_NAME_PATTERN = frozendict(
    {
        r"bassoon|fagott|basson": MIDI_PROGRAMS["bassoon"],
        r"cello|violoncel|gamba": MIDI_PROGRAMS["cello"],
        r"double.?bass|contrabass|kontrabass|violone": MIDI_PROGRAMS["double-bass"],
        r"viola|bratsche": MIDI_PROGRAMS["viola"],
        r"violin|violon|geige": MIDI_PROGRAMS["violin"],
        r"harpsichord|cembalo|clave|lavier|keyboard": HARPSICHORD,
        r"piano": PIANO,
        r"organ|orgel": ORGAN,
        r"\blute|laute|guitar|theorb": GUITAR,
        r"recorder|blockfl": 75,
        r"fl[uû]te|flaut|flöte|travers": 74,
        r"oboe|hautbois": 69,
        r"[ck]larinet": 72,
        r"trumpet|tromba": 57,
        r"trombone|posaune": 58,
        r"\bhorn|corno": 61,
    }
)
TAGS_AFTER_SCORE_INSTRUMENT = ("player", "midi-device", "midi-instrument")
TAGS_BEFORE_MIDI_PROGRAM = ("midi-channel", "midi-name", "midi-bank")


def read_declared_program(document: Element, part_id: str) -> int | None:
    path = "string(part-list/score-part[@id=$id]/midi-instrument/midi-program)"
    text = str(document.xpath(path, id=part_id)).strip()
    return int(text) if text.isdecimal() and 1 <= int(text) <= 128 else None


def find_program_by_name(score: Score, part: int) -> int | None:
    for pattern, program in PROGRAMS_BY_NAME_PATTERN.items():
        if re.search(pattern, score.parts[part].name, re.IGNORECASE):
            return program
    return None


def infer_midi_program(document: Element, score: Score, part: int) -> int:
    """Return the program from the part's name, else as declared, else from its staves and range."""
    return (
        find_program_by_name(score, part)
        or read_declared_program(document, score.parts[part].id)
        or infer_program_by_range(score, part)
    )


def infer_program_by_range(score: Score, part: int) -> int:
    """Return harpsichord for two staves, else the highest string instrument that fits the part."""
    notes = score.notes[score.notes.part == part]
    if (notes.staff > 1).any():
        return HARPSICHORD
    lowest = notes.midi.min(initial=127)
    names = (name for name in ("violin", "viola", "cello") if lowest >= INSTRUMENTS[name].lowest)
    return MIDI_PROGRAMS[next(names, "double-bass")]


def infer_part_instrument(document: Element, score: Score, part: int) -> InstrumentName:
    """Return the part's instrument if it is in `INSTRUMENTS`, else one that covers its range."""
    names = {program: name for name, program in MIDI_PROGRAMS.items()}
    name = names.get(infer_midi_program(document, score, part))
    return cast(InstrumentName, name or names.get(infer_program_by_range(score, part), "cello"))


def choose_substitute_instrument(
    source: InstrumentName, solo: InstrumentName, second: InstrumentName
) -> InstrumentName:
    """Return the instrument to generate the second voice for, before transcribing the duet.

    The solo will be transcribed from `source` to `solo`. For example, two violas need the duet for
    two cellos: a viola part generated against the cello solo would lie above it.
    """
    lowest = [INSTRUMENTS[name].lowest for name in (source, second, solo)]
    return source if second == solo or lowest[0] <= lowest[1] < lowest[2] else second


def add_missing_programs(document: Element, score: Score) -> None:
    """Declare a MIDI program for each part that has none; notation programs default to piano."""
    entries = {entry.get("id"): entry for entry in document.iterfind("part-list/score-part")}
    for index in set(score.notes.part.tolist()):
        part = score.parts[index]
        if part.id in entries and not read_declared_program(document, part.id):
            set_midi_program(entries[part.id], infer_midi_program(document, score, index))


def set_midi_program(entry: Element, program: int) -> None:
    """Set the MIDI program of `entry`, a `<score-part>`."""
    if (instrument := entry.find("score-instrument")) is None:
        instrument = etree.Element("score-instrument", id=f"{entry.get('id')}-I1")
        etree.SubElement(instrument, "instrument-name").text = entry.findtext("part-name")
        index = sum(child.tag not in TAGS_AFTER_SCORE_INSTRUMENT for child in entry)
        entry.insert(index, instrument)
    if (midi := entry.find("midi-instrument")) is None:
        midi = etree.SubElement(entry, "midi-instrument", id=instrument.get("id", ""))
    etree.strip_elements(midi, "midi-program", with_tail=False)
    program_element = etree.Element("midi-program")
    program_element.text = str(program)
    midi.insert(sum(child.tag in TAGS_BEFORE_MIDI_PROGRAM for child in midi), program_element)
