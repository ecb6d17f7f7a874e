from dataclasses import replace

import numpy as np
import pytest

from analysis.io.load import load_score
from analysis.io.musicxml.document import build_plain_bars
from analysis.score.repeats import MAX_REPEAT_PASSES, compute_playback_order
from tests.support.data import require_test_data


def parse_bar_signs(text):
    """Parse comma-separated bars: "[" and "]" are repeats, digits endings, words marks."""
    bars = [bar.split() for bar in text.split(",")]
    ones = [1] * len(bars)
    return replace(
        build_plain_bars(
            number=ones, duration=ones, offset=ones, metre=[(4, 4)] * len(bars), fifths=ones
        ),
        repeat_start=np.array(["[" in bar for bar in bars]),
        repeat_times=np.array([2 * ("]" in bar) for bar in bars]),
        ending=np.array([sum(1 << int(w) - 1 for w in bar if w.isdigit()) for bar in bars]),
        marks=np.array([" ".join(filter(str.isalpha, bar)) for bar in bars]),
    )


@pytest.mark.parametrize(
    ("signs", "expected", "no_repeats"),
    [
        (",,", "012", "012"),
        (",],,]", "01012323", "0123"),
        (",[,],", "012123", "0123"),
        (",1 ],2,[,1,1 ],2", "010234536", "0236"),
        (",1 2 ],3", "010102", "02"),
        (",1 ],", "0102", "02"),
        (",1 ],2,,]", "01023434", "0234"),
        ("] fine,[ ] dacapo", "00110", "01"),
        (",1 ],2 fine,dacapo", "0102302", "023"),
        (",segno,tocoda,dalsegno,coda", "0123124", "01234"),
        ("tocoda,dalsegno", "0101", "01"),
    ],
)
def test_playing_order(signs, expected, no_repeats):
    assert "".join(map(str, compute_playback_order(parse_bar_signs(signs)))) == expected
    assert (
        "".join(map(str, compute_playback_order(parse_bar_signs(signs), repeats=False)))
        == no_repeats
    )


def test_any_signs_give_a_bounded_order():
    rng = np.random.default_rng(0)
    words = ["[", "]", "1", "2", "3", "segno", "coda", "tocoda", "dacapo", "dalsegno", "fine", ""]
    for _ in range(300):
        bars = parse_bar_signs(
            ",".join(" ".join(rng.choice(words, 2, replace=False)) for _ in range(8))
        )
        order = compute_playback_order(replace(bars, repeat_times=bars.repeat_times * 10**6))
        assert 0 < len(order) <= 8 * (MAX_REPEAT_PASSES + 1)


def test_the_andante_takes_each_ending_once():
    bars = load_score(require_test_data("violin-solos/BWV1003_03_Andante.mxl")).bars
    halves = [*range(11), *range(10), 11, 12, *range(13, 28), *range(13, 26), 28]
    assert compute_playback_order(bars).tolist() == halves
