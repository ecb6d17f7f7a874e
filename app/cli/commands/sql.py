"""The `sql` command: read-only database queries."""

import sys
from contextlib import closing
from decimal import Decimal
from typing import Annotated

import typer

from analysis.errors import LimitExceededError, UserError
from app.cli.options import FormatOption
from app.cli.output import RowFormat, print_csv, print_rows, print_status
lazy from app.services.connection import connect_database
lazy from app.services.sql import run_sql, stream_csv
lazy from store.cookbook import find_recipe, list_recipes
lazy from store.readonly.results import MAX_QUERY_LENGTH

commands = typer.Typer()


# A query may start with a `--` comment, which would be parsed as an option.
@commands.command("sql", context_settings={"ignore_unknown_options": True})
def run_sql_command(
    query: Annotated[
        str | None, typer.Argument(help="One SELECT, or - to read it from standard input.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run a query from the cookbook.")
    ] = None,
    corpus: Annotated[
        str | None, typer.Option(help="The corpus for --recipe. Default: chorales.")
    ] = None,
    timeout_seconds: Annotated[
        float | None, typer.Option("--seconds", help="Timeout. Default: 30, or 300 for CSV.")
    ] = None,
    row_format: FormatOption = "table",
) -> None:
    """Run a read-only query. With none, list the cookbook's questions."""
    selected_recipe = None
    if recipe is not None:
        if query is not None:
            raise UserError("give a query or --recipe, not both")
        selected_recipe = find_recipe(recipe)
        query = selected_recipe.about(corpus) if corpus else selected_recipe.sql
    elif corpus:
        raise UserError("--corpus goes with --recipe; a query names its corpus itself")
    if query is None:
        rows = [(item.name, item.title) for item in list_recipes()]
        print_rows(["recipe", "question"], rows, row_format)
        return

    if query == "-":
        content = sys.stdin.buffer.read(4 * MAX_QUERY_LENGTH + 4)
        query = content.decode("utf-8-sig", "surrogateescape")
    if not _print_query_result(query, timeout_seconds, row_format) and selected_recipe:
        needs = selected_recipe.needs
        print_status(f"No rows. This question needs {needs.what}, which this gives:")
        print_status("\n".join(f"  {command}" for command in needs.commands))


def _print_query_result(query: str, timeout_seconds: float | None, row_format: RowFormat) -> bool:
    """Run `query`, print its result, and return whether it has any rows."""
    database = connect_database(create=False)
    if row_format == "csv":
        line_count = 0
        with closing(stream_csv(database, query, timeout_seconds=timeout_seconds)) as chunks:
            for chunk in chunks:
                print_csv(chunk)
                line_count += chunk.count("\n")
        return line_count > 1
    columns, rows, truncated = run_sql(database, query, timeout_seconds=timeout_seconds)
    if truncated:
        message = f"the answer has more than {len(rows):,} rows: add LIMIT or --format csv"
        raise LimitExceededError(message)
    exact_rows = (list(map(_preserve_float_digits, row)) for row in rows)
    print_rows(columns, exact_rows if row_format == "table" else rows, row_format)
    return bool(rows)


def _preserve_float_digits(cell: object) -> object:
    """Convert a float `cell` to Decimal, which the table formatter prints without rounding."""
    return Decimal(repr(cell).removesuffix(".0")) if isinstance(cell, float) else cell
