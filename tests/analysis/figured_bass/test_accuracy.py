import numpy as np
import pytest

from analysis.figured_bass.comparison import (
    compare_figurings,
    list_essential_figures,
    remove_implied_numbers,
)
from analysis.figured_bass.notation import (
    Figure,
    build_figure,
    compute_degree_above,
    compute_diatonic_tpc,
)
from analysis.score.table import QUARTER
from analysis.theory.pitch import compute_tpc
from tests.analysis.figured_bass.scores import build_cadence_file, build_parts_file, parse_example


def make_stack(*numbers):
    return tuple(map(Figure, numbers))


@pytest.mark.parametrize(
    ("numbers", "after", "expected"),
    [
        ({8, 5, 3}, set(), set()),
        ({6, 3}, set(), {6}),
        ({6, 5, 3}, set(), {6, 5}),
        ({7, 5, 3}, set(), {7}),
        ({6, 4, 3}, set(), {4, 3}),
        ({6, 4, 2}, set(), {2}),
        ({9, 8}, set(), {9, 8}),
        ({5, 3}, {4}, {3}),
        ({8, 5}, {2}, {8}),
        ({5, 3}, {6}, {5}),
    ],
)
def test_implied_figures_are_omitted_as_in_the_paper(numbers, after, expected):
    assert remove_implied_numbers(numbers, unaltered=numbers, suspended=after) == expected


def test_an_accidental_is_never_implied():
    assert remove_implied_numbers({8, 5, 3}, unaltered={5}, suspended=set()) == {8, 3}


def test_a_third_counts_only_after_its_figured_fourth():
    texture, _ = parse_example(build_cadence_file())
    three = {3 * QUARTER: make_stack(3)}
    assert not any(list_essential_figures(texture, three, strict=False))
    both = list_essential_figures(texture, {2 * QUARTER: make_stack(4)} | three, strict=False)
    assert [set(figures) for figures in both] == [set(), set(), {4}, {3}, set()]


@pytest.mark.parametrize(
    ("written", "predicted", "adjusted", "strict"),
    [
        (make_stack(9), make_stack(2), True, False),
        (make_stack(7, 6), make_stack(7), True, False),  # no voice has the sixth
        (make_stack(3), (Figure(0, "sharp"),), True, False),
        ((Figure(7, "natural"),), make_stack(7), True, True),
        ((Figure(3, "cross"),), (Figure(0, "sharp"),), True, True),
        (make_stack(7), (), False, False),
    ],
)
def test_strict_accuracy_compares_figures_as_written(written, predicted, adjusted, strict):
    texture, _ = parse_example(build_parts_file("E5*4", "C5*4", "F#4*4", "D3*4"))
    result = compare_figurings(texture, {0: written}, {0: predicted})
    assert (result.adjusted[0], result.strict[0]) == (adjusted, strict)


def test_empty_predictions_score_the_known_baselines(chorales):
    results = [compare_figurings(texture, written, {}) for texture, written in chorales.values()]
    assert (len(results), sum(map(len, results))) == (123, 9617)
    assert np.concatenate([r.adjusted for r in results]).mean() == pytest.approx(0.611, abs=5e-4)
    assert np.concatenate([r.strict for r in results]).mean() == pytest.approx(0.596, abs=5e-4)


def test_every_spelled_figure_names_the_pitch_that_it_was_made_for():
    for signature in range(-6, 7):
        for bass in range(signature - 4, signature + 9):
            for tpc in range(signature - 8, signature + 13):
                number = compute_degree_above(bass, tpc)
                figure = build_figure(number, tpc, compute_diatonic_tpc(bass, number, signature))
                assert figure.compute_tpc(bass, signature) == tpc


@pytest.mark.parametrize(
    ("bass", "note", "signature", "text"),
    [
        (("D", 0), ("F", 1), 0, "#"),
        (("G", 0), ("B", 0), -3, "n"),
        (("E", 0), ("C", 1), -1, "6\\"),
        (("C", 0), ("F", 1), 0, "4+"),
        (("C", 1), ("B", -1), 0, "b7"),
        (("F", 1), ("F", 1), 0, "8"),
    ],
)
def test_accidentals_are_spelled_as_bach_spells_them(bass, note, signature, text):
    low, high = compute_tpc(*bass), compute_tpc(*note)
    number = compute_degree_above(low, high)
    assert build_figure(number, high, compute_diatonic_tpc(low, number, signature)).text == text
