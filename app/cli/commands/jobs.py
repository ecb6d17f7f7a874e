"""The `jobs` commands: monitoring, retrying and cancelling runs."""

from typing import Annotated, Literal

import typer

from app.cli.options import FormatOption, NoWaitOption
from app.cli.output import exit_on_problems, format_count, print_rows, print_status
from app.cli.progress import wait_with_progress
lazy from app.services import jobs
lazy from app.services.connection import connect_database
lazy from app.services.runs import collect_problems, has_exportable_results
lazy from store.database import Database
lazy from store.queue.run_listings import JOB_COLUMNS, RUN_COLUMNS, list_run_rows

commands = typer.Typer(
    name="jobs", help="Follow, retry or cancel runs and their jobs.", no_args_is_help=True
)

RunIdArgument = Annotated[int, typer.Argument(metavar="RUN", help="A run's id, from `jobs list`.")]
JobIdsOption = Annotated[
    list[int] | None,
    typer.Option("--job", help="Only this job, and those that depend on it. May be repeated."),
]
JobState = Literal["queued", "running", "done", "failed", "cancelled"]


@commands.command("list")
def list_runs_command(
    limit: Annotated[int, typer.Option(min=1, max=2**31 - 1, help="How many runs.")] = 20,
    row_format: FormatOption = "table",
) -> None:
    """The latest runs, and how many of their jobs are in each state."""
    with connect_database(create=False).read() as connection:
        rows = list_run_rows(connection, limit=limit)
    print_rows(RUN_COLUMNS, (list(row.values()) for row in rows), row_format)


@commands.command("show")
def show_run_jobs(
    run_id: RunIdArgument,
    state: Annotated[JobState | None, typer.Option(help="Only jobs in this state.")] = None,
    row_format: FormatOption = "table",
) -> None:
    """A run's jobs, with their attempts, progress, times and errors."""
    rows = jobs.list_jobs(connect_database(create=False), run_id, state=state)
    print_rows(JOB_COLUMNS, (list(row.values()) for row in rows), row_format)


@commands.command("wait")
def wait_for_run_command(run_id: RunIdArgument) -> None:
    """Wait for a run to end. With no broker, run its jobs here."""
    database = connect_database(create=False)
    jobs.resume_run(database, run_id)
    _wait_and_print_summary(database, run_id)


@commands.command("retry")
def retry_jobs_command(
    run_id: RunIdArgument, job_ids: JobIdsOption = None, no_wait: NoWaitOption = False
) -> None:
    """Run failed and cancelled jobs again."""
    database = connect_database(create=False)
    job_count = jobs.retry_run_jobs(database, run_id, job_ids or ())
    print_status(
        f"Queued {format_count(job_count, 'job')} again." if job_count else "Nothing to retry."
    )
    if job_count and not no_wait:
        _wait_and_print_summary(database, run_id)


@commands.command("cancel")
def cancel_jobs_command(run_id: RunIdArgument, job_ids: JobIdsOption = None) -> None:
    """Cancel queued and running jobs. Finished ones keep their results."""
    job_count = jobs.cancel_run_jobs(connect_database(create=False), run_id, job_ids or ())
    print_status(
        f"Cancelled {format_count(job_count, 'job')}." if job_count else "Nothing to cancel."
    )


def _wait_and_print_summary(database: Database, run_id: int) -> None:
    description = jobs.load_run_summary(database, run_id)["description"]
    outcomes = wait_with_progress(database, run_id, description)
    done_count = sum(job.state == "done" for job in outcomes)
    print_status(f"Run {run_id}: {done_count} of {format_count(len(outcomes), 'job')} done.")
    if has_exportable_results([job for job in outcomes if job.state == "done"]):
        print_status(f"Write its files with: hidden-voices export {run_id} --out DIR")
    exit_on_problems(collect_problems(outcomes))
