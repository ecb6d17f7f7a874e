"""The `pieces` commands: searching, editing, renaming and removing stored pieces."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any

import typer

from app.cli.options import MAX_ID, FormatOption, YesOption
from app.cli.output import RowFormat, confirm_removal, print_records, print_status
lazy from app.services import labels, queries
lazy from app.services.connection import connect_database
lazy from app.services.library import describe_removal, edit_piece, find_unique_piece, remove_pieces
lazy from store.queries.library import list_piece_summaries
lazy from store.queries.paging import PageRange

commands = typer.Typer(
    name="pieces", help="Find, edit or remove pieces; list their versions.", no_args_is_help=True
)

PieceArgument = Annotated[str, typer.Argument(metavar="PIECE", help="A name, corpus/name or id.")]
MetadataOption = Annotated[str | None, typer.Option(metavar="TEXT", help="The new value.")]
LIST_COLUMNS = ("id", "corpus", "name", "title", "composer", "licence")


@commands.command("list")
def list_pieces(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="WORD", help="In a name, title, work or composer.")
    ] = None,
    corpus: Annotated[str | None, typer.Option(help="Only in this corpus.")] = None,
    row_format: FormatOption = "table",
) -> None:
    """The stored pieces, or those that have all the words."""
    with connect_database(create=False).read() as connection:
        page, search = PageRange(limit=MAX_ID), " ".join(words or ())
        rows = list_piece_summaries(connection, page, corpus=corpus, search=search).items
    print_records([{key: getattr(row, key) for key in LIST_COLUMNS} for row in rows], row_format)
    if not rows:
        print_status("No pieces found.")


@commands.command("versions")
def list_versions_command(reference: PieceArgument, row_format: FormatOption = "table") -> None:
    """The versions of a piece. Other commands take one as PIECE@N."""
    database = connect_database(create=False)
    piece = find_unique_piece(database, reference)
    _print_history(queries.list_version_summaries(database, piece.id), row_format)


@commands.command("labels")
def list_label_history_command(
    reference: PieceArgument,
    state: Annotated[
        int | None,
        typer.Option("--restore", metavar="STATE", min=1, help="First make this state current."),
    ] = None,
    row_format: FormatOption = "table",
) -> None:
    """Each state that the analysts' labels of a piece have had."""
    database = connect_database(create=False)
    piece = find_unique_piece(database, reference)
    if state:
        analyst = labels.restore_labels(database, piece, state).analyst
        print_status(f"Restored the labels of {analyst} to state {state}.")
    _print_history(labels.list_label_history(database, piece.id), row_format)


@commands.command("edit")
def edit_piece_command(
    reference: PieceArgument,
    title: MetadataOption = None,
    composer: MetadataOption = None,
    licence: MetadataOption = None,
) -> None:
    """Change a piece's title, composer or licence."""
    _update_piece(reference, title=title, composer=composer, licence=licence)


@commands.command("rename")
def rename_piece(reference: PieceArgument, new_name: str) -> None:
    """Give a piece another name in its corpus."""
    _update_piece(reference, name=new_name)


@commands.command("remove")
def remove_pieces_command(
    references: Annotated[
        list[str], typer.Argument(metavar="PIECE", help="Names, corpus/names or ids.")
    ],
    skip_prompt: YesOption = False,
) -> None:
    """Remove pieces with their versions, voices and labels. Fitted models stay whole."""
    database = connect_database(create=False)
    pieces = dict.fromkeys(find_unique_piece(database, reference) for reference in references)
    piece_ids, names = [piece.id for piece in pieces], ", ".join(piece.label for piece in pieces)
    removal = remove_pieces(database, piece_ids, dry_run=True)
    confirm_removal(f"Remove {names}: {describe_removal(removal)}?", skip_prompt)
    print_status(f"Removed {describe_removal(remove_pieces(database, piece_ids, dry_run=False))}.")


def _print_history(entries: Sequence[Any], row_format: RowFormat) -> None:
    def format_value(value: object) -> object:
        is_table = row_format == "table"
        if isinstance(value, datetime):
            return f"{value.astimezone():%Y-%m-%d %H:%M}" if is_table else value.isoformat()
        return "*" * value if is_table and isinstance(value, bool) else value

    rows = [{key: format_value(value) for key, value in asdict(e).items()} for e in entries]
    print_records(rows, row_format)


def _update_piece(reference: str, **changes: str | None) -> None:
    database = connect_database(create=False)
    piece = find_unique_piece(database, reference)
    edit_piece(database, piece.id, changes)
    print_status(f"Changed {piece.label}.")
