"""Saving and loading second voices. Identical voice content is stored once."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import ColumnElement, Connection, delete, select, update

from analysis.errors import NotFoundError
from analysis.generation.options import Options
from analysis.harmony.tables import Harmonies
from analysis.io.musicxml.marks import Mark
from analysis.ml.ratios import Ratio
from analysis.score.table import Notes
from store.bulk import build_insert_or_ignore, insert_columns
from store.queries import analyses, removal
from store.queries.columns import quarters_to_ticks
from store.queries.pieces import Piece, get_piece
from store.queries.voice_rows import VoiceContentRows
from store.tables.pieces import sources
from store.tables.voices import line_beats, line_metrics, line_notes, lines, voice_links

VOICE_IS_EDITED = voice_links.c.parent_id.is_not(None) | voice_links.c.version_id.is_(None)
VOICE_IS_CURATED = VOICE_IS_EDITED | voice_links.c.starred | voice_links.c.name.is_not(None)


@dataclass(frozen=True)
class StoredVoice:
    """A stored voice. `piece_id` is that of the version that it accompanies."""

    id: int
    line_id: int
    piece_id: int
    version_id: int | None  # None for a part that a user wrote or edited
    parent_id: int | None
    analysis_id: int | None  # None for the automatic analysis
    identity: str
    part: int  # 1-based
    options: Options
    seed: int | None
    marks: tuple[Mark, ...]
    document: str | None  # the hash of the user's copy, if the solo was edited too


@dataclass(frozen=True)
class VoiceLink:
    """The piece, parameter version, parent and analysis that a voice was requested with."""

    piece_id: int
    version_id: int | None
    parent_id: int | None = None
    analysis_id: int | None = None


def find_voice_content(connection: Connection, identity: str) -> int | None:
    return connection.execute(select(lines.c.id).where(lines.c.identity == identity)).scalar()


def save_voice_content(
    connection: Connection, record: dict[str, Any], rows: VoiceContentRows
) -> int:
    """Save voice content and return its id, or the id of identical content already stored."""
    statement = build_insert_or_ignore(connection, lines).returning(lines.c.id)
    content_id: int | None = connection.execute(statement, record).scalar()
    if content_id is None:
        query = select(lines.c.id).where(lines.c.identity == record["identity"])
        return int(connection.execute(query).scalar_one())
    insert_columns(connection, line_notes, {"line_id": content_id, **rows.notes})
    insert_columns(connection, line_beats, {"line_id": content_id, **rows.beats})
    return content_id


def link_voice(connection: Connection, content_id: int, link: VoiceLink) -> int:
    """Return the id of the voice with `content_id` and `link`, creating it if needed."""
    key = {"line_id": content_id, "piece_id": link.piece_id, "version_id": link.version_id}
    query = select(voice_links.c.id).filter_by(**key).order_by(voice_links.c.id).limit(1)
    if connection.execute(query).scalar() is None:
        connection.execute(build_insert_or_ignore(connection, voice_links), key | vars(link))
    return int(connection.execute(query).scalar_one())


def save_metrics(
    connection: Connection, content_id: int, metrics: dict[str, Ratio], *, reference: str = ""
) -> None:
    """Save `metrics`, replacing those of any other reference that has one of the same names."""
    key = {"line_id": content_id, "reference": reference}
    metric = line_metrics.c
    same_content = metric.line_id == content_id
    overlapping = select(metric.reference).where(same_content, metric.measure.in_(metrics))
    replaced = {reference, *connection.scalars(overlapping)} if reference else {reference}
    connection.execute(delete(line_metrics).where(same_content, metric.reference.in_(replaced)))
    rows = [key | {"measure": name, **ratio._asdict()} for name, ratio in metrics.items()]
    connection.execute(build_insert_or_ignore(connection, line_metrics), rows)


def save_intrinsic_metrics(
    connection: Connection, content_id: int, metrics: dict[str, Ratio], algorithm_version: int
) -> None:
    """Save the metrics that need no reference, with their `algorithm_version`."""
    statement = update(lines).filter_by(id=content_id).values(measures_revision=algorithm_version)
    connection.execute(statement)
    save_metrics(connection, content_id, metrics)


def get_voice(connection: Connection, voice_id: int) -> StoredVoice:
    if not (matches := _query_voices(connection, voice_links.c.id == voice_id)):
        raise NotFoundError(f"there is no voice {voice_id}")
    return matches[0]


def list_voice_edits(connection: Connection, voice: StoredVoice) -> list[StoredVoice]:
    return _query_voices(connection, voice_links.c.parent_id == voice.id)


def list_latest_voices(
    connection: Connection, piece_id: int, limit: int | None
) -> list[StoredVoice]:
    return _query_voices(connection, voice_links.c.piece_id == piece_id, limit=limit)


def list_curated_voices(connection: Connection, piece_id: int) -> list[StoredVoice]:
    """Return a version's edited, named and starred voices, and the parents of edits."""
    is_parent = voice_links.c.id.in_(select(voice_links.alias().c.parent_id))
    return _query_voices(
        connection, voice_links.c.piece_id == piece_id, VOICE_IS_CURATED | is_parent
    )


def load_content_record(connection: Connection, voice: StoredVoice) -> dict[str, Any]:
    """Return the columns of a voice's content that `StoredVoice` does not determine."""
    query = select(*lines.c["part", "seed", "engine_revision", "edited_bars", "change"])
    return dict(connection.execute(query.filter_by(id=voice.line_id)).mappings().one())


def relink_voice(connection: Connection, voice: StoredVoice, moved: StoredVoice) -> bool:
    """Give `voice` the piece, analysis and content of `moved`, unless another voice has them."""
    key = {"line_id": moved.line_id, "piece_id": moved.piece_id}
    if connection.scalar(select(voice_links.c.id).filter_by(**key, version_id=voice.version_id)):
        return False
    statement = update(voice_links).filter_by(id=voice.id)
    connection.execute(statement.values(key | {"analysis_id": moved.analysis_id}))
    if moved.line_id != voice.line_id:
        old = line_notes.alias().c
        is_same_note = (old.line_id == voice.line_id) & (old.position == line_notes.c.position)
        explanations = {
            name: select(old[name]).where(is_same_note).scalar_subquery()
            for name in ("cost", "costs", "details")
        }
        connection.execute(update(line_notes).filter_by(line_id=moved.line_id).values(explanations))
        _delete_unused_content(connection, voice)
    return True


def filter_existing_voice_ids(connection: Connection, voice_ids: list[int]) -> list[int]:
    """Return `voice_ids` without the ids of removed voices."""
    return removal.filter_existing_ids(connection, voice_links, voice_ids)


def find_stale_voices(
    connection: Connection, piece_id: int, algorithm_version: int
) -> list[StoredVoice]:
    """Return a piece's voices whose metrics are of another `algorithm_version`."""
    stale = lines.c.measures_revision != algorithm_version
    return _query_voices(connection, voice_links.c.piece_id == piece_id, stale)


def update_voice_labels(connection: Connection, voice_id: int, **labels: object) -> None:
    """Set a voice's `name` or `starred` column."""
    connection.execute(update(voice_links).filter_by(id=voice_id).values(labels))


def delete_voice(connection: Connection, voice_id: int) -> None:
    """Delete a voice and reassign its edits to its parent. Content shared with another stays."""
    voice = get_voice(connection, voice_id)
    edits = update(voice_links).filter_by(parent_id=voice.id)
    connection.execute(edits.values(parent_id=voice.parent_id))
    removal.delete_with_dependents(connection, voice_links, voice_links.c.id == voice.id)
    _delete_unused_content(connection, voice)


def _delete_unused_content(connection: Connection, voice: StoredVoice) -> None:
    if not _query_voices(connection, voice_links.c.line_id == voice.line_id, limit=1):
        removal.delete_with_dependents(connection, lines, lines.c.id == voice.line_id)
        delete_document = delete(sources).filter_by(sha256=voice.document or "")
        connection.execute(delete_document.where(*removal.build_unreferenced_conditions(sources)))


def get_voice_piece(connection: Connection, voice: StoredVoice) -> Piece:
    """Return the voice's piece, with the user's edited document if the voice has one."""
    piece = get_piece(connection, voice.piece_id)
    return piece._replace(document=voice.document or piece.document)


def load_voice_notes(connection: Connection, voice: StoredVoice, *, by_hand: bool = False) -> Notes:
    """Load a voice's notes; with `by_hand`, only those that a user wrote."""
    note = line_notes.c
    query = select(note.onset, note.duration, note.midi, note.tpc).filter_by(line_id=voice.line_id)
    if by_hand:
        query = query.where(note.by_hand)
    rows = [tuple(row) for row in connection.execute(query.order_by(note.position))]
    onset, duration, midi, tpc = np.array(rows).reshape(-1, 4).T
    return Notes.from_arrays(quarters_to_ticks(onset), quarters_to_ticks(duration), midi, tpc)


def get_voice_analysis(connection: Connection, voice: StoredVoice) -> analyses.StoredAnalysis:
    if voice.analysis_id:
        return analyses.get_analysis(connection, voice.analysis_id)
    return analyses.find_analysis(connection, voice.piece_id, None)


def load_voice_harmonies(connection: Connection, voice: StoredVoice) -> Harmonies:
    stored = get_voice_analysis(connection, voice)
    return analyses.load_completed_analysis(connection, stored).harmonies


def load_metrics(connection: Connection, voice: StoredVoice) -> dict[str, Ratio]:
    """Load the metrics that need no reference."""
    query = select(line_metrics).filter_by(line_id=voice.line_id, reference="")
    rows = connection.execute(query.order_by(line_metrics.c.measure))
    return {row.measure: Ratio(row.hits, row.total) for row in rows}


def _query_voices(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[StoredVoice]:
    """Return the voices that match `conditions`, newest first."""
    columns = (
        (voice_links if name in voice_links.c else lines).c[name]
        for name in StoredVoice.__annotations__
    )
    query = select(*columns).select_from(voice_links.join(lines)).where(*conditions)
    rows = connection.execute(query.order_by(voice_links.c.id.desc()).limit(limit))
    return [msgspec.convert(row, StoredVoice, from_attributes=True) for row in rows]
