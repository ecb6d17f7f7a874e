"""Array type aliases and the base class of tables of NumPy columns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

type IntArray = NDArray[np.int64]
type FloatArray = NDArray[np.float64]
type BoolArray = NDArray[np.bool_]
type StrArray = NDArray[np.str_]


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length. Indexing by mask, indices or slice selects rows."""

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self.__dataclass_fields__))))

    def __getitem__(self, rows: NDArray[Any] | slice) -> Self:
        return type(self)(*[getattr(self, name)[rows] for name in self.__dataclass_fields__])


def concatenate_tables[Rows: Table](first: Rows, *others: Rows) -> Rows:
    """Return the rows of `first` and then of `others`, which have the same columns."""
    tables, names = (first, *others), first.__dataclass_fields__
    return type(first)(*[np.concatenate([getattr(t, name) for t in tables]) for name in names])


def label_runs(values: IntArray) -> IntArray:
    """Return, for each element of `values`, the 0-based index of its run of equal values."""
    labels: IntArray = _is_run_start(values).cumsum() - 1
    return labels


def find_run_starts(values: IntArray) -> IntArray:
    """Return the index at which each run of equal `values` starts."""
    return _is_run_start(values).nonzero()[0]


def _is_run_start(values: IntArray) -> BoolArray:
    return np.concatenate(([True], values[1:] != values[:-1]))
