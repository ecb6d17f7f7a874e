"""Bulk inserts, and inserts that ignore conflicts."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any

from sqlalchemy import Connection, Insert, Table
lazy from sqlalchemy.dialects import postgresql, sqlite


def insert_columns(connection: Connection, table: Table, columns: Mapping[str, Any]) -> None:
    """Insert one row per element of the lists or arrays in `columns`; scalars are broadcast.

    Values are passed to the driver unconverted, so JSON must already be serialized.
    """
    is_postgresql = connection.dialect.name == "postgresql"
    values = [_to_list(value, is_postgresql) for value in columns.values()]
    row_count = max(len(value) for value in values if isinstance(value, list))
    if not row_count:
        return
    rows = zip(*(v if isinstance(v, list) else repeat(v, row_count) for v in values), strict=True)
    column_names = ", ".join(f'"{name}"' for name in columns)
    if is_postgresql:
        driver: Any = connection.connection.driver_connection
        with (
            driver.cursor() as cursor,
            cursor.copy(f"COPY {table.name} ({column_names}) FROM STDIN") as copy,
        ):
            for row in rows:
                copy.write_row(row)
    else:
        placeholders = ", ".join("?" * len(values))
        statement = f"INSERT INTO {table.name} ({column_names}) VALUES ({placeholders})"
        connection.exec_driver_sql(statement, list(rows))


def _to_list(column: Any, supports_booleans: bool) -> Any:
    if not hasattr(column, "tolist"):
        return column
    # SQLite's driver binds a bool several times slower than an int.
    return (column if supports_booleans or column.dtype != bool else column.view("u1")).tolist()


def build_insert_or_ignore(connection: Connection, table: Table) -> Insert:
    """Return an INSERT that skips rows which violate a unique constraint."""
    if connection.dialect.name == "postgresql":
        return postgresql.insert(table).on_conflict_do_nothing()
    return sqlite.insert(table).on_conflict_do_nothing()
