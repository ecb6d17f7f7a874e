"""Extraction of the second voice from a duet that a user wrote or edited."""

from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from typing import get_args

import numpy as np
from lxml import etree

from analysis.errors import UserError
from analysis.generation.engine import Voice
from analysis.io.musicxml.mark_reader import read_marks
from analysis.io.musicxml.reader import Element, read_score
from analysis.io.musicxml.writer import add_part
from analysis.rendering.instrumentation import MIDI_PROGRAMS, infer_midi_program
from analysis.score.instruments import INSTRUMENTS, InstrumentName
from analysis.score.table import Notes, Score


def select_voice_notes(score: Score) -> Notes:
    """Return the notes of the lowest staff of the last part, without duplicates or grace notes."""
    notes = score.select_part(len(score.parts) - 1).notes.drop_grace_notes()
    if not len(notes):
        raise UserError("its last part has no notes, so there is no second voice to extract")
    notes = notes[notes.staff == notes.staff.max()]
    columns = notes.onset, notes.midi, notes.duration, notes.tpc
    onset, midi, duration, tpc = np.unique(np.column_stack(columns), axis=0).T
    return Notes.from_arrays(onset, duration, midi, tpc)


def extract_second_voice(root: Element) -> Voice:
    """Return the second voice, without the solo's fermatas, which an export adds to it."""
    score = read_score(root)
    notes, last_part = select_voice_notes(score), len(score.parts) - 1
    staff = int(score.select_part(last_part).notes.drop_grace_notes().staff.max())
    marks = read_marks(root.findall("part")[-1], score.bars, staff=staff).marks
    solo = copy_first_parts(root, last_part)
    exported_part = add_part(solo, score, notes, instrument=INSTRUMENTS["cello"])
    exported_marks = set(read_marks(exported_part, score.bars).marks)
    return Voice(notes, marks=tuple(mark for mark in marks if mark not in exported_marks))


def list_omissions(root: Element, score: Score) -> list[str]:
    """Describe the content of the last part that a voice cannot hold."""
    staves = score.select_part(len(score.parts) - 1).notes.staff
    omissions = {
        "the last part's upper staff": len(np.unique(staves)) > 1,
        "the last part's cue notes": root.findall("part")[-1].find("measure/note/cue") is not None,
    }
    return [description for description, applies in omissions.items() if applies]


def find_instrument(root: Element, score: Score, part: int) -> InstrumentName | None:
    """Return the instrument of `part`, or None if it is not in `INSTRUMENTS`."""
    program = infer_midi_program(root, score, part % len(score.parts))
    return next((name for name in get_args(InstrumentName) if MIDI_PROGRAMS[name] == program), None)


def estimate_interval(source: Notes, target: Notes) -> tuple[int, int]:
    """Return the commonest (semitones, fifths) from `source` to `target` at their shared onsets."""
    source_pitches, target_pitches = (
        {onset: (midi, tpc) for onset, midi, tpc in np.c_[n.onset, n.midi, n.tpc].tolist()}
        for n in (source, target)
    )
    intervals = Counter({(0, 0): 0})
    intervals.update(
        (midi - source_pitches[onset][0], tpc - source_pitches[onset][1])
        for onset, (midi, tpc) in target_pitches.items()
        if onset in source_pitches
    )
    return intervals.most_common(1)[0][0]


def shift_notes(notes: Notes, semitones: int, fifths: int) -> Notes:
    return replace(notes, midi=notes.midi + semitones, tpc=notes.tpc + fifths)


def remove_octaves(notes: Notes) -> Notes:
    return replace(notes, midi=notes.midi % 12)


def get_part_entry(root: Element, part: int) -> Element:
    """Return the `<score-part>` of the part at index `part`, or a detached empty one."""
    part_id = root.findall("part")[part].get("id", "")
    entries: list[Element] = root.xpath("part-list/score-part[@id=$id]", id=part_id)
    return entries[0] if entries else etree.Element("score-part")


def remove_parts(root: Element, part_indices: Iterable[int]) -> None:
    """Remove the parts at `part_indices` and, if there are any, all part groups."""
    parts = root.findall("part")
    elements = [e for index in part_indices for e in (parts[index], get_part_entry(root, index))]
    for element in elements + root.findall("part-list/part-group") if elements else ():
        if (parent := element.getparent()) is not None:
            parent.remove(element)


def copy_first_parts(root: Element, part_count: int) -> Element:
    """Return a copy of `root` with only its first `part_count` parts."""
    root = deepcopy(root)
    remove_parts(root, range(part_count, len(root.findall("part"))))
    return root
