from itertools import combinations, product

import numpy as np
import pytest

from analysis.harmony.note_roles import is_chord_tone
from analysis.implied_voices.features import MEMORY_NOTES
from analysis.implied_voices.search import AssignmentCosts, decode_streams
from analysis.implied_voices.separation import build_implied_voices
from analysis.implied_voices.table import ALTO, BASS, SOPRANO, STREAM_NAMES, TENOR, NoteKey
from analysis.score.slices import SILENT, find_top_pitches
from analysis.score.table import QUARTER
from analysis.theory.pitch import format_note_name
from tests.support.engines import estimate_default_harmony, estimate_default_voices
from tests.support.tunes import build_tune

TWINKLE = "C4 C4 G4 G4 | A4 A4 G4*2 | F4 F4 E4 E4 | D4 D4 C4*2 | G4 G4 F4 F4 | E4 E4 D4*2"
BIRTHDAY = "G3 G3 A3 | G3 C4 B3 | G3 G3 A3 | G3 D4 C4 | G3 G4 E4 | C4 B3 A3 | F4 E4 D4 | C4*3"


def separate_solo(solo):
    return estimate_default_voices(solo, estimate_default_harmony(solo).harmonies)


def list_note_names(voices):
    return [format_note_name(midi, tpc) for midi, tpc in zip(voices.midi, voices.tpc, strict=True)]


def assert_well_formed(solo, harmonies, voices):
    assert (voices.held >= voices.duration).all()
    assert (voices.onset + voices.held <= solo.length).all()
    streams = [voices.extract_stream(stream) for stream in range(len(STREAM_NAMES))]
    for stream in streams:
        assert (stream.end[:-1] <= stream.onset[1:]).all()
    times = np.unique(voices.onset)
    for low, high in combinations([find_top_pitches(stream, times) for stream in streams], 2):
        assert (low <= high)[high != SILENT].all()
    for row, change in enumerate(harmonies.onset):
        carried = (voices.onset + voices.duration <= change) & (change < voices.onset + voices.held)
        assert is_chord_tone(voices.midi[carried], harmonies[np.full(carried.sum(), row)]).all()


def test_streams_do_not_overlap_cross_or_sustain_past_their_chord(bundled_pieces):
    for piece in bundled_pieces:
        assert_well_formed(*piece)


@pytest.mark.parametrize("seed", range(6))
def test_streams_are_well_formed_for_random_notes_chords_and_rests(seed):
    rng = np.random.default_rng(seed)
    pitches = [f"{letter}{octave}" for octave in "234" for letter in ("C", "D", "E", "F#", "A")]

    def draw_event():
        size = rng.choice(5, p=[0.08, 0.7, 0.1, 0.06, 0.06])
        return ("+".join(rng.choice(pitches, size, replace=False)) or "r") + "*1/2"

    solo = build_tune("|".join(" ".join(draw_event() for _ in range(6)) for _ in range(12)))
    harmonies = estimate_default_harmony(solo).harmonies
    assert_well_formed(solo, harmonies, estimate_default_voices(solo, harmonies))


def test_the_prelude_opens_as_three_held_voices(bundled_pieces):
    _, _, voices = bundled_pieces[0]
    opening = voices[voices.onset < 16 * QUARTER]
    assert len(opening.used_streams) == 3
    for bar, chord in enumerate(("G2 D3 B3", "G2 E3 C4", "G2 F#3 C4", "G2 G3 B3")):
        for beat in (1, 3):
            time = (4 * bar + beat) * QUARTER
            held = opening[(opening.onset <= time) & (time < opening.onset + opening.held)]
            assert " ".join(list_note_names(held[np.argsort(held.stream)])) == chord
            assert held.stream.min() == BASS


def test_a_low_figure_is_not_all_bass(bundled_pieces):
    _, _, voices = bundled_pieces[0]
    bar = voices[voices.onset // (4 * QUARTER) == 14]
    assert list_note_names(bar[bar.stream == BASS]) == ["F#2", "F#2"]


def test_a_stream_moves_against_the_open_string(bundled_pieces):
    _, _, voices = bundled_pieces[0]
    passage = voices[(voices.onset >= 121.25 * QUARTER) & (voices.onset < 144.5 * QUARTER)]
    string, moving = passage[::2], passage[1::2]
    assert set(list_note_names(string)) == {"A3"}
    assert len(set(string.stream)) == 1
    assert string.stream[0] not in moving.stream
    assert (moving.held[:12] == 2 * moving.duration[:12]).all()


@pytest.mark.parametrize(("text", "time"), [(TWINKLE, "4/4"), (BIRTHDAY, "3/4")])
def test_a_plain_tune_stays_one_stream(text, time):
    voices = separate_solo(build_tune(text, time=time, fifths=0))
    assert voices.used_streams == [SOPRANO]
    assert (voices.held == voices.duration).all()


def test_a_long_scale_stays_in_one_or_two_streams():
    up = [f"{letter}{octave}" for octave in "234" for letter in "CDEFGAB"] + ["C5"]
    notes = [f"{name}*1/2" for name in up + up[::-1]]
    bars = "|".join(" ".join(notes[start : start + 4]) for start in range(0, len(notes), 4))
    assert len(separate_solo(build_tune(bars, time="2/4", fifths=0)).used_streams) <= 2


def test_an_arpeggio_splits_into_streams_and_its_leading_note_resolves():
    figures = ("C3 G3 E4 G3", "C3 A3 F4 A3", "G2 B3 F4 B3", "C3 C4 E4 C4")
    text = "|".join(" ".join(f"{name}*1/2" for name in 2 * figure.split()) for figure in figures)
    voices = separate_solo(build_tune(text, time="4/4", fifths=0))
    bass, middle, top, repeated = voices.stream.reshape(-1, 4).T
    assert set(bass) == {BASS}
    assert len({*middle, *repeated}) == len(set(top)) == 1
    assert BASS < middle[0] < top[0]


def test_a_chord_takes_a_stream_for_each_note():
    voices = separate_solo(build_tune("C2+G2+E3+C4*3 | G2+D3+B3*3 | C2+G2+E3+G3+C4*3", fifths=0))
    assert voices.stream[:4].tolist() == [BASS, TENOR, ALTO, SOPRANO]
    assert voices.stream[4] < voices.stream[5] < voices.stream[6]
    assert sorted(voices.stream[7:]) == voices.stream[7:].tolist()


def test_one_note_is_one_stream():
    assert separate_solo(build_tune("G3*3")).stream.tolist() == [SOPRANO]


def test_a_move_updates_held_durations_and_continuations(bundled_pieces):
    solo, harmonies, original = bundled_pieces[0]
    moved = build_implied_voices(
        solo, harmonies, original.stream, {NoteKey(QUARTER // 4, 50, 0): BASS}
    )
    assert np.flatnonzero(moved.stream != original.stream).tolist() == [1]
    assert (original.held[0], moved.held[0]) == (2 * QUARTER, QUARTER // 4)
    assert (original.previous_rows[1], moved.previous_rows[1]) == (-1, 0)


def test_the_search_matches_brute_force():
    rng = np.random.default_rng(0)
    count = 5
    for _ in range(10):
        costs = AssignmentCosts(
            3 * rng.random((count, 4)), *rng.random((4, count, MEMORY_NOTES + 1)) / 2
        )

        def sum_costs(streams, costs=costs):
            cost, last = 0, {}
            for row, stream in enumerate(streams):
                gaps = [row - 1 - last[s] if s in last else MEMORY_NOTES for s in range(4)]
                follows = costs.follows_in_bass if stream == BASS else costs.follows
                cost += costs.unary[row, stream] + follows[row, gaps[stream]]
                cost += (
                    costs.over[row, gaps[:stream]].sum()
                    + costs.under[row, gaps[stream + 1 :]].sum()
                )
                last[stream] = row
            return cost

        assert tuple(decode_streams([costs])) == min(product(range(4), repeat=count), key=sum_costs)
