"""The reader against music21, on every chorale and every suite movement."""

from collections import Counter
from fractions import Fraction

from music21 import converter

from analysis.io.chorales import list_chorale_files
from analysis.io.load import load_score
from tests.analysis.io.snippets import list_notes
from tests.support.data import require_test_data

MISALIGNED_CHORALE = "bwv171.6.mxl"


def read_with_music21(path, parts=slice(None)):
    """Return music21's notes for `path` at sounding pitch, with tied notes merged."""
    notes = []
    score = converter.parse(path, forceSource=True, storePickle=False)
    for part in list(score.parts)[parts]:
        if part.atSoundingPitch is False:
            part.toSoundingPitch(inPlace=True)
        open_ties = {}
        for chord in (
            part.flatten().getElementsByClass(["Note", "Chord"]).getElementsNotOfClass("Harmony")
        ):
            onset, length = Fraction(chord.offset), Fraction(chord.quarterLength)
            for note in chord.notes if chord.isChord else [chord]:
                tie = note.tie.type if note.tie else None
                row = (
                    open_ties.pop((onset, note.pitch.midi), None)
                    if tie in ("stop", "continue")
                    else None
                )
                if row is None:
                    notes.append(row := [onset, 0, note.nameWithOctave.replace("-", "b")])
                row[1] += length
                if tie in ("start", "continue"):
                    open_ties[onset + length, note.pitch.midi] = row
    return Counter(map(tuple, notes))


def list_mismatches(paths):
    return [
        p.name for p in paths if Counter(list_notes(load_score(p).notes)) != read_with_music21(p)
    ]


def test_every_suite_movement():
    assert list_mismatches(sorted(require_test_data("cello-suites").glob("*.musicxml"))) == []


def test_every_chorale():
    assert list_mismatches(list_chorale_files()) == [MISALIGNED_CHORALE]


def test_in_the_one_chorale_that_differs_music21_lets_the_parts_drift_apart():
    """The resting trumpets and drums pad upbeats, and music21 plays them late from there on."""
    path = next(path for path in list_chorale_files() if path.name == MISALIGNED_CHORALE)
    lengths = [
        part.highestTime
        for part in converter.parse(path, forceSource=True, storePickle=False).parts
    ]
    assert min(lengths[:4]) > max(lengths[4:])
    notes = load_score(path).notes
    assert Counter(list_notes(notes[notes.part >= 4])) == read_with_music21(path, slice(4, None))
    for part in range(4):
        late = sorted(read_with_music21(path, slice(part, part + 1)))
        assert [row[1:] for row in list_notes(notes[notes.part == part])] == [
            row[1:] for row in late
        ]
