"""Editing, renaming and removing pieces and corpora."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select, update

from analysis.errors import UserError
from store.locks import acquire_lock
from store.queries import removal
from store.queries.library import VoiceSummary, list_curated_voice_summaries
from store.queries.piece_names import is_piece_name_taken
from store.queries.pieces import (
    PIECE_IS_CURRENT,
    get_corpus_slicing,
    get_current_piece_id,
    get_piece,
    is_version_of,
    require_current_version,
)
from store.queries.voices import VOICE_IS_EDITED
from store.tables.analyses import analyses
from store.tables.implied_voices import moved_notes
from store.tables.jobs import JOB_IS_UNFINISHED, jobs
from store.tables.pieces import pieces, sources
from store.tables.voices import lines, voice_links


@dataclass(frozen=True)
class RemovalCounts:
    """The removed objects, besides the pieces' notes, figures and estimated analyses."""

    pieces: int
    superseded_copies: int  # earlier versions
    voices: int
    edited_voices: int  # a subset of `voices`
    expert_analyses: int
    moves: int
    curated_voices: list[VoiceSummary]  # those that are edited, named or starred
    labelled_pieces: dict[str, list[str]]  # piece names by analyst


def edit_piece(connection: Connection, piece_id: int, changes: Mapping[str, str]) -> None:
    """Set any of `name`, `title`, `composer` and `licence`, for every version of a piece."""
    piece_id = get_current_piece_id(connection, piece_id)
    piece, values = get_piece(connection, piece_id), dict(changes)
    edits = connection.scalar(select(pieces.c.edits).filter_by(id=piece_id).with_for_update())
    if (name := changes.get("name", piece.name)) != piece.name:
        acquire_lock(connection, f"name {piece.corpus}/{name}")
        if is_piece_name_taken(connection, piece.corpus, name, exclude_id=piece_id):
            raise UserError(f"{piece.corpus} already has a piece named {name!r}")
        if piece.title == piece.stem:  # the title was derived from the name
            values.setdefault("title", name)
    new_values = values | {"edits": (edits or {}) | values}
    connection.execute(update(pieces).where(is_version_of(piece_id)).values(new_values))


def rename_corpus(connection: Connection, corpus: str, new_name: str) -> None:
    acquire_lock(connection, f"corpus {new_name}")
    if new_name != corpus and get_corpus_slicing(connection, new_name):
        raise UserError(f"there is already a corpus named {new_name!r}")
    _require_corpus_unused(connection, corpus)
    connection.execute(update(pieces).filter_by(corpus=corpus).values(corpus=new_name))


def remove_corpus(connection: Connection, corpus: str, *, dry_run: bool) -> RemovalCounts:
    _require_corpus_unused(connection, corpus)
    return _remove_matching_pieces(connection, pieces.c.corpus == corpus, dry_run)


def remove_pieces(
    connection: Connection, piece_ids: Sequence[int], *, dry_run: bool
) -> RemovalCounts:
    """Remove pieces with all their versions."""
    if not dry_run:  # lock exclusively first, or two removals could deadlock
        connection.execute(select(pieces.c.id).where(pieces.c.id.in_(piece_ids)).with_for_update())
    for piece_id in piece_ids:
        require_current_version(connection, piece_id)
    is_selected = pieces.c.id.in_(piece_ids) | pieces.c.version_of.in_(piece_ids)
    record_ids = connection.scalars(select(pieces.c.id).where(is_selected)).all()
    return _remove_matching_pieces(connection, pieces.c.id.in_(record_ids), dry_run)


def _require_corpus_unused(connection: Connection, corpus: str) -> None:
    """Raise if an unfinished job uses `corpus`: the job would fail or recreate the corpus."""
    uses_corpus = jobs.c.payload["corpus"].as_string() == corpus
    query = select(jobs.c.run_id).where(JOB_IS_UNFINISHED, uses_corpus)
    if run_id := connection.scalar(query.limit(1)):
        remedy = f"first `jobs wait {run_id}` or `jobs cancel {run_id}`"
        raise UserError(f"run {run_id} has yet to use {corpus}: {remedy}")


def _remove_matching_pieces(
    connection: Connection, piece_filter: ColumnElement[bool], dry_run: bool
) -> RemovalCounts:
    def count_rows(*conditions: ColumnElement[bool]) -> int:
        return connection.scalar(select(func.count()).where(piece_filter, *conditions)) or 0

    voice_join = voice_links.c.piece_id == pieces.c.id
    label_query = select(analyses.c.analyst, pieces.c.name).where(
        piece_filter, PIECE_IS_CURRENT, analyses.c.piece_id == pieces.c.id
    )
    label_query = label_query.where(analyses.c.current, analyses.c.source.is_not(None))
    labelled_pieces: dict[str, list[str]] = {}
    for analyst, name in sorted(map(tuple, connection.execute(label_query))):
        labelled_pieces.setdefault(analyst, []).append(name)
    counts = RemovalCounts(
        pieces=count_rows(PIECE_IS_CURRENT),
        superseded_copies=count_rows(~PIECE_IS_CURRENT),
        voices=count_rows(voice_join),
        edited_voices=count_rows(voice_join, VOICE_IS_EDITED),
        expert_analyses=sum(map(len, labelled_pieces.values())),
        moves=count_rows(moved_notes.c.piece_id == pieces.c.id),
        curated_voices=list_curated_voice_summaries(connection, piece_filter),
        labelled_pieces=labelled_pieces,
    )
    if not dry_run:
        if connection.dialect.name == "sqlite":  # or the files would remain in free pages
            connection.exec_driver_sql("PRAGMA secure_delete = ON")
        source_hashes = removal.load_referenced_keys(connection, sources)
        removal.delete_with_dependents(connection, pieces, piece_filter)
        removal.delete_with_dependents(
            connection, lines, lines.c.id.not_in(select(voice_links.c.line_id))
        )
        source_hashes -= removal.load_referenced_keys(connection, sources)
        delete_unused_sources(connection, source_hashes)
    return counts


def delete_unused_sources(connection: Connection, source_hashes: set[str]) -> None:
    """Delete sources that no row or unfinished job refers to."""
    job_sources = select(jobs.c.payload["source"].as_string()).where(JOB_IS_UNFINISHED)
    source_hashes -= set(connection.scalars(job_sources))
    if source_hashes:
        statement = delete(sources).where(
            sources.c.sha256 == bindparam("file"), *removal.build_unreferenced_conditions(sources)
        )
        connection.execute(statement, [{"file": source_hash} for source_hash in source_hashes])
