from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from analysis.harmony.annotations.files import read_labels
from analysis.harmony.names import compute_section_numbers
from analysis.harmony.note_roles import NO_NOTE, find_next_notes
from analysis.score.table import Notes
from store.queries.notes import build_piece_note_columns
from tests.support.tunes import build_tune


def test_a_note_has_its_degree_in_the_local_key_and_a_pedal_is_in_the_chord():
    score = build_tune("G2 F#3 B3 | F#3 G#3 r")
    labels = read_labels(b"m1 G: viio\nm2 D: I\nPedal: G m1 m2", score.bars)
    rows = build_piece_note_columns(score, labels.harmonies)
    assert rows["degree"].tolist() == [1, 7, 3, 3, 4]
    assert rows["in_chord"].tolist() == [True, True, False, True, False]
    assert rows["next_name"] == ["F#3", "B3", "F#3", "G#3", None]


@given(
    st.lists(
        st.tuples(*(st.integers(*span) for span in [(0, 5), (0, 3), (60, 70), (0, 1), (1, 2)])),
        min_size=1,
    )
)
def test_the_next_note_is_the_nearest_that_follows_on_the_staff(rows):
    onset, duration, midi, part, voice = np.array(sorted(rows)).T
    notes = replace(Notes.from_arrays(onset, duration, midi, midi), part=part, voice=voice)
    for row, actual in enumerate(find_next_notes(notes)):
        later = np.flatnonzero((part == part[row]) & (onset >= notes.end[row]) & (duration > 0))
        rank = {n: (onset[n], voice[n] != voice[row], abs(midi[n] - midi[row])) for n in later}
        assert rank[actual] == min(rank.values()) if rank else actual == NO_NOTE


def test_a_second_ending_stays_in_its_section():
    bars = build_tune("G3*3 | G3*3 | G3*3 | G3*3 | G3*3").bars
    bars = replace(bars, ending=np.array([0, 1, 2, 0, 0]), repeat_times=np.array([0, 2, 0, 0, 2]))
    assert compute_section_numbers(bars).tolist() == [1, 1, 1, 2, 2]
