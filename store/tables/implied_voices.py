"""The stream of each note of a solo, and the user's corrections. Times are in quarter notes."""

from sqlalchemy import Column, Double, ForeignKey, Integer, Table, Text

from store.tables.base import metadata

# Rewritten with the piece's analysis and after each move. `position` is that of `piece_notes`.
implied_notes = Table(
    "implied_notes",
    metadata,
    Column("piece_id", ForeignKey("piece_records.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("line", Text, nullable=False),
    Column("held", Double, nullable=False),
    Column("continues", Integer),
    # The estimated stream and duration, before any move.
    Column("found_line", Text, nullable=False),
    Column("found_held", Double, nullable=False),
    sqlite_with_rowid=False,
)

# User data. A note is identified by onset and pitch, which are stable when the file is re-read.
moved_notes = Table(
    "moved_notes",
    metadata,
    Column("piece_id", ForeignKey("piece_records.id"), primary_key=True),
    Column("onset", Double, primary_key=True),
    Column("midi", Integer, primary_key=True),
    Column("twin", Integer, primary_key=True),  # 1 for the second note of a unison, and so on
    Column("line", Text, nullable=False),
)
