import numpy as np
import pytest
from scipy.stats import entropy

from analysis.errors import UserError
from analysis.models.transitions.chain import fit_markov_chain


def test_against_the_dense_matrix():
    rng = np.random.default_rng(0)
    source, target = rng.geometric(0.15, (2, 600))
    chain = fit_markov_chain(source, target)
    assert chain.states.tolist() == np.flatnonzero(np.bincount(source) >= 10).tolist()
    counts = np.zeros((100, 100))
    np.add.at(counts, (source, target), 1)
    matrix = counts[np.ix_(chain.states, chain.states)] + 1 / len(chain.states)
    matrix /= matrix.sum(axis=1, keepdims=True)
    stationary = np.linalg.matrix_power(matrix, 1000)[0]
    assert chain.stationary == pytest.approx(stationary)
    assert chain.entropy_rate == pytest.approx(stationary @ entropy(matrix, base=2, axis=1))


def test_a_periodic_chain_converges():
    walk = np.tile([0, 1, 0, 2], 10_000)
    chain = fit_markov_chain(walk[:-1], walk[1:])
    assert chain.stationary == pytest.approx([0.5, 0.25, 0.25], abs=1e-3)
    assert chain.entropy_rate == pytest.approx(0.5, abs=0.01)


def test_too_few_transitions():
    with pytest.raises(UserError, match="too small"):
        fit_markov_chain(np.arange(5), np.arange(5))
