"""Parameter versions and their components."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

# SQLite would show JSON booleans as 1 and 0.
SQLITE_JSON_TEXT = (
    "CASE WHEN s.type IN ('true', 'false') THEN s.type ELSE CAST(s.value AS TEXT) END"
)


def upgrade() -> None:
    op.create_table(
        "components",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.func.current_timestamp(),
            nullable=False,
        ),
        sa.Column("provenance", sa.JSON(), nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_components")),
    )
    op.create_table(
        "versions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("parent_id", sa.Integer(), nullable=True),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.func.current_timestamp(),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(["parent_id"], ["versions.id"], name=op.f("fk_versions_parent_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_versions")),
        sa.UniqueConstraint("name", "number", name=op.f("uq_versions_name_number")),
    )
    op.create_table(
        "version_components",
        sa.Column("version_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("component", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["component"], ["components.digest"], name=op.f("fk_version_components_component")
        ),
        sa.ForeignKeyConstraint(
            ["version_id"], ["versions.id"], name=op.f("fk_version_components_version_id")
        ),
        sa.PrimaryKeyConstraint("version_id", "kind", name=op.f("pk_version_components")),
    )
    op.execute("""
        CREATE VIEW parameter_versions AS
        SELECT v.id, v.name || '@' || v.number AS params, v.name, v.number, v.engine,
               parent.name || '@' || parent.number AS parent, v.description,
               CAST(v.settings AS TEXT) AS settings, v.digest, v.created_at
        FROM versions v LEFT JOIN versions parent ON parent.id = v.parent_id
    """)
    postgresql = op.get_bind().dialect.name == "postgresql"
    op.execute(f"""
        CREATE VIEW parameter_settings AS
        SELECT v.name || '@' || v.number AS params, s.key AS setting,
               {"s.value" if postgresql else SQLITE_JSON_TEXT} AS value
        FROM versions v, {"json_each_text" if postgresql else "json_each"}(v.settings) s
    """)
    op.execute("""
        CREATE VIEW parameter_components AS
        SELECT v.name || '@' || v.number AS params, c.kind, c.digest,
               CAST(c.provenance AS TEXT) AS provenance, CAST(c.report AS TEXT) AS report
        FROM versions v
        JOIN version_components link ON link.version_id = v.id
        JOIN components c ON c.digest = link.component
    """)
