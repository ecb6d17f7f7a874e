"""The `analysis` commands: estimated and analyst-labelled keys, chords and cadences."""

from pathlib import Path
from typing import Annotated

import typer

from analysis.errors import NotFoundError, UserError
from app.cli import options
from app.cli.output import (
    RowFormat,
    confirm_removal,
    exit_on_problems,
    print_records,
    print_rows,
    print_status,
)
from app.cli.progress import submit_and_wait
from app.services.export_request import ExportRequest
lazy from app.files import OutputDirectory
lazy from app.services import analyses, labels
lazy from app.services.analysis_view import build_analysis_view
lazy from app.services.connection import connect_database, connect_for_inputs
lazy from app.services.runs import collect_problems
lazy from app.services.voices import resolve_inputs
lazy from store.database import Database
lazy from store.queries import pieces as piece_queries
lazy from store.queries.analyses import AnalysisSummary, list_analysis_summaries
lazy from store.queries.pieces import Piece, list_corpus_pieces
lazy from store.queue.runs import JobSpec
lazy from worker.job import collect_results
lazy from worker.tasks.extraction import ExtractResult
lazy from worker.tasks.readings import ReadingResult

commands = typer.Typer(
    name="analysis",
    help="Show, print, run and compare analyses; attach an analyst's.",
    no_args_is_help=True,
)

StoredPiecesArgument = Annotated[
    list[str] | None, typer.Argument(metavar="PIECE", help="Stored pieces.")
]
AnalystOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="This analyst's analysis. Default: the estimate.")
]


@commands.command("list")
def list_analyses(
    pieces: StoredPiecesArgument = None,
    corpus: options.CorpusOption = None,
    row_format: options.FormatOption = "table",
) -> None:
    """The analyses of some pieces or, with none named, every analyst's."""
    database = connect_database(create=False)
    piece_ids = None
    if pieces or corpus:
        piece_ids = [piece.id for piece in _find_stored_pieces(database, pieces, corpus)]
    with database.read() as connection:
        summaries = list_analysis_summaries(connection, piece_ids)
    print_rows(AnalysisSummary._fields, summaries, row_format)


@commands.command("show")
def show_analysis(
    piece: Annotated[str, typer.Argument(metavar="FILE|PIECE", help="A score or a stored piece.")],
    analyst: AnalystOption = None,
    row_format: options.FormatOption = "table",
) -> None:
    """A piece's chords, with its keys and cadences."""
    database = connect_for_inputs([piece])
    pieces, problems = _load_or_import_pieces(database, [piece], None)
    exit_on_problems(problems)
    if len(pieces) > 1:
        raise UserError(f"{piece} holds {len(pieces)} pieces: name one, or use `analysis export`")
    view = build_analysis_view(database, pieces[0], analyst)
    rows, has_labels = [], view.chords[0].label is not None
    for chord in view.chords:
        detail = chord.label if has_labels else chord.confidence
        cadences = (c.kind for c in view.cadences if 0 <= c.onset - chord.onset < chord.duration)
        harmony = chord.key, chord.chord, chord.roman
        rows.append([chord.bar, chord.beat, *harmony, detail, next(cadences, None)])
    detail_column = "label" if has_labels else "confidence"
    print_rows(["bar", "beat", "key", "chord", "roman", detail_column, "cadence"], rows, row_format)


@commands.command("print")
@options.add_export_options(without=options.SECOND_VOICE_OPTIONS)
def print_analyses(
    inputs: options.InputsArgument = None,
    corpus: options.CorpusOption = None,
    analyst: AnalystOption = None,
    output_path: options.OutputOption = options.DEFAULT_OUTPUT_PATH,
    row_format: options.FormatOption = "table",
    *,
    export: ExportRequest,
) -> None:
    """Write scores with their keys, numerals and cadences under the staff."""
    _write_analysis_files(inputs or [], corpus, analyst, export, output_path, row_format)


@commands.command("export")
def export_analyses(
    inputs: options.InputsArgument = None,
    corpus: options.CorpusOption = None,
    analyst: AnalystOption = None,
    output_path: options.OutputOption = options.DEFAULT_OUTPUT_PATH,
    row_format: options.FormatOption = "table",
) -> None:
    """Write analyses as RomanText, to correct and attach."""
    _write_analysis_files(inputs or [], corpus, analyst, None, output_path, row_format)


@commands.command("run")
def run_analyses(
    params: Annotated[
        str, typer.Option(metavar="NAME[@N]", help="A parameter version from `fit analysis`.")
    ],
    pieces: StoredPiecesArgument = None,
    corpora: Annotated[
        list[str] | None,
        typer.Option("--corpus", help="Every piece of this corpus. May be repeated."),
    ] = None,
    no_wait: options.NoWaitOption = False,
    row_format: options.FormatOption = "table",
) -> None:
    """Analyse pieces with a version's model, and store the result as the analyst NAME@N."""
    database = connect_database(create=False)
    stored_pieces = _find_stored_pieces(database, pieces, *corpora or ())
    version, jobs = analyses.build_reading_jobs(database, stored_pieces, params)
    if "analysis" not in version.components:
        print_status(f"{version.label} has no model from `fit analysis`, so it uses the default.")
    outcomes = submit_and_wait(database, f"analyse with {version.label}", jobs, no_wait=no_wait)
    piece_ids = [result.piece_id for result in collect_results(outcomes, ReadingResult)]
    with database.read() as connection:
        summaries = list_analysis_summaries(connection, piece_ids)
    rows = [summary for summary in summaries if summary.analyst == version.label]
    print_rows(AnalysisSummary._fields, rows, row_format)
    exit_on_problems(collect_problems(outcomes))


@commands.command("attach")
def attach_analyses(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH", help="RomanText, DCML tables, or directories.")
    ],
    piece: Annotated[
        str | None, typer.Option(help="The stored piece. Default: matched by file name.")
    ] = None,
    corpus: Annotated[str | None, typer.Option(help="Match only this corpus.")] = None,
    analyst: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the analyst named in the file.")
    ] = None,
    row_format: options.FormatOption = "table",
) -> None:
    """Store an analyst's labels. They supersede that analyst's last for the piece."""
    label_files, database = labels.LabelFiles(paths), connect_database(create=False)
    if piece or corpus:
        pieces = _find_stored_pieces(database, [piece] if piece else [], None if piece else corpus)
    else:
        with database.read() as connection:
            corpora = [row["corpus"] for row in piece_queries.load_corpus_totals(connection)]
            pieces = [item for name in corpora for item in list_corpus_pieces(connection, name)]
    attach_results = list(labels.attach_label_files(database, label_files, pieces, analyst))
    if attachments := [item for item in attach_results if isinstance(item, labels.Attachment)]:
        print_rows(labels.Attachment._fields, attachments, row_format)
    exit_on_problems([str(item) for item in attach_results if isinstance(item, UserError)])


@commands.command("remove")
def remove_analyses(
    analyst: Annotated[str, typer.Option(metavar="NAME", help="Whose labels to remove.")],
    pieces: StoredPiecesArgument = None,
    corpus: options.CorpusOption = None,
    skip_prompt: options.YesOption = False,
) -> None:
    """Remove an analyst's labels from pieces. Voices that follow them stay as they are."""
    database = connect_database(create=False)
    candidates = _find_stored_pieces(database, pieces, corpus)
    labelled = labels.filter_labelled_pieces(database, candidates, analyst)
    target = f"{len(labelled)} pieces" if labelled[1:] else labelled[0].name
    question = f"Remove the labels of {analyst} from {target}, and what was measured by them?"
    confirm_removal(question, skip_prompt)
    labels.remove_labels(database, labelled, analyst)
    print_status(f"Removed the labels of {analyst} from {target}.")


@commands.command("compare")
def compare_analyses(
    pieces: StoredPiecesArgument = None,
    corpus: options.CorpusOption = None,
    analyst: AnalystOption = None,
    against: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only with this analyst's labels.")
    ] = None,
    by_piece: options.ByPieceOption = False,
    row_format: options.FormatOption = "table",
) -> None:
    """How far an analysis agrees with each analyst's, in percent."""
    database = connect_database(create=False)
    stored_pieces = _find_stored_pieces(database, pieces, corpus)
    by_analyst = analyses.compute_analyst_agreements(database, stored_pieces, analyst, against)
    print_records(analyses.build_agreement_rows(by_analyst, by_piece=by_piece), row_format)


def _find_stored_pieces(
    database: Database, references: list[str] | None, *corpora: str | None
) -> list[Piece]:
    if not references and not any(corpora):
        raise UserError("give a stored piece or --corpus NAME")
    with database.read() as connection:
        pieces = [p for name in corpora if name for p in list_corpus_pieces(connection, name)]
        for reference in references or ():
            if not (piece := piece_queries.find_piece(connection, reference)):
                raise NotFoundError(f"no stored piece is called {reference!r}; `import` it first")
            pieces.append(piece)
    return list(dict.fromkeys(pieces))


def _load_or_import_pieces(
    database: Database, inputs: list[str], corpus: str | None
) -> tuple[list[Piece], list[str]]:
    """Return the pieces for `inputs` and `corpus`, importing files, and any error messages."""
    sources, input_problems = resolve_inputs(database, inputs, corpus)
    jobs = [source for source in sources if isinstance(source, JobSpec)]
    outcomes = submit_and_wait(database, f"analyse {', '.join(inputs)[:80]}", jobs) if jobs else []
    with database.read() as connection:
        imported = [
            piece_queries.get_piece(connection, piece_id)
            for result in collect_results(outcomes, ExtractResult)
            for piece_id in result.piece_ids
        ]
    stored = [source for source in sources if isinstance(source, Piece)]
    return stored + imported, input_problems + collect_problems(outcomes)


def _write_analysis_files(
    inputs: list[str],
    corpus: str | None,
    analyst: str | None,
    export: ExportRequest | None,
    output_path: Path,
    row_format: RowFormat,
) -> None:
    database = connect_for_inputs(inputs)
    pieces, problems = _load_or_import_pieces(database, inputs, corpus)
    if pieces:
        output_directory = OutputDirectory(output_path, database)
        piece_paths = analyses.write_analyses(
            database, pieces, analyst, export, output_directory, problems.append
        )
        rows = [(piece.name, str(path)) for piece, paths in piece_paths for path in paths]
        print_rows(["piece", "file"], rows, row_format)
    exit_on_problems(problems)
