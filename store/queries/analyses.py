"""A piece's analyses: the automatic one, updated in place, and each analyst's latest."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    Text,
    cast,
    delete,
    func,
    insert,
    select,
    update,
)

from analysis.errors import NotFoundError, UserError
from analysis.harmony.annotations.completion import complete_analysis
from analysis.harmony.tables import Analysis
from store.bulk import insert_columns
from store.locks import acquire_lock
from store.names import normalize_unicode
from store.queries.analysis_rows import ANALYSIS_ROW_TABLES, AnalysisRows, load_analysis_rows
from store.queries.columns import Columns, convert_to_utc
from store.queries.pieces import PIECE_IS_CURRENT, is_version_of
from store.tables.analyses import AUTOMATIC_ANALYST, analyses
from store.tables.pieces import pieces
from store.tables.voices import line_metrics, voice_links

_INSERT_ANALYSIS = insert(analyses).returning(analyses.c.id)
_SELECT_LABEL_STATES = select(analyses, pieces.c.document).where(
    analyses.c.piece_id == pieces.c.id, analyses.c.source.is_not(None)
)


class LabelLayer(NamedTuple):
    """The hashes of a label file and of the document whose bar numbers it uses."""

    source: str
    document: str


class LabelState(NamedTuple):
    id: int
    analyst: str
    attached_at: datetime
    current: bool
    layers: tuple[LabelLayer, ...]


class StoredAnalysis(NamedTuple):
    id: int
    piece_id: int
    analyst: str  # or `AUTOMATIC_ANALYST`
    revision: int
    source: str | None
    home_key: str | None
    problem: str | None
    layers: str | None  # as JSON text, so that the tuple is hashable

    @property
    def identity(self) -> str:
        """A cache key that is equal for equal analyses of one document."""
        return " ".join(filter(None, [self.source, self.layers, str(self.revision)]))


class AnalysisSummary(NamedTuple):
    piece_id: int
    corpus: str
    piece: str
    analyst: str | None
    home_key: str | None
    chords: int
    cadences: int
    phrases: int
    problem: str | None


def save_analysis(
    connection: Connection,
    rows: AnalysisRows | None,
    record: Columns,
    *,
    overwrite_id: int | None = None,
) -> int:
    """Insert `record` into `analyses`, or overwrite the row `overwrite_id`; return the id."""
    record = record | {"home_key": rows and rows.home_key}
    if overwrite_id is None:
        result = connection.execute(_INSERT_ANALYSIS, {"current": True} | record)
        analysis_id: int = result.scalar_one()
    else:
        analysis_id = overwrite_id
        values = {"problem": None} | record
        connection.execute(update(analyses).filter_by(id=analysis_id).values(values))
        for table in ANALYSIS_ROW_TABLES:
            connection.execute(delete(table).filter_by(analysis_id=analysis_id))
    for table, columns in rows.tables.items() if rows else ():
        insert_columns(connection, table, {"analysis_id": analysis_id, **columns})
    return analysis_id


def retire_analysis(connection: Connection, analysis: StoredAnalysis) -> None:
    """Mark `analysis` as not current and delete its metrics. Its rows stay, as voices use them."""
    connection.execute(update(analyses).filter_by(id=analysis.id).values(current=None))
    if not analysis.source:  # nothing is measured against a version's reading
        return
    content_ids = select(voice_links.c.line_id).filter_by(piece_id=analysis.piece_id)
    delete_metrics = delete(line_metrics).filter_by(reference=analysis.source)
    connection.execute(delete_metrics.where(line_metrics.c.line_id.in_(content_ids)))


def load_label_layers(connection: Connection, analysis_id: int) -> tuple[LabelLayer, ...]:
    """Return the label files of an analyst's analysis, oldest first."""
    query = _SELECT_LABEL_STATES.where(analyses.c.id == analysis_id)
    return _parse_layers(connection.execute(query).one())


def list_label_states(connection: Connection, piece_id: int) -> list[LabelState]:
    """Return each distinct state that an analyst's labels of the piece have had, oldest first."""
    states: dict[object, LabelState] = {}
    query = _SELECT_LABEL_STATES.where(is_version_of(piece_id)).order_by(analyses.c.id)
    for row in connection.execute(query):
        layers, attached_at = _parse_layers(row), convert_to_utc(row.created_at)
        state = LabelState(row.id, row.analyst, attached_at, False, layers)
        state = states.setdefault((row.analyst, layers), state)
        if row.current and row.piece_id == piece_id:
            states[row.analyst, layers] = state._replace(current=True)
    return list(states.values())


def _parse_layers(row: Any) -> tuple[LabelLayer, ...]:
    return tuple(map(LabelLayer._make, row.layers or [(row.source, row.document)]))


def save_piece_rows(
    connection: Connection, piece_id: int, tables: dict[Table, Columns], *, replace: bool
) -> None:
    """Save the rows that depend on the automatic analysis, such as notes and slices."""
    for table, columns in tables.items():
        if replace:
            connection.execute(delete(table).filter_by(piece_id=piece_id))
        if columns:
            insert_columns(connection, table, {"piece_id": piece_id, **columns})


def lock_analyses(connection: Connection, piece_id: int) -> dict[str, StoredAnalysis]:
    """Lock a piece's analyses until the transaction ends, and return the current ones."""
    acquire_lock(connection, f"analyses of {piece_id}")
    return load_current_analyses(connection, piece_id)


def load_current_analyses(connection: Connection, piece_id: int) -> dict[str, StoredAnalysis]:
    """Return a piece's current analyses by analyst, the automatic one first."""
    rows = _query_analyses(connection, analyses.c.piece_id == piece_id, analyses.c.current)
    return {row.analyst: row for row in sorted(rows, key=lambda row: row.analyst)}


def find_analysis(connection: Connection, piece_id: int, analyst: str | None) -> StoredAnalysis:
    """Return the current analysis by `analyst`, or the automatic one if `analyst` is None."""
    by_analyst = load_current_analyses(connection, piece_id)
    if (analyst := normalize_unicode(analyst or AUTOMATIC_ANALYST)) not in by_analyst:
        names = ", ".join(filter(None, by_analyst)) or "none; use `analysis attach`"
        raise NotFoundError(f"it has no analysis by {analyst!r} (attached: {names})")
    return by_analyst[analyst]


def get_analysis(connection: Connection, analysis_id: int) -> StoredAnalysis:
    """Return an analysis by id, even a superseded one, which a voice may still use."""
    (analysis,) = _query_analyses(connection, analyses.c.id == analysis_id)
    return analysis


def load_analysis(connection: Connection, stored: StoredAnalysis) -> Analysis:
    if stored.problem:
        raise UserError(stored.problem)
    return load_analysis_rows(connection, stored.id)


def load_completed_analysis(connection: Connection, stored: StoredAnalysis) -> Analysis:
    """Load an analysis for generation, filling an analyst's gaps from the automatic analysis."""
    analysis = load_analysis(connection, stored)
    if stored.analyst == AUTOMATIC_ANALYST:
        return analysis
    automatic = find_analysis(connection, stored.piece_id, None)
    return complete_analysis(analysis, load_analysis(connection, automatic))


def list_analysis_summaries(
    connection: Connection, piece_ids: Collection[int] | None
) -> list[AnalysisSummary]:
    """List the analyses of `piece_ids` or, if None, the analysts' ones of all current pieces."""
    counts = (
        select(func.count()).where(table.c.analysis_id == analyses.c.id).scalar_subquery()
        for table in ANALYSIS_ROW_TABLES
    )
    analyst = func.nullif(analyses.c.analyst, AUTOMATIC_ANALYST)
    name_columns = *pieces.c["id", "corpus", "name"], analyst
    query = select(*name_columns, analyses.c.home_key, *counts, analyses.c.problem)
    query = query.where(analyses.c.piece_id == pieces.c.id, analyses.c.current)
    if piece_ids is None:
        query = query.where(analyses.c.analyst != AUTOMATIC_ANALYST, PIECE_IS_CURRENT)
    else:
        query = query.where(pieces.c.id.in_(piece_ids))
    summaries = map(AnalysisSummary._make, connection.execute(query))
    return sorted(summaries, key=lambda row: (row.corpus, row.piece, row.analyst or ""))


def _query_analyses(
    connection: Connection, *conditions: ColumnElement[bool]
) -> list[StoredAnalysis]:
    columns = analyses.c[StoredAnalysis._fields[:-1]]
    query = select(*columns, cast(analyses.c.layers, Text)).where(*conditions)
    return [StoredAnalysis._make(row) for row in connection.execute(query)]
