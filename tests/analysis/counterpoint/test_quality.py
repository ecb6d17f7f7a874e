"""The shipped version on Bach's solos, none of which it was trained on."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from analysis.evaluation.voice_metrics import compute_voice_metrics
from analysis.io.load import load_score, parse_document
from analysis.io.musicxml.reader import read_score
from analysis.ml.ratios import sum_metrics
from analysis.score.frames import build_frames, find_section_ends
from analysis.score.metre import build_beat_grid
from analysis.score.repeated_bars import find_first_statements
from analysis.score.repeats import compute_playback_order
from analysis.score.slices import build_slices, find_top_pitches
from analysis.score.table import QUARTER
from analysis.theory.pitch import parse_tpc
from app.datasets.corpora import fetch_published_scores
from benchmarks.quality import (
    evaluate_bass_agreement,
    evaluate_cadences,
    evaluate_chord_tones,
    load_labelled_flute,
    load_labelled_suites,
    load_partita,
)
from tests.support.data import require_test_data
from tests.support.engines import analyse_cached

TONICS = {"1007": "G", "1008": "D", "1009": "C", "1010": "Eb", "1011": "C", "1012": "D"}


def to_percentages(metrics):
    return {name: ratio.percent for name, ratio in metrics.items()}


def compute_percentages(suites, voices):
    return to_percentages(
        sum_metrics(
            compute_voice_metrics(suites[n], voices[n].notes, analyse_cached(suites[n]).cadences)
            for n in voices
        )
    )


@pytest.fixture(scope="module", params=["mutopia", "dcml"])
def edition(request, suites, voices, voice_writer):
    """The solos and their voices, in the reference edition and in the one that users download."""
    if request.param == "mutopia":
        return suites, voices
    files = fetch_published_scores("cello-suites", directory=require_test_data("dcml-bach-solo"))
    solos = {name: read_score(parse_document(data)) for name, data, _ in files}
    return solos, {name: voice_writer(solo) for name, solo in solos.items()}


def assert_targets_met(suites, voices):
    metrics = compute_percentages(suites, voices)
    maxima = {"doubling": 25, "clashes": 20, "parallels": 0.2, "beat_parallels": 1, "above": 5}
    maxima |= {"repeats": 10, "wide": 1, "syncopation": 1, "rocking": 10}
    maxima |= {"over": 3, "silent": 20, "grinds": 0.3, "twice": 8}
    minima = {"steps": 45, "cadence": 90, "sequence": 60, "silent": 5}
    assert len(voices) == 42
    assert not {name: metrics[name] for name in maxima if metrics[name] > maxima[name]}
    assert not {name: metrics[name] for name in minima if metrics[name] < minima[name]}


def test_the_targets_hold_on_the_42_movements(edition):
    assert_targets_met(*edition)


def test_the_targets_hold_for_the_duet_style(suites, duets):
    assert_targets_met(suites, duets)


@pytest.mark.parametrize("style", ["bass", "duet"])
def test_it_agrees_with_the_experts_chords_and_cadences(suites, voice_writer, style):
    labelled, notes = (
        load_labelled_suites(suites, require_test_data("dcml-bach-solo")),
        cache(lambda solo: voice_writer(solo, style=style).notes),
    )
    assert evaluate_chord_tones(labelled, notes)["chord_tones"].percent >= 81
    labelled += load_labelled_flute(require_test_data("dcml-violin-flute"))
    assert evaluate_cadences(labelled, notes)["experts_cadence"].percent >= 85


def test_a_duet_is_livelier_and_more_independent(suites, voices, duets):
    assert (
        compute_percentages(suites, duets)["doubling"]
        < compute_percentages(suites, voices)["doubling"]
    )
    assert sum(len(duets[n].notes) for n in suites) > 1.1 * sum(
        len(voices[n].notes) for n in suites
    )
    assert sum((v.costs["imitation"] < 0).sum() for v in duets.values()) > 100


def test_it_agrees_with_bachs_bass_to_the_violin_partita(voice_writer):
    partita = load_partita(require_test_data("violin-solos"), require_test_data("lute-bwv1006a"))
    metrics = to_percentages(
        evaluate_bass_agreement(partita, lambda solo: voice_writer(solo).notes)
    )
    assert metrics["bachs_bass"] >= 61
    assert metrics["added_notes"] >= 57


def test_every_movement_ends_on_its_tonic_within_the_cellos_range(edition):
    suites, voices = edition
    for name, voice in voices.items():
        notes = voice.notes
        assert notes.tpc[-1] == parse_tpc(TONICS[name[3:7]]), name
        assert notes.end[-1] == suites[name].notes.end.max(), name
        assert 36 <= notes.midi.min() <= notes.midi.max() <= 69, name


@pytest.mark.parametrize(
    ("name", "dominant"), [("BWV1003_01_Grave", "E"), ("BWV1005_01_Adagio", "G")]
)
def test_a_half_close_ends_on_the_dominant(voice_writer, name, dominant):
    voice = voice_writer(load_score(require_test_data(f"violin-solos/{name}.mxl")))
    assert voice.notes.tpc[-1] == parse_tpc(dominant)


def test_no_movement_opens_on_the_fifth_of_its_chord(edition):
    for name, voice in edition[1].items():
        solo = edition[0][name]
        downbeat, harmonies = (
            solo.bars.onset[solo.bars.offset == 0][:1],
            analyse_cached(solo).harmonies,
        )
        pitch = find_top_pitches(voice.notes, downbeat)[0]
        fifth = harmonies.pitch_classes[harmonies.at(downbeat)[0], 2]
        assert (
            not 0 < pitch <= solo.notes.midi[solo.notes.onset == downbeat].min(initial=127)
            or pitch % 12 != fifth
        ), name


def test_no_leap_is_augmented(voices):
    for name, voice in voices.items():
        notes = voice.notes
        motion = np.diff(notes.midi) * (notes.end[:-1] == notes.onset[1:])
        augmented = (np.diff(notes.tpc) * np.sign(motion) >= 6) & (np.abs(motion) > 1)
        assert not augmented.any(), name


def test_crossing_hardly_ever_makes_a_six_four(suites, voices):
    fourths = beats = 0
    for name, voice in voices.items():
        solo, times = suites[name].notes, build_beat_grid(suites[name].bars).onset
        lowest = build_slices(solo, times).lowest
        above = (find_top_pitches(voice.notes, times) - solo.midi[lowest])[lowest >= 0]
        fourths, beats = fourths + np.isin(above, (5, 17)).sum(), beats + len(times)
    assert fourths < 0.002 * beats


def test_the_rhythm_suits_the_dance(suites, voices):
    def get_durations(name):
        return voices[name].notes.duration / QUARTER

    assert (get_durations("BWV1007_01_Prelude") >= 2).mean() > 0.15
    assert (get_durations("BWV1007_07_Gigue") == 0.5).mean() > 0.4
    assert {0.5, 1, 2} <= set(get_durations("BWV1008_04_Sarabande"))


def test_a_duet_moves_more_where_the_solo_holds_than_where_it_runs(suites, duets):
    generated, original = [], []
    for name, voice in duets.items():
        frames = build_frames(suites[name].bars)
        for counts, notes in ((generated, voice.notes), (original, suites[name].notes)):
            attacks = np.bincount(frames.find_rows(np.unique(notes.onset)), minlength=len(frames))
            counts.extend(
                attacks[~frames.compound & ~find_section_ends(suites[name].bars)[frames.bar]]
            )
    generated, original = np.array(generated), np.array(original)
    assert generated[original == 0].mean() > generated[original >= 4].mean()


def test_a_repeated_bar_gets_the_same_notes(suites, voices):
    matches = []
    for name, voice in voices.items():
        solo, frames = suites[name], build_frames(suites[name].bars)
        source, _ = find_first_statements(solo.notes.drop_grace_notes(), solo.bars, frames)
        pitch = find_top_pitches(voice.notes, frames.onset)
        matches.extend((pitch == pitch[source])[source != np.arange(len(frames))])
    assert len(matches) > 300
    assert np.mean(matches) > 0.85


def test_the_joins_at_repeats_have_no_parallels_or_wide_leaps(suites, voices):
    jump_count = 0
    for name, voice in voices.items():
        solo, order = suites[name], compute_playback_order(suites[name].bars)
        for from_bar, to_bar in pairwise(order):
            times = solo.bars.end[from_bar] - 1, solo.bars.onset[to_bar]
            generated, original = (
                np.array([find_top_pitches(notes, np.array([time]))[0] for time in times])
                for notes in (voice.notes, solo.notes)
            )
            if to_bar != from_bar + 1 and min(*generated, *original) > 0:
                jump_count += 1
                perfect = set(np.abs(original - generated) % 12) in ({0}, {7})
                assert not (perfect and np.diff(generated) * np.diff(original) > 0), name
                assert abs(generated[1] - generated[0]) <= 12, name
    assert jump_count > 10


def test_the_analysed_chords_contain_the_voices_notes(suites, voices):
    is_chord_tone = []
    for name, voice in voices.items():
        harmonies = analyse_cached(suites[name]).harmonies
        pitch = find_top_pitches(voice.notes, harmonies.onset)
        is_chord_tone.extend((harmonies.pitch_classes == pitch[:, None] % 12).any(1)[pitch > 0])
    assert np.mean(is_chord_tone) > 0.85
