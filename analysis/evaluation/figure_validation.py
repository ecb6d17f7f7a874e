"""Cross-validation of figured bass by chorale: exclusions, fold groups and accuracy."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from analysis.arrays import IntArray
from analysis.components import Json
from analysis.figured_bass.choice import FigureChoice
from analysis.figured_bass.comparison import compare_figurings, list_essential_figures
from analysis.figured_bass.spelling import spell_figures
from analysis.figured_bass.texture import FiguredExample
from analysis.score.table import Score
from analysis.score.variants import extract_tune_ngrams, group_tunes

# A file of the Bach Chorales Figured Bass dataset; the letter marks a version.
DATASET_NAME_PATTERN = re.compile(r"BWV_([0-9.]+)[ab]?_FB")
# Chorales that Ju et al. (2020) exclude for sparse figures or long interludes.
EXCLUDED_CHORALES = frozenset(
    [
        "8.06",
        "16.06",
        "24.06",
        "48.07",
        "76.07",
        "100.06",
        "105.06",
        "113.01",
        "129.05",
        "149.07",
        "161.06",
        "167.05",
        "171.06",
        "195.06",
        "248.09",
        "248.23",
        "248.42",
        "248.64",
        "447",
    ]
)
DUPLICATE_SETTINGS = frozendict({"125.06": "72.06", "248.17": "244.17", "117.09": "117.04"})


class AccuracyCounts(NamedTuple):
    """The number of slices, and the number that are correct under each metric."""

    slices: int
    adjusted: int
    strict: int
    in_top_two: int  # adjusted matches of the first or second choice
    unfigured: int  # adjusted matches of the no-figures baseline


def is_excluded_chorale(name: str) -> bool:
    match = DATASET_NAME_PATTERN.fullmatch(name)
    return bool(match and match[1] in EXCLUDED_CHORALES)


def group_chorales(names: Sequence[str], scores: Iterable[Score]) -> IntArray:
    """Return each piece's fold group: by BWV number if all are dataset files, else by tune."""
    numbers = [match[1] for name in names if (match := DATASET_NAME_PATTERN.fullmatch(name))]
    if len(numbers) < len(names):
        return group_tunes([extract_tune_ngrams(score) for score in scores])
    return np.unique([DUPLICATE_SETTINGS.get(n, n) for n in numbers], return_inverse=True)[1]


def count_correct_slices(
    examples: Sequence[FiguredExample], predictions: Sequence[list[list[FigureChoice]]]
) -> AccuracyCounts:
    """Count the slices whose predicted figures, after spelling, match the reference."""
    counts = np.zeros(len(AccuracyCounts._fields), dtype=np.int64)
    for (texture, reference), choices in zip(examples, predictions, strict=True):
        matches = compare_figurings(texture, reference, spell_figures(texture, choices))
        expected = list_essential_figures(texture, reference, strict=False)
        runner_up = [
            set(figures) == ranked[-1].degrees
            for figures, ranked in zip(expected, choices, strict=True)
        ]
        unfigured = np.array([not figures for figures in expected])
        hits = matches.adjusted, matches.strict, matches.adjusted | runner_up, unfigured
        counts += [len(texture), *(int(hit.sum()) for hit in hits)]
    return AccuracyCounts(*counts.tolist())


def summarize_folds(folds: Sequence[Sequence[int]]) -> Json:
    """Return percentages over all slices, and the standard error across `folds`.

    Each item of `folds` holds the fields of an `AccuracyCounts`.
    """
    slice_count, *hits = np.sum(folds, axis=0).tolist()
    accuracies = [100 * fold.adjusted / fold.slices for fold in map(AccuracyCounts._make, folds)]
    hit_counts = zip(AccuracyCounts._fields[1:], hits, strict=True)
    return {
        "folds": len(folds),
        "slices": slice_count,
        **{name: round(100 * count / slice_count, 2) for name, count in hit_counts},
        "standard_error": round(float(np.std(accuracies, ddof=1) / np.sqrt(len(accuracies))), 2),
    }
