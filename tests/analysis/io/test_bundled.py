from dataclasses import replace
from fractions import Fraction

import pytest

from analysis.io.bundled import list_demo_files
from analysis.io.load import load_score
from tests.analysis.io.snippets import list_notes
from tests.support.data import require_test_data


@pytest.mark.parametrize(
    ("index", "title", "movements"),
    [
        (0, "Prelude", ["01_Prelude"]),
        (1, "Sarabande", ["04_Sarabande"]),
        (2, "Menuets I and II", ["05_MenuetI", "06_MenuetII"]),
    ],
)
def test_the_demo_pieces_match_the_reference_note_for_note(index, title, movements):
    score = load_score(list_demo_files()[index])
    notes, bars, start = [], [], 0
    for movement in movements:
        reference = load_score(require_test_data(f"cello-suites/BWV1007_{movement}.musicxml"))
        notes += list_notes(replace(reference.notes, onset=reference.notes.onset + start))
        bars += _list_bar_attributes(reference.bars)
        start += reference.length
    actual = list_notes(score.notes)
    if title == "Sarabande":
        actual, notes = ([n for n in rows if not 7 < n[0] < 8] for rows in (actual, notes))
    assert actual == notes
    assert _list_bar_attributes(score.bars) == bars
    assert (score.title, score.work) == (title, "Cello Suite No. 1, BWV 1007")


def test_the_sarabandes_third_bar_has_one_e_and_then_a_triplet():
    """The reference strikes the E again, and makes four 64ths of them."""
    beat = [
        note[1:] for note in list_notes(load_score(list_demo_files()[1]).notes) if 7 <= note[0] < 8
    ]
    assert beat == [(Fraction(3, 4), "E3"), *((Fraction(1, 12), n) for n in ("D3", "C3", "B2"))]


def _list_bar_attributes(bars):
    return list(zip(bars.duration, bars.beats, bars.fifths, bars.repeat_times, strict=True))
