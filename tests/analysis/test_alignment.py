"""Aligning two versions of a score."""

import pytest

from analysis.score.alignment import align_scores
from analysis.score.table import QUARTER
from tests.support.tunes import build_tune

A, B, C, D = "G3 B3 D4", "C4 A3 F#3", "E3 E4 G#3", "A3*3"
ALMOST_B = "C4 A3 A3"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([A, B, C], [A, D, B, C], [0, 2, 3]),
        ([A, B, C], [A, C], [0, None, 1]),
        ([A, B, C], [A, D, C], [0, 1, 2]),
        ([A, B, C], [A, D, ALMOST_B, C], [0, 2, 3]),
        ([A, B, C, A, B, C], [A, ALMOST_B, C, A, B, C], [0, 1, 2, 3, 4, 5]),
        ([A, B, A, B], [A, B], [0, 1, None, None]),
        ([A, B, C, D], [C, D], [None, None, 0, 1]),
    ],
)
def test_each_bar_maps_to_its_counterpart(old, new, expected):
    alignment = align_scores(build_tune("|".join(old)), build_tune("|".join(new)))
    times = [alignment.map_time(3 * QUARTER * bar) for bar in range(len(old))]
    assert times == [None if bar is None else 3 * QUARTER * bar for bar in expected]


def test_rebarring_moves_no_note():
    old, new = build_tune(f"{A} | {B}"), build_tune("G3 B3 | D4 C4 | A3 F#3", time="2/4")
    assert align_scores(old, new).map_note_rows() == {row: row for row in range(6)}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("G3 G3 G3", "A3 G3 G3", {0: 0, 1: 1, 2: 2}),
        ("G2+D3*3", "D3+G3*3", {0: 1, 1: 0}),
        ("G3*2 B3", "G3 A3*1/2 C4*1/2 B3", {0: 0, 1: 3}),
        ("G3 A3 B3", "G3*2 B3", {0: 0, 2: 1}),
    ],
)
def test_notes_are_paired_by_pitch_then_by_onset(old, new, expected):
    assert align_scores(build_tune(old), build_tune(new)).map_note_rows() == expected
