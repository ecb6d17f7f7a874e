"""Sensory roughness of notes and chords (equations 1-4 of the paper).

A note is modelled as six harmonics of an equal-tempered fundamental. Three curves give the
roughness of two partials:
- `table-1` is the curve that the paper's Table 1, Figure 1 and published weights come from.
- `sethares` is equation 1 as printed.
- `hutchinson-knopoff` is that model's curve, with harmonic amplitudes of 1/n.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.models.options import Curve as Curve

HARMONICS = np.arange(1, 7)


def compute_fundamental_hertz(midi: IntArray) -> FloatArray:
    return 440 * np.exp2((midi - 69) / 12)


def compute_pure_tone_curve(curve: Curve) -> tuple[FloatArray, FloatArray]:
    """Return offsets in hertz above A4, and each tone's roughness against A4 (Figure 1)."""
    offset_hz = np.arange(0, 500.1, 0.1, dtype=np.float64)
    return offset_hz, _CURVES[curve](np.full_like(offset_hz, 440), 440 + offset_hz)


@cache
def compute_interval_roughness(curve: Curve) -> FloatArray:
    """Return the roughness of every pair of MIDI notes, shape (128, 128) (equation 4)."""
    if curve == "hutchinson-knopoff":
        weights = np.outer(1 / HARMONICS, 1 / HARMONICS)
        weights /= 2 * weights.trace()  # normalize by the energy of both notes
    else:
        weights = np.full((len(HARMONICS),) * 2, 1 / len(HARMONICS) ** 2)
    partials = np.outer(compute_fundamental_hertz(np.arange(128)), HARMONICS)
    low, high = np.triu_indices(128)
    pairs = _CURVES[curve](partials[low, :, None], partials[high, None, :])
    table = np.empty((128, 128))
    table[low, high] = table[high, low] = (pairs * weights).sum(axis=(1, 2))
    table.flags.writeable = False
    return table


def compute_chord_roughness(midi: IntArray, curve: Curve) -> FloatArray:
    """Return the mean roughness over the pairs of notes in each chord (equation 4).

    `midi` has shape (chords, notes), padded with -1. Fewer than two notes have roughness 0.
    """
    first, second = (midi[:, voices] for voices in np.triu_indices(midi.shape[1], k=1))
    sounding = (first >= 0) & (second >= 0)
    total = (compute_interval_roughness(curve)[first, second] * sounding).sum(axis=1)
    mean: FloatArray = total / sounding.sum(axis=1).clip(min=1)
    return mean


def _compute_critical_band_distance(f1: FloatArray, f2: FloatArray) -> FloatArray:
    """Return the distance from `f1` to `f2` in Hutchinson and Knopoff's critical bandwidths."""
    return np.abs(f2 - f1) / (1.72 * ((f1 + f2) / 2) ** 0.65)


def _evaluate_table_1(f1: FloatArray, f2: FloatArray) -> FloatArray:
    x = _compute_critical_band_distance(f1, f2)
    return x * np.exp(1 - x)


def _evaluate_sethares(f1: FloatArray, f2: FloatArray) -> FloatArray:
    x: FloatArray = np.abs(f2 - f1) * 0.24 / (0.0207 * np.minimum(f1, f2) + 18.96)
    return np.exp(-3.5 * x) - np.exp(-5.75 * x)


def _evaluate_hutchinson_knopoff(f1: FloatArray, f2: FloatArray) -> FloatArray:
    """Return a roughness that peaks at 0.25 critical bandwidths and is 0 from 1.2."""
    x = _compute_critical_band_distance(f1, f2)
    return np.asarray(np.where(x < 1.2, (4 * x * np.exp(1 - 4 * x)) ** 2, 0))


_CURVES: frozendict[Curve, Callable[[FloatArray, FloatArray], FloatArray]] = frozendict(
    {
        "table-1": _evaluate_table_1,
        "sethares": _evaluate_sethares,
        "hutchinson-knopoff": _evaluate_hutchinson_knopoff,
    }
)
