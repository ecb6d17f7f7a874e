"""Page breaking: use few, evenly filled pages, and put page turns where the player can turn.

The first page is a right-hand page, so a page turn follows each odd page.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple


class BreakCost(NamedTuple):
    """The cost of a page break, added to the squared empty fraction of the page."""

    facing: float
    turning: float


MOVEMENT_END_COST = BreakCost(0, 0)
REPEAT_COST = BreakCost(0.1, 1.3)
MID_SECTION_COST = BreakCost(0.2, 2.0)
AFTER_TITLE_COST = BreakCost(5, 5)
DA_CAPO_TURN_COST = 10  # added within a dance pair, whose da capo would need a turn back
PAGE_COST = 1.0
LAST_PAGE_WEIGHT = 0.15
# A page before the last that is emptier than this costs more than an awkward page turn.
MAX_EMPTY_FRACTION, SPARSE_PAGE_COST = 0.42, 2.5


def choose_page_starts(heights: Sequence[float], costs: Sequence[BreakCost]) -> list[int]:
    """Return the index of the first block of each page.

    `heights` are fractions of a page. `costs[i]` is the cost of a break after block `i`.
    """
    # best[block count][page count parity] is (total cost, first block of the last page).
    best = [[(0.0, 0), (math.inf, 0)]]
    for stop in range(1, len(heights) + 1):
        weight = LAST_PAGE_WEIGHT if stop == len(heights) else 1
        candidates, height = [(math.inf, 0)] * 2, 0.0
        for first in reversed(range(stop)):
            height += heights[first]
            if height > 1 and first < stop - 1:
                break
            page_cost = PAGE_COST + weight * (1 - height) ** 2
            page_cost += SPARSE_PAGE_COST * (
                stop < len(heights) and 1 - height > MAX_EMPTY_FRACTION
            )
            for parity, break_cost in enumerate(costs[stop - 1]):
                cost = best[first][not parity][0] + page_cost
                candidates[parity] = min(candidates[parity], (cost + break_cost, first))
        best.append(candidates)
    starts, parity = [len(heights)], best[-1][1] < best[-1][0]
    while starts[-1]:
        starts.append(best[starts[-1]][parity][1])
        parity = not parity
    return starts[:0:-1]
