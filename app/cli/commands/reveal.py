"""The `reveal` command: exports the implied voices of a solo."""

from functools import partial
from typing import Annotated

import typer

from analysis.errors import UserError
from analysis.generation.options import Options
from app.cli import options
from app.cli.output import exit_on_problems, print_rows
from app.cli.progress import submit_and_wait, track_writes
from app.services.export_request import ExportRequest
from app.services.reveal_request import parse_views
lazy from app.files import OutputDirectory
lazy from app.services import reveal
lazy from app.services.connection import connect_for_inputs

commands = typer.Typer()

ViewsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--view",
        metavar="VIEWS",
        help="Any of solo (in colours), open (a staff for each line) and texture (the lines over "
        "a second voice) and keyboard (the texture on two staves). Default: solo,open,texture.",
    ),
]
OnlyOption = Annotated[
    list[str] | None,
    typer.Option(
        "--only",
        metavar="LINE",
        help="Play only this line: soprano, alto, tenor, bass or second. --mute takes the same "
        "names. May be repeated.",
        rich_help_panel="Sound and practice",
    ),
]
MovesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--move",
        metavar="BAR:BEAT=LINE",
        help="Move a note to another line, and keep that: 5:2.25=alto, or in a chord "
        "42:1:B3=tenor. The line auto undoes a move. May be repeated.",
    ),
]
VoiceIdOption = Annotated[
    int | None,
    typer.Option(min=1, max=options.MAX_ID, help="A stored second voice, for its piece's texture."),
]


@commands.command("reveal")
@options.add_export_options(without=("figures", "realize", "book", "solo", "cues"))
@options.add_voice_options
def reveal_voices(
    inputs: options.InputsArgument = None,
    corpus: options.CorpusOption = None,
    views: ViewsOption = None,
    moves: MovesOption = None,
    audible_streams: OnlyOption = None,
    part: options.PartOption = None,
    voice: VoiceIdOption = None,
    output_path: options.OutputOption = options.DEFAULT_OUTPUT_PATH,
    row_format: options.FormatOption = "table",
    *,
    voice_options: Options,
    export: ExportRequest,
) -> None:
    """Show and play the voices hidden inside a solo."""
    request = reveal.RevealRequest(parse_views(views or ()), export, tuple(audible_streams or ()))
    if voice and (inputs or corpus or part):
        raise UserError("--voice names its own piece and part")
    database = connect_for_inputs(inputs)
    selection = reveal.SoloSelection(inputs or (), corpus, part, voice, moves or (), voice_options)
    run_jobs = partial(submit_and_wait, database)
    subjects, problems = reveal.prepare_reveal_subjects(database, selection, request, run_jobs)
    rows: list[tuple[object, ...]] = []
    if subjects:
        output_directory = OutputDirectory(output_path, database)
        piece_paths = reveal.write_revealed_views(
            database, subjects, request, output_directory, problems.append
        )
        for piece, paths in track_writes(piece_paths, len(subjects)):
            rows += [(piece.id, piece.name, str(path)) for path in paths]
    if rows or row_format != "table":
        print_rows(["piece_id", "piece", "file"], rows, row_format)
    exit_on_problems(list(dict.fromkeys(problems)))
