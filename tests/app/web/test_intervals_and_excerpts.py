"""Interval names and excerpts, which the pages rely on."""

import random

import pytest
from music21 import interval, pitch

from analysis.io.load import parse_document
from analysis.io.musicxml.excerpt import extract_measures
from analysis.io.musicxml.reader import read_score
from analysis.theory.intervals import Pitch, format_interval
from analysis.theory.pitch import format_note_name
from tests.support.tunes import MENUET, build_tune_xml

PITCH_NAMES = [
    f"{step}{sign}{octave}" for step in "CDEFGAB" for sign in ("", "#", "b") for octave in (2, 3)
]


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [
        ("G2", "G2", "a unison"),
        ("G2", "G4", "two octaves"),
        ("B3", "G2", "a major tenth"),
        ("C2", "G4", "two octaves and a perfect fifth"),
        ("C2", "Bb3", "an octave and a minor seventh"),
        ("C2", "Cb4", "an octave and a diminished octave"),
    ],
)
def test_wide_intervals_are_counted_in_octaves(first, second, name):
    assert format_interval(Pitch.from_name(first), Pitch.from_name(second)) == name


def test_intervals_are_named_as_music21_names_them():
    rng, checked_count = random.Random(0), 0
    for _ in range(300):
        pair = rng.sample(PITCH_NAMES, 2)
        assert [format_note_name(*Pitch.from_name(name)) for name in pair] == pair
        reference = interval.Interval(*(pitch.Pitch(name.replace("b", "-")) for name in pair))
        if 1 < reference.generic.undirected <= 12 and reference.name[0] != reference.name[1]:
            actual = format_interval(*map(Pitch.from_name, pair)).split(" ", 1)[1]
            assert actual == reference.niceName.lower().replace("perfect octave", "octave")
            checked_count += 1
    assert checked_count > 150


def test_an_excerpt_keeps_the_current_key_metre_and_tempo():
    change = b'<attributes><key><fifths>-2</fifths></key></attributes><sound tempo="50"/>'
    third = b'<measure number="3">'
    root = parse_document(build_tune_xml(MENUET).replace(third, third + change))
    full_score, passage = read_score(root), read_score(extract_measures(root, range(4, 6)))
    assert passage.bars.number.tolist() == ["5", "6"]
    assert (passage.bars.fifths[0], passage.bars.beats[0], passage.bars.tempo[0]) == (-2, 3, 50)
    assert passage.notes.midi.tolist() == full_score.notes.midi[11:17].tolist()
    assert passage.notes.duration.tolist() == full_score.notes.duration[11:17].tolist()
    assert read_score(extract_measures(root, range(2, 3))).bars.fifths[0] == -2
