import pytest
from analysis.harmony.grammar import MAJOR_FUNCTIONS, MINOR_FUNCTIONS
lazy from music21.roman import RomanNumeral

from analysis.theory import chords
from analysis.theory.chords import QUALITIES, Chord
from analysis.theory.keys import Key
from analysis.theory.pitch import compute_tpc

G_MAJOR, C_MINOR = Key(1, minor=False), Key(0, minor=True)


@pytest.mark.parametrize(
    ("key", "chord", "name", "roman"),
    [
        (G_MAJOR, Chord(2, chords.DOMINANT_7, 1), "D7", "V65"),
        (G_MAJOR, Chord(6, chords.DIMINISHED, 1), "F#dim", "viio6"),
        (G_MAJOR, Chord(1, chords.DOMINANT_7, 3), "G7", "V42/IV"),
        (G_MAJOR, Chord(7, chords.DIMINISHED_7), "C#dim7", "viio7/V"),
        (G_MAJOR, Chord(-1, chords.MAJOR), "F", "bVII"),
        (G_MAJOR, Chord(0, chords.MAJOR_7, 1), "Cmaj7", "IVM65"),
        (C_MINOR, Chord(2, chords.HALF_DIMINISHED_7, 1), "Dm7b5", "iiø65"),
        (C_MINOR, Chord(0, chords.MAJOR), "C", "I"),
        (C_MINOR, Chord(0, chords.DOMINANT_7), "C7", "V7/iv"),
        (C_MINOR, Chord(-2, chords.MAJOR), "Bb", "VII"),
        (C_MINOR, Chord(5, chords.DIMINISHED_7, 2), "Bdim7", "viio43"),
        (C_MINOR, Chord(-5, chords.MAJOR, 1), "Db", "bII6"),
    ],
)
def test_names(key, chord, name, roman):
    assert (chord.name, chord.format_roman_numeral(key)) == (name, roman)


@pytest.mark.parametrize("minor", [False, True])
def test_music21_reads_each_numeral_as_the_same_triad(minor):
    for _, root, quality, *_ in MINOR_FUNCTIONS if minor else MAJOR_FUNCTIONS:
        for inversion in range(len(QUALITIES[quality].tones)):
            chord = Chord(root, quality, inversion)
            numeral = RomanNumeral(chord.format_roman_numeral(Key(0, minor)), "c" if minor else "C")
            tones = [compute_tpc(pitch.step, int(pitch.alter)) for pitch in numeral.pitches]
            assert tones == [*chord.tones[inversion:], *chord.tones[:inversion]], numeral.figure
