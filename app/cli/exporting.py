"""Writing and reporting the files of second voices and figured scores."""

from collections.abc import Sequence

from app.cli.output import RowFormat, exit_on_problems, print_rows, print_status
from app.cli.progress import track_writes
from app.services.export_request import ExportRequest
lazy from app.files import OutputDirectory
lazy from app.services import figures
lazy from app.services.export import load_voice_entries, plan_export_targets, write_export_targets
lazy from store.database import Database


def export_voices(
    database: Database,
    voice_ids: Sequence[int],
    export: ExportRequest,
    output_directory: OutputDirectory | None,
    row_format: RowFormat,
    problems: list[str],
) -> None:
    """Print the voices, write their files if `output_directory` is set, and report problems."""
    entries = load_voice_entries(database, voice_ids)
    columns = ["voice", "piece", "params", "seed"]
    rows: list[tuple[object, ...]] = []
    if output_directory is None:
        rows = [(voice.id, piece.name, params, voice.seed) for voice, piece, params in entries]
    else:
        columns.append("file")
        targets = plan_export_targets(entries, export)
        results = write_export_targets(database, targets, export, output_directory, problems.append)
        for target, paths in track_writes(results, len(targets)):
            voice, piece, params = target.entries[0]
            identity = (None, piece.work) if target.is_book else (voice.id, piece.name)
            rows += [(*identity, params, voice.seed, str(path)) for path in paths]
    if rows or row_format != "table":
        print_rows(columns, rows, row_format)
    exit_on_problems(problems)


def export_figured_scores(
    database: Database,
    requests: Sequence[figures.FiguringRequest],
    export: ExportRequest,
    output_directory: OutputDirectory | None,
    row_format: RowFormat,
    problems: list[str],
) -> None:
    """Print the pieces, write their files if `output_directory` is set, and report problems."""
    figurings = figures.filter_stored_figurings(database, requests)
    if requests and not figurings:
        problems.append("the pieces that were figured have been removed")
    should_print = figurings or row_format != "table"
    if output_directory:
        results = figures.write_figured_scores(
            database, figurings, export, output_directory, problems.append
        )
        summaries = [row for rows in track_writes(results, len(figurings)) for row in rows]
        if should_print:
            print_rows(figures.FiguringSummary._fields, summaries, row_format)
        if any(summary.kept for summary in summaries):
            print_status(
                "Figures already written are kept, with new ones in parentheses; see --replace."
            )
    elif should_print:
        rows = figures.summarize_stored_figurings(database, figurings)
        print_rows(["piece", "params", "figures"], rows, row_format)
    exit_on_problems(problems)
