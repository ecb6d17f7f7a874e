"""Slices with the transition into each, and their surprisal under a next-chord model."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, Table, Text

from store.tables.base import metadata

piece_slices = Table(
    "piece_slices",
    metadata,
    Column("piece_id", ForeignKey("piece_records.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("bar", Text, nullable=False),
    Column("beat", Double, nullable=False),
    Column("onset", Double, nullable=False),
    Column("duration", Double, nullable=False),
    Column("fermata", Boolean, nullable=False),
    Column("size", Integer, nullable=False),
    Column("notes", Text, nullable=False),
    Column("pitches", Text, nullable=False),
    Column("bass", Text, nullable=False),
    Column("top", Text, nullable=False),
    Column("roughness", Double, nullable=False),
    Column("key", Text, nullable=False),
    Column("mode", Text, nullable=False),
    Column("chord", Text, nullable=False),
    Column("quality", Text, nullable=False),
    Column("numeral", Text, nullable=False),
    Column("roman", Text, nullable=False),
    Column("inversion", Integer, nullable=False),
    Column("bass_degree", Integer, nullable=False),
    Column("top_degree", Integer, nullable=False),
    Column("non_chord_notes", Integer, nullable=False),
    # The remaining columns describe the transition from the previous slice, if `follows` is true.
    Column("follows", Boolean, nullable=False),
    Column("motion", Integer, nullable=False),
    Column("moves", Text, nullable=False),
    Column("bass_motion", Integer, nullable=False),
    Column("top_motion", Integer, nullable=False),
    Column("parallel_fifths", Text),
    Column("parallel_octaves", Text),
    sqlite_with_rowid=False,
)

fold_surprises = Table(
    "fold_surprises",
    metadata,
    Column("job_id", ForeignKey("jobs.id"), primary_key=True),
    Column("piece_id", ForeignKey("piece_records.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("bits", Double, nullable=False),
    Column("expected", Text),
    Column("hit", Boolean, nullable=False),
    sqlite_with_rowid=False,
)

# Folds finish before their component exists, so their rows are keyed by job id.
component_folds = Table(
    "component_folds",
    metadata,
    Column("component", ForeignKey("components.digest"), primary_key=True),
    Column("fold", Integer, primary_key=True),
    Column("job_id", ForeignKey("jobs.id"), nullable=False),
)
