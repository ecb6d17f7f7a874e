"""Features for estimating the first downbeat of music in one metre that starts at time 0.

Each function returns named columns, with one row per candidate downbeat time.
"""

from dataclasses import replace

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray
from analysis.harmony.estimation import estimate_harmony
from analysis.harmony.note_roles import is_chord_tone
from analysis.io.musicxml.document import build_plain_bars
from analysis.models.network.prediction import Predictor
from analysis.score.table import QUARTER, Notes, Score

type DownbeatFeatures = dict[str, FloatArray | BoolArray]
MAX_ANALYSED_BARS = 32
TRIAD_TEMPLATES = np.array(
    [
        [(pitch - root) % 12 in triad for pitch in range(12)]
        for root in range(12)
        for triad in ((0, 4, 7), (0, 3, 7), (0, 3, 6))
    ],
    dtype=float,
)


def list_first_bar_onsets(score: Score) -> IntArray:
    return np.unique(score.notes.onset[score.notes.onset < score.bars.full_length[0]])


def compute_rhythmic_features(score: Score, times: IntArray) -> DownbeatFeatures:
    """Return the accent of each kind on each metrical level, and features of the ending."""
    notes, beats = score.notes, int(score.bars.beats[0])
    bar, unit = int(score.bars.full_length[0]), 4 * QUARTER // int(score.bars.beat_type[0])
    beat = 3 * unit if beats in (6, 9, 12) else unit
    levels = {
        "bar": bar,
        "half bar": bar // 2 if beats in (4, 12) else beat,
        "beat": beat,
        "half beat": unit if beat > unit else unit // 2,
    }
    onset, end = np.unique(notes.onset), notes.end.max()
    accents = _compute_accents(notes, bar, beat)
    gap = np.diff(onset, append=end)
    is_long = gap >= np.quantile(gap, 0.97)
    # The first phrase usually ends on the longest note of the first five bars.
    phrase_end = gap[onset < 5 * bar].argmax()
    features: DownbeatFeatures = {}
    for level, length in levels.items():
        aligned = (onset - times[:, None]) % length == 0
        columns = {
            name: aligned @ accent / (onset[-1] / length + 1) for name, accent in accents.items()
        }
        columns |= {
            "longest notes": aligned[:, is_long].mean(axis=1),
            "first long note": aligned[:, phrase_end],
            "first note": aligned[:, 0],
            "last note": aligned[:, -1],
            "last note, if long": aligned[:, -1] & (2 * gap[-1] >= bar),
            "last note, if the bars are whole": aligned[:, -1] & (end % bar == 0),
            "end": (end - times) % length == 0,
        }
        features |= {f"{name} on the {level}": column for name, column in columns.items()}
    return features | {
        "share of a bar": times / bar,
        "one note": times == onset[1],
        "half a bar of two beats": (2 * times == bar) & (beats == 2),
        "one beat": times == beat,
        "less than a beat": (times > 0) & (times < beat),
        "more than half a bar": 2 * times > bar,
        "longer note after": accents["longer"][: len(times)] * (times > 0),
        "repeated note after": accents["repeated"][: len(times)] * (times > 0),
    }


def _compute_accents(notes: Notes, bar: int, beat: int) -> dict[str, FloatArray]:
    """Return each kind of accent at each onset, centred on its mean."""
    onset, first, size = np.unique(notes.onset, return_index=True, return_counts=True)
    low, top = np.minimum.reduceat(notes.midi, first), np.maximum.reduceat(notes.midi, first)
    gap = np.diff(onset, append=notes.end.max()).clip(1, bar)
    log_ratio = np.log2(gap / np.append(gap[0], gap[:-1]))
    approach, departure = np.diff(low, prepend=low[0]), np.diff(low, append=low[-1])
    rise = np.diff(top, prepend=top[0])
    cumulative = np.zeros((len(onset) + 1, 12))  # pitch-class weight before each onset
    index = np.searchsorted(onset, notes.onset) + 1, notes.midi % 12
    np.add.at(cumulative, index, np.sqrt(np.minimum(notes.duration / beat, 1)))
    cumulative = cumulative.cumsum(axis=0)
    accents = {
        "length": np.log2(gap / np.median(gap)).clip(-2, 3),
        "longer": log_ratio.clip(0, 2),
        "shorter": (-log_ratio).clip(0, 2),
        "chord": np.log2(size),
        "leap up to it": approach > 2,
        "leap down to it": approach < -2,
        "leap up from it": departure > 2,
        "leap down from it": departure < -2,
        "wide leap from it": departure > 7,
        "fourth up to it": (approach == 5) | (approach == -7),
        "repeated": rise == 0,
        "semitone up to it": rise == 1,
        "step down to it": (rise < 0) & (rise > -3),
    }
    for name, span in (("bar", bar), ("half bar", bar // 2), ("beat", beat)):
        before = cumulative[:-1] - cumulative[np.searchsorted(onset, onset - span)]
        after = cumulative[np.searchsorted(onset, onset + span)] - cumulative[:-1]
        norms = np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1)
        accents[f"new pitches for a {name}"] = 1 - (before * after).sum(axis=1) / (norms + 1e-9)
        accents[f"one triad for a {name}"] = (after @ TRIAD_TEMPLATES.T).max(axis=1) / after.sum(
            axis=1
        )
    return {"onset": np.ones(len(onset))} | {n: a - a.mean() for n, a in accents.items()}


def compute_harmonic_features(
    score: Score, times: IntArray, predictor: Predictor
) -> DownbeatFeatures:
    """Return features of the opening bars' harmony, rebarred from each of `times`."""
    rows = [_analyse_with_upbeat(score, time, predictor) for time in times.tolist()]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _analyse_with_upbeat(score: Score, upbeat: int, predictor: Predictor) -> dict[str, float]:
    original = score.bars
    bar = int(original.full_length[0])
    notes = score.notes[score.notes.onset < MAX_ANALYSED_BARS * bar]
    bar_count = max(-((upbeat - int(notes.end.max())) // bar), 1)
    lengths = [upbeat] * (upbeat > 0) + [bar] * bar_count
    bars = build_plain_bars(
        number=range(len(lengths)),
        duration=lengths,
        offset=[-upbeat % bar] + [0] * (len(lengths) - 1),
        metre=[(original.beats[0], original.beat_type[0])] * len(lengths),
        fifths=[original.fifths[0]] * len(lengths),
    )
    analysis = estimate_harmony(replace(score, notes=notes, bars=bars), predictor)
    chords = analysis.harmonies
    changes = chords.onset[1:][np.diff(chords.root) != 0]
    in_harmony = is_chord_tone(notes.midi, chords[chords.at(notes.onset)])
    return {
        "confidence": float(np.average(chords.confidence, weights=chords.duration)),
        "chord tones": 3 * float(np.average(in_harmony, weights=notes.duration)),
        "changes of chord on the bar line": float(np.sum((changes - upbeat) % bar == 0))
        / bar_count,
        "cadences": 4 * len(analysis.cadences) / bar_count,
    }
