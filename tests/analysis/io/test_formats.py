"""The same music in every format gives the same tables."""

import pytest
import verovio
from lxml import etree

from analysis.io.load import convert_to_documents, parse_document
from analysis.io.musicxml.reader import read_score
from analysis.score.repeats import compute_playback_order
from tests.analysis.io.snippets import list_notes, parse_piece, select_columns, to_quarters
from tests.support.tunes import build_tune_xml

METRE_COLUMNS = ("duration", "offset", "beats", "beat_type", "fifths")
MUSICXML = build_tune_xml("D3 | G2+B3*2 C#3*1/3 D3*1/3 C#3*1/3 | F#3*3/2 r*1/2 C3 | G3*2")
ABC = "X:1\nT:Air\nM:3/4\nL:1/8\nK:G bass\nD,2|[G,,B,]4 (3^C,D,C,|F,3 z C,2|G,4|]\n"
KERN = "**kern,*clefF4,*k[f#],*M3/4,4D,=1,2GG 2B,12C#,12D,12C#,=2,4.F#,8r,4C,=3,2G,==,*-"
KERN = KERN.replace(",", "\n")
MEI = """<mei xmlns="http://www.music-encoding.org/ns/mei" meiversion="5.0"><meiHead/>
<music><body><mdiv><score><scoreDef meter.count="3" meter.unit="4" keysig="1s"><staffGrp>
<staffDef n="1" lines="5" clef.shape="F" clef.line="4"/></staffGrp></scoreDef><section>
<measure n="0" metcon="false"><staff n="1"><layer n="1"><note pname="d" oct="3" dur="4"/>
</layer></staff></measure><measure n="1"><staff n="1"><layer n="1">
<chord dur="2"><note pname="g" oct="2"/><note pname="b" oct="3"/></chord>
<tuplet num="3" numbase="2"><note pname="c" oct="3" dur="8" accid="s"/>
<note pname="d" oct="3" dur="8"/><note pname="c" oct="3" dur="8" accid.ges="s"/></tuplet>
</layer></staff></measure><measure n="2"><staff n="1"><layer n="1">
<note pname="f" oct="3" dur="4" dots="1" accid.ges="s"/><rest dur="8"/>
<note pname="c" oct="3" dur="4"/></layer></staff></measure>
<measure n="3" metcon="false"><staff n="1"><layer n="1"><note pname="g" oct="3" dur="2"/>
</layer></staff></measure></section></score></mdiv></body></music></mei>"""


def to_timewise(data):
    root = parse_document(data)
    root.tag = "score-timewise"
    root.remove(part := root.find("part"))
    for measure in part:
        etree.SubElement(etree.SubElement(root, "measure", measure.attrib), "part", id="P1").extend(
            list(measure)
        )
    return etree.tostring(root).decode()


FILES = {"a.abc": ABC, "a.krn": KERN, "a.mei": MEI, "mei.xml": MEI, "a.xml": to_timewise(MUSICXML)}


@pytest.mark.parametrize("name", FILES)
def test_the_same_music_gives_the_same_tables(name):
    score, expected = parse_piece(FILES[name], name), parse_piece(MUSICXML)
    assert list_notes(score.notes) == list_notes(expected.notes)
    assert select_columns(score.bars, *METRE_COLUMNS) == select_columns(
        expected.bars, *METRE_COLUMNS
    )


@pytest.mark.parametrize("name", FILES)
def test_a_file_always_gives_the_same_bytes(name):
    first, second = (convert_to_documents(FILES[name].encode(), name) for _ in range(2))
    assert first == second
    assert b"encoding-date" not in first[0]
    assert b"Music21" not in first[0]


@pytest.mark.parametrize("name", ["a.abc", "a.krn"])
def test_text_saved_on_windows_with_trailing_spaces(name):
    saved = FILES[name].replace("\n", " \r\n").encode("utf-8-sig")
    assert convert_to_documents(saved, name) == convert_to_documents(FILES[name].encode(), name)


def test_kern_voices_that_split_and_rejoin():
    kern = "**kern\n*M3/4\n=1\n4C\n*^\n4G\t2E\n4A\t.\n=2\t=2\n4B\t4D\n*v\t*v\n2c\n==\n*-\n"
    assert list_notes(parse_piece(kern, "a.krn").notes) == [
        *((0, 1, "C3"), (1, 2, "E3"), (1, 1, "G3"), (2, 1, "A3")),
        *((3, 1, "D3"), (3, 1, "B3"), (4, 2, "C4")),
    ]


def test_kern_without_beams_is_given_them():
    root = parse_document(convert_to_documents(KERN.encode(), "a.krn")[0])
    assert [beam.text for beam in root.iter("beam")] == ["begin", "continue", "end"]


def test_several_tunes_in_an_abc_file_share_its_header():
    book = "L:1/4\n\nX:1\nT:One\nK:C\nC|\n\nA bad fade, if ever.\n\nX:1\nT:Two\nK:F\nB|\n"
    scores = [
        read_score(parse_document(d)) for d in convert_to_documents(book.encode(), "book.abc")
    ]
    assert [(s.title, list_notes(s.notes)) for s in scores] == [
        ("One", [(0, 1, "C4")]),
        ("Two", [(0, 1, "Bb4")]),
    ]


def test_the_shortest_abc_notes_are_exact():
    notes = parse_piece("X:1\nL:1/64\nK:C\nCD2E29|", "a.abc").notes
    assert [16 * length for length in to_quarters(notes.duration)] == [1, 2, 29]


def test_a_long_abc_tune():
    assert len(parse_piece("X:1\nL:1/1\nK:C\n" + "C|" * 1200, "a.abc").bars) == 1200


def test_roman_numerals_become_chords():
    notes = parse_piece("Time Signature: 3/4\nm1 G: I\n", "a.rntxt").notes
    assert list_notes(notes) == [(0, 3, "G4"), (0, 3, "B4"), (0, 3, "D5")]


@pytest.mark.parametrize(("metre", "quarters"), [("Cut", 4), ("Slow 3/8", 1.5), ("3/4", 3)])
def test_a_roman_text_bar_keeps_its_length_after_no_chord(metre, quarters):
    score = parse_piece(f"Time Signature: {metre}\nm1 G: I[no5no3]\nm2 V b2 NC\nm3 I\n", "a.rntxt")
    assert to_quarters(score.bars.duration) == [quarters] * 3


def to_mei(abc):
    toolkit = verovio.toolkit()
    assert toolkit.loadData(convert_to_documents(abc.encode(), "a.abc")[0].decode())
    return toolkit.getMEI()


@pytest.mark.parametrize("name", ["a.abc", "a.krn", "a.mei"])
def test_repeats_and_endings(name):
    abc = "X:1\nM:2/4\nL:1/2\nK:C\n|:C|1D:|2E|]\n"
    kern = "**kern *>[A,A1,A,A2] *M2/4 *>A =1!|: 2c =2 *>A1 2d =3:|! *>A2 2e == *-"
    bars = parse_piece(
        {"a.abc": abc, "a.krn": kern.replace(" ", "\n"), "a.mei": to_mei(abc)}[name], name
    ).bars
    assert to_quarters(bars.duration) == [2, 2, 2]
    assert compute_playback_order(bars).tolist() == [0, 1, 0, 2]
