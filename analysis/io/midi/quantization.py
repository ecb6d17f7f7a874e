"""Quantize performed MIDI times to notated times. Inputs are in quarter notes."""

from collections.abc import Mapping

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.errors import ScoreParseError
from analysis.score.table import QUARTER

# Prior cost in nats of each subdivision of a quarter note, relative to no subdivision.
GRID_COSTS = frozendict(
    {1: 0.0, 2: 0.5, 4: 1.5, 3: 3.0, 8: 5.0, 6: 5.5, 12: 9.0, 16: 9.0, 5: 10.0, 7: 11.0}
)
EXACT_GRID_COSTS = frozendict({24: 12.0, 32: 12.0, 48: 14.0, 9: 14.0, 10: 14.0})
MAX_CHORD_SPREAD = 0.05  # in quarter notes; closer onsets may form one chord
LEGATO_TOLERANCE = 0.2  # a gap or overlap up to this fraction of a note is articulation


def quantize_times(
    onset: FloatArray, end: FloatArray, *, tick_length: float
) -> tuple[IntArray, IntArray]:
    """Return onsets and ends in note-table ticks.

    `onset` must be ascending. `tick_length` is one tick of the MIDI file, in quarter notes.
    """
    error = np.minimum(_compute_grid_distance(onset, 8), _compute_grid_distance(onset, 6))
    is_exact = bool(np.quantile(error, 0.75) <= tick_length / 2)
    if is_exact:
        grids, spread, chord_spread = GRID_COSTS | EXACT_GRID_COSTS, tick_length / 2, 0.0
    else:
        _validate_beat_alignment(onset)
        grids, chord_spread = GRID_COSTS, MAX_CHORD_SPREAD
        spread = max(0.02, 2 * float(np.median(_compute_grid_distance(onset, 4))))
    starts = _quantize_onsets(onset, grids, spread=min(spread, 0.05), chord_spread=chord_spread)
    has_exact_ends = is_exact and np.mean(_compute_grid_distance(end, 48) <= tick_length / 2) > 0.9
    has_exact_ends = has_exact_ends and np.mean(np.isin(_snap_to_grid(end, 48), starts)) > 0.5
    return starts, _quantize_ends(starts, end * QUARTER, has_exact_ends=bool(has_exact_ends))


def _compute_grid_distance(time: FloatArray, divisions: int) -> FloatArray:
    distance: FloatArray = abs(time - np.round(time * divisions) / divisions)
    return distance


def _snap_to_grid(time: FloatArray, divisions: IntArray | int) -> IntArray:
    ticks: IntArray = np.round(time * divisions).astype(np.int64) * (QUARTER // divisions)
    return ticks


def _validate_beat_alignment(onset: FloatArray) -> None:
    """Raise `ScoreParseError` unless the onsets cluster on a subdivision of the file's beat."""
    clustering = max(
        abs(np.exp(2j * np.pi * divisions * onset).mean()) for divisions in (1, 2, 3, 4, 6, 8)
    )
    if clustering < min(0.25, 3.5 / np.sqrt(len(onset))):
        raise ScoreParseError(
            "the MIDI notes do not follow the file's own beat, so bars cannot be found; "
            "record to a click, or align the tempo in a sequencer"
        )


def _quantize_onsets(
    onset: FloatArray, grids: Mapping[int, float], *, spread: float, chord_spread: float
) -> IntArray:
    """Snap each quarter's onsets to the grid with the least error, prior and merge cost."""
    _, quarter = np.unique(np.floor(onset + spread), return_inverse=True)
    is_distinct = np.diff(onset) > chord_spread
    costs = []
    for divisions, prior in grids.items():
        merged = np.append(False, is_distinct & (np.diff(_snap_to_grid(onset, divisions)) == 0))
        note_cost = (_compute_grid_distance(onset, divisions) / spread) ** 2 / 2 + 4 * merged
        costs.append(prior + np.bincount(quarter, note_cost))
    snapped = _snap_to_grid(onset, np.array(list(grids))[np.argmin(costs, axis=0)][quarter])
    return np.maximum.accumulate(snapped)


def _quantize_ends(starts: IntArray, releases: FloatArray, *, has_exact_ends: bool) -> IntArray:
    """Snap each release to a nearby onset, else to a grid scaled to the note's length."""
    if has_exact_ends:
        index = np.searchsorted(starts, releases - QUARTER / 200).clip(max=len(starts) - 1)
        is_near_onset = abs(starts[index] - releases) < QUARTER / 200
        ends = np.where(is_near_onset, starts[index], _snap_to_grid(releases / QUARTER, 96))
        return np.maximum(ends, starts + QUARTER // 48)
    length = np.maximum(releases - starts, QUARTER / 8)
    step = (QUARTER * 2 ** np.floor(np.log2(length / QUARTER / 2.5)).clip(-2, 0)).astype(np.int64)
    rounded = np.round((starts + length * 1.05) / step).astype(np.int64) * step
    ends = np.maximum(rounded, (starts // step + 1) * step)
    onsets = np.append(np.unique(starts), np.iinfo(np.int64).max)
    next_index = np.searchsorted(onsets, starts, side="right")
    release_index = np.maximum(np.searchsorted(onsets, releases), next_index)
    later, earlier = onsets[release_index], onsets[np.maximum(release_index - 1, next_index)]
    nearest = np.where(later - releases <= abs(releases - earlier), later, earlier)
    # Short notes are often played detached but rarely notated with rests, so allow larger gaps.
    interval = nearest - starts
    tolerance = np.where(interval <= QUARTER // 2, 0.8, LEGATO_TOLERANCE) * interval
    is_legato = abs(nearest - releases) <= np.minimum(tolerance, QUARTER)
    return np.asarray(np.where(is_legato, nearest, np.minimum(ends, later)))
