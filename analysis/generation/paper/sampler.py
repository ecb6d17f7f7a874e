"""Forward Boltzmann sampling (equation 14)."""

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.generation.paper.cost import COST_TERMS, compute_cost_terms
from analysis.generation.paper.settings import Settings


def sample_pitches(
    choices: list[IntArray],
    anchors: list[int],
    keys: list[int],
    temperatures: FloatArray,
    *,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[IntArray, FloatArray]:
    """Sample one of `choices` per position; return the pitches and (positions, terms) costs."""
    pitches: list[int] = []
    costs = np.empty((len(choices), len(COST_TERMS)))
    for step, (notes, uniform) in enumerate(zip(choices, rng.random(len(choices)), strict=True)):
        terms = compute_cost_terms(
            notes,
            pitches[-settings.order :],
            anchor=anchors[step],
            previous_anchor=anchors[step - 1],
            key=keys[step],
            settings=settings,
        )
        energy = terms.sum(axis=0)
        cumulative = np.exp((energy.min() - energy) / temperatures[step]).cumsum()
        index = cumulative.searchsorted(uniform * cumulative[-1])
        pitches.append(int(notes[index]))
        costs[step] = terms[:, index]
    return np.array(pitches, dtype=np.int64), costs
