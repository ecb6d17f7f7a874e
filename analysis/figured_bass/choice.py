"""Selection of one figure per slice from predicted probabilities.

Every method returns probabilities of shape (slices, 128), one for each subset of the seven degrees
above the bass. The probabilities of subsets that are equivalent after the conventional omissions
are summed.
"""

from collections.abc import Iterable
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray
from analysis.figured_bass.comparison import remove_implied_numbers
from analysis.figured_bass.notation import reduce_to_degree
from analysis.figured_bass.texture import Texture

type Degrees = frozenset[int]
# Shape (128, 7): degree d is bit d - 2 of a subset's index.
SUBSETS: BoolArray = (np.arange(128)[:, None] >> np.arange(7) & 1) > 0


class FigureChoice(NamedTuple):
    degrees: Degrees
    probability: float


def choose_figures(
    texture: Texture, probabilities: FloatArray, *, resolve: bool
) -> list[list[FigureChoice]]:
    """Return, per slice, the most probable figure and the runner-up if its probability is > 0.

    With `resolve`, a figured suspension is followed by its resolution, whatever its probability.
    """
    choices = []
    unresolved: Degrees = frozenset()
    sounding, altered = list_degree_sets(texture.by_degree >= 0), list_degree_sets(texture.altered)
    for row, suspended in enumerate(list_degree_sets(texture.suspended)):
        figures, figure_index = _group_equivalent_subsets(sounding[row], altered[row], unresolved)
        pooled = np.bincount(figure_index, probabilities[row]).tolist()
        resolutions = {reduce_to_degree(d - 1) for d in unresolved if resolve} & sounding[row]
        candidates = map(FigureChoice, figures, pooled, strict=False)
        ranked = sorted(candidates, key=lambda choice: -choice.probability)
        best = max(ranked, key=lambda choice: len(resolutions & choice.degrees))
        others = [choice for choice in ranked if choice is not best and choice.probability > 0]
        choices.append([best, *others[:1]])
        unresolved = best.degrees & suspended
    return choices


def compute_subset_probabilities(degree_probabilities: FloatArray) -> FloatArray:
    """Return subset probabilities from (slices, 7) `degree_probabilities`, assumed independent."""
    product = np.ones((len(degree_probabilities), 1))
    for probability in degree_probabilities.T[:, :, None]:
        product = np.hstack([product * (1 - probability), product * probability])
    return product


def encode_degree_subset(degrees: Iterable[int]) -> int:
    return sum(1 << degree - 2 for degree in degrees)


def list_degree_sets(mask: BoolArray) -> list[Degrees]:
    """Return the set of degrees selected in each row of `mask`, of shape (slices, 7)."""
    return [frozenset(compress(range(2, 9), row)) for row in mask.tolist()]


@cache
def _group_equivalent_subsets(
    sounding: Degrees, altered: Degrees, unresolved: Degrees
) -> tuple[list[Degrees], IntArray]:
    """Return the possible figures of a slice, and the index of the figure for each subset."""
    figures: dict[Degrees, int] = {}
    subsets = np.arange(len(SUBSETS)) & encode_degree_subset(sounding)
    distinct, inverse = np.unique(subsets, return_inverse=True)
    reduced = [
        remove_implied_numbers(degrees, unaltered=degrees - altered, suspended=unresolved)
        for degrees in list_degree_sets(SUBSETS[distinct])
    ]
    indices = [figures.setdefault(frozenset(degrees), len(figures)) for degrees in reduced]
    return list(figures), np.array(indices)[inverse]
