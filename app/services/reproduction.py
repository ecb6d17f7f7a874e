"""Types shared by the reproductions of both papers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from store.queue.runs import JobOutcome, JobSpec

# Runs jobs under a description, and returns only if all of them succeed.
type RunJobs = Callable[[str, Sequence[JobSpec]], Sequence[JobOutcome]]


class Finding(NamedTuple):
    quantity: str
    published: float | None
    computed: float
    note: str = ""
