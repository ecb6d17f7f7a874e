import pytest
from lxml import etree
from music21 import converter

from analysis.harmony.annotations.files import read_labels
from analysis.io.load import parse_document
from analysis.io.musicxml.reader import read_score
from analysis.rendering.formats import render_inline_svg
from analysis.rendering.numerals import add_numerals, transpose_key_labels
from tests.support.tunes import build_tune_xml

SOLO = "G3 B3 D4 | A3*3 | G3*3"
LABELS = b"m1 G: I\nm2 viio6 b2.5 e: V65\nm3 VI\nPedal: G m2 b1 m2 b2.5\nNote: DC m3"


@pytest.fixture
def root():
    return parse_document(build_tune_xml(SOLO))


def annotate_document(root):
    bars = read_score(root).bars
    add_numerals(root, bars, read_labels(LABELS, bars))
    return root


def test_music21_reads_numerals_at_their_offsets_and_the_notes_unchanged(root):
    score = converter.parse(etree.tostring(annotate_document(root)).decode(), format="musicxml")
    texts = [(w.offset, w.content) for w in score.flatten().getElementsByClass("TextExpression")]
    assert texts == [(0, "G: I"), (3, "viio6 (ped.)"), (4.5, "e: V65"), (6, "VI"), (6, "deceptive")]
    assert len(score.flatten().notes) == 5
    assert read_score(root).bars.marks.tolist() == [""] * 3


def test_numerals_are_engraved_with_superscripts_and_a_css_class_each(root):
    svg = etree.fromstring(render_inline_svg(annotate_document(root)).encode())
    texts = [
        "".join(svg.find(f".//*[@class='harm numeral-{n}']").itertext()).strip() for n in (1, 2)
    ]
    assert texts == ["vii°⁶ (ped.)", "e: V⁶₅"]


def test_the_keys_move_with_a_transposition(root):
    transpose_key_labels(annotate_document(root), -3)
    assert [words.text for words in root.iter("words") if ":" in words.text] == ["Bb: I", "g: V65"]


def test_an_analysts_applied_chords_and_suspensions_are_printed(root):
    bars = read_score(root).bars
    add_numerals(root, bars, read_labels(b"m1 g: V/iv\nm2 V54\nm3 V", bars))
    assert [words.text for words in root.iter("words")] == ["g: V/iv", "V(4)", "V"]
