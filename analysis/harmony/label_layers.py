"""Move an analyst's labels to another version of a score, and overlay one set on another."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from analysis.arrays import Table
from analysis.errors import UserError
from analysis.harmony.tables import Analysis, Phrases
from analysis.score.alignment import Span

MAX_TICK = np.iinfo(np.int64).max


def merge_label_layers(layers: Sequence[tuple[Analysis, Sequence[Span]]]) -> Analysis:
    """Map each analysis through its spans. A later one replaces the others within its range."""
    merged: Analysis | None = None
    for analysis, spans in layers:
        parts = [_clip_analysis(analysis, span) for span in spans]
        if not any(len(part.harmonies) for part in parts):
            continue
        layer = _concatenate_analyses(parts)
        if merged:
            before = Span(0, int(layer.harmonies.onset[0]), 0)
            after = Span(int(layer.harmonies.end[-1]), MAX_TICK, 0)
            inner = _clip_analysis(layer, Span(before.end, after.start, 0))
            parts = [_clip_analysis(merged, before), inner, _clip_analysis(merged, after)]
            layer = _concatenate_analyses(parts)
        merged = layer
    if merged is None:
        raise UserError("none of the labelled bars is in this version of the piece")
    onsets, end = merged.phrases.onset, merged.harmonies.end[-1]
    onsets = np.union1d(0, onsets[onsets < end]) if len(onsets) else onsets
    return replace(merged, phrases=Phrases(onsets, np.diff(onsets, append=end)))


def _clip_analysis(analysis: Analysis, span: Span) -> Analysis:
    start, end, shift = span
    chords = analysis.harmonies
    onset = np.maximum(chords.onset, start)
    duration = np.minimum(chords.end, end) - onset
    cadences, phrases = analysis.cadences, analysis.phrases
    cadences = cadences[(start <= cadences.onset) & (cadences.onset < end)]
    phrases = phrases[(start <= phrases.onset) & (phrases.onset < end)]
    return Analysis(
        replace(chords, onset=onset + shift, duration=duration)[duration > 0],
        replace(cadences, onset=cadences.onset + shift),
        replace(phrases, onset=phrases.onset + shift * (phrases.onset > 0)),
    )


def _concatenate_analyses(parts: Sequence[Analysis]) -> Analysis:
    return Analysis(
        _concatenate_tables([part.harmonies for part in parts]),
        _concatenate_tables([part.cadences for part in parts]),
        _concatenate_tables([part.phrases for part in parts]),
    )


def _concatenate_tables[Rows: Table](tables: Sequence[Rows]) -> Rows:
    names = [field.name for field in fields(tables[0])]
    return type(tables[0])(*(np.concatenate([getattr(t, name) for t in tables]) for name in names))
