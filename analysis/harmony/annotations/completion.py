"""Fill the gaps in an analyst's labels, so that a voice or continuo can be generated from them."""

from dataclasses import fields, replace

import numpy as np

from analysis.arrays import concatenate_tables
from analysis.harmony.annotations.tables import Labels, list_romans
from analysis.harmony.tables import (
    Analysis,
    Cadences,
    Harmonies,
    compare_keys_and_roots,
    has_chord_at,
)


def complete_analysis(labels: Analysis, estimated: Analysis) -> Analysis:
    """Return `labels` with the unlabelled bars filled from `estimated`.

    If `labels` has no cadences, estimated cadences are kept where their key and root match the
    labels. If it has no phrases, or ends early, the estimated phrases are used.
    """
    if not isinstance(labels.harmonies, Labels):  # another model's estimate, which has no gaps
        return labels
    labelled, times = labels.harmonies, estimated.cadences.onset
    keep = ~has_chord_at(labelled, times)
    if not len(labels.cadences):
        keep |= np.logical_and(*compare_keys_and_roots(labelled, estimated.harmonies, times))
    has_phrases = len(labels.phrases) and labelled.end[-1] == estimated.harmonies.end[-1]
    return Analysis(
        _fill_gaps(labelled, estimated.harmonies),
        _merge_by_onset(labels.cadences, estimated.cadences[keep]),
        labels.phrases if has_phrases else estimated.phrases,
    )


def _fill_gaps(labelled: Harmonies, estimated: Harmonies) -> Labels:
    end = estimated.end[-1]
    gaps = np.union1d(estimated.onset, labelled.end[labelled.end < end])
    gaps = gaps[~has_chord_at(labelled, gaps)]
    merged = _merge_by_onset(
        _convert_to_labels(labelled),
        _convert_to_labels(replace(estimated[estimated.at(gaps)], onset=gaps)),
    )
    return replace(merged, duration=np.diff(merged.onset, append=end))


def _convert_to_labels(harmonies: Harmonies) -> Labels:
    columns = {field.name: getattr(harmonies, field.name) for field in fields(Harmonies)}
    label, roman = np.full(len(harmonies), ""), np.array(list_romans(harmonies), str)
    return Labels(**columns, label=label, written_tones=harmonies.tones, roman=roman)


def _merge_by_onset[Rows: (Labels, Cadences)](first: Rows, second: Rows) -> Rows:
    merged = concatenate_tables(first, second)
    return merged[np.argsort(merged.onset)]
