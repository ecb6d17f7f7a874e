import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from fontTools.ttLib import TTFont
from lxml import etree

from analysis.errors import UserError
from analysis.rendering import CREATOR_NAME
from analysis.rendering.engraving import chunks, pdf
from analysis.rendering.formats import (
    compute_timemap,
    render_document,
    render_inline_svg,
    render_suite,
)
from analysis.rendering.options import FORMATS
from tests.analysis.rendering.scores import (
    append_xml,
    extract_page_texts,
    find_by_class,
    get_written_pitches,
    insert_xml_before,
    load_movement_duet,
    make_duet,
    read_engraved_pitches,
    run_poppler,
)

MARKUP = '#strong[x] $y$ *z* <b>bold</b> & "q" \\'


def make_long_duet(bars):
    return make_duet("|".join(["G3 B3 D4"] * bars), "|".join(["G2*3"] * bars))


def list_pdf_fonts(content):
    rows = run_poppler("pdffonts", content, "-").decode().splitlines()[2:]
    return {row.split()[0].partition("+")[2].partition("-")[0] for row in rows}


def test_every_file_names_the_software_and_the_tree_is_not_mutated():
    document = make_duet(title="組曲")
    before = etree.tostring(document)
    files = render_document(document, FORMATS)
    assert set(files) == {".pdf", ".part.pdf", ".svg", ".mid", ".wav", ".mp3"}
    assert all(CREATOR_NAME.encode() in content for content in files.values())
    assert etree.tostring(document) == before
    assert render_document(document, FORMATS) == files


def test_one_part_needs_no_separate_part():
    assert set(render_document(make_duet(bass=None), ["pdf"])) == {".pdf"}


def test_score_and_part_have_headings_names_and_numbers():
    files = render_document(load_movement_duet("BWV1007_02_Allemande"), ["pdf", "svg"])
    assert {"-1.svg", "-2.svg"} <= set(files)
    first, second, *_ = extract_page_texts(files[".pdf"])
    part = extract_page_texts(files[".part.pdf"])[0]
    for text in ("Allemande", "Cello Suite No. 1, BWV 1007", "Johann Sebastian Bach", "Mutopia"):
        assert text in first
        assert text in part
    assert (first.count("Violoncello"), part.count("Violoncello")) == (2, 1)
    assert "BWV 1007 · Allemande" in second
    assert etree.fromstring(files["-2.svg"]).xpath("//*[@text-anchor='start' and text()='2']")
    numbers = [int("".join(n.itertext())) for n in find_by_class(files["-2.svg"], "mNum")]
    assert len(numbers) == len(find_by_class(files["-2.svg"], "system"))
    assert numbers == sorted(set(numbers))


def test_the_part_takes_tempo_marks_from_the_top_staff_but_not_its_other_words():
    document = make_duet()
    for bar, words in ((1, "Larghetto"), (2, "pizz.")):
        direction = (
            f"<direction><direction-type><words>{words}</words></direction-type></direction>"
        )
        insert_xml_before(document, f"part[1]/measure[{bar}]/note[1]", direction)
    (text,) = extract_page_texts(render_document(document, ["pdf"])[".part.pdf"])
    assert "Larghetto" in text
    assert "pizz." not in text


def test_a_book_has_its_movements_in_order_and_says_da_capo():
    names = ["Sarabande", "MenuetI", "MenuetII", "Gigue"]
    files = render_suite("First suite", [make_duet(title=f"Suite: {n}") for n in names], ["pdf"])
    for content in (files[".pdf"], files[".part.pdf"]):
        text = run_poppler("pdftotext", content, "-layout", "-", "-").decode()
        order = [
            "First suite",
            "Sarabande",
            "Menuet I",
            "Fine",
            "Menuet II",
            "Menuet I da capo",
            "Gigue",
        ]
        assert [line for line in map(str.strip, text.splitlines()) if line in order] == order


@pytest.mark.parametrize(
    ("figure", "glyphs"),
    [
        ("<figure-number>6</figure-number><suffix>backslash</suffix>", "\uea5c"),
        ("<figure-number>4</figure-number><suffix>plus</suffix>", "\uea56"),
        ("<prefix>flat</prefix><figure-number>7</figure-number>", "\uea64\uea5d"),
        ("<prefix>double-sharp</prefix>", "\uea67"),
    ],
)
def test_figures_are_set_in_the_music_font(figure, glyphs):
    document = make_duet()
    insert_xml_before(
        document,
        "part[2]/measure[1]/note",
        f"<figured-bass><figure>{figure}</figure></figured-bass>",
    )
    files = render_document(document, ["pdf", "svg"])
    assert set(map(ord, glyphs)) <= set(TTFont(io.BytesIO(pdf._load_music_font())).getBestCmap())
    assert b"@font-face" in files[".svg"]
    assert ["".join(f.itertext()) for f in find_by_class(files[".svg"], "f")] == [glyphs]
    for suffix in (".pdf", ".part.pdf"):
        assert "Leipzig" in list_pdf_fonts(files[suffix])
        assert glyphs in extract_page_texts(files[suffix])[0].replace(" ", "")


def test_markup_in_a_title_lyric_or_name_stays_text():
    document = make_duet(title=MARKUP)
    document.find("part-list/score-part/part-name").text = "<i>name</i>"
    append_xml(
        document, "part[1]/measure[1]/note[1]", "<lyric><text>&lt;b&gt;la&lt;/b&gt;</text></lyric>"
    )
    files = render_document(document, ["pdf", "svg"])
    svg = etree.fromstring(files[".svg"])
    assert not svg.xpath("//*[local-name()='b' or local-name()='i']")
    for text in (MARKUP, "<i>name</i>", "<b>la</b>"):
        assert text in "".join(svg.itertext())
        assert text in extract_page_texts(files[".pdf"])[0]


@pytest.mark.parametrize("title", ["Сарабанда", "Σουίτα", "Dvořák ♭", "ქართული"])
def test_other_scripts_keep_their_letters(title):
    assert (
        title
        in extract_page_texts(render_document(make_duet(bass=None, title=title), ["pdf"])[".pdf"])[
            0
        ]
    )


def test_a_long_title_is_wrapped_and_truncated():
    (text,) = extract_page_texts(
        render_document(make_duet(bass=None, title="Sonata " * 200), ["pdf"])[".pdf"]
    )
    assert 10 < text.count("Sonata") < 25
    assert "…" in text


def test_inline_svg_has_only_drawing_elements_and_the_timemap_s_ids():
    document = make_duet(repeated=True)
    document.find("part/measure/note").attrib.update({"id": "mine", "color": "url(other.svg)"})
    svg = render_inline_svg(document)
    assert {note.get("id") for note in find_by_class(svg, "note")} == set(compute_timemap(document))
    assert "mine" in compute_timemap(document)
    assert "url(" not in svg
    tags = {etree.QName(element).localname for element in etree.fromstring(svg).iter()}
    shapes = {"path", "use", "text", "tspan", "rect", "ellipse"}
    assert tags <= {"svg", "metadata", "defs", "g", *shapes}


def test_a_narrow_page_has_more_systems():
    narrow, wide = (render_inline_svg(make_long_duet(24), width=width) for width in (360, 1200))
    assert len(find_by_class(narrow, "system")) > 2 * len(find_by_class(wide, "system"))
    with pytest.raises(UserError, match="width"):
        render_inline_svg(make_duet(), width=0)


def test_engraving_works_in_other_threads():
    expected = render_inline_svg(make_duet())
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(render_inline_svg, [make_duet() for _ in range(4)])) == {expected}


def test_a_clef_in_mid_bar_stands_at_its_notes_though_another_voice_stops_before_it():
    document = make_duet()
    clef = "<attributes><clef><sign>C</sign><line>4</line></clef></attributes>"
    insert_xml_before(document, "part[1]/measure[1]/note[3]", clef)
    append_xml(document, "part[1]/measure[1]", "<backup><duration>72</duration></backup>")
    pitch = "<pitch><step>G</step><octave>2</octave></pitch>"
    note = f"<note>{pitch}<duration>24</duration><voice>2</voice><type>quarter</type></note>"
    append_xml(document, "part[1]/measure[1]", note)
    assert read_engraved_pitches(
        etree.fromstring(render_inline_svg(document))
    ) == get_written_pitches(document)


def test_accidentals_and_values_that_a_file_leaves_out_are_printed():
    svg = render_inline_svg(
        make_duet("F#3*1/2 C#4*1/2 C#4 C4 | F3*3/2 Bb3*1/2 C4*1/3 C4*2/3", None)
    )
    notes = find_by_class(svg, "note")
    signs = [note.xpath("substring(*[@class='accid']/*/@href, 2, 4)") for note in notes]
    flat, natural, sharp = "E260", "E261", "E262"
    assert signs == ["", sharp, "", natural, natural, flat, "", ""]
    assert [len(find_by_class(svg, name)) for name in ("flag", "dots", "tupletNum")] == [2, 1, 1]


def test_a_score_engraved_in_chunks_loses_nothing(monkeypatch):
    document = load_movement_duet("BWV1012_04_Sarabande")
    unchunked = render_inline_svg(document)
    monkeypatch.setattr(chunks, "NOTES_PER_CHUNK", 100)
    assert len(list(chunks.split_into_chunks(document))) > 2
    chunked = render_inline_svg(document)
    assert read_engraved_pitches(etree.fromstring(chunked)) == get_written_pitches(document)
    for name in ("tie", "slur", "meterSig", "label"):
        assert len(find_by_class(chunked, name)) == len(find_by_class(unchunked, name))


def test_a_pdf_compiled_in_batches_has_the_same_pages(monkeypatch):
    document = make_long_duet(260)
    direct = extract_page_texts(render_document(document, ["pdf"])[".pdf"])
    assert len(direct) > pdf.PAGES_PER_BATCH
    monkeypatch.setattr(pdf, "MAX_UNBATCHED_PAGES", 1)
    assert extract_page_texts(render_document(document, ["pdf"])[".pdf"]) == direct


def test_importing_the_interface_loads_no_heavy_library():
    code = "import sys, analysis.rendering.formats; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"verovio", "typst", "soundfile", "mido", "scipy", "matplotlib"} & set(loaded)
