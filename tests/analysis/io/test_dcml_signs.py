"""Jumps, grace chords, figures and headings of DCML tables."""

from fractions import Fraction

import pytest

from analysis.errors import UserError
from analysis.io.dcml.reader import read_corpus_movements, read_movement
from analysis.io.dcml.tables import read_rows
from analysis.io.load import parse_document
from tests.analysis.annotations.samples import build_tsv
from tests.analysis.io.snippets import list_played_pitches, parse_figure_texts, parse_piece

NOTE_HEADER = "mc mc_onset duration midi tpc staff voice chord_id gracenote nominal_duration octave"
MEASURE_HEADER = "mn act_dur mc_offset timesig keysig repeats markers jump_bwd play_until jump_fwd"
CHORD_HEADER = "mc mc_onset staff thoroughbass_level_1 thoroughbass_level_2"
SCALE = ((60, 0), (62, 2), (64, 4), (65, -1), (67, 1))


def build_tables(*signs, notes=(), chords=()):
    """Return the files of a movement with a half-note bar of `SCALE` for each of `signs`."""
    notes = notes or [
        f"{n}|0|1/2|{m}|{tpc}|1|1" for n, (m, tpc) in enumerate(SCALE[: len(signs)], 1)
    ]
    measures = (f"{n}|1/2|0|2/4|0|{cells}" for n, cells in enumerate(signs, 1))
    return {
        "notes/a.notes.tsv": build_tsv(*notes, columns=NOTE_HEADER).encode(),
        "measures/a.measures.tsv": build_tsv(*measures, columns=MEASURE_HEADER).encode(),
        "chords/a.chords.tsv": build_tsv(*chords, columns=CHORD_HEADER).encode(),
    }


def convert_tables(*signs, **tables):
    return read_corpus_movements(build_tables(*signs, **tables))[0].document


@pytest.mark.parametrize(
    ("signs", "expected_bars", "expected_words"),
    [
        (("End|fine", "", "||start|fine"), "11231", ["Fine", "D.C. al Fine"]),
        (
            ("", "|segno & coda", "||segno|coda|codab", "|codab"),
            "12324",
            ["To Coda", "D.S. al Coda"],
        ),
        (  # a rondeau with two couplets
            ("|fine", "start", "end||start|fine|2e", "|2e", "||start|fine"),
            "123231451",
            ["Fine", "D.C. al Fine", "D.C. al Fine"],
        ),
    ],
)
def test_jumps_are_printed_and_played(signs, expected_bars, expected_words):
    document = convert_tables(*signs)
    assert list_played_pitches(document) == [SCALE[int(bar) - 1][0] for bar in expected_bars]
    assert parse_document(document).xpath("//words/text()") == expected_words


def test_grace_notes_are_grouped_and_ordered_by_chord_id():
    graces = (
        f"1|0|0|{cells}|grace16|1/16|4" for cells in ("62|2|1|1|1", "65|-1|1|1|1", "69|3|1|1|0")
    )
    notes = [*graces, "1|0|1/2|64|4|1|1|2", "1|0|1/2|60|0|1|1|2"]
    written = parse_document(convert_tables("", notes=notes)).iter("note")
    steps = ["+" * (n.find("chord") is not None) + n.findtext("pitch/step") for n in written]
    assert steps[:3] == ["A", "D", "+F"]
    assert [step[0] == "+" for step in steps[3:]] == [False, True]


def test_grace_notes_are_kept_without_chord_ids():
    notes = "1|0|1/2|60|0|1|1", "1|0|0|62|2|1|1||grace16|1/16|4"
    assert parse_document(convert_tables("", notes=notes)).xpath("//step/text()") == ["D", "C"]


def test_figures_are_read_also_within_a_note():
    chords = "1|0|1|6|5/", "1|3/8|1|h", "2|1/4|1|b7|#", "3|0|1|tasto solo"
    document = convert_tables("", "", "", chords=chords)
    assert parse_figure_texts(document) == {0: "6/5\\", Fraction(3, 2): "n", 3: "b7/#"}
    assert parse_document(document).findtext(".//words") == "tasto solo"


@pytest.mark.parametrize(
    ("rights", "licence_text", "expected"),
    [
        ("CC BY 4.0", "", "CC BY 4.0"),
        ("© A", "Attribution-NonCommercial-ShareAlike 4.0 International", "© A; CC BY-NC-SA 4.0"),
    ],
)
def test_headings_come_from_the_metadata_and_licence_files(
    tmp_path, rights, licence_text, expected
):
    metadata = build_tsv(
        f"a|Anna Bon|Sonata|op. 1|Largo|2|{rights}",
        "b|Another",
        columns="piece composer workTitle workNumber movementTitle movementNumber copyright",
    )
    files = build_tables("") | {"metadata.tsv": metadata.encode(), "LICENSE": licence_text.encode()}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    document = read_movement(tmp_path / "notes/a.notes.tsv").document
    score = parse_piece(document)
    assert (score.composer, score.work, score.title) == ("Anna Bon", "Sonata, op. 1", "Largo")
    assert parse_document(document).findtext("identification/rights") == expected


@pytest.mark.parametrize(
    ("note", "message"),
    [
        ("1|0|1/0|60|0|1|1", "notes table has duration '1/0'; expected a time"),
        ("7|0|1/2|60|0|1|1", "notes table has mc 7; the measures table has 1 to 1"),
    ],
)
def test_an_invalid_cell_is_named_with_its_table_and_column(note, message):
    with pytest.raises(UserError, match=message):
        convert_tables("", notes=[note])


def test_a_decimal_comma_is_a_decimal_point_except_in_a_list():
    table = build_tsv("0,75|2,0|4,0", columns="duration_qb volta chord_tones")
    assert read_rows(table, "harmonies", ()) == [
        {"duration_qb": "0.75", "volta": "2", "chord_tones": "4,0"}
    ]
