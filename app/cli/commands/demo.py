"""The `demo` command: generates and exports second voices for the bundled pieces."""

import sys

import typer

from app.cli.exporting import export_voices
from app.cli.options import DEFAULT_OUTPUT_PATH, FormatOption, OutputOption, ParamsOption
from app.cli.output import print_status
from app.cli.progress import submit_and_wait
from app.services.export_request import ExportRequest
lazy from app.files import OutputDirectory
lazy from app.services.connection import connect_database
lazy from app.services.export import load_voice_entries
lazy from app.services.published_corpora import DEMO_CORPUS, import_published_corpus
lazy from app.services.reveal import RevealRequest, build_reveal_subjects, write_revealed_views
lazy from app.services.runs import collect_problems
lazy from app.services.voices import VoiceRequest, collect_voice_ids, plan_voices

commands = typer.Typer()


@commands.command("demo")
def run_demo(
    params: ParamsOption = None,
    output_path: OutputOption = DEFAULT_OUTPUT_PATH,
    row_format: FormatOption = "table",
) -> None:
    """Three movements of Suite 1, revealed and with second voices. Needs no network."""
    database = connect_database()
    directory = OutputDirectory(output_path, database)
    import_jobs = import_published_corpus(database, DEMO_CORPUS).jobs
    request = VoiceRequest(params=params or ())
    plan = plan_voices(database, request, verb=DEMO_CORPUS, import_jobs=import_jobs)
    outcomes = submit_and_wait(database, plan.description, plan.jobs)
    voice_ids, problems = collect_voice_ids(outcomes), collect_problems(outcomes)
    export = ExportRequest("musicxml,pdf,mp3")
    solos = list(dict(build_reveal_subjects(load_voice_entries(database, voice_ids))).items())
    reveal = RevealRequest(("open",), export)
    revealed_paths = list(write_revealed_views(database, solos, reveal, directory, problems.append))
    export_voices(database, voice_ids, export, directory, row_format, problems)
    print_status("\nThe voices hidden inside each solo:")
    for _, paths in revealed_paths:
        print_status(f"  {', '.join(map(str, paths))}")
    print_status(f"\nRead the PDFs and play the MP3s in {output_path}/.")
    print_status(f"To open the workbench, run: {sys.argv[0]} serve")
