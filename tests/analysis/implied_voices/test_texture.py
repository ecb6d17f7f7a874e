import numpy as np

from analysis.harmony.tables import NO_PEDAL, Harmonies
from analysis.implied_voices.table import BASS, SOPRANO, ImpliedVoices
from analysis.implied_voices.texture import fit_streams_to_bass, remove_bass_doublings
from analysis.score.table import QUARTER
from tests.support.tunes import build_tune

C_MAJOR = Harmonies(*np.array([[0, 8 * QUARTER, 0, 0, 0, 0, 0, NO_PEDAL, 1]]).T)


def compute_hold_over(bass):
    """Return how many quarters a G3 is held over `bass`; at most a bar, until an A3."""
    solo = build_tune("G3 r r r | A3*4", time="4/4")
    notes = solo.notes
    streams, held = np.full(2, SOPRANO), np.full(2, 4 * QUARTER)
    voices = ImpliedVoices(notes.onset, notes.duration, notes.midi, notes.tpc, streams, held)
    return (
        fit_streams_to_bass(voices, build_tune(bass, time="4/4").notes, solo.bars, C_MAJOR).held[0]
        / QUARTER
    )


def test_a_note_is_held_over_consonances_and_passing_notes():
    assert compute_hold_over("C3 E3*1/2 D3*1/2 C3 E2 | F2*4") == 4
    assert compute_hold_over("r*4 | F2*4") == 4


def test_a_note_is_released_before_a_clash_a_crossing_or_a_false_relation():
    assert compute_hold_over("C3 E3 A2 B2 | F2*4") == 2
    assert compute_hold_over("C3 E3 C3 C4 | F2*4") == 3
    assert compute_hold_over("C3 E3 E2*1/2 G#2*1/2 E2 | F2*4") == 2


def test_a_note_is_not_held_into_parallel_fifths():
    assert compute_hold_over("C3*4 | D3*4") == 1


def test_a_note_is_released_at_a_dissonance_with_another_stream():
    def compute_hold_under(melody):
        solo = build_tune(f"C3 {melody}", time="4/4")
        notes = solo.notes
        streams = np.r_[BASS, np.full(len(notes) - 1, SOPRANO)]
        held = np.r_[4 * QUARTER, notes.duration[1:]]
        voices = ImpliedVoices(notes.onset, notes.duration, notes.midi, notes.tpc, streams, held)
        return fit_streams_to_bass(voices, notes[:0], solo.bars, C_MAJOR).held[0] / QUARTER

    assert compute_hold_under("G3 B3 C4") == 2
    assert compute_hold_under("G3 C4*1/2 B3*1/2 C4") == 4


def test_the_bass_line_rests_while_the_second_voice_doubles_it():
    notes = build_tune("C3 D3 E3 G3", time="4/4").notes
    streams = np.full(4, BASS)
    voices = ImpliedVoices(
        notes.onset, notes.duration, notes.midi, notes.tpc, streams, notes.duration
    )
    merged = remove_bass_doublings(voices, build_tune("C2 D2 E2 E2", time="4/4").notes)
    assert (merged.held / QUARTER).tolist() == [1, 0, 0, 1]
