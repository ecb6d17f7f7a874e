"""Paginated listings of stored pieces, voices and notes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Text, cast, func, select

from analysis.errors import NotFoundError
from analysis.generation.options import DEFAULT_CHOICES
from store.names import fold_for_search, normalize_unicode
from store.queries.columns import convert_to_utc
from store.queries.paging import Page, PageRange, load_page
from store.queries.pieces import PIECE_ID, PIECE_IS_CURRENT, get_piece_stem, is_version_of
from store.queries.voices import VOICE_IS_CURATED, StoredVoice, get_voice_analysis
from store.tables.analyses import analyses, analysis_chords
from store.tables.jobs import jobs, run_records
from store.tables.parameters import versions
from store.tables.pieces import pieces
from store.tables.voices import line_notes, lines, voice_links

_IS_SUPERSEDED = pieces.c.version_of.is_not(None).label("superseded")
# The two `details` keys that the `voice_notes` view has always exposed as columns.
_PHRASE_COLUMNS = (
    line_notes.c.details["phrase_state"].as_integer().label("phrase_state"),
    line_notes.c.details["temperature"].as_float().label("temperature"),
)


@dataclass(frozen=True)
class PieceSummary:
    id: int
    corpus: str
    name: str
    title: str
    composer: str
    work: str
    movement: int | None
    bwv: str | None
    parts: int
    bars: int
    time_signature: str
    key_signature: int
    licence: str
    version_number: int
    version_of: int | None  # for an earlier version, the id of its piece
    superseded: bool

    @property
    def stem(self) -> str:
        return get_piece_stem(self.name)


_SELECT_PIECES: Select[*tuple[Any, ...]] = select(
    *(pieces.c[field.name] for field in fields(PieceSummary)[:-1]), _IS_SUPERSEDED
)


@dataclass(frozen=True)
class VoiceSummary:
    id: int
    piece_id: int
    piece: str
    piece_version: int  # the version of the piece that it accompanies
    superseded: bool  # whether that is an earlier version
    title: str
    params: str | None  # None for a part that a user wrote or edited
    part: int
    instrument: str
    style: str
    difficulty: str
    seed: int | None
    parent_id: int | None
    edited_bars: str | None
    change: str | None  # a description of the edit from its parent
    analyst: str | None
    name: str | None
    starred: bool
    created_at: datetime

    def __post_init__(self) -> None:
        object.__setattr__(self, "created_at", convert_to_utc(self.created_at))

    @property
    def non_default_options(self) -> str:
        """The options that differ from the defaults, such as "bassoon, easy, seed 2"."""
        values = [getattr(self, name) for name in DEFAULT_CHOICES.choices]
        words = [value for value in values if value not in DEFAULT_CHOICES.choices.values()]
        words += [f"part {self.part}"] * (self.part > 1)
        words += [f"seed {self.seed}"] * (self.seed is not None)
        words += [f"after {self.analyst}"] * bool(self.analyst)
        words += [f"for version {self.piece_version}"] * self.superseded
        return ", ".join(words)


@dataclass(frozen=True)
class VoiceNote:
    position: int
    bar: str
    beat: float
    onset: float
    duration: float
    midi: int
    tpc: int
    name: str
    anchor: str | None
    key: str | None
    chord: str | None
    roman: str | None
    tones: str | None  # the chord tones, root first
    phrase_state: int | None
    temperature: float | None
    cost: float | None
    costs: dict[str, float]
    details: dict[str, Any]  # other engine-specific values
    by_hand: bool


def list_piece_summaries(
    connection: Connection, page_range: PageRange, *, corpus: str | None = None, search: str = ""
) -> Page[PieceSummary]:
    """Return a page of current pieces, solos first.

    Each word of `search` must occur in the name, title, work or composer, ignoring case and
    accents.
    """
    order = pieces.c.parts > 1, pieces.c.corpus, pieces.c.name, pieces.c.id
    query = _SELECT_PIECES.where(PIECE_IS_CURRENT).order_by(*order)
    if corpus:
        query = query.where(pieces.c.corpus == normalize_unicode(corpus))
    if not (words := fold_for_search(search).split()):
        return load_page(connection, query, page_range, PieceSummary)
    # Filter in Python: SQLite and PostgreSQL share no accent-insensitive comparison.
    text_query = query.with_only_columns(*pieces.c["id", "name", "title", "work", "composer"])
    rows = connection.execute(text_query)
    search_texts = ((id_, fold_for_search(" ".join(texts))) for id_, *texts in rows)
    matching_ids = [id_ for id_, text in search_texts if all(word in text for word in words)]
    page_query = query.where(pieces.c.id.in_(matching_ids[page_range.offset :][: page_range.limit]))
    summaries = [PieceSummary(*row) for row in connection.execute(page_query)]
    return Page(summaries, len(matching_ids), *page_range)


def get_piece_summary(connection: Connection, piece_id: int) -> PieceSummary:
    row = connection.execute(_SELECT_PIECES.filter_by(id=piece_id)).first()
    if row is None:
        raise NotFoundError(f"there is no piece {piece_id}")
    return PieceSummary(*row)


def list_voice_summaries(
    connection: Connection,
    page_range: PageRange,
    *,
    piece_id: int | None = None,
    version_id: int | None = None,
    starred: bool = False,
) -> Page[VoiceSummary]:
    """Return a page of the voices that match the filters, newest first."""
    filters = {"version_id": version_id, "starred": starred}
    conditions = [voice_links.c[name] == value for name, value in filters.items() if value]
    conditions += [is_version_of(piece_id)] if piece_id else []
    return load_page(connection, _build_voice_query(*conditions), page_range, VoiceSummary)


def list_curated_voice_summaries(
    connection: Connection, piece_filter: ColumnElement[bool]
) -> list[VoiceSummary]:
    """Return the edited, named and starred voices of the matching pieces, oldest first."""
    rows = connection.execute(_build_voice_query(piece_filter, VOICE_IS_CURATED)).mappings()
    return [VoiceSummary(**row) for row in rows][::-1]


def find_preferred_voice_ids(connection: Connection, piece_ids: Sequence[int]) -> dict[int, int]:
    """Map each piece id to its newest edited, named or starred voice, else its newest voice."""
    link = voice_links.c
    newest_customized = func.max(link.id).filter(VOICE_IS_CURATED)
    query = select(link.piece_id, func.coalesce(newest_customized, func.max(link.id)))
    rows = connection.execute(query.where(link.piece_id.in_(piece_ids)).group_by(link.piece_id))
    return {row[0]: row[1] for row in rows}


def get_voice_summary(connection: Connection, voice: StoredVoice) -> VoiceSummary:
    row = connection.execute(_build_voice_query(voice_links.c.id == voice.id)).mappings().one()
    return VoiceSummary(**row)


def list_voice_notes(
    connection: Connection, voice: StoredVoice, page_range: PageRange
) -> Page[VoiceNote]:
    note, chord, earlier = line_notes.c, analysis_chords.c, analysis_chords.alias().c
    analysis_id = get_voice_analysis(connection, voice).id
    chord_onset = select(func.max(earlier.onset)).where(
        earlier.analysis_id == analysis_id, earlier.onset <= note.onset
    )
    chord_join = (chord.analysis_id == analysis_id) & (
        chord.onset == chord_onset.correlate(line_notes).scalar_subquery()
    )
    query = (
        select(*(column for column in note if column.name != "line_id"), *_PHRASE_COLUMNS)
        .add_columns(chord["key"], chord.chord, chord.roman, chord.tones)
        .select_from(line_notes.outerjoin(analysis_chords, chord_join))
        .where(note.line_id == voice.line_id)
    )
    return load_page(connection, query.order_by(note.position), page_range, VoiceNote)


def load_phrase_trajectory(
    connection: Connection, voice: StoredVoice
) -> list[tuple[float, int, float]]:
    """Return the onset, phrase state and temperature of each note that has a phrase state."""
    note = line_notes.c
    query = select(note.onset, *_PHRASE_COLUMNS).filter_by(line_id=voice.line_id)
    query = query.where(_PHRASE_COLUMNS[0].is_not(None))
    return [tuple(row) for row in connection.execute(query.order_by(note.position))]


def count_runs(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(run_records)) or 0


def load_job_results(connection: Connection, job_ids: list[int]) -> dict[int, dict[str, Any]]:
    query = select(jobs.c.id, jobs.c.result).where(jobs.c.id.in_(job_ids))
    return {row.id: row.result or {} for row in connection.execute(query)}


def _build_voice_query(*conditions: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    link, content = voice_links.c, lines.c
    options = DEFAULT_CHOICES.choices
    return (
        select(
            *(link.id, link.parent_id, pieces.c.name.label("piece"), pieces.c.title),
            *(PIECE_ID.label("piece_id"), pieces.c.version_number.label("piece_version")),
            _IS_SUPERSEDED,
            (versions.c.name + "@" + cast(versions.c.number, Text)).label("params"),
            *(content.part, content.seed, content.edited_bars, content.change),
            *(link.name, link.starred, link.created_at, analyses.c.analyst),
            *(content.options[name].as_string().label(name) for name in options),
        )
        .select_from(
            voice_links.join(lines)
            .join(pieces)
            .outerjoin(versions)
            .outerjoin(analyses, analyses.c.id == link.analysis_id)
        )
        .where(*conditions)
        .order_by(link.id.desc())
    )
