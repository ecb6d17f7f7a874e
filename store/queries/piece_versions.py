"""The versions of a piece. See `store.tables.pieces` for how they are stored."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, bindparam, delete, func, insert, select, update

from store.queries import removal
from store.queries.columns import convert_to_utc
from store.queries.pieces import PIECE_IS_CURRENT, get_current_piece_id, is_version_of
from store.tables.implied_voices import moved_notes
from store.tables.pieces import pieces
from store.tables.voices import voice_links

# The columns that belong to the piece. All others describe one version.
PIECE_COLUMNS = frozenset(
    {"id", "version_of", "corpus", "name", "slicing", "edits", "imported_corpus", "imported_labels"}
)


class PieceVersion(NamedTuple):
    id: int
    version_of: int | None
    version_number: int
    corpus: str
    name: str
    title: str
    slicing: str
    file_stem: str
    tune: int
    source: str
    document: str
    path: str
    upbeat: int | None
    imported_corpus: str
    read_by: int
    edits: dict[str, str] | None

    @property
    def piece_id(self) -> int:
        return self.version_of or self.id


@dataclass(frozen=True)
class VersionSummary:
    version: int
    id: int  # the piece's id for the current version
    current: bool
    imported_at: datetime
    file: str
    bars: int
    voices: int
    moves: int  # on an earlier version: those whose note is not in the current one

    def __post_init__(self) -> None:
        object.__setattr__(self, "imported_at", convert_to_utc(self.imported_at))


# These statements run for every imported file, so they are built once.
_SELECT_VERSIONS = select(*pieces.c[PieceVersion._fields]).order_by(pieces.c.id)
_SELECT_CANDIDATES = _SELECT_VERSIONS.where(
    PIECE_IS_CURRENT,
    (pieces.c.corpus == bindparam("corpus")) | (pieces.c.imported_corpus == bindparam("corpus")),
    (pieces.c.file_stem == bindparam("stem"))
    | (pieces.c.name == bindparam("stem"))
    | pieces.c.path.in_(bindparam("paths", expanding=True)),
)
_INSERT_VERSION = insert(pieces).returning(*pieces.c[PieceVersion._fields])


def load_candidate_versions(
    connection: Connection, corpus: str, stem: str, paths: Collection[str]
) -> list[PieceVersion]:
    """Return all versions of the pieces with this file stem or name, or one of `paths`."""
    parameters = {"corpus": corpus, "stem": stem, "paths": list(paths)}
    current = [PieceVersion(*row) for row in connection.execute(_SELECT_CANDIDATES, parameters)]
    if not current:
        return []
    piece_ids = {piece.id for piece in current}
    query = _SELECT_VERSIONS.where(pieces.c.version_of.between(min(piece_ids), max(piece_ids)))
    earlier = map(PieceVersion._make, connection.execute(query))
    return current + [version for version in earlier if version.version_of in piece_ids]


def load_piece_versions(connection: Connection, piece_id: int) -> list[PieceVersion]:
    """Return a piece's versions: the current one, then the others from the last replaced."""
    rows = connection.execute(_SELECT_VERSIONS.where(is_version_of(piece_id)))
    return sorted(map(PieceVersion._make, rows), key=lambda v: (v.id != piece_id, -v.id))


def list_version_summaries(connection: Connection, piece_id: int) -> list[VersionSummary]:
    def count_rows(table: Table) -> Any:
        return select(func.count()).where(table.c.piece_id == pieces.c.id).scalar_subquery()

    query = select(
        *(pieces.c.version_number, pieces.c.id, PIECE_IS_CURRENT),
        *pieces.c["created_at", "path", "bars"],
        *map(count_rows, (voice_links, moved_notes)),
    ).where(is_version_of(get_current_piece_id(connection, piece_id)))
    return [VersionSummary(*row) for row in connection.execute(query.order_by("version_number"))]


def insert_version(
    connection: Connection, row: dict[str, Any], piece_id: int | None = None
) -> PieceVersion:
    """Insert `row` as a new piece or, with `piece_id`, as an earlier version of that piece."""
    if piece_id:
        piece = _lock_record(connection, piece_id)
        row = _inherit_piece_columns(row, piece) | {"version_of": piece_id}
        row["version_number"] = _compute_next_number(connection, piece_id)
    return PieceVersion(*connection.execute(_INSERT_VERSION, row).one())


def replace_version(connection: Connection, piece_id: int, row: dict[str, Any]) -> None:
    """Archive the piece's current version and make `row`, which has no dependents yet, current."""
    piece = _archive_current_version(connection, piece_id)
    row = _inherit_piece_columns(row, piece) | {"created_at": func.current_timestamp()}
    row["version_number"] = _compute_next_number(connection, piece_id)
    update_version(connection, piece_id, row)


def restore_version(connection: Connection, version: PieceVersion) -> None:
    """Archive the piece's current version and make the earlier `version` current again."""
    piece = _archive_current_version(connection, version.piece_id)
    row = _lock_record(connection, version.id)
    _move_dependents(connection, version.id, version.piece_id)
    connection.execute(delete(pieces).filter_by(id=version.id))
    update_version(connection, version.piece_id, _inherit_piece_columns(row, piece))


def update_version(connection: Connection, record_id: int, values: dict[str, Any]) -> None:
    connection.execute(update(pieces).filter_by(id=record_id).values(values))


def get_imported_labels(connection: Connection, piece_id: int) -> str | None:
    source: str | None = connection.scalar(select(pieces.c.imported_labels).filter_by(id=piece_id))
    return source


def list_file_locations(connection: Connection, corpus: str) -> Sequence[tuple[str, str, str, str]]:
    """Return the path, file stem, name and source of the pieces imported into `corpus`."""
    in_corpus = (pieces.c.corpus == corpus) | (pieces.c.imported_corpus == corpus)
    query = select(*pieces.c["path", "file_stem", "name", "source"])
    return [tuple(row) for row in connection.execute(query.where(in_corpus, PIECE_IS_CURRENT))]


def _lock_record(connection: Connection, record_id: int) -> dict[str, Any]:
    query = select(pieces).filter_by(id=record_id).with_for_update()
    return dict(connection.execute(query).mappings().one())


def _archive_current_version(connection: Connection, piece_id: int) -> dict[str, Any]:
    """Copy the piece's row, move its dependents to the copy, and return the row."""
    piece = _lock_record(connection, piece_id)
    row = {name: value for name, value in piece.items() if name != "id"} | {"version_of": piece_id}
    _move_dependents(connection, piece_id, connection.execute(_INSERT_VERSION, row).one().id)
    return piece


def _move_dependents(connection: Connection, from_id: int, to_id: int) -> None:
    for column, _ in removal.list_foreign_keys(pieces):
        if column.table is not pieces:
            statement = update(column.table).where(column == from_id)
            connection.execute(statement.values({column: to_id}))


def _inherit_piece_columns(row: dict[str, Any], piece: dict[str, Any]) -> dict[str, Any]:
    row = row | {name: piece[name] for name in PIECE_COLUMNS}
    del row["id"]
    edits = {name: value for name, value in (piece["edits"] or {}).items() if name != "name"}
    return row | {"licence": row["licence"] or piece["licence"]} | edits


def _compute_next_number(connection: Connection, piece_id: int) -> int:
    query = select(func.max(pieces.c.version_number)).where(is_version_of(piece_id))
    return int(connection.execute(query).scalar_one()) + 1
