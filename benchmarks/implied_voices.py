"""The table of docs/methods/implied-voices.md: `python -m benchmarks.implied_voices`."""

from collections.abc import Callable
from pathlib import Path

lazy from music21 import converter

from analysis.arrays import IntArray
from analysis.evaluation.implied_voice_metrics import (
    assign_baseline_streams,
    compute_small_interval_ratio,
    evaluate_bass_stream,
)
from analysis.evaluation.reference_metrics import align_arrangement
from analysis.harmony.estimation import estimate_harmony
from analysis.harmony.tables import Harmonies
from analysis.implied_voices.separation import estimate_voices
from analysis.implied_voices.table import BASS
from analysis.io.load import load_score, parse_document
from analysis.io.musicxml.reader import read_score
from analysis.ml.ratios import Ratio, compute_ratio, sum_metrics
from analysis.models.network.prediction import Prediction
from analysis.parameters.builtins import load_default_predictor
from analysis.score.table import Notes, Score
from benchmarks.harness import (
    DATA_DIRECTORY,
    measure_cpu_seconds,
    print_table_header,
    print_table_row,
)
from benchmarks.inputs import build_long_solo

Separator = Callable[[Score], IntArray]
# Excludes the Gavotte (barred differently) and Preludio (string crossings on the lower staff).
DANCES = ("02_Loure", "04_MenuetI", "05_MenuetII", "06_Bourree", "07_Gigue")
COLUMNS = {
    "f_score": "Bass line, F-score",
    "precision": "Precision",
    "recall": "Recall",
    "small_moves": "Small intervals",
    "in_bass": "Notes in the bass",
}


def _analyse_solo(solo: Score) -> tuple[Score, Harmonies, Prediction]:
    predictor = load_default_predictor()
    return solo, estimate_harmony(solo, predictor).harmonies, predictor.predict(solo)


def estimate_streams(solo: Score) -> IntArray:
    return estimate_voices(*_analyse_solo(solo)).stream[solo.notes.duration > 0]


def load_dances(violin_directory: Path, lute_directory: Path) -> list[tuple[Score, Notes]]:
    """Return the dances of BWV 1006, each with Bach's arrangement."""
    solos = [load_score(violin_directory / f"BWV1006_{name}.mxl") for name in DANCES]
    return [
        (solo, align_arrangement(solo, load_score(lute_directory / f"BWV1006a_{name}.mxl")))
        for solo, name in zip(solos, DANCES, strict=True)
    ]


def evaluate_against_lute(
    dances: list[tuple[Score, Notes]], separator: Separator
) -> dict[str, Ratio]:
    return sum_metrics(
        evaluate_bass_stream(solo.notes.drop_grace_notes(), separator(solo), arrangement)
        for solo, arrangement in dances
    )


def evaluate_without_reference(solos: list[Score], separator: Separator) -> dict[str, Ratio]:
    return sum_metrics(
        {
            "small_moves": compute_small_interval_ratio(s.notes.drop_grace_notes(), streams),
            "in_bass": compute_ratio(streams == BASS),
        }
        for s, streams in zip(solos, map(separator, solos), strict=True)
    )


def main() -> None:
    paths = sorted((DATA_DIRECTORY / "cello-suites").glob("*.musicxml"))
    suites = [load_score(path) for path in paths]
    dances = load_dances(DATA_DIRECTORY / "violin-solos", DATA_DIRECTORY / "lute-bwv1006a")
    separators: dict[str, Separator] = {
        "Hidden Voices": estimate_streams,
        "Baseline": lambda solo: assign_baseline_streams(solo.notes.drop_grace_notes()),
    }
    print_table_header(["Percent", *COLUMNS.values()])
    for name, separator in separators.items():
        metrics = evaluate_against_lute(dances, separator)
        metrics |= evaluate_without_reference(suites, separator)
        print_table_row([name, *(f"{metrics[column].percent:.1f}" for column in COLUMNS)])

    suite_inputs = [_analyse_solo(solo) for solo in suites]
    short_input, long_input = (
        _analyse_solo(read_score(parse_document(build_long_solo(bars)))) for bars in (400, 4000)
    )
    workloads: dict[str, Callable[[], object]] = {
        "Separating the 42 movements, once analysed": lambda: [
            estimate_voices(*inputs) for inputs in suite_inputs
        ],
        "Reading, analysing and separating them": lambda: [
            estimate_streams(load_score(p)) for p in paths
        ],
        "Separating 400 bars": lambda: estimate_voices(*short_input),
        "Separating 4,000 bars": lambda: estimate_voices(*long_input),
        # Runs last, because the objects that it leaves slow down the garbage collector.
        "music21 reading the 42 movements": lambda: [
            converter.parse(path, forceSource=True, storePickle=False) for path in paths
        ],
    }
    print()
    print_table_header(["Benchmark", "CPU seconds"])
    for name, workload in workloads.items():
        print_table_row([name, f"{measure_cpu_seconds(workload):.2f}"])


if __name__ == "__main__":
    main()
