"""The `reproduce` command: compares the papers' published results with recomputed ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.commands.fit import PHRASES, IterationsOption, RestartsOption
from app.cli.options import FormatOption, OutputOption
from app.cli.output import exit_on_problems, print_rows, print_status
from app.cli.progress import submit_and_wait
lazy from analysis.components import convert_to_struct
lazy from analysis.models.options import PhraseFit
lazy from app.files import OutputDirectory
lazy from app.services import reproduce_figures, reproduce_voices
lazy from app.services.connection import connect_database
lazy from app.services.reproduction import Finding
lazy from app.services.runs import collect_problems
lazy from store.queries.pieces import load_corpus_totals
lazy from store.queue.runs import JobOutcome, JobSpec

commands = typer.Typer()


@commands.command("reproduce")
def reproduce_papers(
    paper: Annotated[
        Literal["hidden-voices", "figured-bass"] | None,
        typer.Option(help="Only this one. The second needs `corpus add bcfb`."),
    ] = None,
    output_path: OutputOption = Path("reproduction"),
    restarts: RestartsOption = PHRASES.restarts,
    iterations: IterationsOption = PHRASES.iterations,
    row_format: FormatOption = "table",
) -> None:
    """Compute the papers' tables, counts, fits and plots again, beside the published figures."""
    phrase_fit = convert_to_struct(
        {"restarts": restarts, "iterations": iterations, "line": "paper"}, PhraseFit
    )
    database = connect_database()

    def run_jobs(description: str, jobs: Sequence[JobSpec]) -> list[JobOutcome]:
        outcomes = submit_and_wait(database, description, jobs)
        exit_on_problems(collect_problems(outcomes))
        return outcomes

    findings: list[Finding] = []
    if paper != "figured-bass":
        output_directory = OutputDirectory(output_path, database)
        reports = reproduce_voices.run_paper_fits(database, run_jobs, phrase_fit)
        findings += reproduce_voices.compute_paper_findings(database, reports)
        for stem, files in reproduce_voices.render_paper_plots(reports).items():
            paths = output_directory.write_files(stem, files, request=("reproduce", phrase_fit))
            print_status(f"Wrote {' and '.join(map(str, paths))}")
    figured_corpus = reproduce_figures.BCFB_CORPUS
    with database.read() as connection:
        corpora = [row["corpus"] for row in load_corpus_totals(connection)]
    if paper == "figured-bass" or (paper is None and figured_corpus in corpora):
        findings += reproduce_figures.compute_figured_bass_findings(run_jobs)
    elif paper is None:
        print_status(f"For the figured-bass paper too, first run `corpus add {figured_corpus}`.")
    print_rows(Finding._fields, findings, row_format)
