import numpy as np
import pytest

from analysis.theory.intervals import Pitch
from analysis.theory.voice_leading import is_consecutive_perfect, is_parallel_perfect


def parse_motion(names):
    return tuple(np.array([Pitch.from_name(name).midi]) for name in names.split())


@pytest.mark.parametrize(
    ("upper", "lower", "parallel", "consecutive"),
    [
        ("G4 A4", "C4 D4", True, True),
        ("C5 D5", "C3 D3", True, True),
        ("C4 D4", "C4 D4", True, True),  # unisons
        ("G4 A5", "C4 D4", True, True),  # a fifth to a twelfth
        ("D4 G4", "G3 C3", False, True),  # by contrary motion
        ("G4 G4", "C4 C4", False, False),  # repeated
        ("G4 G4", "C4 C3", False, False),  # one voice leaps an octave
        ("G4 D5", "C4 D4", False, False),  # a fifth to an octave
        ("F4 G4", "C4 D4", False, False),  # fourths
        ("F4 G4", "B3 C4", False, False),  # diminished to perfect
    ],
)
def test_parallels_do_not_depend_on_voice_order(upper, lower, parallel, consecutive):
    for voices in (
        (parse_motion(upper), parse_motion(lower)),
        (parse_motion(lower), parse_motion(upper)),
    ):
        assert (is_parallel_perfect(*voices), is_consecutive_perfect(*voices)) == (
            parallel,
            consecutive,
        )
