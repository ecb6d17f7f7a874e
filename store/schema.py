"""Schema checks and migrations. Alembic is slow to import, so it is imported lazily."""

from importlib import import_module
from pathlib import Path

from sqlalchemy import Connection
lazy from alembic import command
lazy from alembic.config import Config

import migrations
from analysis.errors import UserError

MIGRATIONS_DIRECTORY = Path(migrations.__file__).parent
MARKER_TABLE = "job_dependencies"  # exists in every schema revision
# Each table's name, and whether it is visible without a schema prefix.
_SQLITE_TABLES = "SELECT name, 1 FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name"
# Excludes extensions' tables. A role that has its own schema is checked only in that schema.
_POSTGRESQL_TABLES = f"""
    SELECT relname, pg_table_is_visible(c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND nspname !~ '^(pg_|information_schema$)'
      AND (current_schema() IN ('public', nspname)
           OR pg_table_is_visible(c.oid) AND to_regclass('{MARKER_TABLE}') IS NOT NULL)
      AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype = 'e')
    ORDER BY relname
"""


def list_migrations() -> dict[str, str]:
    """Map each revision to its migration module, oldest first.

    A migration file name starts with its revision.
    """
    names = sorted(path.stem for path in MIGRATIONS_DIRECTORY.glob("versions/[0-9]*.py"))
    return {name.split("_")[0]: f"migrations.versions.{name}" for name in names}


def get_schema_revision(connection: Connection) -> str | None:
    """Return the schema revision, or None if the database is empty.

    Raise if it belongs to another application or to a newer release.
    """
    is_postgresql = connection.dialect.name == "postgresql"
    query = _POSTGRESQL_TABLES if is_postgresql else _SQLITE_TABLES
    tables = connection.exec_driver_sql(query).all()
    if not tables:
        return None
    if not {(MARKER_TABLE, True), ("alembic_version", True)} <= set(map(tuple, tables)):
        raise UserError(
            f"HIDDEN_VOICES_DB names another program's database (it holds {tables[0][0]!r}): "
            "give the store one of its own"
        )
    revision = str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())
    if revision not in list_migrations():
        raise UserError(f"this database is from a newer Hidden Voices (schema {revision}): upgrade")
    return revision


def collect_declared_views(revision: str) -> dict[str, str]:
    """Return the fingerprint of each view that the migrations up to `revision` declare."""
    declared: dict[str, str] = {}
    for module_revision, module in list_migrations().items():
        if module_revision <= revision:
            declared |= getattr(import_module(module), "views", {})
    return declared


def upgrade_schema(connection: Connection) -> None:
    """Upgrade to the head revision atomically, in a transaction that holds the schema lock."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
    command.upgrade(config, "head")
