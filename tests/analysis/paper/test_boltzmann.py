import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from analysis.errors import UserError
from analysis.models.options import BoltzmannFit
from analysis.models.roughness import compute_chord_roughness
from analysis.models.transitions.boltzmann import fit_boltzmann, index_chords
from analysis.models.transitions.boltzmann_candidates import build_candidate_chords
from analysis.models.transitions.boltzmann_likelihood import Likelihood

TRUE_WEIGHTS = np.array([0.2, 12.0])
VOCABULARY = np.unique(np.sort(np.random.default_rng(0).integers(45, 75, (60, 4))), axis=0)
MOTION = abs(VOCABULARY[:, None] - VOCABULARY).sum(axis=2)
ROUGHNESS = compute_chord_roughness(VOCABULARY, "table-1")


def sample_pieces(seed, pieces=40, length=50):
    """Sample transitions from random chords by equation 8; return the pieces and their groups."""
    rng = np.random.default_rng(seed)
    source = rng.integers(len(VOCABULARY), size=pieces * length)
    probabilities = softmax(-TRUE_WEIGHTS[0] * MOTION[source] - TRUE_WEIGHTS[1] * ROUGHNESS, axis=1)
    target = rng.multinomial(1, probabilities).argmax(axis=1)
    return np.split(VOCABULARY[np.column_stack([source, target])], pieces), np.arange(pieces)


def get_estimates(report):
    return np.array([[report[f"lambda{n}{end}"] for n in (1, 2)] for end in ("", "_error")])


def test_known_weights_are_recovered_within_calibrated_standard_errors():
    fits = [fit_boltzmann(*sample_pieces(seed), BoltzmannFit(folds=2))[1] for seed in range(40)]
    weights, errors = np.array(list(map(get_estimates, fits))).transpose(1, 0, 2)
    z = (weights - TRUE_WEIGHTS) / errors
    assert (abs(z.mean(axis=0)) < 0.5).all()
    assert z.std(axis=0) == pytest.approx([1, 1], abs=0.3)
    assert (abs(z) < 2).mean() > 0.85


def test_report_and_the_weights_for_one_voice():
    data, report = fit_boltzmann(*sample_pieces(0), BoltzmannFit())
    assert data == {
        "lambda1": report["lambda1"],
        "lambda2": report["lambda2"] / 6,
        "curve": "table-1",
    }
    assert report["uniform_nll"] == pytest.approx(np.log(len(VOCABULARY)))
    assert report["nll"] < report["held_out_nll"] < report["held_out_uniform_nll"]
    assert sum(report["rank_counts"]) == report["transitions"] == 2000


def test_copies_of_a_tune_do_not_shrink_standard_errors():
    pieces, groups = sample_pieces(0)
    once = fit_boltzmann(pieces, groups, BoltzmannFit())[1]
    thrice = fit_boltzmann(pieces * 3, np.tile(groups, 3), BoltzmannFit())[1]
    assert get_estimates(thrice) == pytest.approx(get_estimates(once))


@pytest.mark.parametrize("name", ["all", "seen"])
def test_likelihood_and_ranks_against_a_plain_loop(name):
    chords, moves = index_chords(*sample_pieces(1, pieces=4), "table-1")
    nll, ranks = 0, []
    for source, target in zip(moves.source, moves.target, strict=True):
        cost = (
            TRUE_WEIGHTS[0] * abs(chords.midi - chords.midi[source]).sum(1)
            + TRUE_WEIGHTS[1] * chords.roughness
        )
        costs = cost[np.unique(moves.target[moves.source == source])] if name == "seen" else cost
        nll += cost[target] + logsumexp(-costs)
        ranks.append(1 + (costs < cost[target]).sum())
    candidate_set = build_candidate_chords(name, chords, moves)
    assert Likelihood(candidate_set, moves).compute_nll(TRUE_WEIGHTS) == pytest.approx(nll)
    assert candidate_set.compute_ranks(TRUE_WEIGHTS, moves).tolist() == ranks


def test_nelder_mead_reaches_newtons_maximum():
    newton, simplex = (
        fit_boltzmann(
            *sample_pieces(2), BoltzmannFit(candidates="seen", limit=900, optimizer=name)
        )[1]
        for name in ("newton", "nelder-mead")
    )
    assert simplex["transitions"] == 900
    assert get_estimates(simplex) == pytest.approx(get_estimates(newton), rel=1e-3)


def test_held_out_candidates_come_from_other_tunes_only():
    pieces, _ = sample_pieces(3, pieces=2, length=500)
    disjoint = [pieces[0], pieces[1] - 40]
    report = fit_boltzmann(disjoint, np.arange(2), BoltzmannFit())[1]
    assert report["held_out_coverage"] == 0
    assert report["held_out_nll"] is None


def test_one_tune_has_errors_but_nothing_to_hold_out():
    report = fit_boltzmann(*sample_pieces(4, pieces=1, length=2000), BoltzmannFit())[1]
    weights, errors = get_estimates(report)
    assert (abs(weights - TRUE_WEIGHTS) < 3 * errors).all()
    assert report["held_out_nll"] is None


@pytest.mark.parametrize("name", ["all", "seen"])
@pytest.mark.parametrize("count", [1, 30])
def test_static_chords_leave_the_weights_unidentifiable(name, count):
    static = np.stack([VOCABULARY[:count]] * 2, axis=1)
    with pytest.raises(UserError, match="do not determine"):
        fit_boltzmann([static], np.arange(1), BoltzmannFit(candidates=name))
