"""Normalization of MusicXML whose written notes differ from the sounding notes."""

import pytest

from analysis.errors import UserError
from analysis.io.load import convert_to_documents
from tests.analysis.io.snippets import (
    format_onsets,
    list_notes,
    list_played_pitches,
    make_barline,
    make_document,
    make_note,
    parse_figure_texts,
    parse_piece,
    to_quarters,
)

REST = '<note><rest measure="yes"/><duration>{}</duration></note>'
BACKUP = "<backup><duration>3</duration></backup>"
START, STOP, CHORD = '<tie type="start"/>', '<tie type="stop"/>', "<chord/>"
REPEAT = '<repeat direction="backward"/>'


def make_attributes(text):
    return f"<attributes>{text}</attributes>"


def make_words(text):
    return f"<direction><direction-type><words>{text}</words></direction-type></direction>"


def make_lower_note(name):
    return make_note(name, 3, after="<staff>2</staff>")


def make_harmonic(role):
    return f"<notations><technical><harmonic><{role}-pitch/></harmonic></technical></notations>"


def test_a_plain_file_is_stored_unchanged():
    assert convert_to_documents(data := make_document([make_note()]), "a.xml") == [data]


def test_repeated_bars_are_written_out():
    sign = make_attributes(
        '<measure-style><measure-repeat type="start">2</measure-repeat></measure-style>'
    )
    data = make_document(
        [make_note("C4", 3), make_note("D4", 3), sign + REST.format(3), REST.format(3)]
    )
    assert format_onsets(parse_piece(data)) == "0:C4 3:D4 6:C4 9:D4"


def test_a_repeated_bar_in_one_staff():
    sign = make_attributes(
        '<measure-style number="1"><measure-repeat type="start"/></measure-style>'
    )
    bars = [
        make_note("C4", 3) + BACKUP + make_lower_note("C3"),
        sign + REST.format(3) + BACKUP + make_lower_note("G2"),
    ]
    assert format_onsets(parse_piece(make_document(bars))) == "0:C3 0:C4 3:G2 3:C4"


def test_tablature_is_read_only_without_a_standard_staff():
    tab = make_attributes('<clef number="2"><sign>TAB</sign></clef>') + make_lower_note("C4")
    assert format_onsets(parse_piece(make_document([tab]))) == "0:C4"
    assert format_onsets(parse_piece(make_document([tab + BACKUP + make_note("C4", 3)]))) == "0:C4"
    assert format_onsets(parse_piece(make_document([make_note("C4", 3)], [tab]))) == "0:C4"


@pytest.mark.parametrize("touch", [make_harmonic("touching"), "<notehead>diamond</notehead>"])
def test_a_stopped_harmonic_gives_its_sound(touch):
    data = make_document([make_note("A3", 3) + make_note("E4", 3, before=CHORD, after=touch)])
    assert (format_onsets(parse_piece(data)), list_played_pitches(data)) == ("0:E5", [76])


def test_a_harmonic_of_unknown_pitch_is_rejected():
    with pytest.raises(UserError, match="bar 2 has a harmonic"):
        parse_piece(
            make_document([make_note("C3", 3), make_note("D4", 3, after=make_harmonic("touching"))])
        )


def test_one_staff_transposes():
    down = make_attributes('<transpose number="2"><chromatic>-2</chromatic></transpose>')
    assert list_played_pitches(
        make_document([down + make_note("C5", 3) + BACKUP + make_lower_note("D3")])
    ) == [48, 72]


def test_a_spread_chord_is_tied_into_the_chord():
    spread = "".join(make_note(name, after=START) for name in ("C3", "G3", "E4"))
    chord = make_note("C3", 3, after=STOP) + make_note("E4", 3, before=CHORD, after=STOP)
    assert list_notes(parse_piece(make_document([spread, chord])).notes) == [
        (0, 6, "C3"),
        (1, 1, "G3"),
        (2, 4, "E4"),
    ]


def test_a_tie_holds_into_both_endings():
    first, second = (make_barline(f'<ending number="{n}" type="start"/>', "left") for n in (1, 2))
    held = make_note("C4", 1, after=STOP)
    bars = [
        make_note("C4", 3, after=START),
        first + held + make_note("D4", 2) + make_barline(REPEAT),
        second + held + make_note("E4", 2),
    ]
    assert list_played_pitches(make_document(bars)) == [60, 62, 60, 64]


def test_a_whole_bar_rest_lasts_a_bar():
    bars = parse_piece(make_document([make_note("C4", 3), REST.format(4), make_note("C4", 3)])).bars
    assert to_quarters(bars.duration) == [3, 3, 3]


def test_a_repeat_within_a_bar_splits_every_part():
    solo = [
        make_note("C4", 3),
        make_note("D4", 2) + make_barline(REPEAT, "middle") + make_note("E4"),
    ]
    score = parse_piece(data := make_document(solo, [REST.format(3), make_note("G2", 3)]))
    assert (to_quarters(score.bars.duration), to_quarters(score.bars.offset)) == (
        [3, 2, 1],
        [0, 0, 2],
    )
    assert list_played_pitches(data) == [60, 62, 43, 60, 62, 43, 64]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["", "Fine", "", "Men. I D.C."], "CDEFCD"),
        (["", "", "Gavotte II", "Gavotte I da capo"], "CDEFCD"),
        (["Sarabande", "Menuet I", "Menuet II", "Menuet I da capo"], "CDEFD"),
        (["Bourrée II", "", "", "Bourrée I da capo"], "CDEF"),
        (["", "", "", "senza D.C."], "CDEF"),
    ],
)
def test_a_da_capo_by_name(texts, expected):
    bars = [make_words(text) + make_note(f"{n}4", 3) for text, n in zip(texts, "CDEF", strict=True)]
    assert (
        "".join("C D EF"[pitch - 60] for pitch in list_played_pitches(make_document(bars)))
        == expected
    )


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["65", "#", "7 b5"], {0: "6/5", 1: "#", 2: "7/b5"}),
        (["1", "4", "2"], {}),
        (["6", "a", "7"], {}),
    ],
)
def test_figures_as_lyrics(texts, expected):
    bass = "".join(make_note("C3", after=f"<lyric><text>{text}</text></lyric>") for text in texts)
    assert parse_figure_texts(make_document([bass])) == expected
