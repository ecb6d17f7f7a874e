"""The export request shared by the command line and the HTTP API.

Each option is a field here or in `analysis.rendering.options`, annotated with its description. Both
interfaces build their parameters from `list_group_options`, so a new field appears in both.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from analysis.errors import UserError
from analysis.rendering import options

FILE_FORMATS = ("musicxml", *options.FORMATS)


@dataclass(frozen=True)
class ExportRequest:
    """Output"""

    to: Annotated[str | None, f"Any of {','.join(FILE_FORMATS)}. Default: musicxml."] = None
    figures: Annotated[bool, "Figure the second voice."] = False
    realize: Annotated[bool, "Figure it and add a keyboard hand."] = False
    numerals: Annotated[bool, "Print keys, Roman numerals and cadences under it."] = False
    book: Annotated[bool, "One book and one recording for each suite."] = False
    movement: Annotated[int | None, "Only this movement of a file that has several, from 1."] = None
    transcription: options.Transcription = options.NO_TRANSCRIPTION
    layout: options.Layout = options.DEFAULT_LAYOUT
    playback: options.Playback = options.DEFAULT_PLAYBACK

    def __post_init__(self) -> None:
        if unknown := [name for name in self.formats if name not in FILE_FORMATS]:
            raise UserError(f"unknown format {unknown[0]!r}: choose from {', '.join(FILE_FORMATS)}")
        if self.book and not self.rendered_formats:
            raise UserError(f"a book needs one of these formats: {', '.join(options.FORMATS)}")
        if self.movement is not None and self.book:
            raise UserError("a movement is chosen in one file, not in a book")
        if self.playback.bars and self.book:
            raise UserError("bars are chosen in one movement, not in a book")
        if self.playback.bars and options.AUDIO_FORMATS.isdisjoint(self.formats):
            raise UserError("bars are chosen for a practice track: ask for midi, wav or mp3")

    @property
    def formats(self) -> list[str]:
        return [name.strip().lower() for name in (self.to or "musicxml").split(",")]

    @property
    def rendered_formats(self) -> list[str]:
        return [name for name in self.formats if name in options.FORMATS]

    @property
    def is_engraved(self) -> bool:
        return not options.AUDIO_FORMATS.issuperset(self.rendered_formats)

    @property
    def needs_files(self) -> bool:
        """Whether any option requires file output. `figures` does not, as figures are stored."""
        return self != ExportRequest(figures=self.figures)


class ExportOption(NamedTuple):
    name: str
    type: Any
    default: object
    description: str
    heading: str  # the docstring of the option's group


def list_group_options(group: Any) -> Iterator[ExportOption]:
    """Yield the options of the dataclass `group`, flattening nested groups."""
    for field in fields(group):
        if is_dataclass(field.type):
            yield from list_group_options(field.type)
        elif get_origin(field.type) is Annotated:
            value_type, description = get_args(field.type)
            yield ExportOption(field.name, value_type, field.default, description, group.__doc__)


def build_option_group[Group](group: type[Group], values: dict[str, Any]) -> Group:
    """Build `group` from flat option `values`. Missing options keep their defaults."""
    arguments = {}
    for field in fields(group):  # type: ignore[arg-type]
        if isinstance(field.type, type) and is_dataclass(field.type):
            arguments[field.name] = build_option_group(field.type, values)
        elif field.name in values:
            arguments[field.name] = values[field.name]
    return group(**arguments)
