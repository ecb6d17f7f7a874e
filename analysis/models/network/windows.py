"""Sums and means over a moving window of frames."""

import numpy as np

from analysis.arrays import FloatArray, IntArray


def compute_moving_sum(values: FloatArray, before: int, after: int) -> FloatArray:
    """Return, for each row i, the sum of rows i - `before` to i + `after` inclusive."""
    cumulative = np.concatenate([np.zeros_like(values[:1]), np.cumsum(values, axis=0)])
    row = np.arange(len(values))
    sums: FloatArray = (
        cumulative[np.minimum(row + after + 1, len(values))]
        - cumulative[np.maximum(row - before, 0)]
    )
    return sums


def compute_local_mean(
    values: IntArray, frame: IntArray, frame_count: int, radius: int
) -> FloatArray:
    """Return, for each frame, the mean of the `values` whose `frame` is within `radius`."""
    sums = np.column_stack(
        [np.bincount(frame, values, frame_count), np.bincount(frame, None, frame_count)]
    )
    total, count = compute_moving_sum(sums.astype(np.float64), radius, radius).T
    mean: FloatArray = np.where(count > 0, total / np.maximum(count, 1), values.mean())
    return mean
