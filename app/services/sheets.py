"""Paginated SVG and audio of a piece with any of its voices, for the web pages."""

import re
from collections.abc import Hashable, Sequence
from copy import replace
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from lxml import etree

from analysis.arrays import BoolArray, FloatArray
from analysis.errors import LimitExceededError, UserError
from analysis.generation.constraints import format_pin_name
from analysis.io.load import parse_document
from analysis.io.musicxml.excerpt import extract_measures
from analysis.io.musicxml.reader import Element, read_score
from analysis.rendering.edits.storage import restore_edit
from analysis.rendering.formats import Playback, render_inline_svg
from analysis.rendering.movements import extract_passage
from analysis.rendering.numerals import add_numerals
from analysis.rendering.roles import mark_solo_part
from analysis.rendering.titles import set_default_title
from analysis.rendering.written import assign_note_ids, read_written_notes
from analysis.score.bar_positions import format_bar_names, format_bar_position
from analysis.score.metre import compute_bar_offsets, compute_beat_lengths, compute_beat_numbers
from analysis.score.movements import list_movement_rows
from analysis.score.slices import find_top_pitches
from analysis.score.table import Bars, Notes
from app.services import queries
from app.services.export import VoiceEntry, add_voice_part, load_voice_entries
from app.services.sheet_pages import (
    get_page,
    list_first_bar_names,
    list_page_labels,
    rename_practice_bars,
    split_pages,
)
from store.database import Database
from store.queries.analyses import find_analysis, load_analysis
from store.queries.columns import format_note_names, quarters_to_ticks
from store.queries.pieces import get_piece
from store.queries.voices import StoredVoice, get_voice, get_voice_piece, load_voice_notes
from worker.scores import load_document, load_score

# The opening preview (one or two systems) is limited in measures and in notes per part.
MAX_OPENING_MEASURES, MAX_OPENING_NOTES = 8, 48
# Maximum number of measures that a passage shows on each side of its onset's measure.
MAX_CONTEXT_MEASURES = 3
# Each voice's SVG note id prefix, and its staff label in a comparison.
VOICE_ID_PREFIXES, STAFF_LABELS = "vwxy", "ABCD"


@dataclass(frozen=True)
class SheetNote:
    id: str  # SVG element id
    position: int  # index in the voice
    measure: int  # index into `Sheet.bars`
    beat: float
    beats: float  # duration in beats
    name: str
    pinned: bool
    differs: bool  # from another voice on the sheet or, if there is none, from the parent voice


@dataclass(frozen=True)
class Sheet:
    svg: str
    bars: list[str]  # the bar name of each rendered measure, as used in pins and ranges
    voices: list[list[SheetNote]]
    pages: list[str]  # the first bar of every page
    page_labels: list[str]  # the movement or the first bar of every page, as text to show
    page_starts: list[int]  # the index of the first measure of every page
    start: int  # the number of measures on earlier pages
    pins: list[str]  # all pins of the first voice, such as "12:1=G2" or "4:3=rest"


@dataclass(frozen=True)
class Excerpt:
    svg: str
    marked: list[str]  # SVG ids
    arriving: list[str]  # the marked ids that begin at or after the onset


@dataclass(frozen=True)
class PagedScore:
    bars: Bars
    pages: list[bytes]
    page_labels: list[str]
    voices: list[tuple[Notes, BoolArray, BoolArray]]  # (notes, pinned, differs)
    pins: list[str]

    def parse_page(self, page: int) -> Element:
        """Return the MusicXML of `page`, which is 1-based."""
        return parse_document(get_page(self.pages, page))

    def build_sheet_notes(self, voice_index: int, measures: range) -> list[SheetNote]:
        notes, pinned, differs = self.voices[voice_index]
        measure = self.bars.find_rows(notes.onset)
        on_page = np.flatnonzero((measure >= measures.start) & (measure < measures.stop))
        notes, measure = notes[on_page], measure[on_page]
        columns = (
            on_page.tolist(),
            (measure - measures.start).tolist(),
            compute_beat_numbers(self.bars, notes.onset).tolist(),
            (notes.duration / compute_beat_lengths(self.bars)[measure]).tolist(),
            format_note_names(notes),
            pinned[on_page].tolist(),
            differs[on_page].tolist(),
        )
        return [
            SheetNote(f"{VOICE_ID_PREFIXES[voice_index]}{row[0]}", *row)
            for row in zip(*columns, strict=True)
        ]


@dataclass(frozen=True)
class DuetPage:
    voice: StoredVoice
    number: int

    def build_playback(self, database: Database, playback: Playback) -> tuple[Element, Playback]:
        """Only the last page of a movement has a ritardando."""
        paged_score = _load_paged_score(database, self.voice.piece_id, self.voice)
        bars = paged_score.bars
        page = get_page(split_pages(bars), self.number)
        steady = playback.steady or all(page.stop != r.stop for r in list_movement_rows(bars))
        playback = rename_practice_bars(playback, bars, page)
        return paged_score.parse_page(self.number), replace(playback, steady=steady)


def load_comparable_voices(database: Database, voice_ids: Sequence[int]) -> list[VoiceEntry]:
    """Load `voice_ids`; raise UserError unless they are of one piece and fit on one sheet."""
    if len(voice_ids) > (limit := len(VOICE_ID_PREFIXES)):
        raise LimitExceededError(f"{len(voice_ids)} voices; at most {limit} can be compared")
    entries = load_voice_entries(database, voice_ids)
    if len({entry.piece.document for entry in entries}) > 1:
        raise UserError("only voices of one piece can be compared")
    return entries


def render_piece_sheet(
    database: Database,
    piece_id: int,
    voices: Sequence[StoredVoice],
    page: int,
    width: int,
    numerals: str | None = None,
) -> Sheet:
    """Render one page. `numerals` is an analyst, "" for the estimate, or None for no numerals."""
    paged_score = _load_paged_score(database, piece_id, *voices, numerals=numerals)
    svg, bars = render_inline_svg(paged_score.parse_page(page), width=width), paged_score.bars
    measures = get_page(pages := split_pages(bars), page)
    notes = [paged_score.build_sheet_notes(index, measures) for index in range(len(voices))]
    names = format_bar_names(bars)[measures.start : measures.stop]
    return Sheet(
        svg=svg,
        bars=names,
        voices=notes,
        pages=list_first_bar_names(bars),
        page_labels=paged_score.page_labels,
        page_starts=[rows.start for rows in pages],
        start=measures.start,
        pins=paged_score.pins,
    )


def render_opening(database: Database, piece_id: int, voice: StoredVoice | None, width: int) -> str:
    """Render the first bars as SVG without parsing the rest, as a preview of the sheet."""
    with database.read() as connection:
        piece = get_voice_piece(connection, voice) if voice else get_piece(connection, piece_id)
        root = extract_measures(load_document(connection, piece), range(MAX_OPENING_MEASURES))
        notes = load_voice_notes(connection, voice) if voice else None
    note_counts = [
        np.cumsum([len(m.findall("note")) for m in part]) for part in root.iterfind("part")
    ]
    measure_count = min(int((counts <= MAX_OPENING_NOTES).sum()) for counts in note_counts)
    root = extract_measures(root, range(measure_count or 1))
    if voice and notes is not None:
        score = read_score(root)
        notes = notes[notes.onset < (end := score.bars.end[-1])]
        notes = replace(notes, duration=np.minimum(notes.duration, end - notes.onset))
        marks = tuple(mark for mark in voice.marks if (mark.end or mark.onset) < end)
        add_voice_part(root, score, replace(voice, marks=marks), notes, "opening")
    return render_inline_svg(root, width=width)


def render_voice_passage(
    database: Database, voice: StoredVoice, page: int, measures: range, width: int
) -> Excerpt:
    """Render `measures` of `page` as a system, marking the notes that an edit changed."""
    paged_score = _load_paged_score(database, voice.piece_id, voice)
    root = extract_measures(paged_score.parse_page(page), measures)
    if root.find("part/measure") is None:
        raise UserError(f"page {page} has no measures {measures.start} to {measures.stop - 1}")
    if measures.start:
        for name in root.iterfind("part-list/*/part-name"):
            name.text = None
        for time in root.iterfind("part/measure[1]/attributes/time"):
            time.set("print-object", "no")
    _, _, differs = paged_score.voices[0]
    marked_ids = [f"{VOICE_ID_PREFIXES[0]}{row}" for row in np.flatnonzero(differs)]
    return Excerpt(render_inline_svg(root, width=width), marked_ids, arriving=[])


def list_solo_parts(database: Database, piece_id: int) -> dict[int, str]:
    """Return labels by part number for parts with notes. Duplicate names include the number."""
    with database.read() as connection:
        score = load_score(connection, get_piece(connection, piece_id))
    names = [part.name for part in score.parts]

    def format_label(number: int, name: str) -> str:
        if not name:
            return f"Part {number}"
        return name if names.count(name) == 1 else f"{name} (part {number})"

    part_indices = np.unique(score.notes.drop_grace_notes().part).tolist()
    return {index + 1: format_label(index + 1, names[index]) for index in part_indices}


def compute_fractional_bar_numbers(database: Database, voice: StoredVoice) -> FloatArray | None:
    """Return each note's fractional bar number, or None unless bar numbers are in order."""
    paged_score = _load_paged_score(database, voice.piece_id, voice)
    bars, onsets = paged_score.bars, paged_score.voices[0][0].onset
    if not all(re.fullmatch("[0-9]{1,9}", number) for number in bars.number):
        return None
    measure, numbers = bars.find_rows(onsets), bars.number.astype(np.int64)
    fraction = compute_bar_offsets(bars, onsets) / bars.full_length[measure]
    return None if (np.diff(numbers) < 0).any() else numbers[measure] + fraction


def _load_paged_score(
    database: Database, piece_id: int, *voices: StoredVoice, numerals: str | None = None
) -> PagedScore:
    state = queries.load_piece_state(database, piece_id)
    return _build_paged_score(database, piece_id, voices, numerals, state)


@lru_cache(maxsize=8)
def _build_paged_score(
    database: Database,
    piece_id: int,
    voices: tuple[StoredVoice, ...],
    numerals: str | None,
    _state: Hashable,
) -> PagedScore:
    with database.read() as connection:
        piece = (
            get_voice_piece(connection, voices[0])
            if len(voices) == 1
            else get_piece(connection, piece_id)
        )
        root = load_document(connection, piece)
        voice_notes = [load_voice_notes(connection, voice) for voice in voices]
        compared_notes = list(voice_notes)
        if len(voices) == 1 and voices[0].parent_id:
            parent = get_voice(connection, voices[0].parent_id)
            compared_notes.append(load_voice_notes(connection, parent))
        stored = None if numerals is None else find_analysis(connection, piece_id, numerals)
        analysis = load_analysis(connection, stored) if stored else None
    score = read_score(root)
    if analysis:
        add_numerals(root, score.bars, analysis)
    # Set the title as an export does, because a name such as "gigue" determines the tempo.
    set_default_title(root, piece.stem)
    if voices:
        mark_solo_part(root, voices[0].part - 1)
    for voice, notes, prefix, letter in zip(
        voices, voice_notes, VOICE_ID_PREFIXES, STAFF_LABELS, strict=False
    ):
        add_voice_part(root, score, voice, notes, prefix)
        if len(voices) > 1:
            for name in root.xpath("part-list/score-part[last()]/*[starts-with(name(), 'part-')]"):
                name.text = letter
    if len(voices) == 1:
        restore_edit(root, keep_key=True)
    assign_note_ids(root)
    pages = [
        etree.tostring(extract_passage(root, score.bars, rows)) for rows in split_pages(score.bars)
    ]
    annotated_voices = [
        (
            notes,
            np.isin(notes.onset, [pin.onset for pin in voice.options.pins]),
            _mark_differing_notes(notes, compared_notes),
        )
        for voice, notes in zip(voices, voice_notes, strict=True)
    ]
    pins = [
        f"{format_bar_position(pin.onset, score.bars)}={format_pin_name(pin)}"
        for voice in voices[:1]
        for pin in voice.options.pins
    ]
    return PagedScore(score.bars, pages, list_page_labels(root, score.bars), annotated_voices, pins)


def render_piece_passage(
    database: Database, piece_id: int, onset: float, width: int, span: tuple[float, float]
) -> Excerpt:
    """Render the measures around `onset`, marking notes at it, just before it and in `span`."""
    with database.read() as connection:
        root = load_document(connection, get_piece(connection, piece_id))
    bars, (time, start, end) = read_score(root).bars, quarters_to_ticks([onset, *span])
    if time >= bars.end[-1]:
        raise UserError(f"the piece ends before quarter note {onset:g}")
    start, end = min(start, time - 1), max(end, time + 1)
    assign_note_ids(root)
    marked_notes = [
        note
        for note in read_written_notes(root, bars)
        if note.pitch is not None and note.onset < end and start < note.onset + note.duration
    ]
    ticks = np.clip([start, time, end - 1], 0, bars.end[-1] - 1)
    first, measure, last = bars.find_rows(ticks).tolist()
    is_early = 2 * (time - bars.onset[measure]) < bars.duration[measure]
    if first == last and (is_early or measure == len(bars) - 1):
        first = max(measure - 1, 0)
    first = max(first, measure - MAX_CONTEXT_MEASURES)
    last = min(max(last, first + 1), measure + MAX_CONTEXT_MEASURES)
    return Excerpt(
        render_inline_svg(extract_measures(root, range(first, last + 1)), width=width),
        [note.id for note in marked_notes],
        [note.id for note in marked_notes if note.onset >= time],
    )


def _mark_differing_notes(notes: Notes, others: list[Notes]) -> BoolArray:
    """Return a mask of the `notes` at whose onset any of `others` rests or has another pitch."""
    other_pitches = np.array([find_top_pitches(other, notes.onset) for other in others])
    return np.asarray((other_pitches != notes.midi).any(axis=0))
