"""Submitting a run from the command line and waiting for it with a progress bar."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer
lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import MofNCompleteColumn, Progress

from app.cli.output import exit_on_problems, print_status
lazy from app.cli.main import build_cli
lazy from app.services.runs import collect_import_notices, submit_run, wait_for_outcomes
lazy from store.database import Database
lazy from store.queue.runs import JobOutcome, JobSpec
lazy from worker.runtime.signals import collect_stop_signals
lazy from worker.settings import get_broker_url


@contextmanager
def show_progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback that takes (done, total). The bar is drawn only if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # No refresh thread: the embedded runner forks.
    with Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False
    ) as bar:
        task = bar.add_task(escape(description), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)


def track_writes[T](results: Iterable[T], total: int) -> Iterator[T]:
    """Yield `results`, advancing a progress bar of `total` steps after each."""
    with show_progress_bar("writing") as update_progress:
        for done_count, result in enumerate(results, 1):
            yield result
            update_progress(done_count, total)


def wait_with_progress(database: Database, run_id: int, description: str) -> list[JobOutcome]:
    """Wait for run `run_id`. On SIGINT or SIGTERM, requeue its running jobs and exit."""
    with (
        collect_stop_signals(database) as signals,
        show_progress_bar(description) as update_progress,
    ):

        def report_counts(counts: Counter[str]) -> None:
            update_progress(counts.total() - counts["queued"] - counts["running"], counts.total())

        on_progress = report_counts if sys.stderr.isatty() else None
        outcomes = wait_for_outcomes(
            database, run_id, on_progress, should_stop=lambda: bool(signals)
        )
    if not signals:
        for notice in collect_import_notices(outcomes):
            print_status(f"note: {notice}")
        return outcomes
    state = "goes on. Follow" if get_broker_url() else "is paused. Resume"
    print_status(f"Run {run_id} {state} it with: hidden-voices jobs wait {run_id}")
    if hint := format_export_hint(sys.argv[1:], run_id):
        print_status(hint)
    raise typer.Exit(128 + signals[0])


def format_export_hint(arguments: Sequence[str], run_id: int) -> str | None:
    """Return instructions for exporting an interrupted command's files; None if it has none."""
    command_options = _get_command_options(arguments[0])
    export_options = _get_command_options("export")
    if arguments[0] not in ("generate", "regenerate", "figure"):
        return "Then repeat this command for its files." if "--out" in command_options else None
    export_command, remaining = ["hidden-voices", "export", str(run_id)], iter(arguments[1:])
    for argument in remaining:
        if (name := argument.partition("=")[0]) in command_options:
            is_complete = "=" in argument or command_options[name].is_flag
            tokens = [argument] if is_complete else [argument, next(remaining)]
            # The same option name, such as `--bars`, can differ in meaning between commands.
            if name == "--out" or (
                name in export_options and export_options[name].help == command_options[name].help
            ):
                export_command += tokens
    return f"Then write its files with: {shlex.join(export_command)}"


def _get_command_options(command: str) -> dict[str, Any]:
    group: Any = typer.main.get_command(build_cli())
    parameters = getattr(group.commands.get(command), "params", ())
    return {name: option for option in parameters for name in option.opts if name.startswith("--")}


def submit_and_wait(
    database: Database,
    description: str,
    specs: Iterable[JobSpec],
    *,
    no_wait: bool = False,
    problems: Sequence[str] = (),
) -> list[JobOutcome]:
    """Submit `specs` as a run and return the outcomes of its jobs.

    With `no_wait`, print the run id, report `problems` and exit instead.
    """
    run_id = submit_run(database, description, specs)
    if not no_wait:
        return wait_with_progress(database, run_id, description)
    print(run_id)
    print_status(f"Queued. Follow it with: hidden-voices jobs wait {run_id}")
    exit_on_problems(problems)
    raise typer.Exit
