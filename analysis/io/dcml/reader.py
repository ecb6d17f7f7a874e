"""Convert the DCML tables of a movement to MusicXML."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
from lxml import etree

from analysis.errors import ScoreParseError
from analysis.io.dcml.figures import write_figures
from analysis.io.dcml.jumps import write_jumps
from analysis.io.dcml.metadata import LICENCE_FILE, METADATA_FILE, read_headings
from analysis.io.dcml.tables import (
    SUITE_MOVEMENT_PATTERN,
    DcmlTables,
    Row,
    format_cell_error,
    get_figure_levels,
    parse_ticks,
    read_bars,
    read_tables,
    restore_binary_repeats,
)
from analysis.io.load import parse_document, read_file, serialize_xml
from analysis.io.musicxml.document import write_part
from analysis.io.musicxml.events import Element
from analysis.io.musicxml.headings import create_score_root
from analysis.io.musicxml.marks import add_note_mark, add_slur
from analysis.io.musicxml.notation.layout import get_note_type_name
from analysis.io.musicxml.notation.staff import ACCIDENTALS
from analysis.io.musicxml.note_elements import format_note, format_note_type, format_pitch
from analysis.io.musicxml.reader import build_no_notes_error, read_score
from analysis.score.instruments import INSTRUMENTS, Instrument
from analysis.score.limits import MAX_BARS, MAX_NOTES, MAX_PARTS, MAX_QUARTERS, check_limit
from analysis.score.table import QUARTER, Bars, Notes, Score
from analysis.theory.pitch import get_alter

TABLE_KINDS = ("notes", "measures", "chords", "harmonies")
NOTES_SUFFIX = ".notes.tsv"
FIRST_SUITE_BWV = 1007
ARTICULATION_TAGS = frozendict(
    ornamentTrill="trill-mark", articStaccatoAbove="staccato", articStaccatoBelow="staccato"
)


class Movement(NamedTuple):
    name: str
    document: bytes  # MusicXML
    labels: bytes  # the harmonies table; empty if there is none


def read_corpus_movements(files: Mapping[str, bytes], *, rights: str = "") -> list[Movement]:
    """Convert every movement in `files`, keyed by published path ("notes/NAME.notes.tsv")."""
    stems = sorted(re.findall(r"notes/(.+)\.notes\.tsv", "\n".join(files)))
    return [_convert_tables(stem, files, rights) for stem in stems]


def read_movement(notes_path: Path) -> Movement:
    """Read the table at `notes_path` and the others in its directory or sibling directories."""
    stem, files = notes_path.name.removesuffix(NOTES_SUFFIX), {}
    corpus_directory = notes_path.absolute().parent.parent
    for path in (*(format_table_path(stem, k) for k in TABLE_KINDS), METADATA_FILE, LICENCE_FILE):
        candidates = notes_path.with_name(Path(path).name), corpus_directory / path
        if existing := next(filter(Path.is_file, candidates), None):
            files[path] = read_file(existing)
    return _convert_tables(stem, files, "")


def normalize_piece_name(stem: str) -> str:
    """Return `stem`, with the cello suites' misspellings corrected and accents removed."""
    stem = unicodedata.normalize("NFC", stem)
    if SUITE_MOVEMENT_PATTERN.fullmatch(stem):
        return stem.replace("Gique", "Gigue").replace("é", "e")
    return stem


def read_movement_score(directory: Path, stem: str) -> Score:
    """Return the score of the movement `stem` of the corpus in `directory`."""
    movement = read_movement(directory / format_table_path(stem, "notes"))
    return read_score(parse_document(movement.document))


def format_table_path(stem: str, kind: str) -> str:
    return f"{kind}/{stem}.{kind}.tsv"


def _convert_tables(stem: str, files: Mapping[str, bytes], rights: str) -> Movement:
    """Convert the tables of `stem` to a movement with one part per staff."""
    notes, measures, chords, labels = (
        files.get(format_table_path(stem, kind), b"") for kind in TABLE_KINDS
    )
    if not measures:
        raise ScoreParseError(
            f"its table of measures, {format_table_path(stem, 'measures')}, is missing"
        )
    name = normalize_piece_name(stem)
    try:
        tables = read_tables(stem, notes=notes, measures=measures, chords=chords)
        headings = read_headings(stem, files.get(METADATA_FILE, b""), files.get(LICENCE_FILE, b""))
        headings = {"title": name.replace("_", " "), "rights": rights} | headings
        return Movement(name, serialize_xml(_build_document(name, tables, headings)), labels)
    except (KeyError, ValueError, IndexError, ArithmeticError) as error:
        raise ScoreParseError(f"not readable as DCML tables: {format_cell_error(error)}") from error


def _build_document(name: str, tables: DcmlTables, headings: dict[str, str]) -> Element:
    check_limit(len(tables.measures), MAX_BARS, "bars")
    check_limit(len(tables.notes), MAX_NOTES, "notes")
    if all(row.get("gracenote") for row in tables.notes):
        raise build_no_notes_error()
    bars, measures = read_bars(tables.measures)
    check_limit((bars.end[-1] + bars.offset.sum()) / QUARTER, MAX_QUARTERS, "quarter notes")
    if suite := SUITE_MOVEMENT_PATTERN.fullmatch(name):
        bwv, number, dance = suite.groups()
        bars = restore_binary_repeats(bars)
        root = create_score_root(
            title=re.sub(r"I+$", r" \g<0>", dance).replace("Bourree", "Bourrée"),
            work=f"Cello Suite No. {int(bwv) - FIRST_SUITE_BWV + 1}, BWV {bwv}",
            number=str(int(number)),
            composer="Johann Sebastian Bach",
            rights=headings["rights"],
        )
    else:
        root = create_score_root(**headings)
    staves = sorted({int(row["staff"]) for row in tables.notes})
    check_limit(len(staves), MAX_PARTS, "parts")
    heads: dict[int, Element] = {}
    for staff in staves:
        rows = [row for row in tables.notes if int(row["staff"]) == staff]
        instrument = INSTRUMENTS["cello"] if suite else _infer_instrument(rows, staff, len(staves))
        prefix = "s" if staff == staves[0] else f"staff{staff}-"
        heads |= _write_staff(root, bars, replace(tables, notes=rows), instrument, prefix)
    _add_signs(tables.chords, heads)
    write_jumps(root, bars, measures)
    parts = dict(zip(staves, root.findall("part"), strict=True))
    figures_by_part = defaultdict(list)
    for row in filter(get_figure_levels, tables.chords):
        figures_by_part[parts.get(int(row["staff"]), parts[staves[-1]])].append(row)
    for part, rows in figures_by_part.items():
        write_figures(part, bars, rows, tables.downbeats)
    return root


def _infer_instrument(notes: list[Row], staff: int, staff_count: int) -> Instrument:
    """Choose clefs by pitch range, as the tables name no instrument; use piano for 2+ staves."""
    is_high = np.median([int(row["midi"]) for row in notes]) >= 60
    template = INSTRUMENTS["violin" if is_high else "cello"]
    if staff_count == 1:
        return replace(template, name="Solo", abbreviation="Solo")
    return replace(template, name=f"Staff {staff}", abbreviation=str(staff), midi_program=1)


def _write_staff(
    root: Element, bars: Bars, tables: DcmlTables, instrument: Instrument, prefix: str
) -> dict[int, Element]:
    """Append a part to `root`; return the first `<note>` of each DCML chord, by chord id."""
    notes, ids = _build_notes(tables, prefix)
    part = write_part(root, bars, notes, instrument=instrument, id_prefix=prefix)
    notes_by_id = {note.get("id"): note for note in part.iter("note")}
    # A tied continuation that the metre does not require is merged into the previous note.
    heads = {
        chord: notes_by_id[matches[0]]
        for chord, candidates in ids.items()
        if (matches := [note_id for note_id in candidates if note_id in notes_by_id])
    }
    main_chords = sorted(heads)
    grace_rows = [row for row in tables.notes if row.get("gracenote") and row.get("chord_id")]
    for row in sorted(grace_rows, key=lambda row: int(row["chord_id"])):
        chord = int(row["chord_id"])
        if (index := bisect_left(main_chords, chord)) < len(main_chords):
            fifths = int(tables.measures[int(row["mc"]) - 1]["keysig"])
            grace = _build_grace_note(row, fifths, in_chord=chord in heads)
            heads.setdefault(chord, grace)
            main_note = heads[main_chords[index]]
            while main_note.find("chord") is not None:
                main_note = next(main_note.itersiblings("note", preceding=True))
            main_note.addprevious(grace)
    return heads


def _build_notes(tables: DcmlTables, prefix: str) -> tuple[Notes, dict[int, list[str]]]:
    """Return the notes with ties merged, and the candidate note ids of each DCML chord."""
    downbeats = tables.downbeats
    notes: list[list[int]] = []
    ids: dict[int, list[str]] = {}
    open_ties: dict[tuple[int, int], tuple[int, list[str]]] = {}
    main_rows = (row for row in tables.notes if not row.get("gracenote"))
    for row in sorted(main_rows, key=lambda row: (int(row["mc"]), parse_ticks(row["mc_onset"]))):
        onset = downbeats[int(row["mc"]) - 1] + parse_ticks(row["mc_onset"])
        duration, midi = parse_ticks(row["duration"]), int(row["midi"])
        if row.get("tied") in ("0", "-1") and (onset, midi) in open_ties:
            index, candidates = open_ties.pop((onset, midi))
            notes[index][1] += duration
            candidates = [f"{prefix}{index}-t{len(candidates)}", *candidates]
        else:
            index, candidates = len(notes), [f"{prefix}{len(notes)}"]
            notes.append([onset, duration, midi, int(row["tpc"]), int(row["voice"])])
        if row.get("tied") in ("0", "1"):
            open_ties[onset + duration, midi] = index, candidates
        if row.get("chord_id"):
            ids.setdefault(int(row["chord_id"]), candidates)
    onsets, durations, pitches, tpc, voice = np.array(notes).T
    return replace(Notes.from_arrays(onsets, durations, pitches, tpc), voice=voice), ids


def _build_grace_note(row: Row, fifths: int, *, in_chord: bool) -> Element:
    tpc = int(row["tpc"])
    in_key = fifths - 1 <= tpc <= fifths + 5
    note = format_note(
        format_pitch(tpc, int(row["octave"]), write_zero_alter=True),
        duration=None,
        voice=int(row["voice"]),
        note_type=format_note_type(get_note_type_name(4 * Fraction(row["nominal_duration"]))),
        accidental="" if in_key else ACCIDENTALS[get_alter(tpc)],
        stem="up",
        in_chord=in_chord,
    )
    return etree.fromstring(note)


def _add_signs(chords: list[Row], heads: dict[int, Element]) -> None:
    """Add slurs, trills and staccatos. `chords` lists each slur on every chord it spans."""
    notes_by_slur = defaultdict(list)
    for row in chords:
        if row.get("chord_id") and (note := heads.get(int(row["chord_id"]))) is not None:
            for slur in re.findall(r"\d+", row.get("slur", "")):
                notes_by_slur[int(slur)].append(note)
            if sign := ARTICULATION_TAGS.get(row.get("articulation", "")):
                add_note_mark(note, sign)
    for index, notes in enumerate(notes_by_slur.values()):
        voice = notes[0].findtext("voice")
        same_voice = [note for note in notes if note.findtext("voice") == voice]
        if same_voice[0] is not same_voice[-1]:
            number = str(index % 6 + 1)  # distinguishes overlapping slurs
            add_slur(same_voice[0], same_voice[-1], number)
