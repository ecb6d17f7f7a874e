"""The SQL views: one SELECT per file, recreated at every upgrade.

Each file is a Jinja template whose variables cover the dialect differences. A view keeps the order
and types of its released columns, and new columns are appended. PostgreSQL can then replace it in
place, which preserves its grants and users' dependent views.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from graphlib import TopologicalSorter
from hashlib import sha256
from pathlib import Path

from jinja2 import StrictUndefined, Template
from sqlalchemy import Connection, inspect, text

from analysis.errors import UserError

_SELECT_TYPED_NULLS = text("""
    SELECT string_agg(
        format('CAST(NULL AS %s) AS %I', format_type(atttypid, atttypmod), attname), ', '
        ORDER BY attnum
    )
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE c.oid = to_regclass(:view) AND relkind = 'v'
""")


@cache
def read_view_templates() -> dict[str, str]:
    """Return each view's template by name, in dependency order."""
    templates = {
        path.stem: path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.sql"))
    }
    dependencies = {
        name: [table for table in re.findall(r"(?:FROM|JOIN)\s+(\w+)", sql) if table in templates]
        for name, sql in templates.items()
    }
    return {name: templates[name] for name in TopologicalSorter(dependencies).static_order()}


def compute_view_fingerprints() -> dict[str, str]:
    """Return each view's hash, as a migration that adds or changes it lists it under `views`."""
    return {
        name: sha256(" ".join(sql.split()).encode()).hexdigest()[:8]
        for name, sql in read_view_templates().items()
    }


@contextmanager
def rebuild_views_around(
    connection: Connection, installed_views: Collection[str]
) -> Iterator[None]:
    """Detach `installed_views` from their tables on entry, and create the current views on exit."""
    inspector = inspect(connection)
    for name in {*inspector.get_view_names(), *inspector.get_table_names()} - set(installed_views):
        if name in read_view_templates():
            raise UserError(f"this release has a view named {name}: rename yours, then try again")
    if connection.dialect.name == "postgresql":
        for view in installed_views:
            columns = connection.scalar(_SELECT_TYPED_NULLS, {"view": view})
            if columns:
                _execute_sql(connection, f"CREATE OR REPLACE VIEW {view} AS SELECT {columns}")
        yield
        _create_views(connection, "CREATE OR REPLACE VIEW")
        return
    # SQLite cannot rebuild a table that a view or trigger names, so drop the user's too.
    schema_objects = connection.exec_driver_sql(
        "SELECT type, name, sql FROM sqlite_master WHERE type IN ('trigger', 'view') ORDER BY type"
    ).all()
    for kind, name, _ in schema_objects:
        quoted_name = connection.dialect.identifier_preparer.quote(name)
        _execute_sql(connection, f"DROP {kind} {quoted_name}")
    yield
    _create_views(connection, "CREATE VIEW")
    for kind, name, sql in reversed(schema_objects):
        if kind == "trigger" or name not in installed_views:
            _execute_sql(connection, sql)


def _create_views(connection: Connection, command: str) -> None:
    is_postgresql = connection.dialect.name == "postgresql"
    dialect_variables = {
        "postgresql": is_postgresql,
        "json_each": "json_each_text" if is_postgresql else "json_each",
        "json_text": ("{} ->> '{}'" if is_postgresql else "json_extract({}, '$.{}')").format,
    }
    for name, sql in read_view_templates().items():
        template = Template(sql, undefined=StrictUndefined, trim_blocks=True)
        _execute_sql(connection, f"{command} {name} AS\n{template.render(dialect_variables)}")


def _execute_sql(connection: Connection, sql: str) -> None:
    connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
