"""Viterbi decoding of a first-order chain of states."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from analysis.arrays import IntArray

type Scores = NDArray[Any]


class Transitions(Protocol):
    """Transition scores for a chain that has too many states for a dense matrix."""

    def maximize_step(self, step: int, previous: Scores) -> Scores:
        """Return each state's maximum of `previous` score plus transition score at `step`."""

    def find_predecessor(self, step: int, previous: Scores, state: int) -> int:
        """Return the previous state that attains that maximum for `state`."""


@dataclass(frozen=True)
class _DenseTransitions:
    scores: Scores  # (steps - 1, from, to)

    def maximize_step(self, step: int, previous: Scores) -> Scores:
        best: Scores = np.maximum.reduce(previous[:, None] + self.scores[step])
        return best

    def find_predecessor(self, step: int, previous: Scores, state: int) -> int:
        return int((previous + self.scores[step, :, state]).argmax())


def decode_viterbi(scores: Scores, transitions: Scores | Transitions) -> IntArray:
    """Return the path that maximizes the sum of `scores` and `transitions` (log domain).

    `scores` has shape (steps, states), with any prior added to its first row. An array of
    `transitions` has shape (from, to), or (steps - 1, from, to) if it varies by step.
    """
    step_count, state_count = scores.shape
    if not step_count:
        return np.zeros(0, dtype=np.int64)
    if isinstance(transitions, np.ndarray):
        best = scores.astype(np.float64)
        shape = (step_count - 1, state_count, state_count)
        transitions = _DenseTransitions(np.broadcast_to(transitions, shape))
    else:
        best = scores.copy()
    for step, (previous, current) in enumerate(pairwise(best)):
        current += transitions.maximize_step(step, previous)
    path = [int(best[-1].argmax())]
    for step in reversed(range(step_count - 1)):
        path.append(transitions.find_predecessor(step, best[step], path[-1]))
    return np.array(path[::-1], dtype=np.int64)
