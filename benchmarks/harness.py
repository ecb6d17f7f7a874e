"""Timing of whole commands, each against its baseline in the same run."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

EXECUTABLE = str(Path(sys.executable).with_name("hidden-voices"))
REPOSITORY = Path(__file__).parents[1]
DATA_DIRECTORY = Path(os.environ.get("HIDDEN_VOICES_TEST_DATA", REPOSITORY.parent / "shared/data"))
SUITES_DIRECTORY = DATA_DIRECTORY / "cello-suites"
# Runs in a separate process, because a child's peak memory starts at its parent's size.
TIMER_SCRIPT = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{status} {time.perf_counter() - start} {usage.ru_maxrss} {sum(usage[:2])}")
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # peak resident memory of the largest process
    cpu_seconds: float  # summed over all processes


@dataclass(frozen=True)
class Workspace:
    """An isolated working directory and database for one benchmark."""

    directory: Path
    database_url: str

    def time_command(self, *command: object) -> Timing:
        environment = os.environ | {"HIDDEN_VOICES_DB": self.database_url}
        result = subprocess.run(
            [sys.executable, "-S", "-c", TIMER_SCRIPT, *map(str, command)],
            cwd=self.directory,
            env=environment,
            capture_output=True,
            text=True,
        )
        status, seconds, kilobytes, cpu_seconds = map(float, result.stdout.splitlines()[-1].split())
        if status:
            raise RuntimeError(f"{command} failed:\n{result.stderr[-2000:]}")
        return Timing(seconds, kilobytes / 1024, cpu_seconds)

    def time_cli(self, *arguments: object) -> Timing:
        return self.time_command(EXECUTABLE, *arguments)

    def time_python(self, *arguments: object) -> Timing:
        return self.time_command(sys.executable, *arguments)


@contextmanager
def create_workspace(database_url: str | None = None) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory() as directory:
        yield Workspace(Path(directory), database_url or f"sqlite:///{directory}/store.db")


def compute_median(timings: Sequence[Timing]) -> Timing:
    """Return the median times and the maximum memory of `timings`."""
    return Timing(
        statistics.median(t.seconds for t in timings),
        max(t.megabytes for t in timings),
        statistics.median(t.cpu_seconds for t in timings),
    )


def measure_cpu_seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def print_table_header(columns: Sequence[str]) -> None:
    print_table_row(columns)
    print_table_row(["---"] * len(columns))


def print_table_row(cells: Sequence[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


COMPARISON_COLUMNS = ("Benchmark", "Time, s", "Baseline, s", "Ratio", "Memory, MB")


def print_comparison_row(label: str, timing: Timing, baseline: Timing) -> None:
    ratio = baseline.seconds / timing.seconds
    times = f"{timing.seconds:.2f}", f"{baseline.seconds:.2f}"
    print_table_row([label, *times, f"{ratio:.2f}", f"{timing.megabytes:.0f}"])
