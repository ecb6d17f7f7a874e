"""The Markov chain of a corpus's voicings, as plain data."""

from collections.abc import Iterable

import numpy as np

from analysis.components import Json
from analysis.models.transitions.chain import fit_markov_chain
from analysis.models.transitions.passages import Passage


def fit_voicing_chain(passages: Iterable[Passage], *, min_outgoing: int) -> tuple[Json, Json]:
    """Return the chain's states, stationary probabilities and entropies, and a report."""
    transitions = [pair for passage in passages for pair in passage.list_transitions()]
    voicings = sorted({voicing for pair in transitions for voicing in pair})
    indices = {voicing: index for index, voicing in enumerate(voicings)}
    source, target = np.array([(indices[old], indices[new]) for old, new in transitions]).T
    chain = fit_markov_chain(source, target, min_outgoing=min_outgoing)
    data = {
        "states": [list(voicings[state]) for state in chain.states],
        "stationary": chain.stationary.tolist(),
        "entropy": chain.entropy.tolist(),
    }
    report = {
        "voicings": len(voicings),
        "chain_states": len(chain.states),
        "entropy_rate": chain.entropy_rate,
    }
    return data, report
