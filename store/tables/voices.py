"""Second voices. Times are in quarter notes.

*Voice content* (the tables `lines` and `line_*`) is the notes that one request generates, stored
once. A *voice* links content to the piece and parameter version it was requested with, so that
equal content under two names shares its notes.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from store.tables.base import define_created_at_column, metadata

lines = Table(
    "lines",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("identity", Text, nullable=False, unique=True),
    Column("part", Integer, nullable=False),
    Column("options", JSON, nullable=False),
    Column("seed", BigInteger),
    Column("engine_revision", Integer),  # NULL for a part that a user wrote or edited
    Column("edited_bars", Text),
    Column("marks", JSON),
    Column("change", Text),  # a description of the edit from its parent
    Column("document", ForeignKey("sources.sha256")),  # set if the user edited the solo too
    Column("measures_revision", Integer, nullable=False, server_default="0"),
)

line_notes = Table(
    "line_notes",
    metadata,
    Column("line_id", ForeignKey("lines.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("bar", Text, nullable=False),
    Column("beat", Double, nullable=False),
    Column("onset", Double, nullable=False),
    Column("duration", Double, nullable=False),
    Column("midi", Integer, nullable=False),
    Column("tpc", Integer, nullable=False),
    Column("name", Text, nullable=False),
    Column("anchor", Text),
    Column("cost", Double),
    Column("costs", JSON, nullable=False),
    Column("details", JSON, nullable=False),
    Column("by_hand", Boolean, nullable=False, server_default=false()),
    sqlite_with_rowid=False,
)

line_beats = Table(
    "line_beats",
    metadata,
    Column("line_id", ForeignKey("lines.id"), primary_key=True),
    Column("onset", Double, primary_key=True),
    Column("bar", Text, nullable=False),
    Column("beat", Double, nullable=False),
    sqlite_with_rowid=False,
)

line_metrics = Table(
    "line_metrics",
    metadata,
    Column("line_id", ForeignKey("lines.id"), primary_key=True),
    Column("measure", Text, primary_key=True),
    # SHA-256 of the labels or arrangement; empty for metrics that need no reference.
    Column("reference", Text, primary_key=True),
    Column("hits", Integer, nullable=False),
    Column("total", Integer, nullable=False),
    sqlite_with_rowid=False,
)

voice_links = Table(
    "voice_links",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("line_id", ForeignKey("lines.id"), nullable=False),
    Column("piece_id", ForeignKey("piece_records.id"), nullable=False, index=True),
    Column("version_id", ForeignKey("versions.id"), index=True),
    Column("parent_id", ForeignKey("voice_links.id")),
    define_created_at_column(),
    Column("analysis_id", ForeignKey("analysis_records.id")),  # NULL for the automatic analysis
    Column("name", Text),
    Column("starred", Boolean, nullable=False, server_default=false()),
    UniqueConstraint("line_id", "piece_id", "version_id"),
    sqlite_autoincrement=True,
)
