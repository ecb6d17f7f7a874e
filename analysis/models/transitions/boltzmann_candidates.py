"""Candidate target chords of a transition, and the Boltzmann distribution over them.

A chord is four ascending MIDI pitches. A transition has two features: the total motion of the
voices in semitones, and the roughness of the target chord. Its cost is their weighted sum.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from analysis.arrays import BoolArray, FloatArray, IntArray, Table
from analysis.models.options import CandidateSet

MAX_CELLS_PER_BATCH = 2**18


@dataclass(frozen=True, eq=False)
class ObservedTransitions(Table):
    """Observed transitions, as row indices into `Voicings`."""

    source: IntArray
    target: IntArray
    group: IntArray  # tune number


@dataclass(frozen=True, eq=False)
class Voicings(Table):
    midi: IntArray  # (chords, 4)
    roughness: FloatArray

    def encode_cells(self, transitions: ObservedTransitions) -> IntArray:
        """Return each transition's flat index in the (source, target) matrix."""
        return transitions.source * len(self) + transitions.target

    def compute_features(self, source: IntArray, target: IntArray) -> FloatArray:
        """Return motion and roughness, shape (transitions, 2)."""
        motion = abs(self.midi[source] - self.midi[target]).sum(axis=1)
        return np.column_stack([motion, self.roughness[target]])


class Moments(NamedTuple):
    """Moments of the features under the distribution (equation 8), per source chord."""

    log_partition: FloatArray
    mean: FloatArray  # (chords, 2)
    second_moment: FloatArray  # (chords, 2, 2), uncentred


class CandidateChords(Protocol):
    chords: Voicings

    def contains_targets(self, transitions: ObservedTransitions) -> BoolArray: ...

    def compute_moments(self, weights: FloatArray, sources: IntArray) -> Moments: ...

    def compute_ranks(self, weights: FloatArray, transitions: ObservedTransitions) -> IntArray:
        """Return each observed target's rank by cost; 1 if no candidate costs less."""


def build_candidate_chords(
    name: CandidateSet, chords: Voicings, observed: ObservedTransitions
) -> CandidateChords:
    return AllChords(chords, observed) if name == "all" else SeenSuccessors(chords, observed)


class SeenSuccessors:
    """The paper's candidate set: for each chord, only its observed successors."""

    def __init__(self, chords: Voicings, observed: ObservedTransitions) -> None:
        self.chords = chords
        self._cells = np.unique(self.chords.encode_cells(observed))
        self._source, target = np.divmod(self._cells, len(chords))
        self._features = chords.compute_features(self._source, target)
        motion, roughness = self._features.T
        self._powers = [motion, roughness, motion**2, motion * roughness, roughness**2]

    def contains_targets(self, transitions: ObservedTransitions) -> BoolArray:
        return np.isin(self.chords.encode_cells(transitions), self._cells)

    def compute_moments(self, weights: FloatArray, sources: IntArray) -> Moments:
        cost = self._features @ weights
        min_cost = np.full(len(self.chords), np.inf)
        np.minimum.at(min_cost, self._source, cost)
        odds = np.exp(min_cost[self._source] - cost)
        sums = [np.bincount(self._source, odds * power)[sources] for power in (1, *self._powers)]
        return _normalize_moments(np.array(sums), min_cost[sources])

    def compute_ranks(self, weights: FloatArray, transitions: ObservedTransitions) -> IntArray:
        cost_rank = np.unique(self._features @ weights, return_inverse=True)[1]
        sort_keys = self._source * len(cost_rank) + cost_rank
        target_keys = sort_keys[self._cells.searchsorted(self.chords.encode_cells(transitions))]
        position: IntArray = np.sort(sort_keys).searchsorted(target_keys)
        return 1 + position - self._source.searchsorted(transitions.source)


class AllChords:
    """One candidate set for every chord: all observed source and target chords.

    Total motion is that of the lower two voices plus that of the upper two, and there are only a
    few hundred such pairs. The sum over thousands of candidates for thousands of chords therefore
    factors exactly into products of small matrices.
    """

    def __init__(self, chords: Voicings, observed: ObservedTransitions) -> None:
        self.chords = chords
        self._members = np.union1d(observed.source, observed.target)
        self._lower, self._lower_motion = _index_pitch_pairs(chords.midi[:, :2])
        self._upper, self._upper_motion = _index_pitch_pairs(chords.midi[:, 2:])

    def contains_targets(self, transitions: ObservedTransitions) -> BoolArray:
        return np.isin(transitions.target, self._members)

    def compute_moments(self, weights: FloatArray, sources: IntArray) -> Moments:
        roughness = self.chords.roughness[self._members]
        cost = weights[1] * roughness
        grid = np.zeros((3, len(self._lower_motion), len(self._upper_motion)))
        cells = self._lower[self._members], self._upper[self._members]
        grid[:, *cells] = np.exp(cost.min() - cost) * roughness ** np.arange(3)[:, None]
        lower, upper = (
            [(np.exp(-weights[0] * steps) * steps**power)[motion] for power in range(3)]
            for motion in (self._lower_motion, self._upper_motion)
            for steps in [np.arange(motion.max() + 1.0)]
        )
        partial = {(a, r): lower[a] @ grid[r] for a in range(3) for r in range(3 - a)}

        def sum_terms(a: int, b: int, r: int) -> FloatArray:
            """Return the sum of odds × lower motion^a × upper motion^b × roughness^r."""
            sums: FloatArray = partial[a, r] @ upper[b]
            return sums[self._lower[sources], self._upper[sources]]

        sums = [
            sum_terms(0, 0, 0),
            sum_terms(1, 0, 0) + sum_terms(0, 1, 0),
            sum_terms(0, 0, 1),
            sum_terms(2, 0, 0) + 2 * sum_terms(1, 1, 0) + sum_terms(0, 2, 0),
            sum_terms(1, 0, 1) + sum_terms(0, 1, 1),
            sum_terms(0, 0, 2),
        ]
        return _normalize_moments(np.array(sums), cost.min())

    def compute_ranks(self, weights: FloatArray, transitions: ObservedTransitions) -> IntArray:
        lower = self._lower_motion[:, self._lower[self._members]]
        upper = self._upper_motion[:, self._upper[self._members]]
        roughness_cost = weights[1] * self.chords.roughness[self._members]
        cells, cell = np.unique(self.chords.encode_cells(transitions), return_inverse=True)
        batch_count = 1 + len(cells) * len(roughness_cost) // MAX_CELLS_PER_BATCH
        cheaper_counts = []
        for batch in np.array_split(cells, batch_count):
            source, target = np.divmod(batch, len(self.chords))
            cost = weights[0] * (lower[self._lower[source]] + upper[self._upper[source]])
            cost += roughness_cost
            target_cost = cost[np.arange(len(batch)), self._members.searchsorted(target)]
            cheaper_counts.append((cost < target_cost[:, None]).sum(axis=1))
        ranks: IntArray = 1 + np.concatenate(cheaper_counts)[cell]
        return ranks


def _index_pitch_pairs(midi: IntArray) -> tuple[IntArray, NDArray[np.int16]]:
    """Return the index of each chord's pitch pair, and the motion between every two pairs."""
    codes, index = np.unique(128 * midi[:, 0] + midi[:, 1], return_inverse=True)
    low, high = np.divmod(codes.astype(np.int16), 128)
    return index, abs(low[:, None] - low) + abs(high[:, None] - high)


def _normalize_moments(sums: FloatArray, shift: FloatArray | float) -> Moments:
    """Return moments from `sums` of the odds times 1, m, r, mm, mr and rr (motion, roughness).

    `shift` is the amount that was subtracted from every cost before exponentiation.
    """
    expected = (sums / sums[0]).T
    return Moments(np.log(sums[0]) - shift, expected[:, 1:3], expected[:, [[3, 4], [4, 5]]])
