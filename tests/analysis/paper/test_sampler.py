from collections import Counter
from math import exp

import numpy as np
import pytest
from scipy.stats import chisquare

from analysis.generation.paper.candidates import select_candidates
from analysis.generation.paper.cost import COST_TERMS, compute_cost_terms
from analysis.generation.paper.sampler import sample_pitches
from analysis.generation.paper.settings import Settings
from analysis.models.roughness import compute_interval_roughness

ROUGHNESS = compute_interval_roughness("table-1")
REGISTER = np.arange(45, 72)
G_MAJOR, G_MINOR = 7, 19


def compute_terms(note, history, anchors=(62, 64), key=G_MAJOR, **settings):
    costs = compute_cost_terms(
        np.array([note]),
        history,
        previous_anchor=anchors[0],
        anchor=anchors[1],
        key=key,
        settings=Settings(**settings),
    )
    return dict(zip(COST_TERMS, costs[:, 0].tolist(), strict=True))


def test_the_first_note_costs_its_roughness_alone():
    assert sum(compute_terms(70, []).values()) == ROUGHNESS[64, 70]


@pytest.mark.parametrize(
    ("before", "after", "printed", "intended"),
    [
        ((55, 62), (57, 64), 3, 3),  # fifths
        ((50, 62), (52, 64), 3, 3),  # octaves
        ((43, 62), (45, 64), 0, 3),  # twelfths
        ((62, 62), (64, 64), 0, 3),  # unisons
        ((50, 62), (57, 64), 3, 0),  # an octave, then a fifth
        ((55, 62), (55, 62), 0, 0),  # no motion
        ((55, 62), (45, 64), 0, 0),  # contrary motion
    ],
)
def test_parallels(before, after, printed, intended):
    for variant, penalty in (("printed", printed), ("intended", intended)):
        costs = compute_terms(after[0], [before[0]], (before[1], after[1]), parallels=variant)
        assert costs["parallel"] == penalty


def test_the_minor_key_has_no_raised_sixth_or_seventh():
    assert [compute_terms(note, [50], key=G_MINOR)["key"] for note in (51, 52, 53, 54)] == [
        0,
        0.8,
        0,
        0.8,
    ]


def test_reversal_is_against_the_net_direction():
    assert [compute_terms(note, [50, 57, 55])["reversal"] for note in (54, 55, 57)] == [0.1, 0, 0]
    assert compute_terms(54, [55, 57, 55])["reversal"] == 0


def test_gates():
    printed = set(select_candidates(60, REGISTER, Settings()) - 60)
    assert {0, 9, 10, 11} <= printed
    assert not {3, 4, 5, 7} & printed
    intended = select_candidates(60, REGISTER, Settings(gate="intended")) - 60
    assert intended[intended < 0].tolist() == [-15, -12, -9, -8, -7, -5, -4, -3]
    assert 0 not in intended


def test_an_empty_gate_falls_back_on_the_smoothest_note():
    assert select_candidates(60, np.array([61, 62]), Settings()).tolist() == [61]
    assert select_candidates(60, np.array([61, 62]), Settings(gate="intended")).tolist() == [61]


def test_frequencies_match_equation_14():
    """Sample three fixed notes and then a free one, repeatedly."""
    history, anchors, tau, draws = [50, 57, 55], [59, 60, 62, 64], 0.65, 6000
    pitches = select_candidates(64, REGISTER, Settings(gate="intended"))

    def compute_weight(note):
        cost = 0.0225 * abs(note - 55) + 0.1855 * ROUGHNESS[64, note]
        cost += 0.8 * (note % 12 not in (7, 9, 11, 0, 2, 4, 6)) + 0.1 * (note < 55)
        cost += 3 * (note > 64) + 3 * (abs(64 - note) in (7, 12) and note > 55)
        return exp(-cost / tau)

    sampled, _ = sample_pitches(
        [*np.array(history)[:, None], pitches] * draws,
        anchors * draws,
        [G_MAJOR] * 4 * draws,
        np.tile([0.15, 0.15, 0.15, tau], draws),
        settings=Settings(),
        rng=np.random.default_rng(0),
    )
    counts = Counter(sampled[3::4].tolist())
    expected = np.array([compute_weight(note) for note in pitches])
    expected *= draws / expected.sum()
    # The chi-squared test needs large expected counts, so rare notes share one bin.
    bins = np.unique(np.where(expected < 20, 0, pitches), return_inverse=True)[1]
    observed = np.bincount(bins, [counts[note] for note in pitches])
    assert chisquare(observed, np.bincount(bins, expected)).pvalue > 0.01
