import pytest

from analysis.score.staves import is_on_bass_staff
from tests.support.tunes import build_tune

MELODY = "G4 B4 D5 | C5 A4 F#4 | G4 A4 B4 | A4 G4 F#4"
BASS = "G3*3 | A3*3 | B3*3 | D3*3"


@pytest.mark.parametrize(
    ("parts", "bass"),
    [
        ((MELODY,), 0),
        ((MELODY, BASS), 1),
        ((BASS, MELODY), 0),
        ((MELODY, BASS.replace("3*", "2*"), BASS), 2),  # the continuo, doubled an octave lower
        ((MELODY, "G3*3 | r*3 | r*3 | D3 r r"), 1),  # mostly resting
        ((MELODY, BASS, "G2 r r | r*3 | r*3 | r*3"), 1),  # timpani
    ],
)
def test_the_bass_staff(parts, bass):
    notes = build_tune(*parts).notes
    assert is_on_bass_staff(notes).tolist() == (notes.part == bass).tolist()
