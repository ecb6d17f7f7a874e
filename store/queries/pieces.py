"""Saving, finding and loading pieces and corpora."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, RowMapping, func, select

from analysis.errors import NotFoundError, UserError
from analysis.io.load import SCORE_SUFFIXES
from store.names import normalize_unicode
from store.queries.removal import filter_existing_ids
from store.tables.pieces import pieces

# "onsets": one slice for each note onset. "paper": the paper's selection of states.
Slicing = Literal["onsets", "paper"]
PIECE_IS_CURRENT = pieces.c.version_of.is_(None)
PIECE_ID = func.coalesce(pieces.c.version_of, pieces.c.id)


class Piece(NamedTuple):
    id: int
    corpus: str
    name: str
    title: str
    work: str
    movement: int | None
    bwv: str | None
    parts: int
    licence: str
    source: str
    document: str

    @property
    def label(self) -> str:
        return f"{self.corpus}/{self.name}"

    @property
    def stem(self) -> str:
        return get_piece_stem(self.name)


def get_piece_stem(name: str) -> str:
    """Return a piece's `name` without the directories and extension that disambiguate it."""
    path = PurePosixPath(name)
    return path.stem if path.suffix.lower() in SCORE_SUFFIXES else path.name


def is_version_of(piece_id: int) -> ColumnElement[bool]:
    return (pieces.c.id == piece_id) | (pieces.c.version_of == piece_id)


def get_current_piece_id(connection: Connection, record_id: int) -> int:
    """Return the id of the piece that has `record_id` as its current or an earlier version."""
    if not (piece_id := connection.scalar(select(PIECE_ID).where(pieces.c.id == record_id))):
        raise NotFoundError(f"there is no piece {record_id}")
    return int(piece_id)


def lock_piece_version(connection: Connection, piece: Piece) -> int:
    """Block the removal or replacement of `piece`, which an earlier transaction loaded.

    Return the id that its version has now.
    """
    lock = (
        select(PIECE_ID).where(pieces.c.id == piece.id).with_for_update(read=True, key_share=True)
    )
    has_document = pieces.c.document == piece.document  # false for a voice's edited document
    query = select(pieces.c.id).where(has_document | (pieces.c.source == piece.source))
    query = query.order_by(has_document.desc(), pieces.c.id)
    piece_id = connection.scalar(lock)
    if not (record_id := piece_id and connection.scalar(query.where(is_version_of(piece_id)))):
        raise NotFoundError(f"{piece.label} was removed while this was running")
    return int(record_id)


def require_current_version(connection: Connection, record_id: int) -> None:
    if (piece_id := get_current_piece_id(connection, record_id)) != record_id:
        label = get_piece(connection, piece_id).label
        raise UserError(
            f"piece {record_id} is an earlier version of {label}: give the piece (id {piece_id})"
        )


def get_piece(connection: Connection, piece_id: int) -> Piece:
    matches = _query_pieces(connection, pieces.c.id == piece_id)
    if not matches:
        raise NotFoundError(f"there is no piece {piece_id}")
    return matches[0]


def get_pieces(connection: Connection, piece_ids: Sequence[int]) -> list[Piece]:
    """Return the pieces in the order of `piece_ids`."""
    in_id_range = pieces.c.id.between(min(piece_ids), max(piece_ids))
    by_id = {piece.id: piece for piece in _query_pieces(connection, in_id_range)}
    return [by_id.get(piece_id) or get_piece(connection, piece_id) for piece_id in piece_ids]


def filter_existing_piece_ids(connection: Connection, piece_ids: Sequence[int]) -> list[int]:
    """Return `piece_ids` without the ids of removed pieces."""
    return filter_existing_ids(connection, pieces, piece_ids)


def list_corpus_pieces(connection: Connection, corpus: str) -> list[Piece]:
    """Return the current pieces of `corpus`, sorted independently of the database."""
    in_corpus = pieces.c.corpus == normalize_unicode(corpus)
    if not (matches := _query_pieces(connection, PIECE_IS_CURRENT, in_corpus)):
        stored = ", ".join(row["corpus"] for row in load_corpus_totals(connection)) or "none yet"
        raise NotFoundError(
            f"no corpus {corpus!r} (stored: {stored}); use `import` or `corpus add`"
        )
    return matches


def find_pieces_by_length(
    connection: Connection, bar_count: int, part_counts: range
) -> list[Piece]:
    """Return the matching pieces, including earlier versions, whose voices remain accessible."""
    return _query_pieces(connection, pieces.c.bars == bar_count, pieces.c.parts.in_(part_counts))


def find_pieces_by_reference(connection: Connection, reference: str) -> list[Piece]:
    """Return the current pieces that match a name or `corpus/name`, else the piece with that id.

    The directories of a name such as `suite1/Prelude` may be omitted. `PIECE@N` is version N.
    """
    reference = normalize_unicode(reference)
    name_filter = pieces.c.name.contains(reference.rpartition("/")[2], autoescape=True)
    candidates = _query_pieces(connection, PIECE_IS_CURRENT, name_filter)
    matches = [piece for piece in candidates if piece.label == reference] or [
        piece
        for piece in candidates
        if reference in (piece.stem, f"{piece.corpus}/{piece.stem}")
        or piece.label.endswith(f"/{reference}")
    ]
    if not matches and re.fullmatch("[0-9]{1,9}", reference):
        return _query_pieces(connection, pieces.c.id == int(reference))
    if not matches and (versioned := re.fullmatch("([^@]+)@([0-9]{1,9})", reference)):
        piece_ids = [piece.id for piece in find_pieces_by_reference(connection, versioned[1])]
        has_number = pieces.c.version_number == int(versioned[2])
        return _query_pieces(connection, PIECE_ID.in_(piece_ids), has_number)
    return matches


def find_piece(connection: Connection, reference: str) -> Piece | None:
    """Resolve `reference` for read-only use; raise if the matches have different documents."""
    matches = find_pieces_by_reference(connection, reference)
    if len({piece.document for piece in matches}) > 1:
        raise build_ambiguous_piece_error(matches)
    return matches[0] if matches else None


def build_ambiguous_piece_error(matches: Sequence[Piece]) -> UserError:
    choices = ", ".join(f"{piece.label} (id {piece.id})" for piece in matches)
    return UserError(f"several pieces have this name; give one of {choices}")


def load_corpus_totals(connection: Connection) -> Sequence[RowMapping]:
    totals = func.count().label("pieces"), func.sum(pieces.c.bars).label("bars")
    query = select(pieces.c.corpus, *totals, func.min(pieces.c.slicing).label("slicing"))
    query = query.where(PIECE_IS_CURRENT).group_by(pieces.c.corpus).order_by(pieces.c.corpus)
    return connection.execute(query).mappings().all()


def get_corpus_slicing(connection: Connection, corpus: str) -> Slicing | None:
    """Return the slicing mode of `corpus`, or None if the corpus does not exist."""
    query = select(pieces.c.slicing).filter_by(corpus=corpus).where(PIECE_IS_CURRENT)
    slicing: Slicing | None = connection.scalar(query.limit(1))
    return slicing


def list_piece_paths(connection: Connection, corpus: str) -> Sequence[tuple[int, str, str]]:
    """Return the id, name and file path of each current piece in `corpus`."""
    query = select(pieces.c.id, pieces.c.name, pieces.c.path).filter_by(corpus=corpus)
    rows = connection.execute(query.where(PIECE_IS_CURRENT))
    return [(row.id, row.name, row.path) for row in rows]


def uses_paper_slicing(connection: Connection, piece_id: int) -> bool:
    return bool(connection.scalar(select(pieces.c.slicing).filter_by(id=piece_id)) == "paper")


def load_piece_edits(connection: Connection, piece_id: int) -> dict[str, str]:
    """Return the fields that the user has set, by name."""
    return connection.scalar(select(pieces.c.edits).filter_by(id=piece_id)) or {}


def _query_pieces(connection: Connection, *conditions: ColumnElement[bool]) -> list[Piece]:
    query = select(*(pieces.c[field] for field in Piece._fields)).where(*conditions)
    matches = [Piece(*row) for row in connection.execute(query)]
    return sorted(matches, key=lambda piece: (piece.name, piece.document, piece.id))
