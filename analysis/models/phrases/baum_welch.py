"""hmmlearn's CategoricalHMM, with an expectation step vectorized over all sequences.

hmmlearn processes one sequence at a time, and on hundreds of short chorales that overhead
dominates. Only this module imports hmmlearn, which takes seconds to load.
"""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from scipy.sparse import csc_array

from analysis.arrays import FloatArray, IntArray
from analysis.models.phrases.states import SYMBOL_COUNT, PhraseModel

# With fewer sequences per step on average, hmmlearn's compiled loop is faster.
MIN_BATCH_WIDTH = 16


def run_baum_welch(
    sequences: list[IntArray], initial: PhraseModel, *, iterations: int, tolerance: float
) -> tuple[PhraseModel, float, int]:
    """Run EM from `initial`; return the model, its log likelihood and the iteration count."""
    hmm = _BatchedHMM(
        len(initial.start),
        n_features=SYMBOL_COUNT,
        n_iter=iterations,
        tol=tolerance,
        init_params="",
        implementation="scaling",
    )
    hmm.startprob_, hmm.transmat_, hmm.emissionprob_ = vars(initial).values()
    symbols, lengths = np.concatenate(sequences)[:, None], [len(sequence) for sequence in sequences]
    hmm.fit(symbols, lengths)
    # Make all-zero rows uniform. They arise for states that are only final or never visited.
    tables = [hmm.startprob_, hmm.transmat_, hmm.emissionprob_]
    tables = [np.where(t.any(axis=-1, keepdims=True), t, 1 / t.shape[-1]) for t in tables]
    return PhraseModel(*tables), hmm._do_estep(symbols, lengths)[1], hmm.monitor_.iter


class _BatchedHMM(CategoricalHMM):  # type: ignore[misc]
    def fit(self, X: IntArray, lengths: list[int]) -> Self:
        self._batch = None
        if len(X) >= MIN_BATCH_WIDTH * max(lengths):
            self._batch = _SequenceBatch(X[:, 0], np.array(lengths), self.n_components)
        super().fit(X, lengths)
        return self

    def _do_estep(self, X: IntArray, lengths: list[int]) -> tuple[dict[str, Any], float]:
        if self._batch is None:
            return super()._do_estep(X, lengths)  # type: ignore[no-any-return]
        return self._batch.compute_expectations(self.startprob_, self.transmat_, self.emissionprob_)


class _SequenceBatch:
    """Sequences in step-major order, longest first, so that the active ones form a prefix.

    The buffers and their per-step views are created once: allocating and slicing them on every
    iteration would cost as much as the arithmetic.
    """

    def __init__(self, symbols: IntArray, lengths: IntArray, state_count: int) -> None:
        rows = np.arange(len(symbols))
        step = rows - np.repeat(np.cumsum(lengths) - lengths, lengths)
        widths = np.bincount(step)
        self.sequence_count = len(lengths)
        self.symbols = symbols[np.lexsort((-np.repeat(lengths, lengths), step))]
        self.previous = rows[self.sequence_count :] - np.repeat(widths[:-1], widths[1:])
        self.by_symbol = csc_array(
            (np.ones(len(rows)), (self.symbols, rows)), shape=(SYMBOL_COUNT, len(rows))
        )
        self.buffers = np.ones((5, len(rows), state_count))
        emitted, forward, scale, backward, _ = self.buffers
        edges = np.append(0, np.cumsum(widths)).tolist()
        pairs = [
            (slice(previous, previous + end - start), slice(start, end))
            for previous, (start, end) in zip(edges, pairwise(edges[1:]), strict=False)
        ]
        self.forward_views = [(forward[a], forward[b], emitted[b], scale[b]) for a, b in pairs]
        self.backward_views = [(backward[a], backward[b], emitted[b]) for a, b in reversed(pairs)]

    def compute_expectations(
        self, start: FloatArray, transitions: FloatArray, emissions: FloatArray
    ) -> tuple[dict[str, Any], float]:
        """Run scaled forward-backward; return hmmlearn's statistics and the log likelihood."""
        emitted, forward, scale, backward, scratch = self.buffers
        first, later = slice(self.sequence_count), slice(self.sequence_count, None)
        emissions.T.take(self.symbols, axis=0, out=emitted, mode="clip")
        # Multiplying by a matrix of ones repeats each row's sum, much faster than broadcasting.
        ones = np.ones_like(transitions)
        forward[first] = emitted[first] * start
        forward[first] /= forward[first].dot(ones, scale[first])
        for previous, current, emission, total in self.forward_views:
            previous.dot(transitions, current)
            current *= emission
            current /= current.dot(ones, total)

        emitted /= scale
        transposed = transitions.T.copy()
        for previous, current, emission in self.backward_views:
            emission *= current
            emission.dot(transposed, previous)

        forward.take(self.previous, axis=0, out=scratch[later], mode="clip")
        transition_counts = transitions * (scratch[later].T @ emitted[later])
        posterior = np.multiply(forward, backward, out=scratch)
        statistics = {
            "start": posterior[first].sum(axis=0),
            "trans": transition_counts,
            "obs": (self.by_symbol @ posterior).T,
        }
        return statistics, float(np.log(scale[:, 0]).sum())
