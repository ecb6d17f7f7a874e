"""Counts out of a total, which can be pooled over pieces."""

from collections.abc import Iterable
from typing import NamedTuple

from analysis.arrays import BoolArray


class Ratio(NamedTuple):
    hits: int
    total: int

    @property
    def percent(self) -> float | None:
        return 100 * self.hits / self.total if self.total else None


def compute_ratio(mask: BoolArray) -> Ratio:
    return Ratio(int(mask.sum()), len(mask))


def sum_metrics(pieces: Iterable[dict[str, Ratio]]) -> dict[str, Ratio]:
    totals: dict[str, Ratio] = {}
    for metrics in pieces:
        for name, (hits, total) in metrics.items():
            subtotal = totals.get(name, Ratio(0, 0))
            totals[name] = Ratio(subtotal.hits + hits, subtotal.total + total)
    return totals
