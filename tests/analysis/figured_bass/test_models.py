import msgspec
import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from analysis.errors import UserError
from analysis.evaluation.figure_validation import (
    AccuracyCounts,
    count_correct_slices,
    group_chorales,
    summarize_folds,
)
from analysis.figured_bass.engine import fit_figures_model, get_figures_model, predict_figures
from analysis.ml import trees
from analysis.ml.trees import Forest
from analysis.models.options import DEFAULT_FOLD_COUNT, PUBLISHED_ACCURACY
from analysis.parameters.builtins import load_builtin
from analysis.score.variants import assign_folds
from tests.analysis.figured_bass.scores import build_cadence_file, parse_example
from tests.support.data import REPOSITORY
from tests.support.tunes import MENUET, build_tune

BUILT_IN = {
    "ensemble": "continuo",
    **{method: f"figures-{method}" for method in PUBLISHED_ACCURACY},
}


def round_trip_json(data):
    return msgspec.json.decode(msgspec.json.encode(data))


def score_model(model, examples):
    return count_correct_slices(
        examples, [predict_figures(texture, model) for texture, _ in examples]
    )


def score_fold(chorales, method, fold):
    folds = assign_folds(group_chorales(list(chorales), []), DEFAULT_FOLD_COUNT, 0)
    examples = list(zip(chorales.values(), folds == fold, strict=True))
    model = fit_figures_model(method, [example for example, out in examples if not out], seed=0)
    return score_model(round_trip_json(model), [example for example, out in examples if out])


def test_stored_trees_predict_as_scikit_learn_does(monkeypatch):
    monkeypatch.setattr(trees, "MAX_PAIRS_PER_BATCH", 500)
    rng = np.random.default_rng(0)
    rows, unseen = rng.integers(0, 6, (2, 400, 5)).astype(np.float32)
    targets = np.column_stack([rows[:, 0] + rng.normal(size=400) > rows[:, 1], rows[:, 2] > 9])

    def predict_stored(forest):
        return Forest.from_data(round_trip_json(forest.to_data())).predict(unseen)

    boosted = HistGradientBoostingClassifier(max_iter=20).fit(rows, targets[:, 0])
    expected = boosted.decision_function(unseen)
    assert predict_stored(Forest.from_boosted(boosted))[:, 0] == pytest.approx(expected, abs=0.005)
    tree = DecisionTreeClassifier(random_state=0).fit(rows, targets)
    assert ((predict_stored(Forest.from_tree(tree)) > 0.5) == tree.predict(unseen)).all()


def test_versions_of_one_chorale_share_a_group(chorales):
    group = dict(zip(chorales, group_chorales(list(chorales), []).tolist(), strict=True))
    for pair in ("10.07a 10.07b", "72.06 125.06", "244.17 248.17", "117.09 117.04"):
        assert len({group[f"BWV_{number}_FB"] for number in pair.split()}) == 1
    assert len(set(group.values())) == 117


def test_other_corpora_are_grouped_by_tune():
    other = "C3 G3 E3 | A3 D3 F3 | B3 C3 A3 | E3 G3 D3"
    first, second, third = group_chorales("abc", map(build_tune, (MENUET, other, MENUET)))
    assert first == third != second


@pytest.mark.parametrize("method", ["rules", "tree"])
def test_cross_validation_reproduces_the_paper_and_the_shipped_report(chorales, method):
    result = summarize_folds(
        [score_fold(chorales, method, fold) for fold in range(DEFAULT_FOLD_COUNT)]
    )
    assert result["adjusted"] == pytest.approx(PUBLISHED_ACCURACY[method], abs=1)
    report = load_builtin(BUILT_IN[method]).get_component("figures").report
    assert result["adjusted"] == pytest.approx(report["adjusted"], abs=0.3)


def test_on_three_folds_the_network_is_near_the_rules_and_the_default_well_above(chorales):
    # The ensemble leads by 1.6 to 4.6 points on single folds, and its seed moves a fold's result by
    # 0.4 points, so one fold cannot establish a 2-point margin.
    rules, network, default = (
        AccuracyCounts(*np.sum([score_fold(chorales, method, fold) for fold in range(3)], axis=0))
        for method in ("rules", "network", "ensemble")
    )
    assert abs(network.adjusted - rules.adjusted) < 0.03 * rules.slices
    assert default.adjusted > max(rules.adjusted, network.adjusted) + 0.02 * rules.slices
    assert default.strict > max(rules.strict, network.strict) + 0.02 * rules.slices


@pytest.mark.parametrize("method", BUILT_IN)
def test_shipped_models_still_fit_the_chorales_they_were_trained_on(chorales, method):
    """Fails if the features change without a new fit."""
    parameters = load_builtin(BUILT_IN[method])
    component = parameters.get_component("figures")
    assert {piece.name for piece in component.provenance.pieces} == set(chorales)
    assert all(piece.licence for piece in component.provenance.pieces)
    result = score_model(get_figures_model(parameters), list(chorales.values())[::4])
    min_accuracy = {"ensemble": 0.94, "tree": 0.93, "network": 0.88, "rules": 0.83}[method]
    assert result.adjusted > min_accuracy * result.slices


@pytest.mark.parametrize("name", BUILT_IN.values())
def test_the_manual_gives_the_shipped_reports(name):
    report = load_builtin(name).get_component("figures").report
    manual = (REPOSITORY / "docs/methods/figured-bass.md").read_text(encoding="utf-8")
    (row,) = (line for line in manual.splitlines() if line.startswith(f"| `{name}`"))
    assert row.endswith("{adjusted:.1f} ± {standard_error:.1f} | {strict:.1f} |".format(**report))


def test_too_little_training_data_is_rejected():
    with pytest.raises(UserError, match="too few figures"):
        fit_figures_model("ensemble", [parse_example(build_cadence_file())], seed=0)


def test_a_version_must_have_the_model_of_its_method():
    tree = load_builtin("figures-tree")
    with pytest.raises(UserError, match="fit figures --method network"):
        get_figures_model(msgspec.structs.replace(tree, settings={"method": "network"}))
