"""Parameter versions and their fitted components. All rows are immutable."""

from sqlalchemy import JSON, Column, ForeignKey, Integer, Table, Text, UniqueConstraint

from store.tables.base import define_created_at_column, metadata

components = Table(
    "components",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    define_created_at_column(),
    Column("provenance", JSON, nullable=False),
    Column("report", JSON, nullable=False),
    # Last, so that SQLite can read the other columns without scanning megabytes of data.
    Column("data", JSON, nullable=False),
)

versions = Table(
    "versions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("engine", Text, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("digest", Text, nullable=False),
    Column("parent_id", ForeignKey("versions.id")),
    Column("description", Text, nullable=False),
    define_created_at_column(),
    UniqueConstraint("name", "number"),
)

version_components = Table(
    "version_components",
    metadata,
    Column("version_id", ForeignKey("versions.id"), primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("component", ForeignKey("components.digest"), nullable=False),
)
