"""Notation that does not sound as printed, in each format that can express it."""

import pytest

from analysis.errors import UserError
from analysis.io.load import read_pieces
from tests.analysis.io.snippets import (
    format_onsets,
    make_document,
    make_note,
    parse_piece,
    parse_tree,
)

BACKUP = "<backup><duration>3</duration></backup>"


def make_staff_type(staff_type):
    details = f'<staff-details number="2"><staff-type>{staff_type}</staff-type></staff-details>'
    return f"<attributes><staves>2</staves>{details}</attributes>"


def make_two_staves(upper, lower):
    return make_note(upper, 3) + BACKUP + make_note(lower, 3, after="<staff>2</staff>")


@pytest.mark.parametrize("staff_type", ["ossia", "cue", "editorial", "alternate"])
def test_an_alternative_staff_is_printed_but_silent_until_it_is_regular(staff_type):
    data = make_document(
        [
            make_staff_type(staff_type) + make_two_staves("G4", "B4"),
            make_staff_type("regular") + make_two_staves("A4", "F3"),
        ]
    )
    assert format_onsets(parse_piece(data)) == "0:G4 3:F3 3:A4"
    assert len(parse_tree(data, "a.xml").findall(".//pitch")) == 4


OSSIA_PARTS = {
    "a.xml": make_document([make_note("B4")], [make_note("G4")]).replace(b"Viol 1", b"Ossia"),
    "a.abc": 'X:1\nK:C\nV:1 name="ossia"\nB|\nV:2\nG|\n',
    "a.krn": '**kern\t**kern\n*I"Violin\t*I"Violin (ossia)\n4g\t4b\n*-\t*-\n',
}


@pytest.mark.parametrize("name", OSSIA_PARTS)
def test_a_part_called_ossia_is_silent(name):
    assert format_onsets(parse_piece(OSSIA_PARTS[name], name)) == "0:G4"


def test_an_ossia_alone_is_read():
    data = make_document([make_note("B4")]).replace(b"Viol 1", b"Ossia")
    assert format_onsets(parse_piece(data)) == "0:B4"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.abc", "X:1\nL:1/4\nK:C\n[E!style=harmonic!A] [EA]|\n"),
        ("a.krn", "**kern\n!LO:N:head=diamond:n=2\n4e 4a\n4e 4a\n*-\n"),
    ],
)
def test_a_stopped_harmonic_sounds_two_octaves_above_its_stopped_note(name, text):
    assert format_onsets(parse_piece(text, name)) == "0:E6 1:E4 1:A4"


def make_altered_note(alter, after=""):
    return make_note("F4", after=after).replace("<octave>", f"<alter>{alter}</alter><octave>")


@pytest.mark.parametrize(
    ("note", "value"),
    [
        (make_altered_note("0.5"), "alter 0.5"),
        (make_altered_note("-1.5"), "alter -1.5"),
        (make_altered_note("0", "<accidental>quarter-flat</accidental>"), "quarter-flat"),
    ],
)
def test_a_quarter_tone_is_rejected_with_its_bar(note, value):
    with pytest.raises(UserError, match=f"bar 2 has a microtone .*{value}"):
        parse_piece(make_document([make_note(), note]))


def test_an_intonation_offset_is_rounded():
    assert format_onsets(parse_piece(make_document([make_altered_note("0.86")]))) == "0:F#4"


def test_a_musicxml_scordatura_gives_a_notice():
    accord = (
        '<accord string="1"><tuning-step>G</tuning-step><tuning-octave>3</tuning-octave></accord>'
    )
    direction = (
        f"<direction><direction-type><scordatura>{accord}</scordatura></direction-type></direction>"
    )
    (piece,) = read_pieces(make_document([direction + make_note()]), "a.xml")
    assert "scordatura" in piece.notices[0]


def test_a_repeated_bar_keeps_instrument_references_and_drops_unique_ids():
    note = make_note("D4", 3, after='<instrument id="P1-I1"/>', attributes='id="n1"')
    sign = '<measure-style><measure-repeat type="start">1</measure-repeat></measure-style>'
    rest = "<note><rest/><duration>3</duration></note>"
    root = parse_tree(make_document([note, f"<attributes>{sign}</attributes>{rest}"]), "a.xml")
    assert root.xpath("//instrument/@id") == ["P1-I1", "P1-I1"]
    assert root.xpath("//note/@id") == ["n1"]
