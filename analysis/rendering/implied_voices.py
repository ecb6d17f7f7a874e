"""The implied voices written into the solo's own MusicXML tree."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
from lxml import etree

from analysis.implied_voices.keyboard import two_hands
from analysis.implied_voices.table import COLOURS, LINES, ImpliedVoices
from analysis.io.musicxml.reader import Element
from analysis.io.musicxml.writer import add_part
from analysis.rendering.engraving.part_extraction import keep_parts
from analysis.rendering.instrumentation import BY_PROGRAM, program_by_range, program_of
from analysis.rendering.written import name_notes, note_ids, written_notes
from analysis.score.instruments import INSTRUMENTS, Instrument
from analysis.score.slices import slices_at
from analysis.score.table import Notes, Score

RIGHT_HAND = Instrument("Keyboard", "", 21, 108, 108, ("treble", "bass"), 1)
LEFT_HAND = replace(RIGHT_HAND, clefs=("bass", "treble"))


def alone(root: Element, part: int) -> Element:
    """A copy with only that part, whose notes all have ids."""
    root = deepcopy(root)
    keep_parts(root, [root.findall("part")[part]])
    name_notes(root)
    return root


def colour_solo(root: Element, solo: Score, voices: ImpliedVoices) -> dict[str, int]:
    """Give each notehead its line's colour. Returns the row of `voices` for each note's id."""
    elements = {name: note for note, name in note_ids(root)}
    rows = _rows_by_id(root, solo)
    for name, row in rows.items():
        elements[name].set("color", COLOURS[voices.line[row]])
        for head in elements[name].iterchildren("notehead"):
            head.set("color", COLOURS[voices.line[row]])
    return rows


def add_legend(root: Element, voices: ImpliedVoices) -> None:
    """The lines' names in their colours, under the first bar."""
    direction = etree.Element("direction", placement="below")
    names = etree.SubElement(direction, "direction-type")
    for line in voices.lines:
        etree.SubElement(names, "words", color=COLOURS[line]).text = f"{LINES[line]}\u2003"
    root.findall("part/measure/note")[0].addprevious(direction)


def add_lines(root: Element, solo: Score, voices: ImpliedVoices, *, keep_solo: bool) -> None:
    """A staff for each line that has notes, from the top down, with the notes held.

    Under the solo they take its colours; without it they are black, to be played from.
    The notes of line `name` have the ids that `add_part` makes from the prefix `name`.
    """
    own = BY_PROGRAM.get(program_of(root, solo, 0))
    instrument = own or BY_PROGRAM.get(program_by_range(solo, 0), INSTRUMENTS["cello"])
    for line in voices.lines:
        notes = voices.held_notes(line)
        part = add_part(root, solo, notes, instrument=instrument, id_prefix=LINES[line])
        name_last_part(root, LINES[line].title(), f"{LINES[line][0].upper()}.")
        if keep_solo:
            for note in part.iterfind("measure/note[pitch]"):
                note.set("color", COLOURS[line])
        elif line == voices.lines[0]:
            keep_parts(root, [part])


def reduce_to_keyboard(root: Element, solo: Score, voices: ImpliedVoices, added: Notes) -> None:
    """Replace the solo by two braced staves that hold its lines and the added voice."""
    right, left = two_hands([*map(voices.held_notes, voices.lines), added])
    upper = add_part(root, solo, right, instrument=RIGHT_HAND, id_prefix="r", in_voices=True)
    name_last_part(root, "Right hand", "")
    keep_parts(root, [upper])
    add_part(root, solo, left, instrument=LEFT_HAND, id_prefix="l", in_voices=True)
    name_last_part(root, "Left hand", "")
    brace = etree.Element("part-group", type="start", number="1")
    etree.SubElement(brace, "group-symbol").text = "brace"
    etree.SubElement(brace, "group-barline").text = "yes"
    listing = root.findall("part-list")[0]
    listing.insert(0, brace)
    etree.SubElement(listing, "part-group", type="stop", number="1")


def name_last_part(root: Element, name: str, abbreviation: str) -> None:
    entry = root.findall("part-list/score-part")[-1]
    for tag, text in (("part-name", name), ("part-abbreviation", abbreviation)):
        entry.findall(tag)[0].text = text


def _rows_by_id(root: Element, solo: Score) -> dict[str, int]:
    """A written note is the nearest in pitch of those sounding then, as a tie's end is too."""
    written = sorted(
        (note for note in written_notes(root, solo.bars) if note.pitch is not None),
        key=lambda note: (note.onset, note.pitch),
    )
    notes = solo.notes
    # With a length, grace notes sound too; with the least, they meet no later note.
    sounding = slices_at(
        replace(notes, duration=notes.duration.clip(1)), np.array([n.onset for n in written])
    )
    pitch = np.array([[note.pitch] for note in written])
    is_grace = np.array([[not note.duration] for note in written])
    other_voice = notes.voice.astype(str)[sounding.members] != [[note.voice] for note in written]
    transposition = notes.midi[0] - pitch[0, 0]
    distance = (
        np.abs(notes.midi[sounding.members] - pitch - transposition)
        + 0.5 * ((notes.duration == 0)[sounding.members] != is_grace)
        + 0.25 * other_voice
    )
    nearest = np.where(sounding.sounding, distance, np.inf).argmin(axis=1)
    rows = sounding.members[np.arange(len(written)), nearest].tolist()
    return {note.id: row for note, row in zip(written, rows, strict=True) if row >= 0}
