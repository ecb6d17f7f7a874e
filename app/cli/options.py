"""Options and option groups shared by several commands. Importing this must not load NumPy."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from analysis.generation.options import Options, VoiceSpec
from app.cli.output import RowFormat
from app.services import export_request
from app.services.export_request import ExportOption, ExportRequest
lazy from app.services.voices import VoiceRequest

type Command = Callable[..., None]
type CommandDecorator = Callable[[Command], Command]

MAX_ID = 2**31 - 1
DEFAULT_OUTPUT_PATH = Path("out")
OUTPUT_PANEL = "Output"
VOICE_PANEL = "The voice"
# Export options that apply only to a second voice.
SECOND_VOICE_OPTIONS = ("figures", "realize", "numerals", "book")


def build_output_option(help_text: str) -> Any:
    return typer.Option("--out", metavar="DIR", help=help_text, rich_help_panel=OUTPUT_PANEL)


OutputOption = Annotated[Path, build_output_option("Output directory.")]
OptionalOutputOption = Annotated[
    Path | None,
    build_output_option("Output directory. Default: ./out; a corpus alone is only stored."),
]
FormatOption = Annotated[RowFormat, typer.Option("--format", help="How to print the rows.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Skip the confirmation prompt.")]
ByPieceOption = Annotated[bool, typer.Option("--by-piece", help="Do not pool the pieces.")]
VersionNameOption = Annotated[str, typer.Option(help="Name of the new parameter version.")]
NoWaitOption = Annotated[
    bool, typer.Option("--no-wait", help="Queue the jobs and print the run's id.")
]
UpbeatOption = Annotated[
    str | None,
    typer.Option(
        metavar="LENGTH",
        help="Of a MIDI file: a note value such as 1/8, a number of quarter notes, or 0 for none.",
    ),
]
InputsArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="FILE|PIECE", help="Score files, directories or stored pieces."),
]
CorpusOption = Annotated[str | None, typer.Option(help="Every piece of this corpus.")]
ParamsOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME[@N]",
        help="Parameter version. May be repeated. Default: counterpoint.",
        rich_help_panel=VOICE_PANEL,
    ),
]
SeedsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--seed",
        metavar="N",
        help="Sample an alternative voice. Also a range, such as 1-20.",
        rich_help_panel=VOICE_PANEL,
    ),
]
PartOption = Annotated[
    str | None,
    typer.Option(
        help="The solo's number or name, among several parts.", rich_help_panel=VOICE_PANEL
    ),
]
AnalysisOption = Annotated[
    str | None,
    typer.Option(
        "--analysis",
        metavar="NAME",
        help="Follow this analyst's harmony, attached to the piece. Default: the estimate.",
        rich_help_panel=VOICE_PANEL,
    ),
]
PinsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--pin",
        metavar="BAR:BEAT=NOTE",
        help="A note or rest that the voice must have: 12:1=G2, 4:3=rest. May be repeated.",
        rich_help_panel=VOICE_PANEL,
    ),
]
VoiceIdArgument = Annotated[
    int, typer.Argument(metavar="VOICE", min=1, max=MAX_ID, help="A stored voice's id.")
]
VoiceIdsOption = Annotated[
    list[int] | None,
    typer.Option("--voice", min=1, max=MAX_ID, help="A stored voice. May be repeated."),
]


@dataclass(frozen=True)
class VoiceSelection:
    """The options with which `generate`, `evaluate` and `compare` select voices."""

    inputs: InputsArgument = None
    corpus: CorpusOption = None
    params: ParamsOption = None
    seeds: SeedsOption = None
    part: PartOption = None
    analysis: AnalysisOption = None

    def build_request(self, upbeat: str | None = None, **spec_fields: Any) -> VoiceRequest:
        """Return the request for this selection; `spec_fields` are passed to `VoiceSpec`."""
        return VoiceRequest(
            inputs=self.inputs or (),
            corpus=self.corpus,
            params=self.params or (),
            seeds=self.seeds or (),
            upbeat=upbeat,
            voice=VoiceSpec(part=self.part, analysis=self.analysis, **spec_fields),
        )


def add_option_group(group: type, name: str, without: Collection[str] = ()) -> CommandDecorator:
    """Return a decorator that adds a CLI option for each field of `group` not in `without`.

    The command receives the assembled `group` as its parameter `name`. The fields are annotated
    either as Typer parameters or, if the HTTP API shares the group, with their descriptions.
    """
    fields: Sequence[inspect.Parameter]
    if group in (ExportRequest, Options):
        fields = list(map(_build_parameter, export_request.list_group_options(group)))
    else:
        fields = list(inspect.signature(group).parameters.values())
    fields = [field for field in fields if field.name not in without]

    def decorate_command(command: Command) -> Command:
        @wraps(command)
        def run_with_options(**values: Any) -> None:
            group_values = {field.name: values.pop(field.name) for field in fields}
            command(**{name: export_request.build_option_group(group, group_values)}, **values)

        parameters = [
            expanded.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for parameter in inspect.signature(command).parameters.values()
            for expanded in (fields if parameter.name == name else [parameter])
        ]
        run_with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run_with_options.__annotations__ = {item.name: item.annotation for item in parameters}
        return run_with_options

    return decorate_command


def add_export_options(*, without: Collection[str] = ()) -> CommandDecorator:
    return add_option_group(ExportRequest, "export", without)


def add_voice_options(command: Command) -> Command:
    return add_option_group(Options, "voice_options")(command)


def _build_parameter(option: ExportOption) -> inspect.Parameter:
    flag = "--" + option.name.replace("_", "-")
    typer_option = typer.Option(flag, help=option.description, rich_help_panel=option.heading)
    is_repeatable = get_origin(option.type) is tuple
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if is_repeatable else option.default,
        annotation=Annotated[list[str] | None if is_repeatable else option.type, typer_option],
    )
