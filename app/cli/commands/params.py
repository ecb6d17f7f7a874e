"""The `params` commands: listing, comparing, deriving and exporting parameter versions."""

import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from analysis.errors import UserError
from app.cli.options import FormatOption, VersionNameOption
from app.cli.output import print_records, print_rows, print_status
from app.rows import format_json
lazy from app.files import write_file
lazy from app.services import parameters
lazy from app.services.connection import connect_database, connect_for_versions

commands = typer.Typer(
    name="params", help="List, compare, derive and move parameter versions.", no_args_is_help=True
)

VersionArgument = Annotated[str, typer.Argument(metavar="PARAMS", help="NAME, or NAME@N.")]


@commands.command("list")
def list_versions_command(row_format: FormatOption = "table") -> None:
    """Every parameter version, with its parent."""
    print_records(parameters.list_versions(connect_for_versions()), row_format)


@commands.command("show")
def show_version(reference: VersionArgument, row_format: FormatOption = "table") -> None:
    """One version's settings and models. JSON adds each fit's report and training pieces."""
    version = parameters.describe_version(connect_for_versions(), reference)
    if row_format == "json":
        sys.stdout.write(format_json(msgspec.to_builtins(version)))
        return
    rows = [(name, version[name]) for name in ("params", "engine", "description")]
    rows.append(("lineage", " < ".join([version["params"], *version["lineage"]])))
    rows += version["settings"].items()
    for kind, component in version["components"].items():
        provenance = f"seed {component['seed']}, code {component['code_version']}"
        summary = parameters.format_component_summary(component)
        rows.append((f"{kind} model", f"{summary}, {provenance}"))
        rows += [(f"{kind} fit: {name}", value) for name, value in component["settings"].items()]
    print_rows(["parameter", "value"], rows, row_format)


@commands.command("settings")
def show_settings(reference: VersionArgument, row_format: FormatOption = "table") -> None:
    """What each setting of a version means, and the values that it takes."""
    version = parameters.describe_version(connect_for_versions(), reference)
    rows = [
        (name, version["settings"][name], setting.allowed, setting.description)
        for name, setting in version["setting_help"].items()
    ]
    print_rows(["setting", "value", "takes", "meaning"], rows, row_format)


@commands.command("diff")
def diff_versions_command(
    baseline: VersionArgument, other: VersionArgument, row_format: FormatOption = "table"
) -> None:
    """The settings and models on which two versions differ."""
    rows = parameters.diff_versions(connect_for_versions(), [baseline, other])
    print_records(rows, row_format)
    if not rows:
        print_status("No differences.")


@commands.command("derive")
def derive_version_command(
    reference: VersionArgument,
    name: VersionNameOption,
    changes: Annotated[
        list[str], typer.Option("--set", metavar="SETTING=VALUE", help="May be repeated.")
    ],
) -> None:
    """A new version with some settings changed."""
    if malformed := [change for change in changes if "=" not in change]:
        raise UserError(f"{malformed[0]!r} is not SETTING=VALUE, such as lambda2=0.5")
    values = {
        setting.strip(): value.strip()
        for setting, _, value in (change.partition("=") for change in changes)
    }
    print(parameters.derive_version(connect_database(), reference, name, values).label)


@commands.command("export")
def export_version_command(
    reference: VersionArgument,
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Default: standard output.")
    ] = None,
    component: Annotated[str | None, typer.Option(help="Only this fitted model.")] = None,
) -> None:
    """Write a version as JSON, models included."""
    content = parameters.export_version(connect_for_versions(), reference, component=component)
    if output_path:
        write_file(output_path, content, request=content)
    else:
        sys.stdout.buffer.write(content)


@commands.command("import")
def import_version_command(
    file: Path,
    name: Annotated[str | None, typer.Option(help="Store it under another name.")] = None,
) -> None:
    """Store a version that `params export` wrote."""
    with file.open("rb") as stream:
        content = stream.read(parameters.MAX_EXPORT_BYTES + 1)
    print(parameters.import_version(connect_database(), content, name=name).label)
