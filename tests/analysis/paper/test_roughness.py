from itertools import combinations, product
from math import exp
from typing import get_args

import numpy as np
import pytest

from analysis.models.roughness import (
    Curve,
    compute_chord_roughness,
    compute_interval_roughness,
    compute_pure_tone_curve,
)

TABLE_1 = [0.276, 0.383, 0.415, 0.392, 0.373, 0.36, 0.354, 0.302, 0.315, 0.296, 0.292, 0.256, 0.182]


def test_table_1_to_three_decimals():
    assert compute_interval_roughness("table-1")[60, 60:73].round(3).tolist() == TABLE_1


@pytest.mark.parametrize(("curve", "hertz"), [("table-1", 96), ("sethares", 26)])
def test_peak_above_a4(curve, hertz):
    difference_hz, roughness = compute_pure_tone_curve(curve)
    assert round(difference_hz[roughness.argmax()]) == hertz
    assert roughness[0] == 0


def test_a_chord_follows_equations_1_to_4():
    chord = [43, 50, 59, 67]
    total = 0
    for pair in combinations([440 * 2 ** ((midi - 69) / 12) for midi in chord], 2):
        for p, q in product(range(1, 7), repeat=2):
            low, high = sorted([p * pair[0], q * pair[1]])
            s = 0.24 / (0.0207 * low + 18.96)
            total += exp(-3.5 * s * (high - low)) - exp(-5.75 * s * (high - low))
    assert compute_chord_roughness(np.array([chord]), "sethares") == pytest.approx([total / 6 / 36])


def test_hutchinson_knopoff_gives_the_textbook_order():
    roughness = compute_interval_roughness("hutchinson-knopoff")[60, 60:73]
    assert roughness[12] < roughness[7] < roughness[4] < roughness[11] < roughness[1]


@pytest.mark.parametrize("curve", get_args(Curve))
def test_tables_are_symmetric_and_padding_is_silent(curve):
    table = compute_interval_roughness(curve)
    assert (table == table.T).all()
    assert (table >= 0).all()
    padded = np.array([[48, 55, -1], [48, -1, -1]])
    assert compute_chord_roughness(padded, curve).tolist() == [table[48, 55], 0]
