"""Generated voices, with their notes, beats and measures."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

VOICE = "v.id AS voice_id, v.corpus, v.piece, v.bwv, v.params, v.seed, v.instrument, v.style"


def upgrade() -> None:
    op.create_table(
        "lines",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("options", sa.JSON(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=True),
        sa.Column("engine_revision", sa.Integer(), nullable=False),
        sa.Column("edited_bars", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_lines")),
        sa.UniqueConstraint("identity", name=op.f("uq_lines_identity")),
    )
    op.create_table(
        "line_notes",
        sa.Column("line_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("bar", sa.Text(), nullable=False),
        sa.Column("beat", sa.Double(), nullable=False),
        sa.Column("onset", sa.Double(), nullable=False),
        sa.Column("duration", sa.Double(), nullable=False),
        sa.Column("midi", sa.Integer(), nullable=False),
        sa.Column("tpc", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("anchor", sa.Text(), nullable=True),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("chord", sa.Text(), nullable=True),
        sa.Column("roman", sa.Text(), nullable=True),
        sa.Column("phrase_state", sa.Integer(), nullable=False),
        sa.Column("temperature", sa.Double(), nullable=False),
        sa.Column("cost", sa.Double(), nullable=False),
        sa.Column("costs", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["line_id"], ["lines.id"], name=op.f("fk_line_notes_line_id")),
        sa.PrimaryKeyConstraint("line_id", "position", name=op.f("pk_line_notes")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "line_beats",
        sa.Column("line_id", sa.Integer(), nullable=False),
        sa.Column("onset", sa.Double(), nullable=False),
        sa.Column("bar", sa.Text(), nullable=False),
        sa.Column("beat", sa.Double(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("chord", sa.Text(), nullable=False),
        sa.Column("roman", sa.Text(), nullable=False),
        sa.Column("tones", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["line_id"], ["lines.id"], name=op.f("fk_line_beats_line_id")),
        sa.PrimaryKeyConstraint("line_id", "onset", name=op.f("pk_line_beats")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "line_metrics",
        sa.Column("line_id", sa.Integer(), nullable=False),
        sa.Column("measure", sa.Text(), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("hits", sa.Integer(), nullable=False),
        sa.Column("total", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["line_id"], ["lines.id"], name=op.f("fk_line_metrics_line_id")),
        sa.PrimaryKeyConstraint("line_id", "measure", "reference", name=op.f("pk_line_metrics")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "voice_links",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("line_id", sa.Integer(), nullable=False),
        sa.Column("piece_id", sa.Integer(), nullable=False),
        sa.Column("version_id", sa.Integer(), nullable=False),
        sa.Column("parent_id", sa.Integer(), nullable=True),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.func.current_timestamp(),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(["line_id"], ["lines.id"], name=op.f("fk_voice_links_line_id")),
        sa.ForeignKeyConstraint(
            ["parent_id"], ["voice_links.id"], name=op.f("fk_voice_links_parent_id")
        ),
        sa.ForeignKeyConstraint(["piece_id"], ["pieces.id"], name=op.f("fk_voice_links_piece_id")),
        sa.ForeignKeyConstraint(
            ["version_id"], ["versions.id"], name=op.f("fk_voice_links_version_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_voice_links")),
        sa.UniqueConstraint(
            "line_id",
            "piece_id",
            "version_id",
            name=op.f("uq_voice_links_line_id_piece_id_version_id"),
        ),
    )
    op.create_index(op.f("ix_voice_links_piece_id"), "voice_links", ["piece_id"], unique=False)
    op.create_index(op.f("ix_voice_links_version_id"), "voice_links", ["version_id"], unique=False)
    postgresql = op.get_bind().dialect.name == "postgresql"

    def option(name: str) -> str:
        return f"l.options ->> '{name}'" if postgresql else f"json_extract(l.options, '$.{name}')"

    op.execute(f"""
        CREATE VIEW voices AS
        SELECT k.id, k.piece_id, p.corpus, p.name AS piece, p.bwv, l.part, k.version_id,
               v.name || '@' || v.number AS params, v.engine, l.engine_revision, l.seed,
               {option("instrument")} AS instrument, {option("style")} AS style,
               {option("difficulty")} AS difficulty, {option("pins")} AS pins,
               k.parent_id, l.edited_bars, k.line_id, k.created_at
        FROM voice_links k
        JOIN lines l ON l.id = k.line_id
        JOIN pieces p ON p.id = k.piece_id
        JOIN versions v ON v.id = k.version_id
    """)
    op.execute(f"""
        CREATE VIEW voice_notes AS
        SELECT {VOICE}, n.position, n.bar, n.beat, n.onset, n.duration, n.midi, n.name, n.anchor,
               n.key, n.chord, n.roman, n.phrase_state, n.temperature, n.cost,
               CAST(n.costs AS TEXT) AS costs
        FROM voices v JOIN line_notes n ON n.line_id = v.line_id
    """)
    op.execute(f"""
        CREATE VIEW voice_note_costs AS
        SELECT {VOICE}, n.position, n.bar, n.beat, n.name, t.key AS term,
               CAST(t.value AS DOUBLE PRECISION) AS cost
        FROM voices v JOIN line_notes n ON n.line_id = v.line_id,
             {"json_each_text" if postgresql else "json_each"}(n.costs) t
    """)
    op.execute(f"""
        CREATE VIEW voice_beats AS
        SELECT {VOICE}, b.bar, b.beat, b.onset, b.key, b.chord, b.roman, b.tones
        FROM voices v JOIN line_beats b ON b.line_id = v.line_id
    """)
    op.execute(f"""
        CREATE VIEW voice_metrics AS
        SELECT {VOICE}, m.measure, m.hits, m.total,
               CAST(100 * m.hits AS DOUBLE PRECISION) / NULLIF(m.total, 0) AS percent,
               NULLIF(m.reference, '') AS reference
        FROM voices v JOIN line_metrics m ON m.line_id = v.line_id
    """)
