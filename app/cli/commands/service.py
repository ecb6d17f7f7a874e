"""The `worker`, `migrate` and `backup` commands for operating a deployment."""

from pathlib import Path
from typing import Annotated

import typer

from analysis.errors import UserError
from app.cli.output import print_status
lazy from app.services.backup import back_up_database
lazy from app.services.connection import connect_database
lazy from store.queue.workers import list_worker_problems
lazy from store.schema import list_migrations
lazy from worker.runtime.celery_worker import run_celery_worker
lazy from worker.runtime.logs import configure_logging, get_log_level
lazy from worker.settings import count_usable_cores, get_broker_url, validate_worker_settings

commands = typer.Typer()


@commands.command("worker")
def run_worker_command(
    processes: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Concurrent jobs. Default: one per core.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only test that a worker on this host can take jobs.")
    ] = False,
) -> None:
    """Run queued jobs as a Celery worker, until Ctrl-C or SIGTERM."""
    if check:
        with connect_database(create=False).read() as connection:
            problems = list_worker_problems(connection, on_this_host=True)
        if not problems:
            raise UserError("no worker is alive on this host")
        if all(problems):
            raise UserError(f"no worker on this host can take jobs. {problems[0]}")
        return
    validate_worker_settings()
    if not (broker := get_broker_url()):
        raise UserError("set HIDDEN_VOICES_BROKER to a Redis URL, such as redis://localhost:6379/0")
    configure_logging(get_log_level("info"))
    exit_code = run_celery_worker(connect_database(), broker, processes or count_usable_cores())
    raise typer.Exit(exit_code)


@commands.command("migrate")
def migrate_database() -> None:
    """Create the store, or back it up and upgrade it. Other commands do so when they must."""
    connect_database()
    print_status(f"The database is at revision {max(list_migrations())}.")


@commands.command("backup")
def back_up_database_command(
    file: Annotated[Path, typer.Argument(help="The file to write.")],
) -> None:
    """Copy the whole store to a file, which is checked before it replaces its last backup."""
    backup_path = back_up_database(file)
    size_mb = backup_path.stat().st_size / 1e6
    print_status(f"Backed up the store to {backup_path} ({size_mb:.1f} MB).")
