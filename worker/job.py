"""The payload, result and context types of job handlers. See docs/how-to/development.md."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import ClassVar

import msgspec
from sqlalchemy import Connection

from store.database import Database
from store.queue.runs import JobOutcome, JobSpec, load_parent_outcomes

MIN_PROGRESS_STEP = 0.002


class Payload(msgspec.Struct):
    """The arguments of a job. Queued jobs outlive an upgrade, so a change needs a migration."""

    kind: ClassVar[str]  # its key in `worker.tasks.HANDLERS`

    def to_job_spec(self, label: str, *parents: JobSpec) -> JobSpec:
        return JobSpec(self.kind, label, self, parents)


class Result(msgspec.Struct):
    """A job's output. It is stored in the job's row, so keep it small."""

    job_kind: ClassVar[str]  # a job kind, or a glob pattern such as "fit_*"


# Runs in the transaction that marks the job done, so that its rows are written exactly once.
type SaveCallback[R: Result] = Callable[[Connection], R]


def collect_results[R: Result](outcomes: Iterable[JobOutcome], result_type: type[R]) -> list[R]:
    """Return the results of the done jobs that match `result_type.job_kind`, in queue order."""
    return [
        msgspec.convert(outcome.result, result_type)
        for outcome in outcomes
        if outcome.state == "done" and fnmatchcase(outcome.kind, result_type.job_kind)
    ]


@dataclass
class Job[P]:
    id: int
    payload: P
    database: Database
    on_progress: Callable[[float], None] = lambda fraction: None
    _progress: float = 0

    def report_progress(self, fraction: float) -> None:
        """Report the completed `fraction`, from 0 to 1. Long-running handlers should call this."""
        if abs(fraction - self._progress) >= MIN_PROGRESS_STEP:
            self._progress = float(fraction)
            self.on_progress(self._progress)

    def get_parent_results[R: Result](self, result_type: type[R]) -> list[R]:
        """Return the results of this job's parents that are of `result_type`."""
        return collect_results(self._parent_outcomes, result_type)

    def get_parent_result[R: Result](self, result_type: type[R]) -> R:
        (result,) = self.get_parent_results(result_type)
        return result

    @cached_property
    def _parent_outcomes(self) -> Sequence[JobOutcome]:
        with self.database.read() as connection:
            return load_parent_outcomes(connection, self.id)
