import re

import pytest

from analysis.errors import UserError
from analysis.io.load import convert_to_documents, parse_document
from analysis.score.movements import list_movement_rows
from tests.analysis.io.snippets import (
    format_onsets,
    list_played_pitches,
    parse_figure_texts,
    parse_piece,
)


def make_bar(layer, controls="", attributes=""):
    """Return an MEI measure. In `layer`, "f4/8" is a note; attributes may follow in braces."""
    note = r'<note pname="\1" oct="\2" dur="\3" \4/>'
    layer = re.sub(r"\b([a-g])(\d)/(\d+)(?:\{(.*?)\})?", note, layer)
    return f'<measure {attributes}><staff n="1"><layer>{layer}</layer></staff>{controls}</measure>'


def make_mei(*bars, staff=""):
    return (
        '<mei xmlns="http://www.music-encoding.org/ns/mei"><music><body><mdiv><score>'
        f'<scoreDef meter.count="2" meter.unit="4"><staffGrp><staffDef n="1">{staff}</staffDef>'
        f"</staffGrp></scoreDef><section>{''.join(bars)}</section></score></mdiv></body></music></mei>"
    )


TRIPLET = 'c4/8{xml:id="1"} d4/8 e4/8{xml:id="3"}'
SPAN = '<tupletSpan num="3" numbase="2" startid="#1" endid="#3"/>'
TRIPLET_NOTES = "0:C4 1/3:D4 2/3:E4 1:F4"
NOTE_CASES = {
    "key": (make_mei(make_bar('b4/4 e4/4{accid="n"}'), staff='<keySig sig="2f"/>'), "0:Bb4 1:E4"),
    "new key": (
        make_mei(make_bar("f4/2"), '<scoreDef key.sig="1s"/>', make_bar("f4/2")),
        "0:F4 2:F#4",
    ),
    "accidental in another layer": (
        make_mei(make_bar('<space dur="4"/>c4/4</layer><layer>c4/4{accid="s"} c5/4')),
        "0:C#4 1:C#4 1:C5",
    ),
    "accidental tied over": (
        make_mei(
            make_bar('f4/2{accid="s" xml:id="a"}', '<tie startid="#a" endid="#b"/>'),
            make_bar('f4/4{xml:id="b"} f4/4'),
        ),
        "0:F#4 3:F4",
    ),
    "copy": (
        make_mei(make_bar('<beam xml:id="a">c4/8 d4/8</beam><beam copyof="#a"/>')),
        "0:C4 1/2:D4 1:C4 3/2:D4",
    ),
    "beat": (make_mei(make_bar("c4/8 d4/8 <beatRpt/>")), "0:C4 1/2:D4 1:C4 3/2:D4"),
    "half bar": (
        make_mei(make_bar("c4/4 <halfmRpt/>"), make_bar("<mRpt/>")),
        "0:C4 1:C4 2:C4 3:C4",
    ),
    "two bars": (
        make_mei(make_bar("c4/2"), make_bar("d4/2"), make_bar("<mRpt2/>"), make_bar("e4/2")),
        "0:C4 2:D4 4:C4 6:D4 8:E4",
    ),
    "rests": (
        make_mei(make_bar('<multiRest num="4"/>'), make_bar("<mRest/>"), make_bar("c4/2")),
        "10:C4",
    ),
    "span": (make_mei(make_bar(f"{TRIPLET} f4/4", SPAN)), TRIPLET_NOTES),
    "span and tuplet": (
        make_mei(make_bar(f'<tuplet num="3" numbase="2">{TRIPLET}</tuplet> f4/4', SPAN)),
        TRIPLET_NOTES,
    ),
    "marked tuplet": (
        make_mei(make_bar('c4/8{tuplet="i1"} d4/8 e4/8{tuplet="t1"} f4/4')),
        TRIPLET_NOTES,
    ),
    "transposed": (
        make_mei('<staffDef n="1" trans.semi="-3" trans.diat="-2"/>', make_bar("c5/2")),
        "0:A4",
    ),
    "octave line": (
        make_mei(
            make_bar(
                "c5/4 d5/4",
                '<octave staff="1" dis="8" dis.place="above" tstamp="2" tstamp2="0m+2"/>',
            )
        ),
        "0:C5 1:D6",
    ),
    "edited": (
        make_mei(
            make_bar(
                "<choice><sic>c4/4</sic><corr>d4/4</corr></choice><del>e4/4</del><app><rdg>f4/4</rdg><rdg>g4/4</rdg></app>"
            )
        ),
        "0:D4 1:F4",
    ),
    "cue layer": (
        make_mei(make_bar('g3/2</layer><layer cue="true">d5/4{tie="i"} d5/4{tie="t"}')),
        "0:G3",
    ),
    "cue notes": (
        make_mei(make_bar('<beam cue="true">e5/8 f5/8</beam>a3/8{grace="acc" cue="true"} g3/4')),
        "1:G3 1:A3",
    ),
    "ossia": (
        make_mei(
            make_bar('e4/2</layer></staff><staff n="1"><layer>d4/2')
            .replace('<staff n="1">', "<ossia><staff>", 1)
            .replace("</measure>", "</ossia></measure>")
        ),
        "0:D4",
    ),
    "scordatura": (
        make_mei(
            make_bar('d4/4{accid="s" pname.ges="c" accid.ges="s"} d4/4'),
            make_bar('c4/4{pname.ges="b"} b3/4{pname.ges="c" oct.ges="4"}'),
            staff='<keySig sig="1f"/>',
        ),
        "0:C#4 1:D#4 2:Bb3 3:C4",
    ),
    "stopped harmonic": (
        make_mei(
            make_bar(
                '<chord dur="4">a3/4 d4/4{head.shape="diamond" pname.ges="a" oct.ges="5"}</chord>'
            )
        ),
        "0:A5",
    ),
    "rests with no dur": (
        make_mei(make_bar("<rest/>"), make_bar("c4/8 <rest/> d4/8"), make_bar("e4/2")),
        "2:C4 7/2:D4 4:E4",
    ),
    "tremolo": (make_mei(make_bar("<fTrem>c4/2 e4/2</fTrem>"), make_bar("d4/2")), "0:C4 1:E4 2:D4"),
}


@pytest.mark.parametrize("name", NOTE_CASES)
def test_notes(name):
    text, notes = NOTE_CASES[name]
    assert format_onsets(parse_piece(text, "a.mei")) == notes


def test_repeat_marks():
    marks = "", "segno", "fine", "dalSegno"
    bars = (
        make_bar(f"{n}4/2", m and f'<repeatMark func="{m}"/>')
        for n, m in zip("cdef", marks, strict=True)
    )
    assert list_played_pitches(make_mei(*bars), "a.mei") == [60, 62, 64, 65, 62, 64]


def test_an_expansion():
    sections = (f'<section xml:id="{n}">{make_bar(f"{n}4/2")}</section>' for n in "cd")
    assert list_played_pitches(make_mei('<expansion plist="#c #d #c"/>', *sections), "a.mei") == [
        60,
        62,
        60,
    ]


def make_work(*movements):
    """Return an MEI file with an `<mdiv>` for each of `movements`: (label, MEI file)."""
    mdivs = (
        f'<mdiv label="{label}">{re.search("<score>.*</score>", text)[0]}</mdiv>'
        for label, text in movements
    )
    return f"<mei><music><body>{''.join(mdivs)}</body></music></mei>"


def test_movements_are_one_score_with_headings_and_final_bar_lines():
    transposition = '<staffDef n="1" trans.semi="-2" trans.diat="-1" keysig="2s"/>'
    work = make_work(
        ("Air", make_mei(transposition, make_bar("f4/2"), make_bar("d4/2"))),
        ("", make_mei(make_bar("g4/8"), make_bar("f4/2"))),
    )
    (document,) = convert_to_documents(work.encode(), "a.mei")
    root, score = parse_document(document), parse_piece(document)
    assert format_onsets(score) == "0:E4 2:C4 4:G4 9/2:F4"
    assert score.bars.number.tolist() == ["1", "2", "0", "1"]
    assert score.bars.double_bar.tolist() == [False, True, False, True]
    assert [m.findtext(".//words") for m in root.iter("measure")] == [
        "Air",
        None,
        "Movement 2",
        None,
    ]
    assert root.xpath("//fifths/text()") == ["2", "0"]


def test_each_mdiv_repeats_from_its_own_start():
    bars = (
        make_bar(f"{n}4/2", attributes=f'n="{i}" right="rptend"') for i, n in enumerate("cd", 5)
    )
    work = make_work(*(("", make_mei(bar)) for bar in bars))
    assert len(list_movement_rows(parse_piece(work, "a.mei").bars)) == 2
    assert list_played_pitches(work, "a.mei") == [60, 60, 62, 62]


def test_an_expansion_applies_to_its_own_movement():
    sections = (f'<section xml:id="{n}">{make_bar(f"{n}4/2")}</section>' for n in "de")
    work = make_work(
        ("I", make_mei(make_bar("c4/2", attributes='right="rptend"'))),
        ("II", make_mei('<expansion plist="#d #e #d"/>', *sections)),
    )
    assert list_played_pitches(work, "a.mei") == [60, 60, 62, 64, 62]


def test_a_staff_continues_the_staff_of_its_name_in_the_next_movement():
    cello = '<label>Cello</label></staffDef><staffDef n="2"><label>Flute</label>'
    first = make_mei(make_bar('c3/2</layer></staff><staff n="2"><layer>c5/2'), staff=cello)
    second = make_mei(make_bar("d5/2"), staff="<label>Flute</label>")
    score = parse_piece(make_work(("I", first), ("II", second)), "a.mei")
    assert format_onsets(score.select_part(1)) == "0:C5 2:D5"


def test_figures():
    harm = '<harm staff="1" tstamp="{}"><fb><f>{}</f><f>{}</f></fb></harm>'
    text = make_mei(make_bar("c3/2", harm.format(1, 6, 4) + harm.format(2, "♭7", "♯")))
    assert parse_figure_texts(text, "a.mei") == {0: "6/4", 1: "b7/#"}


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ('c4/2{accid="1qs"}', "accidental '1qs'"),
        ('<note pname="c" oct="4"/>', "no length"),
        ("<rest/> c4/4 <rest/>", "a rest has no dur"),
        ('<beam copyof="#lost"/>', "a copy of something not in the file"),
        ("<tabGrp>c4/2</tabGrp>", "<tabGrp>"),
    ],
)
def test_an_error_names_the_bar(layer, message):
    with pytest.raises(UserError, match=f"in bar 12 .*{message}"):
        parse_piece(make_mei(make_bar("c4/2"), make_bar(layer, attributes='n="12"')), "a.mei")
