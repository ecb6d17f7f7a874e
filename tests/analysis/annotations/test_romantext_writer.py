from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from music21 import converter

from analysis.harmony.annotations.files import read_labels
from analysis.harmony.annotations.numerals import format_numeral, parse_numeral
from analysis.harmony.annotations.romantext_writer import write_romantext
from analysis.io.bundled import list_demo_files
from analysis.io.load import load_score
from analysis.theory.chords import COMMON_QUALITY_COUNT, QUALITIES, Chord
from analysis.theory.keys import Key
from tests.analysis.annotations.samples import APPLIED_DCML, DCML, dump_analysis
from tests.support.engines import estimate_default_harmony
from tests.support.tunes import MENUET, build_tune


def assert_round_trip(analysis, bars):
    text = write_romantext(analysis, bars, {"Title": "Two\nlines"})
    assert dump_analysis(read_labels(text.encode(), bars)) == dump_analysis(analysis)
    return text


@settings(max_examples=60)
@given(
    st.builds(Key, st.integers(-4, 5), st.booleans()),
    st.integers(-6, 8),
    st.integers(0, COMMON_QUALITY_COUNT - 1),
    st.integers(0, 3),
)
def test_every_chord_has_a_numeral_that_music21_parses_back(key, degree, quality, inversion):
    chord = Chord(key.tonic + degree, quality, inversion % len(QUALITIES[quality].tones))
    assert parse_numeral(format_numeral(chord, chord.tones, key, ""), key).chord == chord


@pytest.mark.parametrize("path", list_demo_files()[1:], ids=lambda path: path.stem)
def test_the_estimated_analysis_round_trips_and_music21_reads_it(path):
    score = load_score(path)
    analysis = estimate_default_harmony(score)
    stream = converter.parse(assert_round_trip(analysis, score.bars), format="romanText")
    roots = [rn.root().pitchClass for rn in stream.recurse().getElementsByClass("RomanNumeral")]
    expected = analysis.harmonies.pitch_classes[:, 0]
    assert _drop_repeats(roots) == _drop_repeats(expected)


def _drop_repeats(values):
    return np.array(values)[np.diff(values, prepend=-1) != 0].tolist()


def test_applied_chords_and_suspensions_round_trip():
    bars = build_tune(MENUET).bars
    text = assert_round_trip(read_labels(APPLIED_DCML.encode(), bars), bars)
    assert "m2 V[no3][no5][add4][add6]/iv" in text


def test_pedals_cadences_and_phrases_round_trip():
    bars = build_tune(MENUET).bars
    analysis = read_labels(DCML.encode(), bars)
    assert "Pedal: G m1 b1 m3 b1" in assert_round_trip(analysis, bars)
    all_pedal = replace(analysis.harmonies, pedal=np.ones(7, int))
    assert_round_trip(replace(analysis, harmonies=all_pedal), bars)


@pytest.mark.parametrize("time", ["3/4", "6/8", "3/2", "2/4"])
@pytest.mark.parametrize("numbers", [[1, 2, 3], [1, 2, 2], ["1", "X1", "2"], [5, 1, 2]])
def test_any_beat_of_any_bar_round_trips(time, numbers):
    bars = build_tune("G3*3 | G3*3 | G3*3", time="3/4").bars
    analysis = read_labels(b"m1 G: I b1.33 V b2.25 I\nm2 b1.167 V b2 NC b3 I\nm3 b3.5 V", bars)
    beats, unit = map(int, time.split("/"))
    new_bars = replace(bars, number=np.array(numbers, str), beats=0 * bars.beats + beats)
    assert_round_trip(analysis, replace(new_bars, beat_type=0 * bars.beats + unit))
