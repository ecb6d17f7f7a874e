"""The layout of `--help`: command panels and metavars."""

from pathlib import Path
from typing import Any, override

from typer.core import TyperArgument, TyperGroup, TyperOption

COMMAND_PANELS = frozendict(
    {
        "Playing": ("demo", "generate", "regenerate", "revise", "reveal", "figure", "serve"),
        "Your library": ("import", "corpus", "pieces", "voices", "export", "examples"),
        "Research": ("analysis", "evaluate", "compare", "sql", "reproduce"),
        "Models": ("params", "fit", "pipeline"),
        "Administration": ("jobs", "worker", "backup", "migrate"),
    }
)
# Used for an option that declares no metavar; its name takes precedence over its type.
METAVARS_BY_OPTION = frozendict(
    {
        "--bars": "FIRST-LAST",
        "--corpus": "NAME",
        "--job": "ID",
        "--mute": "PART",
        "--pitch": "HZ",
        "--staff-size": "MM",
        "--tempo": "BPM",
        "--to": "FORMATS",
        "--voice": "ID",
    }
)
METAVARS_BY_TYPE = frozendict({bool: "", int: "N", Path: "PATH"})


class RootGroup(TyperGroup):
    """The top-level command, which formats the help of every command under it."""

    @override
    def list_commands(self, ctx: Any) -> list[str]:
        order = [name for names in COMMAND_PANELS.values() for name in names]
        return sorted(self.commands, key=order.index)

    @override
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        commands: Any = self.commands
        for panel, names in COMMAND_PANELS.items():
            for name in commands.keys() & names:
                commands[name].rich_help_panel = panel
        _set_metavars(self, ctx)
        return super().parse_args(ctx, args)


class _Argument(TyperArgument):
    """An argument shown as `FILE` rather than `{file} <path>`."""

    @override
    def get_usage_pieces(self, ctx: Any) -> list[str]:
        name = self.display_name_raw if self.required else f"[{self.display_name_raw}]"
        return [name if self.nargs == 1 else f"{name}..."]

    @override
    def display_type_rich(self, ctx: Any) -> str:
        return " | ".join(self.type_descriptor.choices or ())


def _set_metavars(command: Any, context: Any) -> None:
    """Replace Typer's type labels, such as `<bool>`, in `command` and its subcommands."""
    for parameter in command.get_params(context):
        if isinstance(parameter, TyperArgument):
            parameter.__class__ = _Argument  # Typer has no setting for the argument class
            parameter.metavar = parameter.metavar or parameter.name.upper()
        elif parameter.metavar is None:
            parameter.metavar = _choose_metavar(parameter)
    for subcommand in getattr(command, "commands", {}).values():
        _set_metavars(subcommand, context)


def _choose_metavar(option: TyperOption) -> str:
    name, descriptor = option.opts[0], option.type_descriptor
    if descriptor.choices:
        return " | ".join(descriptor.choices)
    default = METAVARS_BY_TYPE.get(descriptor.item_type, name.removeprefix("--").upper())
    return METAVARS_BY_OPTION.get(name, default)
