"""The `hidden-voices` command."""

import gc
import os
import sys
from importlib import import_module
from typing import Annotated
lazy from importlib.metadata import version

import typer
lazy from sqlalchemy.exc import DBAPIError

from analysis.errors import UserError
from app.cli.help import RootGroup
from app.cli.output import configure_standard_streams, print_error

# Modules of `app.cli.commands`.
COMMAND_MODULES = frozenset(
    {"demo", "generate", "reveal", "figure", "serve", "corpus", "pieces", "voices", "examples"}
    | {"analysis", "compare", "sql", "reproduce", "params", "fit", "pipeline", "jobs", "service"}
)


def build_cli(command_name: str = "") -> typer.Typer:
    """Build the Typer app. For fast startup, load only the module `command_name` if it exists."""
    cli = typer.Typer(
        cls=RootGroup,
        callback=_declare_global_options,
        help="Write the second voice that a solo line implies.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for module in sorted(COMMAND_MODULES & {command_name} or COMMAND_MODULES):
        cli.add_typer(import_module(f"app.cli.commands.{module}").commands)
    return cli


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"hidden-voices {version('hidden-voices')}")
        raise typer.Exit


def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Declare the options that precede the command name."""


def main() -> None:
    # Jobs run in parallel processes, so BLAS threads would oversubscribe the cores.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Imports allocate many objects but no garbage; at the default threshold, GC takes 20% of
    # startup.
    gc.set_threshold(100_000, 20, 20)
    try:
        with configure_standard_streams():
            build_cli(*sys.argv[1:2])()
    except BrokenPipeError:  # for example, when piped to `head`
        sys.exit(1)
    except Exception as error:
        if (message := format_user_error(error)) is None:
            raise
        print_error(message)
        sys.exit(1)
    finally:
        gc.freeze()  # skip garbage collection at interpreter exit


def format_user_error(error: Exception) -> str | None:
    """Return a one-line message for an error that the user can fix, or None for a bug."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, UnicodeEncodeError) and "surrogates" in error.reason:
        return f"{error.object!a} is not valid text"
    if isinstance(error, OSError):
        reason = error.strerror or str(error)
        return f"{error.filename}: {reason}" if error.filename else reason
    if isinstance(error, DBAPIError):
        return f"cannot use the database: {str(error.orig).splitlines()[0]}"
    return None
