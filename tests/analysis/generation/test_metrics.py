from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.evaluation import reference_metrics as references
from analysis.evaluation.voice_comparison import compute_bar_differences, compute_paired_interval
from analysis.evaluation.voice_metrics import compute_voice_metrics
from analysis.harmony.tables import Cadences
from analysis.io.load import load_score
from analysis.ml.ratios import Ratio, sum_metrics
from analysis.parameters.builtins import load_builtin
from analysis.score.table import QUARTER, Notes
from tests.analysis.counterpoint.support import parse_chord_chart
from tests.support.data import require_test_data
from tests.support.engines import run_voice_engine
from tests.support.tunes import MENUET, build_tune


def evaluate_tunes(solo, voice, **options):
    return compute_voice_metrics(build_tune(solo, **options), build_tune(voice, **options).notes)


def test_a_worked_example():
    metrics = evaluate_tunes("G3 A3 B3 | C4 G3+D4 D4", "G2 A2 A2 | r D4 E4")
    assert metrics["doubling"] == (2, 4)
    assert metrics["clashes"] == (2, 4)
    assert metrics["parallels"] == (1, 3)
    assert metrics["beat_parallels"] == (1, 3)
    assert metrics["above"] == (1, 5)
    assert (metrics["steps"], metrics["repeats"], metrics["wide"]) == ((2, 3), (1, 3), (0, 3))
    assert metrics["coverage"] == (5, 6)


@pytest.mark.parametrize(
    ("solo", "voice", "parallels"),
    [("D4 E4", "G3 A3", 1), ("D4 E4", "G3 A2", 0), ("D4 D4", "G3 G3", 0), ("D4 E4", "G3 E4", 0)],
)
def test_parallels_need_the_same_interval_and_direction(solo, voice, parallels):
    assert evaluate_tunes(solo, voice, time="2/4")["parallels"] == (parallels, 1)


def test_syncopation_and_rocking_are_counted():
    metrics = evaluate_tunes("G4*3", "G2*1/2 A2 G2 A2*1/2")
    assert metrics["syncopation"] == (2, 4)
    assert metrics["rocking"] == (2, 2)


@pytest.mark.parametrize(
    ("voice", "expected"),
    [
        ("C3 C3 D3 | G2*3", 1),
        ("C3 D3 F#2 | G2*3", 1),
        ("D3 E3 F#3 | G3*3", 0),
        ("C3 C3 D3 | B2*3", 0),
        ("C3 D3 G2 | r*3", 0),
        ("r*3 | G2*3", 0),
    ],
)
def test_a_perfect_cadence_is_taken_from_the_dominant_to_the_tonic(voice, expected):
    onset, tonic = np.array([2, 3]) * QUARTER, np.ones(2, dtype=int)
    cadences = Cadences(onset, np.array(["HC", "PAC"]), tonic, tonic == 0)
    metrics = compute_voice_metrics(
        build_tune("E4 A3 F#3 | G3*3"), build_tune(voice).notes, cadences
    )
    assert metrics["cadence"] == (expected, 1)


def test_over_counts_chords_of_three_notes_under_which_the_voice_sounds():
    solo = "G2+D3+B3 G2+D3+B3 G2+D3+B3 | G2+D3 C3+E3+G3*2"
    assert evaluate_tunes(solo, "B2 G2 r | B2*2 C2")["over"] == (1, 3)


@pytest.mark.parametrize(
    ("solo", "voice", "expected"),
    [
        ("G3 B3 D4 | A3 C4 E4", "G2*2 B2 | A2*2 C2", (1, 1)),
        ("G3 B3 D4 | A3 C4 E4", "G2*2 B2 | A2 C3*2", (0, 1)),
        ("G3 B3 D4 | A3 C4 E4", "G2*2 B2 | A2*2 E3", (0, 1)),
        ("G3 B3 D4 | G3 B3 D4", "G2*3 | G2*3", (0, 0)),
        ("G3 B3 D4 | A3 C4 G4", "G2*3 | A2*3", (0, 0)),
        ("G3 B3*2 | A3 C4*2", "G2*3 | A2*3", (0, 0)),
    ],
)
def test_a_sequence_is_answered_by_the_same_rhythm_and_intervals(solo, voice, expected):
    assert evaluate_tunes(solo, voice)["sequence"] == expected


def test_a_grind_is_a_low_second_held_for_an_eighth():
    metrics = evaluate_tunes("G2*2 G2*1/4 D3*3/4 | D3 G2 r", "F#2 G2 A2 | C3 F3 F2")
    assert metrics["grinds"] == (1, 5)


def test_twice_counts_octaves_but_not_across_a_rest_or_in_the_solos_silence():
    metrics = evaluate_tunes("B3*3 | B3*2 r", "G2 G3 r | G2 G2 G2")
    assert (metrics["twice"], metrics["silent"]) == ((2, 4), (1, 6))


def test_compound_time_counts_dotted_beats_from_the_end_of_an_upbeat():
    metrics = evaluate_tunes("G3*1/2 | G3*3/2 A3*3/2", "r*1/2 | G2*3/2 r*3/2", time="6/8")
    assert metrics["coverage"] == (1, 2)


def test_a_silent_voice_has_no_percentages():
    metrics = compute_voice_metrics(build_tune(MENUET), Notes.from_arrays([], [], [], []))
    assert metrics["coverage"].percent == 0
    assert metrics["steps"].percent is None


@given(st.lists(st.integers(36, 60), min_size=24, max_size=24), st.integers(-6, 6))
def test_metrics_do_not_depend_on_the_key(pitches, shift):
    solo = build_tune(MENUET)
    voice = Notes.from_arrays(np.arange(24) * QUARTER, [QUARTER] * 24, pitches, [0] * 24)
    transposed = replace(solo, notes=replace(solo.notes, midi=solo.notes.midi + shift))
    ignored = {"grinds": None}
    metrics = compute_voice_metrics(transposed, replace(voice, midi=voice.midi + shift))
    assert metrics | ignored == compute_voice_metrics(solo, voice) | ignored


def test_pooling_adds_counts_and_does_not_average_percentages():
    assert sum_metrics([{"a": Ratio(1, 1)}, {"a": Ratio(0, 3)}])["a"].percent == 25


def test_chord_tones_count_the_sounding_beats():
    solo, voice = build_tune("G3*3 | G3*3"), build_tune("G2 A2 r | B2 F#2 G2").notes
    chords = parse_chord_chart("G*4 D*2").harmonies
    assert references.compute_chord_tone_ratio(solo, voice, chords) == {"chord_tones": (3, 5)}


def test_an_arrangement_is_transposed_to_the_solos_key():
    solo = build_tune("G3 B3 D4 | C4 A3 F#3")
    arrangement = build_tune("A4 C#5 E5 | D5 B4 G#4", "A2*2 C#3 | D3 E3 r")
    bass = references.extract_arranged_bass(solo, arrangement)
    metrics = references.evaluate_against_bass(solo, build_tune("G2 G2 B2 | C3 r D3").notes, bass)
    assert metrics == {"bachs_bass": (3, 4), "added_notes": (1, 2)}
    with pytest.raises(references.MisalignedError):
        references.extract_arranged_bass(build_tune("G3 G#3 A3 | G3 G#3 A3"), arrangement)


def test_the_lowest_note_baseline_has_its_known_scores():
    solos = [load_score(path) for path in sorted(require_test_data("cello-suites").iterdir())]
    metrics = sum_metrics(
        compute_voice_metrics(solo, run_voice_engine(solo, load_builtin("lowest-note")).notes)
        for solo in solos
    )
    assert [round(metrics[name].percent) for name in ("doubling", "clashes", "steps")] == [
        46,
        27,
        26,
    ]


def test_the_paired_interval_has_its_nominal_coverage():
    rng = np.random.default_rng(1)
    covered = 0
    for _ in range(200):
        first = rng.normal(50, 20, 42)
        interval = compute_paired_interval(first, first + rng.normal(3, 2, 42))
        covered += interval.low < 3 < interval.high
        assert interval.high - interval.low < 2.5
    assert 178 <= covered <= 198
    assert compute_paired_interval(np.array([1.0]), np.array([3.0])) == (2, None, None)


def test_bar_differences_compare_sounding_pitches_and_not_attacks():
    first, second = build_tune("G2*3 | G2 A2 r"), build_tune("G2 G2 G2 | G2 B2 B2")
    differing, distance = compute_bar_differences(first.bars, first.notes, second.notes) / QUARTER
    assert differing.tolist() == [0, 2]
    assert distance.tolist() == [0, 2 + 12]
