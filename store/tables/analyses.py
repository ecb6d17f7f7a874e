"""Analyses of pieces, automatic or by analysts. Times are in quarter notes."""

from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from store.tables.base import define_created_at_column, metadata

AUTOMATIC_ANALYST = ""  # `analyst` of the automatic analysis; the views show NULL

analyses = Table(
    "analysis_records",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("piece_id", ForeignKey("piece_records.id"), nullable=False),
    Column("analyst", Text, nullable=False),
    # NULL once superseded or removed, so that the unique constraint covers only current rows.
    Column("current", Boolean),
    Column("revision", Integer, nullable=False),
    Column("source", ForeignKey("sources.sha256")),  # an analyst's label file
    Column("solo", Boolean),
    Column("home_key", Text),
    Column("problem", Text),  # why the analysis failed and has no rows
    define_created_at_column(),
    # [source, document] pairs, oldest first; NULL for `source` alone, on the piece's document.
    Column("layers", JSON(none_as_null=True)),
    UniqueConstraint("piece_id", "analyst", "current"),
    sqlite_autoincrement=True,
)


def _define_event_table(name: str, *columns: Column[Any]) -> Table:
    return Table(
        name,
        metadata,
        Column("analysis_id", ForeignKey("analysis_records.id"), primary_key=True),
        Column("onset", Double, primary_key=True),
        Column("bar", Text, nullable=False),
        Column("beat", Double, nullable=False),
        Column("position", Integer, nullable=False),
        Column("section", Integer, nullable=False),
        *columns,
        sqlite_with_rowid=False,
    )


def _define_text_columns(*names: str) -> list[Column[str]]:
    return [Column(name, Text, nullable=False) for name in names]


analysis_chords = _define_event_table(
    "analysis_chords",
    Column("duration", Double, nullable=False),
    *_define_text_columns("key", "mode", "key_numeral", "chord", "quality", "numeral", "roman"),
    Column("inversion", Integer, nullable=False),
    *_define_text_columns("root", "bass", "tones"),
    Column("pedal", Text),
    Column("confidence", Double),
    Column("label", Text),
)

analysis_cadences = _define_event_table(
    "analysis_cadences",
    *_define_text_columns("kind", "key", "mode", "key_numeral"),
    Column("from_roman", Text),
    *_define_text_columns("to_roman"),
)

analysis_phrases = _define_event_table(
    "analysis_phrases",
    Column("duration", Double, nullable=False),
    Column("cadence", Text),
)
