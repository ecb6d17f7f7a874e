"""Source files, pieces and their notes. Times are in quarter notes."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from store.tables.base import define_created_at_column, metadata

sources = Table(
    "sources",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("compressed", LargeBinary, nullable=False),
)

# One row per version of a piece. The current version's row has the piece's id, which never
# changes. When another version takes over, that row is copied to a new id, with `version_of` set,
# and its dependents (notes, analyses, voices and so on) are moved to the copy. So a row and its
# dependents always describe one document. The view `pieces` has the current versions.
pieces = Table(
    "piece_records",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("corpus", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("composer", Text, nullable=False),
    Column("work", Text, nullable=False),
    Column("movement", Integer),
    Column("bwv", Text),
    Column("parts", Integer, nullable=False),
    Column("bars", Integer, nullable=False),
    Column("time_signature", Text, nullable=False),
    Column("key_signature", Integer, nullable=False),
    Column("licence", Text, nullable=False),
    # The original file and the MusicXML converted from it. They are equal for MusicXML input.
    Column("source", ForeignKey("sources.sha256"), nullable=False),
    Column("document", ForeignKey("sources.sha256"), nullable=False),
    define_created_at_column(),
    # The file's absolute path or, if that is unknown, its known trailing components.
    Column("path", Text, nullable=False),
    Column("slicing", Text, nullable=False, server_default="onsets"),
    # The columns that a user has set, which override the file's values in every version.
    Column("edits", JSON(none_as_null=True)),
    # The name derived from the file, and the 1-based index in a multi-tune file (else 0).
    Column("file_stem", Text, nullable=False),
    Column("tune", Integer, nullable=False),
    # The id of the job that last imported it, which orders two versions.
    Column("read_by", Integer, nullable=False),
    Column("version_of", ForeignKey("piece_records.id"), index=True),
    Column("version_number", Integer, nullable=False, server_default="1"),
    Column("upbeat", BigInteger),  # of a MIDI file, in ticks, if set by the user
    # The corpus name that its last import gave, and the hash of the label file last found there.
    Column("imported_corpus", Text, nullable=False),
    Column("imported_labels", Text),
    Index(None, "imported_corpus", "file_stem"),
    Index(None, "corpus", "file_stem"),
    Index(None, "corpus", "name"),
    # Jobs and links refer to a piece by id, so the id of a removed piece is never reused.
    sqlite_autoincrement=True,
)

piece_notes = Table(
    "piece_notes",
    metadata,
    Column("piece_id", ForeignKey("piece_records.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("part", Integer, nullable=False),
    Column("staff", Integer, nullable=False),
    Column("voice", Integer, nullable=False),
    Column("bar", Text, nullable=False),
    Column("beat", Double, nullable=False),
    Column("onset", Double, nullable=False),
    Column("duration", Double, nullable=False),
    Column("midi", Integer, nullable=False),
    Column("name", Text, nullable=False),
    Column("fermata", Boolean, nullable=False),
    Column("degree", Integer),
    Column("in_chord", Boolean),
    Column("next_midi", Integer),
    Column("next_name", Text),
    sqlite_with_rowid=False,
)
