import numpy as np

from analysis.evaluation.implied_voice_metrics import (
    assign_baseline_streams,
    compute_small_interval_ratio,
    evaluate_bass_stream,
)
from analysis.implied_voices.table import BASS, SOPRANO
from benchmarks.implied_voices import (
    estimate_streams,
    evaluate_against_lute,
    evaluate_without_reference,
    load_dances,
)
from tests.support.data import require_test_data
from tests.support.tunes import build_tune


def test_a_note_counts_only_if_the_arrangement_determines_its_staff():
    solo = build_tune("G3 B3 D4 | C4 A3 E4").notes
    # An octave lower. The G is in both staves, the bass's in its own octave; the C is in both at
    # other octaves; the E is in neither.
    arrangement = build_tune("G3 B2 D3 | C4 r F3", "G2 B1 r | C2 A2 r").notes
    streams = np.array([BASS, BASS, SOPRANO, BASS, SOPRANO, BASS])
    assert evaluate_bass_stream(solo, streams, arrangement) == {
        "f_score": (2, 4),
        "precision": (1, 2),
        "recall": (1, 2),
    }
    assert compute_small_interval_ratio(solo, streams) == (0, 1)


def test_the_baseline_stream_assignment():
    assert assign_baseline_streams(build_tune("G3 C3 E3 | D3 E3+G3 F#3").notes).tolist() == [
        3,
        0,
        3,
        3,
        0,
        3,
        3,
    ]


def test_against_bachs_lute_version():
    dances = load_dances(require_test_data("violin-solos"), require_test_data("lute-bwv1006a"))
    baseline = evaluate_against_lute(
        dances, lambda solo: assign_baseline_streams(solo.notes.drop_grace_notes())
    )
    assert round(baseline["f_score"].percent) == 57
    assert evaluate_against_lute(dances, estimate_streams)["f_score"].percent >= 67
    assert (
        evaluate_without_reference([solo for solo, _ in dances], estimate_streams)[
            "small_moves"
        ].percent
        >= 90
    )
