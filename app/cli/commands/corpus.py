"""The `corpus` and `import` commands: importing scores and managing corpora."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.options import FormatOption, NoWaitOption, UpbeatOption, YesOption
from app.cli.output import (
    confirm_removal,
    exit_on_problems,
    format_count,
    print_records,
    print_rows,
    print_status,
)
from app.cli.progress import show_progress_bar, submit_and_wait
lazy from app.services.connection import connect_database
lazy from app.services.corpus import ImportBatch, count_imported_pieces
lazy from app.services.library import describe_removal, remove_corpus, rename_corpus
lazy from app.services.licences import LicenceTable
lazy from app.services.published_corpora import get_licence_notice, import_published_corpus
lazy from app.services.runs import collect_problems
lazy from store.queries.pieces import list_corpus_pieces, load_corpus_totals
lazy from worker.job import collect_results
lazy from worker.tasks.extraction import ExtractResult
lazy from worker.tasks.labels import AttachLabelsResult

corpus_app = typer.Typer(no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(
    corpus_app, name="corpus", help="Add a published corpus; list, rename or remove one."
)


@corpus_app.command("add")
def add_corpus(
    name: Literal["chorales", "paper-chorales", "cello-suites", "bcfb"],
    directory: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="A local copy; no download.")
    ] = None,
    no_wait: NoWaitOption = False,
) -> None:
    """Store a published corpus under its own name."""
    database = connect_database()
    if notice := get_licence_notice(name):
        print_status(notice)
    with show_progress_bar(f"fetching {name}") as update_progress:
        batch = import_published_corpus(
            database, name, directory=directory, progress=update_progress
        )
    _run_import(batch, no_wait)


@corpus_app.command("list")
def list_corpora_command(
    name: Annotated[str | None, typer.Argument(help="List this corpus's pieces.")] = None,
    row_format: FormatOption = "table",
) -> None:
    """The stored corpora, or the pieces of one."""
    with connect_database(create=False).read() as connection:
        if name is None:
            print_records(load_corpus_totals(connection), row_format)
            return
        columns = ["id", "name", "title", "work", "movement", "bwv", "parts"]
        pieces = list_corpus_pieces(connection, name)
        print_rows(
            columns, ([getattr(p, column) for column in columns] for p in pieces), row_format
        )


@corpus_app.command("rename")
def rename_corpus_command(name: str, new_name: str) -> None:
    """Give a corpus another name."""
    new_name = rename_corpus(connect_database(create=False), name, new_name)
    print_status(f"Renamed {name} to {new_name}.")


@corpus_app.command("remove")
def remove_corpus_command(name: str, skip_prompt: YesOption = False) -> None:
    """Remove a corpus with its pieces and their voices. Fitted models stay whole."""
    database = connect_database(create=False)
    removal_summary = describe_removal(remove_corpus(database, name, dry_run=True))
    confirm_removal(f"Remove {name}, with {removal_summary}?", skip_prompt)
    removal = remove_corpus(database, name, dry_run=False)
    print_status(f"Removed {name}: {describe_removal(removal)}.")


@commands.command("import")
def import_scores(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH", help="Score files or directories.")
    ],
    corpus: Annotated[str, typer.Option(help="The corpus to add them to.")],
    licences: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Columns `piece` and `licence`; fits record them."),
    ] = None,
    slicing: Annotated[
        Literal["onsets", "paper"] | None,
        typer.Option(help="A new corpus's slices: at every onset (the default), or the paper's."),
    ] = None,
    upbeat: UpbeatOption = None,
    no_wait: NoWaitOption = False,
) -> None:
    """Store your own scores as a corpus."""
    licence_table = LicenceTable(licences) if licences else None
    batch = ImportBatch(connect_database(), corpus, slicing=slicing, upbeat=upbeat)
    batch.add_paths(paths, licence_table)
    if licence_table and licence_table.unmatched:
        unmatched = _format_name_list(licence_table.unmatched)
        print_status(f"warning: these rows of {licences} match no piece: {unmatched}")
    _run_import(batch, no_wait)


def _run_import(batch: ImportBatch, no_wait: bool) -> None:
    description, jobs = f"import {batch.corpus}", batch.jobs + batch.label_jobs
    outcomes = submit_and_wait(
        batch.database, description, jobs, no_wait=no_wait, problems=batch.problems
    )
    counts = count_imported_pieces(collect_results(outcomes, ExtractResult))
    if any(counts.values()):
        suffix = f"; updated {counts['updated']}" * bool(counts["updated"])
        suffix += f"; {counts['unchanged']} were there already" * bool(counts["unchanged"])
        print_status(f"Added {format_count(counts['added'], 'piece')} to {batch.corpus}{suffix}.")
    attachments = collect_results(outcomes, AttachLabelsResult)
    if labelled_count := sum(result.outcome != "unchanged" for result in attachments):
        print_status(f"Attached analysts' labels to {format_count(labelled_count, 'piece')}.")
    exit_on_problems(batch.problems + collect_problems(outcomes))


def _format_name_list(names: list[str], limit: int = 10) -> str:
    overflow = f" and {len(names) - limit} more" * (len(names) > limit)
    return ", ".join(names[:limit]) + overflow
