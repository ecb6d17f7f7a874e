import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import UserError
from analysis.generation.options import Pin
from analysis.generation.pins import parse_pin
from analysis.score.bar_positions import format_bar_position, parse_bar_range
from analysis.score.table import QUARTER
from analysis.theory.pitch import format_note_name, spell_pitch_near
from tests.support.tunes import build_tune

# An upbeat, a split bar, an odd number and a number used twice.
BARS = build_tune(
    "G3 | G3*3 | G3*2 | G3 | G3*3 | G3*3 | G3*3", numbers=["0", "1", "2", "2", "X1", "3", "3"]
).bars


@pytest.mark.parametrize(
    ("text", "span"), [("0", (0, 1)), ("2", (4, 7)), ("1-X1", (1, 10)), ("3@2", (13, 16))]
)
def test_bar_ranges(text, span):
    assert parse_bar_range(text, BARS) == (span[0] * QUARTER, span[1] * QUARTER)


def test_pins():
    assert parse_pin("0:3=Bb2", BARS) == Pin(0, 46, -2)
    assert parse_pin("2:3.5=B#2*1/2", BARS) == Pin(13 * QUARTER // 2, 48, 12, QUARTER // 2)
    assert parse_pin("1:1.33=C3", BARS).onset == QUARTER * 4 // 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("G2", "is not a pin"),
        ("9:1=G2", "there is no bar 9"),
        ("3:1=G2", "write 3@1, 3@2"),
        ("0:1=G2", "bar 0 has no beat 1"),
        ("1:4=G2", "bar 1 has no beat 4"),
        ("3@2:3=G2*2", "does not fit"),
    ],
)
def test_an_impossible_pin_names_the_cause(text, message):
    with pytest.raises(UserError, match=message):
        parse_pin(text, BARS)


def test_a_backward_range_is_rejected():
    with pytest.raises(UserError, match="backwards"):
        parse_bar_range("2-1", BARS)


@given(st.integers(0, 16 * 48 - 1), st.integers(24, 96), st.integers(-6, 8))
def test_a_formatted_bar_position_and_note_round_trip(step, midi, centre):
    tick, tpc = step * QUARTER // 48, int(spell_pitch_near(np.int64(midi), centre))
    assert parse_pin(
        f"{format_bar_position(tick, BARS)}={format_note_name(midi, tpc)}", BARS
    ) == Pin(tick, midi, tpc)
