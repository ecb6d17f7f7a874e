from fractions import Fraction as F

import numpy as np
import pytest
import verovio
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.io.dcml.reader import read_corpus_movements
from analysis.io.dcml.tables import MEASURE_COLUMNS, NOTE_COLUMNS
from analysis.io.load import load_score, parse_document
from analysis.score.table import QUARTER
from app.datasets.corpora import fetch_published_scores
from tests.analysis.annotations.samples import build_tsv
from tests.analysis.io.snippets import list_notes, parse_piece, select_columns
from tests.analysis.io.test_writer import assert_valid_notation
from tests.support.data import require_test_data


@pytest.fixture(scope="module")
def suites():
    scores = fetch_published_scores("cello-suites", directory=require_test_data("dcml-bach-solo"))
    return {score.file_name: score.document for score in scores}


def test_bars_and_repeats_match_the_other_encoding_and_so_do_most_notes(suites):
    assert sorted(suites) == sorted(
        p.name for p in require_test_data("cello-suites").glob("*.musicxml")
    )
    common = total = 0
    for name, data in suites.items():
        score, reference = parse_piece(data), load_score(require_test_data(f"cello-suites/{name}"))
        fields = ("onset", "offset", "fifths", "repeat_times")
        assert select_columns(score.bars, *fields) == select_columns(reference.bars, *fields), name
        actual, expected = (
            {(t, pitch) for t, _, pitch in list_notes(s.notes)} for s in (score, reference)
        )
        common, total = common + len(actual & expected), total + len(expected)
    assert common / total > 0.985


def test_every_published_note_is_imported_except_doubled_unisons(suites):
    tables = require_test_data("dcml-bach-solo/notes").glob("*.tsv")
    rows = [row.split("\t") for table in tables for row in table.read_text().splitlines()[1:]]
    tied_over = 135
    assert (
        sum(len(parse_piece(data).notes) for data in suites.values()) == len(rows) - tied_over - 48
    )


def test_the_known_source_errors_are_corrected(suites):
    prelude = list_notes(parse_piece(suites["BWV1007_01_Prelude.musicxml"]).notes)
    assert len(prelude) == len(set(prelude))
    sarabande = list_notes(parse_piece(suites["BWV1007_04_Sarabande.musicxml"]).notes)
    assert {(F(47, 6), F(1, 12), "C3"), (F(17, 2), F(1, 2), "E3")} <= set(sarabande)
    assert set(parse_piece(suites["BWV1009_03_Courante.musicxml"]).bars.beats) == {3}


def test_titles(suites):
    score = parse_piece(suites["BWV1009_06_BourreeII.musicxml"])
    assert (score.title, score.work) == ("Bourrée II", "Cello Suite No. 3, BWV 1009")
    gigue = parse_document(suites["BWV1007_07_Gigue.musicxml"])
    assert (gigue.findtext("movement-title"), gigue.findtext("movement-number")) == ("Gigue", "7")


def test_scores_are_beamed_and_slurred_and_engrave(suites):
    slurs = 0
    for data in suites.values():
        part = parse_document(data).find("part")
        assert_valid_notation(part)
        assert part.find(".//beam") is not None
        toolkit = verovio.toolkit()
        toolkit.setOptions({"breaks": "none"})
        assert toolkit.loadData(data.decode())
        assert toolkit.getMEI().count("<slur ") == len(part.findall(".//slur[@type='start']"))
        slurs += len(part.findall(".//slur[@type='stop']"))
    assert slurs > 1500


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(*(st.integers(*span) for span in [(0, 20), (1, 4), (40, 80), (1, 2), (1, 2)])),
        min_size=1,
        unique_by=lambda note: note[2],
    )
)
def test_any_notes_of_any_staves_and_voices_are_kept_in_any_order(notes):
    rows = [
        f"{at // 12 + 1}|{at % 12}/12|{length}/12|{midi}|{(midi * 7 + 5) % 12 - 5}|{staff}|{voice}"
        for at, length, midi, staff, voice in notes
    ]
    files = {
        "notes/a.notes.tsv": build_tsv(*rows, columns=" ".join(NOTE_COLUMNS)),
        "measures/a.measures.tsv": build_tsv(
            "1|1|0|4/4|0", "2|1|0|4/4|0", columns=" ".join(MEASURE_COLUMNS)
        ),
    }
    (movement,) = read_corpus_movements({path: text.encode() for path, text in files.items()})
    actual = parse_piece(movement.document).notes
    triplets = np.c_[actual.onset * 3 // QUARTER, actual.duration * 3 // QUARTER, actual.midi]
    assert sorted(triplets.tolist()) == sorted(list(note[:3]) for note in notes)
