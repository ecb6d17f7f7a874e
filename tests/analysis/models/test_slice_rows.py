import numpy as np
import pytest
from lxml import etree

from analysis.io.load import parse_document
from analysis.io.musicxml.reader import read_score
from store.tables.slices import piece_slices
from tests.support.tunes import MENUET, build_tune_xml
from worker.tasks.analysis import prepare_analysis


def extract_slices(root, *, paper=False):
    columns = prepare_analysis(root, read_score(root), paper_slicing=paper).tables[piece_slices]
    return {name: np.asarray(values).tolist() for name, values in columns.items()}


def slice_parts(*parts, paper=False):
    return extract_slices(parse_document(build_tune_xml(*parts)), paper=paper)


def test_a_solo_has_a_slice_for_each_note():
    columns = slice_parts("G3 B3 D4 | G3*3")
    assert (columns["notes"], columns["moves"][1:]) == (["G3", "B3", "D4", "G3"], ["4", "3", "-7"])


def test_one_slice_is_enough():
    assert slice_parts("G4*3", "G3*3")["follows"] == [False]


def test_unisons_are_kept_and_voices_are_followed_through_a_crossing():
    columns = slice_parts("G4 F#4 G4", "D4*2 r", "D4 A3 B3", "B2 D3 D4")
    assert columns["notes"] == ["B2 D4 D4 G4", "D3 A3 D4 F#4", "B3 D4 G4"]
    assert columns["moves"][1:] == ["3 -5 0 -1", "12 2 . 1"]
    assert columns["motion"][1:] == [9, 15]
    assert columns["bass_motion"][1:] == [3, 9]
    assert (columns["bass_degree"], columns["top_degree"]) == ([3, 5, 3], [1, 7, 1])


def test_no_gap_is_bridged():
    columns = slice_parts("G4 r A4 | r B4*2", "G3 r F#3 | D3 G3*2")
    assert columns["follows"] == [False, False, True, True]
    assert columns["duration"] == [1, 1, 1, 2]


def test_a_first_ending_does_not_lead_into_the_second():
    root = parse_document(build_tune_xml("G4*3 | A4*3 | F#4*3 | G4*3", "G3*3 | D3*3 | D3*3 | G2*3"))
    for number, measure in enumerate(root.find("part").findall("measure")[1:3], 1):
        repeat = '<repeat direction="backward"/>' * (number == 1)
        start = f'<barline location="left"><ending number="{number}" type="start"/></barline>'
        measure.insert(0, etree.fromstring(start))
        stop = f'<barline><ending number="{number}" type="stop"/>{repeat}</barline>'
        measure.append(etree.fromstring(stop))
    assert extract_slices(root)["follows"] == [False, True, False, True]


def test_the_papers_selection_drops_unisons_and_bridges_them():
    columns = slice_parts("G4 G4 A4", "D4 D4 F#4", "B3 D4 D4", "G3 B2 D3", paper=True)
    assert columns["pitches"] == ["55 59 62 67", "50 62 66 69"]
    assert (columns["follows"], columns["motion"][1]) == ([False, True], 14)


@pytest.mark.parametrize(
    ("upper", "lower", "fifths", "octaves"),
    [
        ("D5 E5", "G3 A3", "Line 2 and Line 1", None),
        ("G3 A3", "D4 E4", "Line 2 and Line 1", None),  # crossed
        ("G4 A4", "G3 A3", None, "Line 2 and Line 1"),
        ("D4 E5", "G3 A3", "Line 2 and Line 1", None),  # a fifth to a twelfth
        ("D4 D5", "G2 G3", None, None),  # the same notes an octave higher
        ("G4 A4", "D4 E4", None, None),  # fourths
        ("C5 D5", "F#4 G4", None, None),  # diminished to perfect
        ("D4 D4", "G3 G3", None, None),  # repeated
        ("D4 G4", "G3 C3", None, None),  # by contrary motion
    ],
)
def test_parallels(upper, lower, fifths, octaves):
    columns = slice_parts(upper, lower)
    assert (columns["parallel_fifths"], columns["parallel_octaves"]) == (
        [None, fifths],
        [None, octaves],
    )


def test_an_instrument_that_doubles_a_voice_makes_no_parallels():
    columns = slice_parts(MENUET, MENUET)
    assert len(columns["notes"]) > 16
    assert not any(columns["parallel_octaves"])
