"""Slurs and trills added to fixed voices."""

import pytest

from analysis.generation.counterpoint.marks import generate_marks
from analysis.io.musicxml.marks import Mark
from analysis.score.frames import build_frames
from analysis.score.table import QUARTER
from tests.analysis.counterpoint.support import (
    make_engine_input,
    make_rule_context,
    parse_chord_chart,
)
from tests.support.tunes import build_tune

EIGHTHS = "B3*1/2 C4*1/2 D4*1/2 E4*1/2 | D4 F#4 | G4*2"


def list_marks(solo, voice, *, slurs=(), chords="G*2 | D*2 | G*2:PAC", **options):
    solo = build_tune(solo, time="2/4")
    solo_marks = tuple(Mark("slur", int(a * QUARTER), int(b * QUARTER)) for a, b in slurs)
    engine_input = make_engine_input(solo, parse_chord_chart(chords), marks=solo_marks, **options)
    marks = generate_marks(
        build_tune(voice, time="2/4").notes,
        engine_input,
        make_rule_context(engine_input),
        build_frames(solo.bars),
    )
    return [(m.kind, m.onset / QUARTER, m.end and m.end / QUARTER) for m in marks]


def test_the_voice_shares_a_slur_where_it_moves_with_the_solo():
    voice = "G2*1/2 A2*1/2 B2*1/2 C3*1/2 | D3*2 | G2*2"
    assert list_marks(EIGHTHS, voice, slurs=[(0, 1)]) == [("slur", 0, 1)]


def test_it_slurs_a_rhythm_as_the_solo_does_elsewhere_but_not_across_a_leap():
    voice = "G2*2 | B2*1/2 C3*1/2 D3*1/2 D2*1/2 | G2*2"
    assert list_marks(EIGHTHS, voice, slurs=[(0, 0.5), (1, 1.5)], instrument="bassoon") == [
        ("slur", 2, 2.5)
    ]
    assert list_marks(EIGHTHS, voice, instrument="bassoon") == []


@pytest.mark.parametrize(("instrument", "slurs"), [("cello", [("slur", 1, 1.5)]), ("bassoon", [])])
def test_a_slur_brings_the_bow_down_on_the_next_bar(instrument, slurs):
    assert list_marks(EIGHTHS, "G2 B2*1/2 C3*1/2 | D3*2 | G2*2", instrument=instrument) == slurs


def test_a_quick_run_takes_one_bow_but_a_beginner_has_no_slurs():
    voice = "G2*1/4 A2*1/4 B2*1/4 C3*1/4 B2 | D3*2 | G2*2"
    assert list_marks(EIGHTHS, voice) == [("slur", 0, 0.75)]
    assert list_marks(EIGHTHS, voice, difficulty="beginner") == []


@pytest.mark.parametrize(
    ("voice", "options", "trills"),
    [
        ("G2*2 | D3 A2 | G2*2", {}, 1),
        ("G2*2 | A2 D3 | G2*2", {}, 0),
        ("G2*2 | D3*3/2 A2*1/2 | G2*2", {"instrument": "bassoon"}, 0),
        ("G2*2 | D3 A2 | G2*2", {"difficulty": "easy"}, 0),
    ],
)
def test_a_long_note_that_steps_down_into_a_cadence_has_a_trill(voice, options, trills):
    assert list_marks(EIGHTHS, voice, **options) == [("trill-mark", 3, None)] * trills
