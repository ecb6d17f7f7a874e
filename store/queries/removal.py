"""Cascading deletes, derived from the tables' foreign keys."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Table, delete, exists, select, update

from store.tables import load_table_metadata


def delete_with_dependents(
    connection: Connection, table: Table, condition: ColumnElement[bool]
) -> None:
    """Delete the matching rows and their dependents. Self-references are set to NULL instead."""
    foreign_keys = list_foreign_keys(table)
    if foreign_keys and connection.dialect.name == "postgresql":
        # Wait for transactions that are adding dependents, and block new ones.
        connection.execute(select(*table.primary_key).where(condition).with_for_update())
    for child, parent in foreign_keys:
        is_dependent = child.in_(select(parent).where(condition).correlate(None))
        if child.table is table:
            connection.execute(update(table).where(is_dependent).values({child: None}))
        else:
            delete_with_dependents(connection, child.table, is_dependent)
    connection.execute(delete(table).where(condition))


def filter_existing_ids(connection: Connection, table: Table, ids: Sequence[int]) -> list[int]:
    """Return the `ids` that still exist in `table`, in the same order."""
    in_id_range = table.c.id.between(min(ids, default=0), max(ids, default=0))
    existing = set(connection.scalars(select(table.c.id).where(in_id_range)))
    return [id_ for id_ in ids if id_ in existing]


def build_unreferenced_conditions(table: Table) -> list[ColumnElement[bool]]:
    """Return the conditions under which no foreign key refers to a row of `table`."""
    return [~exists().where(child == parent) for child, parent in list_foreign_keys(table)]


def load_referenced_keys(connection: Connection, table: Table) -> set[Any]:
    """Return the keys of the rows of `table` that a foreign key refers to."""
    columns = (child for child, _ in list_foreign_keys(table))
    queries = (select(column).where(column.is_not(None)).distinct() for column in columns)
    return {key for query in queries for key in connection.scalars(query)}


def list_foreign_keys(table: Table) -> list[tuple[Column[Any], Column[Any]]]:
    return [
        (key.parent, key.column)
        for child_table in load_table_metadata().tables.values()
        for key in child_table.foreign_keys
        if key.column.table is table
    ]
