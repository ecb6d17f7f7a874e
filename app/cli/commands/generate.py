"""The `generate`, `regenerate`, `revise` and `export` commands for second voices."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from analysis.errors import UserError
from analysis.generation.options import MAX_SEED, Options
from app.cli import options
from app.cli.exporting import export_figured_scores, export_voices
from app.cli.output import print_status
from app.cli.progress import submit_and_wait
from app.services.export_request import ExportRequest
lazy from analysis.io.load import read_file
lazy from app.files import OutputDirectory
lazy from app.services import voices
lazy from app.services.connection import connect_database, connect_for_inputs
lazy from app.services.corpus import ScoreFile
lazy from app.services.figures import collect_figurings
lazy from app.services.revise import build_edit_import_job, collect_edit_remarks
lazy from app.services.runs import collect_problems, load_run_outcomes
lazy from worker.tasks.generation import build_voice_figures_job

commands = typer.Typer()


@commands.command("generate")
@options.add_export_options()
@options.add_voice_options
@options.add_option_group(options.VoiceSelection, "selection")
def generate_voices(
    selection: options.VoiceSelection,
    upbeat: options.UpbeatOption = None,
    pins: options.PinsOption = None,
    output_path: options.OptionalOutputOption = None,
    no_wait: options.NoWaitOption = False,
    row_format: options.FormatOption = "table",
    *,
    voice_options: Options,
    export: ExportRequest,
) -> None:
    """Write the second voice of solo scores."""
    files_requested = bool(output_path or export.needs_files)
    if no_wait and files_requested:
        raise UserError("--no-wait writes no files: give the output options to `export` later")
    if solo := export.transcription.solo:
        # The voice may be generated for a substitute instrument; the export transcribes it back.
        instrument = export.transcription.second or voice_options.instrument
        voice_options = replace(voice_options, instrument=instrument)
        export = replace(export, transcription=replace(export.transcription, second=instrument))
    database = connect_for_inputs(selection.inputs)
    request = selection.build_request(
        upbeat, options=voice_options, solo=solo, pins=tuple(pins or ())
    )
    description, jobs, _, problems = voices.plan_voices(database, request)
    writes_files = jobs and not no_wait and (files_requested or selection.inputs or export.figures)
    directory = (
        OutputDirectory(output_path or options.DEFAULT_OUTPUT_PATH, database)
        if writes_files
        else None
    )
    if export.figures or export.realize:
        jobs = list(map(build_voice_figures_job, jobs))
    outcomes = submit_and_wait(database, description, jobs, no_wait=no_wait, problems=problems)
    voice_ids, problems = voices.collect_voice_ids(outcomes), problems + collect_problems(outcomes)
    export_voices(database, voice_ids, export, directory, row_format, problems)


@commands.command("regenerate")
@options.add_export_options(without=("bars", "book"))
def regenerate_bars(
    voice_id: options.VoiceIdArgument,
    bars: Annotated[str | None, typer.Option(help="The bars to rewrite.")] = None,
    pins: options.PinsOption = None,
    unpins: Annotated[
        list[str] | None,
        typer.Option("--unpin", metavar="BAR:BEAT", help="Remove a stored pin. May be repeated."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=MAX_SEED, help="Default: a new seed each time.")
    ] = None,
    output_path: options.OutputOption = options.DEFAULT_OUTPUT_PATH,
    row_format: options.FormatOption = "table",
    *,
    export: ExportRequest,
) -> None:
    """Rewrite some bars of a voice, as a new voice; the rest stays."""
    database = connect_database(create=False)
    plan = voices.plan_rewrite(
        database, voice_id, bars=bars, pins=pins or (), unpins=unpins or (), seed=seed
    )
    directory = OutputDirectory(output_path, database)
    outcomes = submit_and_wait(database, plan.description, plan.jobs)
    voice_ids = voices.collect_voice_ids(outcomes)
    export_voices(database, voice_ids, export, directory, row_format, collect_problems(outcomes))


@commands.command("revise")
@options.add_export_options(without=("book",))
def import_edited_voice(
    file: Annotated[Path, typer.Argument(help="A duet. Its last part is the second voice.")],
    voice: Annotated[
        int | None,
        typer.Option(
            min=1, max=options.MAX_ID, help="The edited voice. Default: the most similar one."
        ),
    ] = None,
    output_path: Annotated[Path | None, options.build_output_option("Also write it here.")] = None,
    row_format: options.FormatOption = "table",
    *,
    export: ExportRequest,
) -> None:
    """Store a part that you edited in a notation program, or the second voice of any duet."""
    label = os.fsencode(file).decode(errors="replace")
    try:
        content = read_file(file)
    except UserError as error:
        raise UserError(f"{label}: {error}") from error
    database = connect_database(create=voice is None)
    job = build_edit_import_job(database, ScoreFile(label, content), voice)
    writes_files = output_path or export != ExportRequest()
    directory = (
        OutputDirectory(output_path or options.DEFAULT_OUTPUT_PATH, database)
        if writes_files
        else None
    )
    outcomes = submit_and_wait(database, f"revise {job.label}", [job])
    for remark in collect_edit_remarks(outcomes):
        print_status(remark)
    voice_ids = voices.collect_voice_ids(outcomes)
    export_voices(database, voice_ids, export, directory, row_format, collect_problems(outcomes))


@commands.command("export")
@options.add_export_options()
def export_results(
    run_id: Annotated[
        int | None, typer.Argument(metavar="RUN", min=1, max=options.MAX_ID, help="A run's id.")
    ] = None,
    voice_ids: options.VoiceIdsOption = None,
    output_path: options.OutputOption = options.DEFAULT_OUTPUT_PATH,
    row_format: options.FormatOption = "table",
    *,
    export: ExportRequest,
) -> None:
    """Write the files of a run's results, or of stored voices."""
    if bool(run_id) == bool(voice_ids):
        raise UserError("give either a run's id or --voice ID")
    database = connect_database(create=False)
    outcomes = load_run_outcomes(database, run_id) if run_id else []
    voice_ids = voice_ids or voices.collect_stored_voice_ids(database, outcomes)
    figurings, problems = collect_figurings(outcomes), collect_problems(outcomes)
    if pending_count := sum(job.state in ("queued", "running") for job in outcomes):
        advice = f"use `jobs wait {run_id}`"
        problems.append(f"{pending_count} jobs of run {run_id} have not finished: {advice}")
    if not (figurings or voice_ids or problems):
        raise UserError(f"run {run_id} made nothing to export")
    directory = OutputDirectory(output_path, database)
    if figurings:
        export_figured_scores(database, figurings, export, directory, row_format, problems)
    else:
        export_voices(database, voice_ids, export, directory, row_format, problems)
