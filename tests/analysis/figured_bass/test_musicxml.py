from copy import deepcopy
from fractions import Fraction

import pytest
import verovio
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from analysis.figured_bass.musicxml import read_figures, remove_figures, write_figures
from analysis.figured_bass.notation import ACCIDENTALS, STROKES, Figure
from analysis.figured_bass.texture import build_texture
from analysis.io.load import parse_document, serialize_xml
from analysis.io.musicxml.reader import read_score
from analysis.rendering.engraving.preparation import prepare_for_engraving
from analysis.score.table import QUARTER
from tests.analysis.figured_bass import scores
from tests.analysis.figured_bass.scores import (
    build_cadence_file,
    format_figuring,
    list_dataset_files,
    parse_example,
)

MEI = "{http://www.music-encoding.org/ns/mei}"
SIX = (Figure(6),)


def replace_figures(document, figuring):
    root = parse_document(document)
    remove_figures(root)
    assert write_figures(root, build_texture(read_score(root)), figuring) == len(figuring)
    return root


def list_engraved_positions(root):
    """Return (measure, offset in quarters, staff) of each figure that Verovio draws."""
    printed = deepcopy(root)
    prepare_for_engraving(printed, read_score(root).bars, show_names=True)
    toolkit = verovio.toolkit()
    toolkit.setOptions({"breaks": "none"})
    assert toolkit.loadData(etree.tostring(printed, encoding="unicode"))
    unit = int(root.findtext(".//beat-type"))
    return [
        (bar, (Fraction(harm.get("tstamp")) - 1) * 4 / unit, int(harm.get("staff")))
        for bar, measure in enumerate(etree.XML(toolkit.getMEI().encode()).iter(f"{MEI}measure"))
        for harm in measure.iter(f"{MEI}harm")
        if "".join(harm.itertext()).strip()
    ]


def test_bachs_figures_round_trip_and_verovio_positions_each(dataset):
    for path in list_dataset_files():
        texture, figuring = dataset[path.stem]
        root = replace_figures(path.read_bytes(), figuring)
        assert read_figures(root, texture.bars) == figuring, path.name
        for part in root.findall("part")[:-1]:
            root.find(f"part-list/score-part[@id='{part.get('id')}']").tag = "unused"
            root.remove(part)
        etree.strip_elements(root, "unused", "part-group", "lyric")
        bars = [int(texture.bars.find_rows(onset)) for onset in figuring]
        starts = texture.bars.onset[bars].tolist()
        offsets = [
            Fraction(time - start, QUARTER) for time, start in zip(figuring, starts, strict=True)
        ]
        assert list_engraved_positions(root) == [
            (*pair, 1) for pair in zip(bars, offsets, strict=True)
        ]
    assert len(dataset) == 143
    # The files hold one more <figured-bass>, which is empty.
    assert sum(len(example.figuring) for example in dataset.values()) == 5736


def test_a_figure_within_a_note_is_placed_after_a_blank():
    root = replace_figures(build_cadence_file(), {3 * QUARTER: (Figure(3),)})
    blank, three = root.findall("part[4]/measure/figured-bass")
    assert [len(figure) for figure in blank.findall("figure")] == [0]
    assert [blank.findtext("duration"), three.findtext("duration")] == ["24", "24"]
    assert list_engraved_positions(root) == [(0, 3, 4)]


def test_divisions_are_rescaled_when_figures_need_a_finer_resolution():
    root = parse_document(build_cadence_file())
    for element in root.findall("part")[-1].iter("divisions", "duration"):
        element.text = str(int(element.text) // 24)
    figuring = {2 * QUARTER: SIX, 5 * QUARTER // 2: SIX, 10 * QUARTER // 3: SIX}
    written = replace_figures(serialize_xml(root), figuring)
    assert all(element.text.isdigit() for element in written.iter("duration"))
    assert parse_example(serialize_xml(written)).figuring == figuring
    before, after = read_score(root).notes, read_score(written).notes
    assert (before.onset.tolist(), before.end.tolist()) == (
        after.onset.tolist(),
        after.end.tolist(),
    )


def test_in_a_hymn_figures_go_before_the_bass_voice_of_the_lower_staff():
    hymn = scores.build_hymn_file([scores.SOPRANO, scores.ALTO], [scores.TENOR, scores.BASS])
    root = replace_figures(hymn, {0: SIX, 2 * QUARTER: (Figure(4),), 3 * QUARTER: (Figure(3),)})
    hosts = [next(figure.itersiblings("note")) for figure in root.iter("figured-bass")]
    assert [note.findtext("voice") for note in hosts] == ["4"] * 3
    assert list_engraved_positions(root) == [(0, 0, 2), (0, 2, 2), (0, 3, 2)]


def test_written_figures_stay_and_new_ones_are_in_parentheses():
    root = replace_figures(build_cadence_file(), {2 * QUARTER: (Figure(4),)})
    texture = build_texture(read_score(root))
    new = {0: SIX, 2 * QUARTER: SIX, 3 * QUARTER: SIX, 4 * QUARTER: (Figure(extend="stop"),)}
    assert write_figures(root, texture, new) == 1
    assert format_figuring(read_figures(root, texture.bars)) == {0: "6", 2: "4"}
    assert [f.get("parentheses") for f in root.iter("figured-bass")] == ["yes", None]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("<prefix>sharp</prefix>", "#"),
        ("<figure-number>7</figure-number><suffix>flat</suffix>", "b7"),
        ("<figure-number> (6) </figure-number><suffix>back-slash</suffix>", "6\\"),
        ("<figure-number>10</figure-number>", "10"),
        ("<extend/>", "_"),
        ("<figure-number>tasto solo</figure-number>", None),
    ],
)
def test_other_editors_figures_are_read(content, text):
    mark = f"<figured-bass><figure>{content}</figure></figured-bass><note>".encode()
    document = scores.build_parts_file("C3*4").replace(b"<note>", mark)
    assert format_figuring(parse_example(document).figuring).get(0) == text


FIGURES = st.builds(
    Figure,
    st.integers(0, 13),
    st.sampled_from(["", *ACCIDENTALS, *STROKES]),
    st.sampled_from(["", "start", "continue", "stop"]),
).filter(lambda figure: figure != Figure())
TIMES = st.integers(0, 8 * 60 - 1).map(lambda sixtieths: sixtieths * QUARTER // 60)


@settings(max_examples=60)
@given(st.dictionaries(TIMES, st.lists(FIGURES, min_size=1, max_size=3).map(tuple), max_size=6))
def test_any_figures_at_any_times_are_read_back(figuring):
    document = scores.build_parts_file(scores.SOPRANO, "E3 r G2+G3*2 | C3*4")
    assert parse_example(serialize_xml(replace_figures(document, figuring))).figuring == figuring
