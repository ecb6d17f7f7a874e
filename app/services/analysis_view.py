"""The display model of an analysis: chords, cadences, keys and differences from another."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import IntArray
from analysis.evaluation.analysis_agreement import compute_analysis_agreement
from analysis.harmony.annotations.tables import Labels, list_romans
from analysis.harmony.names import find_home_key, format_key_numeral, list_chord_names
from analysis.harmony.tables import Harmonies, compare_keys_and_roots, has_chord_at
from analysis.score.metre import compute_beat_numbers
from analysis.score.table import QUARTER, Bars
from app.services.analyses import list_analysts, load_analysed_piece
from store.database import Database
from store.queries.pieces import Piece


@dataclass(frozen=True)
class Span:
    onset: float  # in quarter notes, as is the duration
    duration: float
    measure: int  # index of the written measure in which the span begins
    bar: str
    beat: float


@dataclass(frozen=True)
class KeySpan(Span):
    key: str
    key_numeral: str  # relative to the home key


@dataclass(frozen=True)
class ChordSpan(Span):
    key: str
    chord: str
    roman: str
    confidence: float | None
    label: str | None  # the analyst's original label text


@dataclass(frozen=True)
class CadenceSpan(Span):
    kind: str


@dataclass(frozen=True)
class Disagreement(Span):
    chord: int  # index into `AnalysisView.chords`
    key_differs: bool
    root_differs: bool
    other_key: str
    other_roman: str


@dataclass(frozen=True)
class AnalysisView:
    analyst: str | None  # None for the estimated analysis
    analysts: list[str]  # every analyst with labels for the piece
    home_key: str
    length: float
    keys: list[KeySpan]
    chords: list[ChordSpan]
    cadences: list[CadenceSpan]
    phrases: list[Span]
    # Comparison with another analysis; empty unless one is requested.
    differences: list[Disagreement]
    agreement: dict[str, float]  # percentages


def build_analysis_view(
    database: Database, piece: Piece, analyst: str | None = None, against: str | None = None
) -> AnalysisView:
    """Build the view. `against` is an analyst to compare with, or "" for the estimate."""
    _, score, stored, analysis = load_analysed_piece(database, piece, analyst)
    other = None if against is None else load_analysed_piece(database, piece, against).analysis
    agreement = compute_analysis_agreement(score, analysis, other) if other else None
    bars, cadences, phrases = score.bars, analysis.cadences, analysis.phrases
    cadence_spans = _build_span_fields(bars, cadences.onset, 0 * cadences.onset)
    return AnalysisView(
        analyst=stored.analyst or None,
        analysts=list_analysts(database, piece.id),
        home_key=find_home_key(analysis.harmonies).name,
        length=score.length / QUARTER,
        keys=_build_key_spans(bars, analysis.harmonies),
        chords=_build_chord_spans(bars, analysis.harmonies),
        cadences=[
            CadenceSpan(*span, str(kind))
            for span, kind in zip(cadence_spans, cadences.kind, strict=True)
        ],
        phrases=[Span(*span) for span in _build_span_fields(bars, phrases.onset, phrases.duration)],
        differences=_find_disagreements(bars, analysis.harmonies, other.harmonies) if other else [],
        agreement={} if agreement is None else agreement.to_percentages(),
    )


def _build_span_fields(
    bars: Bars, onset: IntArray, duration: IntArray
) -> list[tuple[float, float, int, str, float]]:
    measure = bars.find_rows(onset)
    beat = compute_beat_numbers(bars, onset)
    columns = onset / QUARTER, duration / QUARTER, measure, bars.number[measure], beat
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _build_key_spans(bars: Bars, harmonies: Harmonies) -> list[KeySpan]:
    change_indices = np.flatnonzero(np.diff(harmonies.key_number, prepend=-1))
    onset, home = harmonies.onset[change_indices], find_home_key(harmonies)
    spans = _build_span_fields(bars, onset, np.diff(onset, append=harmonies.end[-1]))
    keys = map(harmonies.get_key, change_indices.tolist())
    return [
        KeySpan(*span, key.name, format_key_numeral(key, home))
        for span, key in zip(spans, keys, strict=True)
    ]


def _build_chord_spans(bars: Bars, harmonies: Harmonies) -> list[ChordSpan]:
    spans = _build_span_fields(bars, harmonies.onset, harmonies.duration)
    if isinstance(harmonies, Labels):
        details = [(None, label) for label in harmonies.label.tolist()]
    else:
        details = [(confidence, None) for confidence in harmonies.confidence.tolist()]
    columns = spans, list_chord_names(harmonies), list_romans(harmonies), details
    return [
        ChordSpan(*span, names.key, names.chord, roman, *detail)
        for span, names, roman, detail in zip(*columns, strict=True)
    ]


def _find_disagreements(bars: Bars, harmonies: Harmonies, other: Harmonies) -> list[Disagreement]:
    """Return the spans, split at every chord change, where the keys or the roots differ."""
    edges = np.unique(np.r_[harmonies.onset, harmonies.end, other.onset, other.end])
    times = edges[:-1]
    same_key, same_root = compare_keys_and_roots(harmonies, other, times)
    differs = has_chord_at(harmonies, times) & has_chord_at(other, times) & ~(same_key & same_root)
    times, durations = times[differs], np.diff(edges)[differs]
    columns = (
        harmonies.at(times).tolist(),
        (~same_key[differs]).tolist(),
        (~same_root[differs]).tolist(),
    )
    other = other[other.at(times)]
    keys = [names.key for names in list_chord_names(other)]
    spans = _build_span_fields(bars, times, durations)
    return [
        Disagreement(*span, chord, key_differs, root_differs, key, roman)
        for span, (chord, key_differs, root_differs), key, roman in zip(
            spans, zip(*columns, strict=True), keys, list_romans(other), strict=True
        )
    ]
