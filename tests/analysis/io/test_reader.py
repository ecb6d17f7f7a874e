"""MusicXML variants that notation programs write."""

import io
import zipfile
from fractions import Fraction as F

import pytest

from analysis.io.load import load_score
from analysis.score.repeats import compute_playback_order
from tests.analysis.io.snippets import (
    THREE_FOUR_ATTRIBUTES,
    list_notes,
    make_barline,
    make_document,
    make_note,
    parse_piece,
    to_quarters,
)
from tests.support.tunes import MENUET, build_tune, build_tune_xml

BAR = make_note("C4", 3)
BAR_REST = '<note><rest measure="yes"/><duration>3</duration></note>'
MENUET_NOTES = list_notes(build_tune(MENUET).notes)


def make_move(tag, duration):
    return f"<{tag}><duration>{duration}</duration></{tag}>"


def make_direction(content):
    return f"<direction><direction-type>{content}</direction-type></direction>"


def make_tuplet(kind, actual, normal):
    ratio = f"<actual-notes>{actual}</actual-notes><normal-notes>{normal}</normal-notes>"
    return f"<type>{kind}</type><time-modification>{ratio}</time-modification>"


@pytest.mark.parametrize(
    ("declared", "codec"),
    [("UTF-16", "utf-16"), ("UTF-8", "utf-8-sig"), ("ISO-8859-1", "latin-1")],
)
def test_encodings_and_byte_order_marks(declared, codec):
    text = (
        f'<?xml version="1.0" encoding="{declared}"?>'
        + build_tune_xml(MENUET, title="Bourrée").decode()
    )
    score = parse_piece(text.encode(codec))
    assert (score.title, list_notes(score.notes)) == ("Bourrée", MENUET_NOTES)


@pytest.mark.parametrize(
    ("member", "rootfile"),
    [
        ("my scores/.dat", "my scores/.dat"),
        ("Bourre\u0301e.XML", "Bourrée.XML"),
        ("a.musicxml", None),
    ],
)
def test_an_oddly_named_member_of_an_mxl(member, rootfile):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._a.xml", "\0")
        if rootfile:
            container = (
                f'<container><rootfiles><rootfile full-path="{rootfile}"/></rootfiles></container>'
            )
            archive.writestr("META-INF/container.xml", container)
        archive.writestr(member, build_tune_xml(MENUET))
    assert list_notes(parse_piece(buffer.getvalue(), "a.mxl").notes) == MENUET_NOTES


def test_upper_case_extensions_accents_and_spaces_in_paths(tmp_path):
    (path := tmp_path / "Bourrée no 2.ABC").write_text("X:1\nL:1/4\nK:G\nF|")
    assert list_notes(load_score(path).notes) == [(0, 1, "F#4")]


def test_bar_numbers_are_only_labels():
    score = build_tune("G3*3 | A3*3 | B3*3", numbers=["X1", "7", "7"])
    assert score.bars.number.tolist() == ["X1", "7", "7"]
    assert to_quarters(score.notes.onset) == [0, 3, 6]


def test_a_whole_bar_rest_in_an_upbeat():
    bars = parse_piece(make_document([make_note(), BAR, BAR], [BAR_REST, BAR_REST, BAR])).bars
    assert (to_quarters(bars.duration), to_quarters(bars.offset)) == ([1, 3, 3], [2, 0, 0])


def test_a_multi_bar_rest_and_an_empty_measure():
    style = (
        "<attributes><measure-style><multiple-rest>2</multiple-rest></measure-style></attributes>"
    )
    assert to_quarters(parse_piece(make_document([style + BAR_REST, "", BAR])).notes.onset) == [6]


def test_endings_in_one_part_only_and_never_closed():
    first = make_barline('<ending number="1." type="start"/>', "left") + BAR
    second = make_barline('<ending number="2" type="start"/>', "left") + BAR
    back = BAR + make_barline('<repeat direction="backward"/>')
    bars = parse_piece(make_document([BAR] * 5, [BAR, first, back, second, BAR])).bars
    assert bars.ending.tolist() == [0, 1, 1, 2, 0]
    assert compute_playback_order(bars).tolist() == [0, 1, 2, 0, 3, 4]


@pytest.mark.parametrize(
    ("fine", "jump"),
    [
        ('<sound fine="yes"/>', '<sound dacapo="yes"/>'),
        (make_direction("<words>Fine</words>"), make_direction("<words>D.C. al Fine</words>")),
    ],
)
def test_da_capo_and_fine_as_sounds_or_as_words(fine, jump):
    assert compute_playback_order(
        parse_piece(make_document([BAR + fine, BAR + jump])).bars
    ).tolist() == [0, 1, 0]


def test_printed_segno_and_coda_signs():
    segno, coda, jump = map(make_direction, ("<segno/>", "<coda/>", "<words>D.S. al Coda</words>"))
    bars = parse_piece(make_document([BAR, segno + BAR + coda, BAR + jump, coda + BAR])).bars
    assert compute_playback_order(bars).tolist() == [0, 1, 2, 1, 3]


def test_a_metronome_mark_gives_the_tempo():
    mark = "<beat-unit>quarter</beat-unit><beat-unit-dot/><per-minute>c. 60</per-minute>"
    assert parse_piece(
        make_document([make_direction(f"<metronome>{mark}</metronome>") + BAR])
    ).bars.tempo == [90]


def test_backup_and_forward_around_a_clef_change():
    clef = "<attributes><clef><sign>C</sign><line>4</line></clef></attributes>"
    bar = (
        BAR
        + make_move("backup", 2)
        + clef
        + make_move("forward", 1)
        + make_note("E3", after="<voice>low</voice>")
    )
    score = parse_piece(make_document([bar]))
    assert list_notes(score.notes) == [(0, 3, "C4"), (2, 1, "E3")]
    assert score.notes.voice.tolist() == [1, 2]


def test_divisions_that_change():
    finer = "<attributes><divisions>4</divisions></attributes>"
    score = parse_piece(
        make_document([make_note() + finer + make_note("D4", 8), make_note("E4", 12)])
    )
    assert list_notes(score.notes) == [(0, 1, "C4"), (1, 2, "D4"), (3, 3, "E4")]


def test_hidden_notes_sound_and_cue_notes_do_not():
    bar = (
        make_note(before="<cue/>")
        + make_note("D4", attributes='print-object="no"')
        + make_note("E4")
    )
    assert list_notes(parse_piece(make_document([bar])).notes) == [(1, 1, "D4"), (2, 1, "E4")]


def test_grace_notes_take_no_time():
    bar = make_note() + make_note("E4", None, before="<grace/>") + make_note("D4", 2)
    assert list_notes(parse_piece(make_document([bar])).notes) == [
        (0, 1, "C4"),
        (1, 2, "D4"),
        (1, 0, "E4"),
    ]


def test_ties_that_are_only_drawn():
    start, stop = (f'<notations><tied type="{end}"/></notations>' for end in ("start", "stop"))
    score = parse_piece(
        make_document([make_note("C4", 3, after=start), make_note("C4", 3, after=stop)])
    )
    assert list_notes(score.notes) == [(0, 6, "C4")]


def test_nested_tuplets_rounded_to_the_divisions_come_out_exact():
    outer, inner = make_tuplet("eighth", 3, 2), make_tuplet("16th", 9, 4)
    bar = (
        make_note("C4", 85, after=outer) * 2
        + make_note("D4", 28, after=inner) * 3
        + make_note("E4", 512)
    )
    bar += make_move("backup", 512) + make_note("C3", 512)
    score = parse_piece(make_document([bar], opening=THREE_FOUR_ATTRIBUTES.replace(">1<", ">256<")))
    assert to_quarters(score.notes.onset) == [0, F(1, 3), F(2, 3), F(7, 9), F(8, 9), 1, 1]
    assert to_quarters(score.bars.duration) == [3]


def test_a_transposing_instrument_is_read_as_it_sounds():
    clarinet = (
        "<attributes><key><fifths>0</fifths></key><transpose><diatonic>-1</diatonic>"
        "<chromatic>-2</chromatic></transpose></attributes>"
    )
    score = parse_piece(make_document([clarinet + BAR]))
    assert (list_notes(score.notes), score.bars.fifths) == ([(0, 3, "Bb3")], [-2])


def test_no_key_or_time_signature():
    bars = parse_piece(make_document([make_note(), BAR, BAR], opening="")).bars
    assert (bars.beats[0], bars.beat_type[0], bars.fifths[0]) == (3, 4, 0)
    assert to_quarters(bars.offset) == [2, 0, 0]


def test_an_additive_time_signature():
    bars = parse_piece(
        make_document([BAR], opening=THREE_FOUR_ATTRIBUTES.replace(">3<", ">3+2<"))
    ).bars
    assert (bars.beats[0], bars.beat_type[0]) == (5, 4)


def test_instrument_metadata_changes_no_note():
    drums = b"Drums</part-name><midi-instrument><midi-channel>10</midi-channel></midi-instrument>"
    assert (
        list_notes(parse_piece(build_tune_xml(MENUET).replace(b"Line 1</part-name>", drums)).notes)
        == MENUET_NOTES
    )


def test_an_overfull_bar_keeps_its_real_length():
    score = parse_piece(make_document([BAR, BAR + make_note(), BAR]))
    assert (to_quarters(score.bars.onset), to_quarters(score.bars.offset)) == ([0, 3, 7], [0, 0, 0])
