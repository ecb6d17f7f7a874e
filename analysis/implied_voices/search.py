"""Beam search for the minimum-cost assignment of notes to streams.

A hypothesis' state is the number of notes since each stream last sounded. There are too many states
for `viterbi`, and few of them are plausible.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.implied_voices.features import MEMORY_NOTES
from analysis.implied_voices.table import ALTO, BASS, SOPRANO, TENOR

BEAM_WIDTH, BEAM_MARGIN = 16, 6.0  # maximum hypothesis count, and maximum cost above the best

_State = tuple[int, int, int, int]
_Hypothesis = tuple[float, _State, tuple[Any, ...]]  # cost, state, and streams as a linked list


@dataclass(frozen=True, eq=False)
class AssignmentCosts:
    """The costs of assigning each note to a stream.

    All but `unary` have shape (notes, `MEMORY_NOTES` + 1): column k is for the note k + 1 rows
    back, and the last column is for no such note.
    """

    unary: FloatArray  # (notes, streams), independent of earlier assignments
    follows: FloatArray  # that note is the latest of the same upper stream
    follows_in_bass: FloatArray
    over: FloatArray  # that note is the latest of a lower stream
    under: FloatArray  # that note is the latest of a higher stream


def decode_streams(costs: Iterable[AssignmentCosts]) -> IntArray:
    next_age = [*range(1, MEMORY_NOTES + 1), MEMORY_NOTES]
    beam: list[_Hypothesis] = [(0.0, (MEMORY_NOTES, MEMORY_NOTES, MEMORY_NOTES, MEMORY_NOTES), ())]
    for unary, follows, in_bass, over, under in _iter_note_costs(costs):
        hypotheses: list[_Hypothesis] = []
        for cost, (b_age, t_age, a_age, s_age), path in beam:
            b_next, t_next = next_age[b_age], next_age[t_age]
            a_next, s_next = next_age[a_age], next_age[s_age]
            bass = unary[BASS] + in_bass[b_age] + under[t_age] + under[a_age] + under[s_age]
            tenor = unary[TENOR] + over[b_age] + follows[t_age] + under[a_age] + under[s_age]
            alto = unary[ALTO] + over[b_age] + over[t_age] + follows[a_age] + under[s_age]
            soprano = unary[SOPRANO] + over[b_age] + over[t_age] + over[a_age] + follows[s_age]
            hypotheses += (
                (cost + bass, (0, t_next, a_next, s_next), path),
                (cost + tenor, (b_next, 0, a_next, s_next), path),
                (cost + alto, (b_next, t_next, 0, s_next), path),
                (cost + soprano, (b_next, t_next, a_next, 0), path),
            )
        beam = _prune_beam(hypotheses)
    streams, path = [], beam[0][2]
    while path:
        stream, path = path
        streams.append(stream)
    return np.array(streams[::-1], dtype=np.int64)


def _iter_note_costs(costs: Iterable[AssignmentCosts]) -> Iterator[tuple[list[float], ...]]:
    for chunk in costs:
        tables = chunk.unary, chunk.follows, chunk.follows_in_bass, chunk.over, chunk.under
        yield from zip(*(table.tolist() for table in tables), strict=True)


def _prune_beam(hypotheses: list[_Hypothesis]) -> list[_Hypothesis]:
    """Return the best hypothesis per state in the beam, extending its path by its new stream."""
    hypotheses.sort(key=itemgetter(0))
    max_cost = hypotheses[0][0] + BEAM_MARGIN
    best_by_state: dict[_State, _Hypothesis] = {}
    for cost, state, path in hypotheses:
        if cost > max_cost or len(best_by_state) == BEAM_WIDTH:
            break
        if state not in best_by_state:
            best_by_state[state] = cost, state, (state.index(0), path)
    return list(best_by_state.values())
