"""Tests without reference data: music21's chorales, figured by the rule-based method."""

import pytest

from analysis.errors import UserError
from analysis.evaluation.figure_validation import count_correct_slices
from analysis.figured_bass import ensemble
from analysis.figured_bass.engine import (
    fit_figures_model,
    get_figures_model,
    predict_figures,
    require_chords,
)
from analysis.figured_bass.spelling import spell_figures
from analysis.figured_bass.texture import FiguredExample, build_texture
from analysis.io.bundled import list_demo_files
from analysis.io.chorales import list_chorale_files
from analysis.io.load import load_score
from analysis.parameters.builtins import load_builtin


@pytest.fixture(scope="module")
def examples():
    textures = [build_texture(load_score(path)) for path in list_chorale_files()[5::17]]
    return [
        FiguredExample(t, spell_figures(t, predict_figures(t, {"method": "rules"})))
        for t in textures
    ]


def compute_accuracies(model, examples):
    """Return the fraction of slices that match the rules, for `model` and for no figures."""
    counts = count_correct_slices(
        examples, [predict_figures(texture, model) for texture, _ in examples]
    )
    return counts.adjusted / counts.slices, counts.unfigured / counts.slices


@pytest.mark.parametrize("name", ["continuo", "figures-network", "figures-tree"])
def test_the_shipped_models_mostly_agree_with_the_rules(examples, name):
    agreement, baseline = compute_accuracies(get_figures_model(load_builtin(name)), examples[::2])
    assert agreement > baseline + 0.07


@pytest.mark.parametrize("method", ["ensemble", "network", "tree"])
def test_each_method_learns_the_rules_and_generalizes_to_other_chorales(
    examples, method, monkeypatch
):
    monkeypatch.setattr(ensemble, "BOOSTING", ensemble.BOOSTING | {"max_iter": 10})
    agreement, baseline = compute_accuracies(
        fit_figures_model(method, examples[6:], seed=0), examples[:6]
    )
    assert agreement > baseline + 0.1


def test_a_sarabandes_chords_do_not_make_it_a_score_to_figure():
    with pytest.raises(UserError, match="generate --figures"):
        require_chords(build_texture(load_score(list_demo_files()[1])))
