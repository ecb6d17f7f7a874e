"""Metrical strengths of the beats of a bar."""

import pytest

from analysis.score.frames import build_frames
from tests.analysis.io.snippets import make_document, make_note, parse_piece


@pytest.mark.parametrize(
    ("metre", "strengths"),
    [
        ("2/4", "30"),
        ("3/4", "300"),
        ("4/4", "3020"),
        ("5/4", "30000"),
        ("6/4", "300200"),
        ("9/4", "300100100"),
        ("12/4", "300100200100"),
        ("2/2", "3020"),
        ("3/2", "301010"),
        ("4/2", "30102010"),
        ("6/8", "30"),
        ("9/8", "300"),
        ("12/8", "3020"),
    ],
)
def test_stresses(metre, strengths):
    beats, unit = map(int, metre.split("/"))
    time = f"<time><beats>{beats}</beats><beat-type>{unit}</beat-type></time>"
    opening = f"<attributes><divisions>2</divisions>{time}</attributes>"
    bars = parse_piece(make_document([make_note("C4", 8 * beats // unit)], opening=opening)).bars
    assert "".join(map(str, build_frames(bars).strength)) == strengths
