"""The `pipeline` command: extraction, both of the paper's fits and generation in one run."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.commands import fit
from app.cli.exporting import export_voices
from app.cli.options import FormatOption, NoWaitOption, SeedsOption, VersionNameOption
from app.cli.output import exit_on_problems, print_status
from app.cli.progress import submit_and_wait
from app.services.export_request import ExportRequest
lazy from app.services.connection import connect_database
lazy from app.services.fits import prepare_fits
lazy from app.services.pipeline import plan_pipeline, prepare_training_corpus
lazy from app.services.runs import collect_problems
lazy from app.services.voices import VoiceRequest, collect_voice_ids
lazy from store.queries.parameters import get_version
lazy from worker.job import collect_results
lazy from worker.tasks.fitting import AssembleResult

commands = typer.Typer()


@commands.command("pipeline")
def run_pipeline(
    name: VersionNameOption,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE|PIECE", help="Solos to write second voices for."),
    ] = None,
    corpus: Annotated[
        str | None, typer.Option(help="A stored or published corpus of solos.")
    ] = None,
    train: Annotated[
        str, typer.Option(metavar="NAME", help="The stored or published corpus to fit.")
    ] = "chorales",
    train_files: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Import these into --train first. May be repeated."),
    ] = None,
    base: fit.BaseVersionOption = None,
    params: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[@N]", help="Generate with this version too. May be repeated."),
    ] = None,
    seeds: SeedsOption = None,
    restarts: fit.RestartsOption = None,
    iterations: fit.IterationsOption = None,
    no_wait: NoWaitOption = False,
    row_format: FormatOption = "table",
) -> None:
    """Read a corpus, fit the cost weights and the phrase model, and generate with the result."""
    database = connect_database()
    phrase_settings = fit.drop_unset_options(restarts=restarts, iterations=iterations)
    settings = {"boltzmann": {}, "phrases": phrase_settings}
    fit_plan = prepare_fits(database, settings, name=name, base=base)
    training_batch = prepare_training_corpus(database, train, train_files or [], print_status)
    request = VoiceRequest(
        inputs=inputs or (), corpus=corpus, params=params or (), seeds=seeds or ()
    )
    description, jobs, _, problems = plan_pipeline(
        database, fit_plan, training_batch, request, print_status
    )
    if not jobs:
        exit_on_problems(problems)
    for remark in fit_plan.remarks:
        print_status(remark)
    outcomes = submit_and_wait(database, description, jobs, no_wait=no_wait, problems=problems)
    with database.read() as connection:
        for result in collect_results(outcomes, AssembleResult):
            print_status(f"Stored {get_version(connection, result.version_id).label}.")
    problems += collect_problems(outcomes)
    export_voices(
        database, collect_voice_ids(outcomes), ExportRequest(), None, row_format, problems
    )
