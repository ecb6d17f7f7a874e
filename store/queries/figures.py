"""Figured bass as rows: one for each slice, with or without a figure."""

import msgspec
from sqlalchemy import Connection, select

from analysis.figured_bass.figure_table import FigureTable
from analysis.figured_bass.notation import Figuring, Stack, format_stack_text
from store.bulk import build_insert_or_ignore, insert_columns
from store.queries.columns import Columns, build_time_columns, quarters_to_ticks
from store.queries.removal import delete_with_dependents
from store.tables.figures import figure_slices, figurings


def save_voice_figures(
    connection: Connection, content_id: int, table: FigureTable, algorithm_version: int
) -> None:
    """Save a voice's figures, replacing those of any other `algorithm_version`."""
    is_outdated = figurings.c.revision.is_distinct_from(algorithm_version)
    delete_with_dependents(connection, figurings, (figurings.c.line_id == content_id) & is_outdated)
    save_figuring(connection, table, source="voice", line_id=content_id, revision=algorithm_version)


def save_figuring(connection: Connection, table: FigureTable, **identity: object) -> int:
    """Save a figuring and return its id, or the id of an identical one that is already stored."""
    statement = build_insert_or_ignore(connection, figurings).returning(figurings.c.id)
    figuring_id: int | None = connection.execute(statement, identity).scalar()
    if figuring_id is None:
        return int(connection.execute(select(figurings.c.id).filter_by(**identity)).scalar_one())
    columns = _build_figure_columns(table)
    insert_columns(connection, figure_slices, {"figuring_id": figuring_id, **columns})
    return figuring_id


def find_figuring(connection: Connection, **identity: object) -> int | None:
    return connection.execute(select(figurings.c.id).filter_by(**identity)).scalar()


def get_figuring_owner(connection: Connection, figuring_id: int) -> tuple[int, int]:
    """Return the piece id and the parameter version id of a predicted figuring."""
    query = select(figurings.c.piece_id, figurings.c.version_id).filter_by(id=figuring_id)
    piece_id, version_id = connection.execute(query).one()
    return piece_id, version_id


def load_figuring(connection: Connection, figuring_id: int) -> Figuring:
    onset, stack = figure_slices.c.onset, figure_slices.c.stack
    query = select(onset, stack).filter_by(figuring_id=figuring_id).where(stack.is_not(None))
    return {
        int(quarters_to_ticks(row.onset)): msgspec.json.decode(row.stack, type=Stack)
        for row in connection.execute(query.order_by(onset))
    }


def _build_figure_columns(table: FigureTable) -> Columns:
    stacks = [table.figuring.get(onset, ()) for onset in table.onset.tolist()]
    return {
        **{name: values for name, values in vars(table).items() if name in figure_slices.c},
        **build_time_columns(table.bars, table.onset),
        "figure": list(map(format_stack_text, stacks)),
        "stack": [msgspec.json.encode(stack).decode() if stack else None for stack in stacks],
    }
