"""Agreement of an estimated analysis with a reference analysis.

A solo is evaluated on each beat; other music is evaluated on each onset slice, weighted by its
duration. Only times at which the reference has a chord count. Keys and roots are compared by pitch
class.
"""

from collections.abc import Iterable
from typing import NamedTuple, get_args

import numpy as np

from analysis.arrays import IntArray
from analysis.harmony.note_roles import is_chord_tone
from analysis.harmony.tables import (
    Analysis,
    CadenceKind,
    Cadences,
    compare_keys_and_roots,
    has_chord_at,
)
from analysis.score.metre import build_beat_grid
from analysis.score.staves import is_solo
from analysis.score.table import QUARTER, Score

# The kinds of cadence that each F-score counts; "cadences" is the authentic ones together.
CADENCE_METRICS = frozendict(
    {"cadences": ("PAC", "IAC")} | {kind: (kind,) for kind in get_args(CadenceKind)}
)
METRIC_NAMES = ("key", "root", "both", *CADENCE_METRICS)


class AnalysisAgreement(NamedTuple):
    key: float  # in beats for a solo, otherwise in quarter notes
    root: float
    key_and_root: float
    total: float
    # (len(CADENCE_METRICS), 3): matched, estimated and in the reference. All are 0 if the
    # reference labels no cadence of any kind.
    cadence_counts: IntArray

    def to_percentages(self) -> dict[str, float]:
        """Return a percentage per metric. A cadence's is an F-score, omitted if none counted."""
        ratios = {
            "key": (self.key, self.total),
            "root": (self.root, self.total),
            "both": (self.key_and_root, self.total),
        }
        for name, counts in zip(CADENCE_METRICS, self.cadence_counts.tolist(), strict=True):
            matched, estimated, in_reference = counts
            ratios[name] = 2 * matched, estimated + in_reference
        return {name: 100 * count / total for name, (count, total) in ratios.items() if total}


def compute_analysis_agreement(
    score: Score, estimated: Analysis, reference: Analysis
) -> AnalysisAgreement:
    notes = score.notes.drop_grace_notes()
    if is_solo(notes):
        times = build_beat_grid(score.bars).onset
        weight = np.ones(len(times))
    else:
        times = np.unique(notes.onset)
        weight = np.diff(times, append=score.length) / QUARTER
    weight = weight * has_chord_at(reference.harmonies, times)
    same_key, same_root = compare_keys_and_roots(estimated.harmonies, reference.harmonies, times)
    cadences = estimated.cadences if len(reference.cadences) else reference.cadences
    counts = [_count_cadences(cadences, reference.cadences, k) for k in CADENCE_METRICS.values()]
    return AnalysisAgreement(
        key=float(weight[same_key].sum()),
        root=float(weight[same_root].sum()),
        key_and_root=float(weight[same_key & same_root].sum()),
        total=float(weight.sum()),
        cadence_counts=np.array(counts),
    )


def sum_agreements(agreements: Iterable[AnalysisAgreement]) -> AnalysisAgreement:
    zero = AnalysisAgreement(0, 0, 0, 0, np.zeros((len(CADENCE_METRICS), 3), np.int64))
    return AnalysisAgreement._make(map(sum, zip(zero, *agreements, strict=True)))


def compute_chord_tone_fraction(score: Score, analysis: Analysis) -> float:
    """Return the duration-weighted fraction of labelled notes that are chord tones.

    A low value suggests that the labels belong to a different piece.
    """
    harmonies = analysis.harmonies
    notes = score.notes[has_chord_at(harmonies, score.notes.onset)]
    is_in_chord = is_chord_tone(notes.midi, harmonies[harmonies.at(notes.onset)])
    return float(notes.duration[is_in_chord].sum() / max(int(notes.duration.sum()), 1))


def _count_cadences(
    estimated: Cadences, reference: Cadences, kinds: tuple[str, ...]
) -> tuple[int, int, int]:
    found, expected = (table.onset[np.isin(table.kind, kinds)] for table in (estimated, reference))
    return _count_matches(found, expected), len(found), len(expected)


def _count_matches(estimated: IntArray, reference: IntArray) -> int:
    """Return the size of a maximum matching between onsets at most a quarter note apart.

    Both arrays are sorted, so greedily taking the earliest match is optimal.
    """
    count = index = 0
    for time in reference:
        index = max(index, int(np.searchsorted(estimated, time - QUARTER)))
        if index < len(estimated) and estimated[index] <= time + QUARTER:
            count, index = count + 1, index + 1
    return count
