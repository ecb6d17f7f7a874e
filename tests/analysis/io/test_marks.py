"""Marks written into a part, and read from one."""

from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from analysis.io.load import parse_document
from analysis.io.musicxml.mark_reader import read_marks
from analysis.io.musicxml.marks import GROUP_BY_MARK, HAIRPINS, Mark
from analysis.io.musicxml.reader import read_score
from analysis.io.musicxml.writer import add_part
from analysis.score.instruments import INSTRUMENTS
from analysis.score.table import QUARTER
from tests.support.tunes import build_tune, build_tune_xml

SOLO = build_tune_xml("G3*3 | A3*3 | B3*3")
VOICE = build_tune("G2+D3 A2*1/3 B2*1/3 C3*1/3 D3 | r D2*2 | G2*3").notes
ONSETS = st.sampled_from(sorted(set(VOICE.onset.tolist())))
BEAT_TIMES = st.integers(0, 9).map(lambda count: count * QUARTER)
MARKS = st.one_of(
    st.builds(
        Mark, st.sampled_from(sorted(GROUP_BY_MARK)), ONSETS, st.none(), st.just(""), st.just(0)
    ),
    BEAT_TIMES.map(lambda time: Mark("dynamics", time, text="pp")),
    ONSETS.map(lambda time: Mark("grace", time, text="Bb2 16th")),
    st.sets(ONSETS, min_size=2, max_size=2).map(lambda ends: Mark("slur", *sorted(ends))),
    st.builds(
        lambda kind, ends: Mark(kind, *sorted(ends)),
        st.sampled_from(HAIRPINS),
        st.sets(BEAT_TIMES, min_size=2, max_size=2),
    ),
)


@settings(max_examples=60)
@given(st.sets(MARKS, max_size=8))
def test_marks_read_back_as_written_and_change_no_note(written):
    root = parse_document(SOLO)
    score = read_score(root)
    part = add_part(root, score, VOICE, instrument=INSTRUMENTS["cello"], marks=list(written))
    assert set(read_marks(part, score.bars).marks) == written
    reread = read_score(root).select_part(1).notes.drop_grace_notes()
    assert (reread.onset.tolist(), reread.midi.tolist()) == (
        VOICE.onset.tolist(),
        VOICE.midi.tolist(),
    )


def test_fingering_follows_its_note_in_a_descending_chord_and_unknown_marks_are_listed():
    root = parse_document(build_tune_xml("r D3+G2*2"))
    signs = "<notations><technical><fingering>1</fingering></technical><glissando/></notations>"
    root.findall("part/measure/note")[1].append(etree.fromstring(signs))
    result = read_marks(root.find("part"), read_score(root).bars)
    assert result == ((Mark("fingering", QUARTER, text="1", member=1),), {"glissando": QUARTER})
