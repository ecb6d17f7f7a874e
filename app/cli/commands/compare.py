"""The `evaluate` and `compare` commands: metrics of voices and of parameter versions."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from analysis.generation.options import Options
from app.cli import options
from app.cli.output import exit_on_problems, print_records, print_status
from app.cli.progress import submit_and_wait
from app.rows import format_json
lazy from app.services import compare as comparison
lazy from app.services.connection import connect_database, connect_for_inputs
lazy from app.services.evaluate import EvaluationReferences, build_metric_rows, evaluate_voices
lazy from app.services.export import VoiceEntry, load_voice_entries
lazy from app.services.revise import collect_edit_remarks
lazy from app.services.runs import collect_problems
lazy from app.services.voices import VoicePlan, collect_voice_ids, plan_voices
lazy from store.database import Database

commands = typer.Typer()

TABLE_HEADINGS = frozendict(
    parameters="Parameters that differ",
    measures="Measures in percent, with the 95% interval of the difference over pieces",
    bars="Bars that differ most: share of their length, and mean distance",
)

LabelsOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="PATH", help="DCML harmony tables, or a directory. May be repeated."),
]
ArrangementsOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--arrangement",
        metavar="PATH",
        help="Scores with a real bass, or a directory. May be repeated.",
    ),
]


@commands.command("evaluate")
@options.add_voice_options
@options.add_option_group(options.VoiceSelection, "selection")
def evaluate_voices_command(
    selection: options.VoiceSelection,
    voice_ids: options.VoiceIdsOption = None,
    labels: LabelsOption = None,
    arrangements: ArrangementsOption = None,
    by_piece: options.ByPieceOption = False,
    row_format: options.FormatOption = "table",
    *,
    voice_options: Options,
) -> None:
    """Measure second voices, generating those that are missing.

    Of a stored piece's duet, it is the file's own second voice that is measured.
    """
    references = EvaluationReferences(labels or (), arrangements or ())
    database = connect_for_inputs(inputs := selection.inputs)
    entries, problems = load_voice_entries(database, voice_ids or ()), list[str]()
    if inputs or selection.corpus or not entries:
        plan = plan_voices(
            database, selection.build_request(options=voice_options), accept_duets=True
        )
        generated, problems = _generate_voice_entries(database, plan)
        entries = list(dict.fromkeys(entries + generated))
        if inputs and any(entry.piece.parts > 1 and entry.voice.version_id for entry in generated):
            print_status(
                "These are new voices. To measure a duet's own second voice, `revise` it first."
            )
    metrics = evaluate_voices(database, entries, references)
    print_records(build_metric_rows(entries, metrics, by_piece=by_piece), row_format)
    exit_on_problems(problems)


@commands.command("compare")
@options.add_voice_options
@options.add_option_group(
    options.VoiceSelection, "selection", without=("inputs", "corpus", "params")
)
def compare_versions_command(
    params: Annotated[
        list[str], typer.Argument(metavar="PARAMS", help="Two or more; the first is the baseline.")
    ],
    corpus: Annotated[str, typer.Option(help="The pieces to compare on.")],
    selection: options.VoiceSelection,
    labels: LabelsOption = None,
    arrangements: ArrangementsOption = None,
    by_piece: options.ByPieceOption = False,
    max_bars: Annotated[int, typer.Option("--bars", metavar="N", min=1, help="Bars to list.")] = 10,
    table_name: Annotated[
        Literal["parameters", "measures", "bars"] | None,
        typer.Option("--only", help="Print one table. Default: all; measures for CSV."),
    ] = None,
    row_format: options.FormatOption = "table",
    *,
    voice_options: Options,
) -> None:
    """Show what a change of parameters did, generating the voices that are missing."""
    references = EvaluationReferences(labels or (), arrangements or ())
    database = connect_database(create=False)
    request = replace(selection, corpus=corpus, params=params).build_request(options=voice_options)
    plan = comparison.plan_comparison(database, request)
    entries, problems = _generate_voice_entries(database, plan)
    version_labels = [version.label for version in plan.versions]
    if len({entry.params for entry in entries}) < len(version_labels):
        exit_on_problems(problems)
    metrics = evaluate_voices(database, entries, references)
    tables = comparison.compare_versions(
        database, version_labels, entries, metrics, max_bars=max_bars, by_piece=by_piece
    )
    if table_name or row_format == "csv":
        print_records(tables[table_name or "measures"], row_format)
    elif row_format == "json":
        sys.stdout.write(format_json(tables))
    else:
        headings = TABLE_HEADINGS | ({"measures": "Measures in percent"} if by_piece else {})
        for name, rows in tables.items():
            print(headings[name] + ("" if rows else ": none"), flush=True)
            print_records(rows, row_format)
            print()
    exit_on_problems(problems)


def _generate_voice_entries(
    database: Database, plan: VoicePlan
) -> tuple[list[VoiceEntry], list[str]]:
    outcomes = submit_and_wait(database, plan.description, plan.jobs)
    for remark in collect_edit_remarks(outcomes):
        print_status(remark)
    entries = load_voice_entries(database, collect_voice_ids(outcomes))
    problems = plan.problems + collect_problems(outcomes)
    if not entries:
        exit_on_problems(problems)
    return entries, problems
