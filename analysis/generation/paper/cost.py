"""The cost of a note (equations 5-7, and the two rules from Fux)."""

from collections.abc import Sequence

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray
from analysis.generation.paper.settings import Settings
from analysis.models.roughness import compute_interval_roughness
from analysis.theory.keys import MAJOR_SCALE, NATURAL_MINOR_SCALE
from analysis.theory.voice_leading import Motion, is_parallel_perfect, is_similar_motion

COST_TERMS = frozendict(
    motion="Distance from the note before",
    roughness="Beating of overtones against the solo",
    key="Lying outside the key",
    parallel="Parallel fifths or octaves",
    crossing="Rising above the solo",
    reversal="Turning straight back",
)

_OUT_OF_KEY = np.array(  # (keys, pitch classes)
    [
        [(pitch - tonic) % 12 not in scale for pitch in range(12)]
        for scale in (MAJOR_SCALE, NATURAL_MINOR_SCALE)
        for tonic in range(12)
    ]
)


def compute_cost_terms(
    notes: IntArray,
    history: Sequence[int],
    *,
    anchor: int,
    previous_anchor: int,
    key: int,
    settings: Settings,
) -> FloatArray:
    """Return the weighted `COST_TERMS` for each of `notes`, with shape (terms, notes).

    `history` is the voice's last `settings.order` notes. If it is empty, only roughness counts.
    """
    roughness = compute_interval_roughness(settings.curve)[anchor, notes]
    if not history:
        return np.outer([term == "roughness" for term in COST_TERMS], roughness)
    move = notes - history[-1]
    as_printed = settings.parallels == "printed"
    is_parallel = _is_parallel_as_printed if as_printed else is_parallel_perfect
    return np.array(
        [
            settings.lambda1 * abs(move),
            settings.lambda2 * roughness,
            settings.lambda3 * _OUT_OF_KEY[key, notes % 12],
            settings.penalty * is_parallel((history[-1], notes), (previous_anchor, anchor)),
            settings.penalty * (notes > anchor),
            settings.gamma * (move * (history[-1] - history[0]) < 0),
        ]
    )


def _is_parallel_as_printed(first: Motion, second: Motion) -> BoolArray:
    """Test for exactly 7 or 12 semitones twice: fifth to octave matches, twelfths do not."""
    before, after = (np.abs(high - low) for low, high in zip(first, second, strict=True))
    perfect = ((before == 7) | (before == 12)) & ((after == 7) | (after == 12))
    return perfect & is_similar_motion(first, second)
