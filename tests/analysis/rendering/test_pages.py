"""Paper sizes, parts, cues, and system and page breaks."""

import re

import numpy as np
import pytest
from lxml import etree

from analysis.errors import UserError
from analysis.harmony.tables import Phrases
from analysis.io.load import parse_document
from analysis.io.musicxml.reader import read_score
from analysis.io.musicxml.writer import add_part
from analysis.rendering.engraving import page_breaks
from analysis.rendering.engraving.contents import build_full_score, list_score_and_parts
from analysis.rendering.engraving.pages import render_pages
from analysis.rendering.formats import render_document, render_inline_svg
from analysis.rendering.options import Layout, Playback
from analysis.rendering.phrases import mark_phrases
from analysis.score.instruments import INSTRUMENTS
from analysis.score.table import QUARTER
from tests.analysis.rendering.scores import (
    REPEAT,
    append_xml,
    extract_page_texts,
    find_by_class,
    insert_xml_before,
    make_duet,
    rasterize_pages,
    run_poppler,
)
from tests.support.tunes import build_tune, build_tune_xml

RUN = "G3*1/2 A3*1/2 B3*1/2 C4*1/2 D4*1/2 B3*1/2"
FERMATA = "<notations><fermata/></notations>"


def repeat_bar(pattern, count):
    return "|".join([pattern] * count)


def render_second_part(document, cues="notes"):
    layout = Layout(parts="second", cues=cues)
    ((_, part),) = list_score_and_parts(build_full_score(None, [document], None), layout)
    (page,) = render_pages(part, layout)
    return etree.tostring(page.svg)


def count_cues_by_bar(document):
    measures = find_by_class(render_second_part(document), "measure")
    return [len(m.xpath(".//*[@class='note'][starts-with(@id, 'cue')]")) for m in measures]


@pytest.mark.parametrize(
    ("page", "size", "top", "bottom"),
    [
        ("letter", "612 x 792", 8, 271),
        ("a4", "595.276 x 841.89", 9, 286),
        (None, "595.276", 14, 274),
    ],
)
def test_content_stays_within_the_page_margins(page, size, top, bottom):
    document = make_duet(repeat_bar(RUN, 72), None)
    content = render_document(document, ["pdf"], layout=Layout(page, staff_size=9))[".pdf"]
    assert size in run_poppler("pdfinfo", content, "-").decode()
    for dark in rasterize_pages(content, dpi=25.4):
        rows = np.flatnonzero(dark.any(axis=1))
        assert top - 1 <= rows[0] < rows[-1] <= bottom


@pytest.mark.parametrize("millimetres", [5, 8])
def test_the_staff_has_the_requested_size(millimetres):
    content = render_document(
        make_duet("r*2 B4", None), ["pdf"], layout=Layout(staff_size=millimetres)
    )[".pdf"]
    (dark,) = rasterize_pages(content, dpi=127)
    lines = np.flatnonzero(dark.sum(axis=1) > 0.9 * dark.sum(axis=1).max())
    assert (lines[-1] - lines[0]) / 5 == pytest.approx(millimetres, abs=0.3)


def test_any_part_can_be_printed():
    document = parse_document(build_tune_xml("C5*3", "G4*3", "C3*3", "G2*3"))
    for name in document.xpath("part-list/*[position() = 2 or position() = 3]/part-name"):
        name.text = "Viola/1"

    def list_suffixes(parts):
        return list(
            dict(
                list_score_and_parts(build_full_score(None, [document], None), Layout(parts=parts))
            )
        )

    assert list_suffixes("score,all") == ["", ".solo", ".viola-1", ".viola-1-3", ".part"]
    assert list_suffixes("solo, 3") == [".solo", ".viola-1"]
    with pytest.raises(UserError, match="no part is called 'tuba'"):
        list_suffixes("tuba")


def test_cues_come_at_an_upbeat_after_a_long_rest_and_at_a_fermata():
    document = make_duet(
        f"D3 | {repeat_bar(RUN, 6)}", "r | G2*3 | r*3 | r*3 | G2 r G2 | G2 A2*2 | G2*3"
    )
    append_xml(document, "part[1]/measure[6]/note[2]", FERMATA)
    assert count_cues_by_bar(document) == [1, 0, 0, 6, 0, 4, 0]
    assert render_second_part(document, "none").count(b'id="cue') == 0


def test_a_high_solo_s_cue_is_lowered_by_octaves_and_labelled():
    svg = render_second_part(make_duet("D5 E5 F#5 | G5*3", "r*3 | G2*3"))
    assert b"Solo (8va)" in svg or b"Solo (15ma)" in svg


def test_the_part_can_carry_the_solo_on_a_small_staff():
    upper, lower = find_by_class(render_second_part(make_duet(RUN, "G2*3"), "staff"), "staff")
    lines = [[int(p.get("d").split()[1]) for p in s.findall("{*}path")] for s in (upper, lower)]
    assert np.ptp(lines[0]) == pytest.approx(0.7 * np.ptp(lines[1]), rel=0.02)
    assert len(upper.findall(".//*[@class='note']")) == 6


@pytest.mark.parametrize("width", range(500, 1100, 150))
def test_systems_break_at_the_repeat_and_never_after_an_upbeat(width):
    document = make_duet(
        f"D3 | {repeat_bar(RUN, 7)} | G3*2 | D3 | {repeat_bar(RUN, 7)} | G3*2", None
    )
    append_xml(document, "part/measure[9]", REPEAT)
    systems = find_by_class(render_inline_svg(document, width=width), "system")
    ends = np.cumsum([len(system.findall(".//*[@class='measure']")) for system in systems])
    assert 9 in ends
    assert not {1, 10} & set(ends)


@pytest.mark.parametrize("first", [3, 5])
def test_systems_break_where_the_analysis_begins_a_phrase(first):
    document = make_duet(repeat_bar(RUN, 8), None)
    onsets = np.array([0, 3 * first - 1]) * QUARTER  # the second has an upbeat
    phrases = Phrases(onsets, np.diff(onsets, append=24 * QUARTER))
    mark_phrases(document, read_score(document).bars, phrases)
    systems = find_by_class(render_inline_svg(document, width=800), "system")
    assert [len(s.findall(".//*[@class='measure']")) for s in systems] == [first, 8 - first]


@pytest.mark.parametrize("before", [0, 16, 48])
def test_paired_dances_are_on_facing_pages_and_marked_fine(before):
    lengths = {"Prelude": before, "Menuet I": 24, "Menuet II": 24}
    documents = [
        make_duet(repeat_bar(RUN, n), repeat_bar("G2*3", n), title=t)
        for t, n in lengths.items()
        if n
    ]
    pages = render_pages(build_full_score("Suite", documents, None), Layout(staff_size=7))
    texts = [list(page.svg.itertext()) for page in pages]
    first, fine, last = (
        next(number for number, text in enumerate(texts, 1) if words in text)
        for words in ("Menuet I", "Fine", "Menuet I da capo")
    )
    assert first <= fine <= last == first + 1
    assert first % 2 == 0


def test_a_page_is_turned_at_a_repeat_rather_than_within_a_section():
    costs = [page_breaks.MID_SECTION_COST] * 7 + [page_breaks.MOVEMENT_END_COST]
    assert page_breaks.choose_page_starts([0.2] * 8, costs) == [0, 5]
    costs[2] = page_breaks.REPEAT_COST
    assert page_breaks.choose_page_starts([0.2] * 8, costs) == [0, 3]


def test_flagged_notes_are_beamed_across_hidden_rests_but_sung_ones_are_not():
    document = make_duet("G3*1/4 r*1/4 A3*1/4 r*1/4 B3*1/2 C4*1/2 D4*1/2 E4*1/2", None)
    for rest in document.xpath("//note[rest]"):
        rest.set("print-object", "no")
    append_xml(document, "part/measure/note[position() > 6]", "<lyric><text>la</text></lyric>")
    svg = render_inline_svg(document)
    assert [len(find_by_class(svg, name)) for name in ("beam", "flag")] == [2, 2]


@pytest.mark.parametrize(
    ("bass", "expected"), [("G2 A2 B2", [0, 1, 0]), ("G2 A2*2", [0, 1]), ("G2*3", [0, 1])]
)
def test_the_second_voice_s_fermata_stands_at_the_solo_s_and_not_after_its_tie(bass, expected):
    document = make_duet("G3 D4 D4", None)
    append_xml(document, "part/measure/note[2]", '<tie type="start"/>')
    append_xml(document, "part/measure/note[2]", FERMATA)
    append_xml(document, "part/measure/note[3]", '<tie type="stop"/>')
    part = add_part(
        document, read_score(document), build_tune(bass).notes, instrument=INSTRUMENTS["cello"]
    )
    assert [len(note.findall("*/fermata")) for note in part.iter("note")] == expected


@pytest.mark.parametrize(("upper", "beams"), [("G3*1/2 r*1/2", 1), ("G3", 0)])
def test_a_second_voice_padded_with_hidden_rests_is_drawn_in_time(upper, beams):
    document = make_duet(f"C4 {upper} D4", None)
    for rest in document.xpath("//note[rest]"):
        rest.set("print-object", "no")
    pitch = "<pitch><step>A</step><octave>2</octave></pitch>"
    for xml in (
        "<backup><duration>72</duration></backup>",
        '<note print-object="no"><rest/><duration>72</duration><voice>2</voice></note>',
        "<backup><duration>36</duration></backup>",
        f'<note id="low">{pitch}<duration>12</duration><voice>2</voice></note>',
    ):
        append_xml(document, "part/measure", xml)
    svg = render_inline_svg(document)
    x_by_id = {
        head.getparent().get("id"): int(re.search(r"\d+", head[0].get("transform"))[0])
        for head in find_by_class(svg, "notehead")
    }
    assert sorted(x_by_id, key=x_by_id.get).index("low") == 2
    assert len(find_by_class(svg, "beam")) == beams


def test_the_tempo_in_use_is_printed():
    def read_tempo_mark(document, playback=Playback()):  # noqa: B008
        (text,) = extract_page_texts(render_document(document, ["pdf"], playback)[".pdf"])
        return re.search(r"♩ ?= ?(.*?\d+)", text)[1]

    document = make_duet(bass=None, title="Sarabande")
    assert read_tempo_mark(document) == "c. 52"
    insert_xml_before(document, "part/measure[1]/note[1]", '<sound tempo="66"/>')
    assert (read_tempo_mark(document), read_tempo_mark(document, Playback(80))) == ("66", "80")


def test_a_figure_with_no_number_keeps_its_position():
    document = make_duet("G3 A3 B3", "G2 A2 B2")
    for note, figure in ((1, ""), (2, '<extend type="stop"/>')):
        xml = f"<figured-bass><figure>{figure}</figure></figured-bass>"
        insert_xml_before(document, f"part[2]/measure/note[{note}]", xml)
    assert ["".join(f.itertext()) for f in find_by_class(render_inline_svg(document), "f")] == [
        "\xa0",
        "–",
    ]
