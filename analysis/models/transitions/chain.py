"""The first-order Markov chain of chord states, and its entropy rate (equation 9)."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.errors import UserError

MIN_OUTGOING = 10  # the paper's threshold for its vocabulary
MAX_POWER_ITERATIONS = 100_000


@dataclass(frozen=True, eq=False)
class MarkovChain:
    states: IntArray  # retained state numbers, ascending
    stationary: FloatArray
    entropy: FloatArray  # of the next state, in bits

    @property
    def entropy_rate(self) -> float:
        """The entropy rate in bits per chord."""
        return float(self.stationary @ self.entropy)


def fit_markov_chain(
    source: IntArray, target: IntArray, *, min_outgoing: int = MIN_OUTGOING
) -> MarkovChain:
    """Fit a chain on the states that have at least `min_outgoing` outgoing transitions.

    `source` and `target` hold the state numbers of each observed transition. Each state also gets
    one pseudo-count spread uniformly over all states. Without it, a small closed set of chords
    absorbs the stationary distribution.
    """
    sources, outgoing = np.unique(source, return_counts=True)
    states = sources[outgoing >= min_outgoing]
    size = len(states)
    if not size:
        raise UserError(
            f"the corpus is too small: no chord has more than {outgoing.max(initial=0)} outgoing "
            f"transitions; the minimum is {min_outgoing}"
        )
    keep = np.isin(source, states) & np.isin(target, states)
    cells = states.searchsorted(source[keep]) * size + states.searchsorted(target[keep])
    cells, counts = np.unique(cells, return_counts=True)
    row, column = np.divmod(cells, size)

    # The matrix stays sparse: each row is `observed` in its nonzero cells, plus `uniform` in all.
    total = 1 + np.bincount(row, counts, minlength=size)
    observed, uniform = counts / total[row], 1 / total / size
    entropy = np.bincount(row, _compute_entropy_terms(observed + uniform[row]), minlength=size)
    empty_count = size - np.bincount(row, minlength=size)

    stationary = np.full(size, 1 / size)
    for _ in range(MAX_POWER_ITERATIONS):
        updated = np.bincount(column, stationary[row] * observed, minlength=size)
        updated = updated + stationary @ uniform
        if np.abs(updated - stationary).sum() < 1e-12:
            break
        stationary = (stationary + updated) / 2  # damping makes periodic chains converge
    return MarkovChain(states, stationary, entropy + empty_count * _compute_entropy_terms(uniform))


def _compute_entropy_terms(probability: FloatArray) -> FloatArray:
    bits: FloatArray = -probability * np.log2(probability)
    return bits
