"""Source files, pieces and their notes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "sources",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("compressed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pk_sources")),
    )
    op.create_table(
        "pieces",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("corpus", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("composer", sa.Text(), nullable=False),
        sa.Column("work", sa.Text(), nullable=False),
        sa.Column("movement", sa.Integer(), nullable=True),
        sa.Column("bwv", sa.Text(), nullable=True),
        sa.Column("parts", sa.Integer(), nullable=False),
        sa.Column("bars", sa.Integer(), nullable=False),
        sa.Column("time_signature", sa.Text(), nullable=False),
        sa.Column("key_signature", sa.Integer(), nullable=False),
        sa.Column("licence", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.func.current_timestamp(),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(["document"], ["sources.sha256"], name=op.f("fk_pieces_document")),
        sa.ForeignKeyConstraint(["source"], ["sources.sha256"], name=op.f("fk_pieces_source")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pieces")),
        sa.UniqueConstraint("corpus", "name", "source", name=op.f("uq_pieces_corpus_name_source")),
    )
    op.create_table(
        "piece_notes",
        sa.Column("piece_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("staff", sa.Integer(), nullable=False),
        sa.Column("voice", sa.Integer(), nullable=False),
        sa.Column("bar", sa.Text(), nullable=False),
        sa.Column("beat", sa.Double(), nullable=False),
        sa.Column("onset", sa.Double(), nullable=False),
        sa.Column("duration", sa.Double(), nullable=False),
        sa.Column("midi", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("fermata", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["piece_id"], ["pieces.id"], name=op.f("fk_piece_notes_piece_id")),
        sa.PrimaryKeyConstraint("piece_id", "position", name=op.f("pk_piece_notes")),
        sqlite_with_rowid=False,
    )
    op.execute("""
        CREATE VIEW notes AS
        SELECT n.piece_id, p.corpus, p.name AS piece, p.bwv, n.position, n.part, n.staff, n.voice,
               n.bar, n.beat, n.onset, n.duration, n.midi, n.name, n.fermata
        FROM piece_notes n JOIN pieces p ON p.id = n.piece_id
    """)
