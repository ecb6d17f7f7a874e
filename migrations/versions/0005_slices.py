"""Slices, transitions and surprise."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

PIECE = "p.id AS piece_id, p.corpus, p.name AS piece, p.bwv"
STEPS = """
    piece_slices b
    JOIN piece_slices a ON a.piece_id = b.piece_id AND a.position = b.position - 1
    JOIN pieces p ON p.id = b.piece_id
"""
BOTH_ENDS = ", ".join(
    f"a.{column} AS from_{column}, b.{column} AS to_{column}"
    for column in (
        "notes", "pitches", "key", "mode", "chord", "numeral", "roman", "inversion", "fermata",
        "roughness",
    )
)  # fmt: skip


def upgrade() -> None:
    op.create_table(
        "piece_slices",
        sa.Column("piece_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("bar", sa.Text(), nullable=False),
        sa.Column("beat", sa.Double(), nullable=False),
        sa.Column("onset", sa.Double(), nullable=False),
        sa.Column("duration", sa.Double(), nullable=False),
        sa.Column("fermata", sa.Boolean(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("notes", sa.Text(), nullable=False),
        sa.Column("pitches", sa.Text(), nullable=False),
        sa.Column("bass", sa.Text(), nullable=False),
        sa.Column("top", sa.Text(), nullable=False),
        sa.Column("roughness", sa.Double(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("chord", sa.Text(), nullable=False),
        sa.Column("quality", sa.Text(), nullable=False),
        sa.Column("numeral", sa.Text(), nullable=False),
        sa.Column("roman", sa.Text(), nullable=False),
        sa.Column("inversion", sa.Integer(), nullable=False),
        sa.Column("bass_degree", sa.Integer(), nullable=False),
        sa.Column("top_degree", sa.Integer(), nullable=False),
        sa.Column("non_chord_notes", sa.Integer(), nullable=False),
        sa.Column("follows", sa.Boolean(), nullable=False),
        sa.Column("motion", sa.Integer(), nullable=False),
        sa.Column("moves", sa.Text(), nullable=False),
        sa.Column("bass_motion", sa.Integer(), nullable=False),
        sa.Column("top_motion", sa.Integer(), nullable=False),
        sa.Column("parallel_fifths", sa.Text(), nullable=True),
        sa.Column("parallel_octaves", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["piece_id"], ["pieces.id"], name=op.f("fk_piece_slices_piece_id")),
        sa.PrimaryKeyConstraint("piece_id", "position", name=op.f("pk_piece_slices")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "fold_surprises",
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("piece_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("bits", sa.Double(), nullable=False),
        sa.Column("expected", sa.Text(), nullable=True),
        sa.Column("hit", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_fold_surprises_job_id")),
        sa.ForeignKeyConstraint(
            ["piece_id"], ["pieces.id"], name=op.f("fk_fold_surprises_piece_id")
        ),
        sa.PrimaryKeyConstraint("job_id", "piece_id", "position", name=op.f("pk_fold_surprises")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "component_folds",
        sa.Column("component", sa.Text(), nullable=False),
        sa.Column("fold", sa.Integer(), nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["component"], ["components.digest"], name=op.f("fk_component_folds_component")
        ),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_component_folds_job_id")),
        sa.PrimaryKeyConstraint("component", "fold", name=op.f("pk_component_folds")),
    )
    op.execute(f"""
        CREATE VIEW slices AS
        SELECT {PIECE}, s.position, s.bar, s.beat, s.onset, s.duration, s.fermata, s.size, s.notes,
               s.pitches, s.bass, s.top, s.roughness, s.key, s.mode, s.chord, s.quality, s.numeral,
               s.roman, s.inversion, s.bass_degree, s.top_degree, s.non_chord_notes
        FROM piece_slices s JOIN pieces p ON p.id = s.piece_id
    """)
    op.execute(f"""
        CREATE VIEW transitions AS
        SELECT {PIECE}, b.position, b.bar, b.beat, b.onset, {BOTH_ENDS},
               a.chord <> b.chord AS chord_change, a.key <> b.key AS key_change,
               b.motion, b.moves, b.bass_motion, b.top_motion, b.parallel_fifths, b.parallel_octaves
        FROM {STEPS} WHERE b.follows
    """)
    op.execute(f"""
        CREATE VIEW transition_stats AS
        SELECT p.corpus, a.pitches AS from_pitches, b.pitches AS to_pitches,
               min(a.notes) AS from_notes, min(b.notes) AS to_notes, count(*) AS count,
               {_share("a.pitches")} AS probability,
               min(b.motion) AS motion, min(b.roughness) AS to_roughness
        FROM {STEPS} WHERE b.follows
        GROUP BY p.corpus, a.pitches, b.pitches
    """)
    op.execute(f"""
        CREATE VIEW progression_stats AS
        SELECT p.corpus, a.mode, a.numeral AS from_numeral, b.numeral AS to_numeral,
               count(*) AS count, {_share("a.mode, a.numeral")} AS probability
        FROM {STEPS} WHERE b.follows AND a.key = b.key AND a.numeral <> b.numeral
        GROUP BY p.corpus, a.mode, a.numeral, b.numeral
    """)
    op.execute(f"""
        CREATE VIEW surprises AS
        SELECT v.name || '@' || v.number AS params, f.fold, {PIECE}, s.position, s.bar, s.beat,
               s.onset, s.size, s.notes, s.pitches, s.key, s.roman, s.fermata, u.bits, u.expected,
               u.hit
        FROM versions v
        JOIN version_components link ON link.version_id = v.id
        JOIN component_folds f ON f.component = link.component
        JOIN fold_surprises u ON u.job_id = f.job_id
        JOIN piece_slices s ON s.piece_id = u.piece_id AND s.position = u.position
        JOIN pieces p ON p.id = u.piece_id
    """)


def _share(source: str) -> str:
    """A group's share of all the transitions that leave its `source`."""
    total = f"sum(count(*)) OVER (PARTITION BY p.corpus, {source})"
    return f"count(*) / CAST({total} AS DOUBLE PRECISION)"
