"""Time `generate` and the fast commands against baselines, with no cached results.

python -m benchmarks.generate
"""

from pathlib import Path

from benchmarks import harness
from benchmarks.harness import (
    SUITES_DIRECTORY,
    compute_median,
    create_workspace,
    print_comparison_row,
)

ROUND_TRIP_SCRIPT = """
import sys
from music21 import converter
for number, path in enumerate(sys.argv[1:]):
    score = converter.parse(path, forceSource=True, storePickle=False)
    score.write("musicxml", f"{number}.musicxml")
"""


def benchmark_generate(label: str, paths: list[Path], *, repeats: int) -> None:
    # Alternate the runs: a shared machine's speed drifts by more than the margin on a small file.
    timings, baselines = [], []
    for _ in range(repeats):
        with create_workspace() as workspace:
            workspace.time_cli("migrate")
            timings.append(workspace.time_cli("generate", *paths, "--out", "out"))
            baselines.append(workspace.time_python("-c", ROUND_TRIP_SCRIPT, *paths))
    print_comparison_row(label, compute_median(timings), compute_median(baselines))


def main() -> None:
    harness.print_table_header(harness.COMPARISON_COLUMNS)
    benchmark_generate("`generate`, the 42 files", sorted(SUITES_DIRECTORY.iterdir()), repeats=3)
    for name in ("BWV1007_04_Sarabande", "BWV1009_03_Courante", "BWV1011_01_Prelude"):
        path = SUITES_DIRECTORY / f"{name}.musicxml"
        benchmark_generate(f"`generate`, {name}", [path], repeats=7)
    with create_workspace() as workspace:
        workspace.time_cli("import", SUITES_DIRECTORY, "--corpus", "suites")
        baseline = compute_median([workspace.time_python("-c", "import music21") for _ in range(9)])
        for command in (["--help"], ["jobs", "list"], ["sql", "SELECT count(*) FROM notes"]):
            timing = compute_median([workspace.time_cli(*command) for _ in range(9)])
            print_comparison_row(f"`{command[0]}`", timing, baseline)


if __name__ == "__main__":
    main()
