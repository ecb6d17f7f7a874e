"""Small scores to figure, and helpers to inspect the figures."""

from hypothesis import strategies as st
from lxml import etree

from analysis.figured_bass.musicxml import read_figures
from analysis.figured_bass.notation import format_stack_text
from analysis.figured_bass.texture import FiguredExample, build_texture
from analysis.io.load import parse_document
from analysis.io.musicxml.reader import read_score
from analysis.score.table import QUARTER
from tests.support.data import require_test_data
from tests.support.tunes import build_tune_xml

# I6 V6/V V(4 3) I, in C major.
SOPRANO = "C5 D5 D5*2 | C5*4"
ALTO = "G4 A4 G4*2 | G4*4"
TENOR = "C4 C4*2 B3 | E4*4"
BASS = "E3 F#3 G3*2 | C3*4"


def build_parts_file(*parts, fifths=0):
    return build_tune_xml(*parts, time="4/4", fifths=fifths, title="Chorale")


def build_cadence_file():
    return build_parts_file(SOPRANO, ALTO, TENOR, BASS)


def build_hymn_file(*staves):
    """Return a score with one keyboard part. Each of `staves` is a list of voices."""
    root = parse_document(build_parts_file(*(voice for staff in staves for voice in staff)))
    staff_numbers = [number for number, staff in enumerate(staves, 1) for _ in staff]
    parts = root.findall("part")
    for voice, (part, staff) in enumerate(zip(parts, staff_numbers, strict=True), 1):
        for note in part.iter("note"):
            etree.SubElement(note, "voice").text = str(voice)
            etree.SubElement(note, "staff").text = str(staff)
    for part, entry in zip(parts[1:], root.findall("part-list/score-part")[1:], strict=True):
        for measure, source in zip(parts[0], part, strict=True):
            measure.append(etree.fromstring("<backup><duration>96</duration></backup>"))
            measure.extend(source.findall("note"))
        root.remove(part)
        entry.getparent().remove(entry)
    root.find(".//time").addnext(etree.fromstring(f"<staves>{len(staves)}</staves>"))
    return etree.tostring(root)


def generate_melodies(octaves):
    """Return a strategy for two bars of notes in `octaves`; the second bar may be a rest."""
    pitch = st.builds(
        "{}{}{}".format, *map(st.sampled_from, ("CDEFGAB", ["", "", "#", "b"], octaves))
    )
    rhythms = st.sampled_from(
        [["4"], ["1", "2", "1"], ["1/2", "1/2", "3"], ["1/3", "2/3", "1", "2"]]
    )
    bar = rhythms.flatmap(
        lambda lengths: st.tuples(*(pitch.map(lambda p, n=n: f"{p}*{n}") for n in lengths))
    ).map(" ".join)
    return st.tuples(bar, st.just("r*4") | bar).map(" | ".join)


def list_dataset_files():
    return sorted(require_test_data("bcfb").rglob("*.musicxml"))


def parse_example(document):
    root = parse_document(document)
    score = read_score(root)
    return FiguredExample(build_texture(score), read_figures(root, score.bars))


def format_figuring(figuring):
    """Return the figures as text, keyed by onset in quarter notes."""
    return {onset / QUARTER: format_stack_text(stack) for onset, stack in figuring.items()}


def read_figure_texts(path):
    return format_figuring(parse_example(path.read_bytes()).figuring)
