"""Figured bass: written in a score, predicted for it, held out in a fit, or under a voice."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

PIECE = "p.id AS piece_id, p.corpus, p.name AS piece, p.bwv"
SLICE = """
    s.bar, s.beat, s.onset, s.bass, s.suspension, s.figure, s.essential, s.confidence,
    s.runner_up, s.runner_up_confidence, s.written, s.adjusted, s.strict
"""
FIGURINGS = "figurings g JOIN figure_slices s ON s.figuring_id = g.id"
PARAMS = "v.name || '@' || v.number"
NONE = "CAST(NULL AS INTEGER)"


def upgrade() -> None:
    op.create_table(
        "figurings",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("piece_id", sa.Integer(), nullable=True),
        sa.Column("version_id", sa.Integer(), nullable=True),
        sa.Column("revision", sa.Integer(), nullable=True),
        sa.Column("job_id", sa.Integer(), nullable=True),
        sa.Column("line_id", sa.Integer(), nullable=True),
        sa.CheckConstraint(
            "source IN ('written', 'predicted', 'held-out', 'voice')",
            name=op.f("ck_figurings_source"),
        ),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_figurings_job_id")),
        sa.ForeignKeyConstraint(["line_id"], ["lines.id"], name=op.f("fk_figurings_line_id")),
        sa.ForeignKeyConstraint(["piece_id"], ["pieces.id"], name=op.f("fk_figurings_piece_id")),
        sa.ForeignKeyConstraint(
            ["version_id"], ["versions.id"], name=op.f("fk_figurings_version_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_figurings")),
        sa.UniqueConstraint("line_id", name=op.f("uq_figurings_line_id")),
        sa.UniqueConstraint(
            "piece_id",
            "version_id",
            "revision",
            name=op.f("uq_figurings_piece_id_version_id_revision"),
        ),
    )
    op.create_index(op.f("ix_figurings_job_id"), "figurings", ["job_id"], unique=False)
    op.create_table(
        "figure_slices",
        sa.Column("figuring_id", sa.Integer(), nullable=False),
        sa.Column("onset", sa.Double(), nullable=False),
        sa.Column("bar", sa.Text(), nullable=False),
        sa.Column("beat", sa.Double(), nullable=False),
        sa.Column("bass", sa.Text(), nullable=True),
        sa.Column("suspension", sa.Text(), nullable=True),
        sa.Column("figure", sa.Text(), nullable=False),
        sa.Column("essential", sa.Text(), nullable=True),
        sa.Column("stack", sa.Text(), nullable=True),
        sa.Column("confidence", sa.Double(), nullable=True),
        sa.Column("runner_up", sa.Text(), nullable=True),
        sa.Column("runner_up_confidence", sa.Double(), nullable=True),
        sa.Column("written", sa.Text(), nullable=True),
        sa.Column("adjusted", sa.Boolean(), nullable=True),
        sa.Column("strict", sa.Boolean(), nullable=True),
        sa.ForeignKeyConstraint(
            ["figuring_id"], ["figurings.id"], name=op.f("fk_figure_slices_figuring_id")
        ),
        sa.PrimaryKeyConstraint("figuring_id", "onset", name=op.f("pk_figure_slices")),
        sqlite_with_rowid=False,
    )
    op.execute(f"""
        CREATE VIEW figures AS
        SELECT {PIECE}, g.source, {PARAMS} AS params, {NONE} AS fold, {NONE} AS voice_id, {SLICE}
        FROM {FIGURINGS}
        JOIN pieces p ON p.id = g.piece_id
        LEFT JOIN versions v ON v.id = g.version_id
        WHERE g.source = 'written' OR g.revision = (
            SELECT max(revision) FROM figurings
            WHERE piece_id = g.piece_id AND version_id = g.version_id
        )
        UNION ALL
        SELECT {PIECE}, g.source, {PARAMS}, f.fold, {NONE}, {SLICE}
        FROM {FIGURINGS}
        JOIN pieces p ON p.id = g.piece_id
        JOIN component_folds f ON f.job_id = g.job_id
        JOIN version_components link ON link.component = f.component
        JOIN versions v ON v.id = link.version_id
        UNION ALL
        SELECT {PIECE}, g.source, {PARAMS}, {NONE}, k.id, {SLICE}
        FROM {FIGURINGS}
        JOIN voice_links k ON k.line_id = g.line_id
        JOIN pieces p ON p.id = k.piece_id
        JOIN versions v ON v.id = k.version_id
    """)
