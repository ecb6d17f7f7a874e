"""The `figure` command: figured bass for chorales, hymns and other multi-part scores."""

from typing import Annotated

import typer

from analysis.errors import UserError
from analysis.parameters.builtins import DEFAULT_FIGURES
from app.cli import options
from app.cli.exporting import export_figured_scores
from app.cli.progress import submit_and_wait
from app.services.export_request import ExportRequest
lazy from app.files import OutputDirectory
lazy from app.services.connection import connect_for_inputs
lazy from app.services.figures import collect_figurings, find_figures_version
lazy from app.services.runs import collect_problems
lazy from app.services.voices import resolve_inputs
lazy from worker.tasks.figures import build_figure_jobs

commands = typer.Typer()


@commands.command("figure")
@options.add_export_options(without=options.SECOND_VOICE_OPTIONS)
def figure_scores(
    inputs: options.InputsArgument = None,
    corpus: options.CorpusOption = None,
    params: Annotated[
        str, typer.Option(metavar="NAME[@N]", help="Parameter version.")
    ] = DEFAULT_FIGURES,
    replace: Annotated[
        bool, typer.Option("--replace", help="Leave out the figures that a score has already.")
    ] = False,
    output_path: options.OptionalOutputOption = None,
    no_wait: options.NoWaitOption = False,
    row_format: options.FormatOption = "table",
    *,
    export: ExportRequest,
) -> None:
    """Write figures under the bass of chorales and hymns."""
    if no_wait and (output_path or export.needs_files):
        raise UserError("--no-wait writes no files: give the output options to `export` later")
    database = connect_for_inputs(inputs)
    version = find_figures_version(database, params)
    pieces, problems = resolve_inputs(database, inputs or [], corpus)
    writes_files = pieces and not no_wait and (output_path or export.needs_files or inputs)
    directory = (
        OutputDirectory(output_path or options.DEFAULT_OUTPUT_PATH, database)
        if writes_files
        else None
    )
    description = f"figure {corpus or ', '.join(inputs or [])[:80]} with {version.label}"
    jobs = build_figure_jobs(pieces, version, replace=replace)
    outcomes = submit_and_wait(database, description, jobs, no_wait=no_wait, problems=problems)
    problems += collect_problems(outcomes)
    figurings = collect_figurings(outcomes)
    export_figured_scores(database, figurings, export, directory, row_format, problems)
