"""Staff positions, and clef selection for each measure."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from analysis.arrays import IntArray

MAX_UNPENALIZED_STEPS = 9  # from the middle line: two ledger lines and a space
CLEF_CHANGE_COST = 5.0
CLEF_RANK_COST = 0.5  # per measure, times the clef's index in `Instrument.clefs`


class Clef(NamedTuple):
    sign: str
    line: int

    @property
    def middle(self) -> int:
        return compute_middle_step(self.sign, self.line)


CLEFS = frozendict(
    {"bass": Clef("F", 4), "tenor": Clef("C", 4), "alto": Clef("C", 3), "treble": Clef("G", 2)}
)
CLEF_STEPS = frozendict({"F": 24, "C": 28, "G": 32})


def compute_middle_step(sign: str, line: int) -> int:
    """Return the staff step of the middle line for the clef `sign` on `line`."""
    return CLEF_STEPS.get(sign, CLEF_STEPS["C"]) + 2 * (3 - line)


def choose_clefs(
    names: Sequence[str], steps: IntArray, bar: IntArray, bar_count: int
) -> list[Clef]:
    """Return a clef for each of `bar_count` measures, minimizing ledger lines and changes."""
    clefs = [CLEFS[name] for name in names]
    excess = [(abs(steps - clef.middle) - MAX_UNPENALIZED_STEPS).clip(0) ** 2 for clef in clefs]
    if not excess[0].any():
        return clefs[:1] * bar_count
    cost = np.array([np.bincount(bar, weights, bar_count) for weights in excess], dtype=float).T
    cost += CLEF_RANK_COST * np.arange(len(clefs))
    for row in range(1, bar_count):
        cost[row] += np.minimum(cost[row - 1], cost[row - 1].min() + CLEF_CHANGE_COST)
    path = [int(cost[-1].argmin())]
    for totals in cost[-2::-1]:
        keeps_clef = totals[path[-1]] <= totals.min() + CLEF_CHANGE_COST
        path.append(path[-1] if keeps_clef else int(totals.argmin()))
    return [clefs[choice] for choice in reversed(path)]
