"""Musical quality on the bundled pieces, which needs no reference data."""

import msgspec
import numpy as np
import pytest

from analysis.evaluation.voice_metrics import compute_voice_metrics
from analysis.generation.constraints import Edit
from analysis.io.bundled import list_demo_files
from analysis.io.load import load_score
from analysis.ml.ratios import sum_metrics
from analysis.score.metre import build_beat_grid
from analysis.score.slices import find_top_pitches
from analysis.score.table import QUARTER
from benchmarks.quality import compute_pitch_class_agreement
from tests.analysis.counterpoint.support import format_beat_notes, list_note_rows
from tests.support.engines import analyse_cached

# The expected bass on each downbeat; "." where several notes are acceptable.
PRELUDE_BASS = (
    "G G G G . C# . E . . . . D# . F# G G G G C# C C . . . . . . . . . D D D D D D D D D D G"
)
SARABANDE_BASS = "G . B D . . . . D G . E . G# . ."
MENUETS_BASS = (
    "G G . G A . . D D . B A D# G . E . C . D . . . G"
    " G Eb G . G . . D . . . G . . . Bb . . . . . . . G"
)
# The weights that `fit boltzmann` estimates from the chorales.
FITTED_WEIGHTS = {"lambda1": 0.44, "lambda2": 0.705}


@pytest.fixture(scope="module")
def solos():
    return [load_score(path) for path in list_demo_files()]


def override_settings(parameters, **settings):
    return msgspec.structs.replace(parameters, settings=parameters.settings | settings)


def compute_percentages(solos, voices):
    metrics = (
        compute_voice_metrics(s, v.notes, analyse_cached(s).cadences)
        for s, v in zip(solos, voices, strict=True)
    )
    return {name: ratio.percent for name, ratio in sum_metrics(metrics).items()}


def compute_downbeat_accuracy(solos, voices):
    matches = []
    for solo, voice, bass in zip(
        solos, voices, (PRELUDE_BASS, SARABANDE_BASS, MENUETS_BASS), strict=True
    ):
        actual = format_beat_notes(voice.notes, solo.bars.onset[solo.bars.offset == 0] // QUARTER)
        matches += [a == b for a, b in zip(actual.split(), bass.split(), strict=True) if b != "."]
    return np.mean(matches)


@pytest.mark.parametrize("style", ["bass", "duet"])
def test_the_voice_is_a_true_bass_in_good_counterpoint(solos, voice_writer, style):
    voices = [voice_writer(solo, style=style) for solo in solos]
    metrics = compute_percentages(solos, voices)
    maxima = {"clashes": 20, "parallels": 0, "above": 5, "wide": 0, "over": 0, "grinds": 0.5}
    maxima |= {"twice": 14, "silent": 20, "doubling": 30}
    assert not {name: metrics[name] for name in maxima if metrics[name] > maxima[name]}
    assert metrics["cadence"] >= 90
    assert metrics["silent"] >= 3
    assert metrics["steps"] >= 35
    assert compute_downbeat_accuracy(solos, voices) >= (0.85 if style == "bass" else 0.78)


def test_downbeat_accuracy_drops_without_the_bass_model(solos, voice_writer, parameters):
    ablated = override_settings(parameters, bass=0, approach=0)
    assert (
        compute_downbeat_accuracy(solos, [voice_writer(solo, using=ablated) for solo in solos])
        < 0.8
    )


@pytest.mark.parametrize(
    ("instrument", "shift"), [("double-bass", 0), ("bassoon", 0), ("cello", 5)]
)
def test_the_harmony_stays_on_another_instrument_or_in_another_key(
    solos, voice_writer, instrument, shift
):
    overlap = compute_pitch_class_agreement(
        solos,
        lambda s: voice_writer(s).notes,
        lambda s: voice_writer(s, instrument=instrument).notes,
        shift,
    )
    assert overlap.percent >= 90


@pytest.mark.parametrize("weight", FITTED_WEIGHTS)
def test_a_refitted_weight_changes_the_notes_but_hardly_the_harmony(
    solos, voice_writer, parameters, weight
):
    fitted = override_settings(parameters, **{weight: FITTED_WEIGHTS[weight]})
    before, after = (
        lambda solo, p=p: voice_writer(solo, using=p).notes for p in (parameters, fitted)
    )
    assert any(list_note_rows(before(solo)) != list_note_rows(after(solo)) for solo in solos)
    assert compute_pitch_class_agreement(solos, before, after).percent >= 97


def test_another_phrase_model_sets_the_temperature_of_a_seed(solos, voice_writer, parameters):
    single_state = {"start": [1], "transitions": [[1]], "emissions": [[1] + [0] * 35]}
    phrases = msgspec.structs.replace(parameters.get_component("phrases"), data=single_state)
    modified = msgspec.structs.replace(
        parameters, components=parameters.components | {"phrases": phrases}
    )
    voice = voice_writer(solos[2], using=modified, seed=1)
    assert set(voice.details["temperature"]) == {0.15}
    assert list_note_rows(voice.notes) != list_note_rows(voice_writer(solos[2], seed=1).notes)


def test_seeds_give_distinct_reproducible_voices_of_good_quality(solos, voice_writer):
    solo, beats = solos[2], build_beat_grid(solos[2].bars).onset
    best = find_top_pitches(voice_writer(solo).notes, beats)
    voices = [voice_writer(solo, seed=seed).notes for seed in range(4)]
    assert len({str(list_note_rows(voice)) for voice in voices}) == 4
    assert list_note_rows(voice_writer(solo, seed=2).notes) == list_note_rows(voices[2])
    for voice in voices:
        assert 0.1 < (find_top_pitches(voice, beats) != best).mean() < 0.5
        metrics = compute_voice_metrics(solo, voice)
        assert metrics["parallels"].hits == 0
        assert metrics["clashes"].percent < 20
        assert voice.tpc[-1] == 1


def test_a_rewrite_of_any_bar_but_the_last_changes_only_that_bar(solos, voice_writer):
    solo = solos[1]
    parent = voice_writer(solo).notes
    for start, end in zip(solo.bars.onset[:7].tolist(), solo.bars.end[:7].tolist(), strict=True):
        edit = Edit(parent, start, end, must_differ=True)
        notes = voice_writer(solo, edit=edit).notes
        assert list_note_rows(notes) != list_note_rows(parent)
        assert list_note_rows(notes[(notes.onset < start) | (notes.end > end)]) == list_note_rows(
            edit.kept_notes
        )
        assert compute_voice_metrics(solo, notes)["parallels"].hits == 0


@pytest.mark.parametrize("instrument", ["violin", "viola"])
def test_a_higher_instrument_plays_a_descant(solos, voice_writer, instrument):
    metrics = compute_percentages(solos[2:], [voice_writer(solos[2], instrument=instrument)])
    assert metrics["above"] > 85
    assert metrics["doubling"] < 20
    assert metrics["clashes"] < 20
    assert metrics["parallels"] == 0


@pytest.mark.parametrize("style", ["bass", "duet"])
def test_easy_keeps_to_the_first_position_and_mostly_off_the_c_string(solos, voice_writer, style):
    easy, normal = (
        [voice_writer(solo, style=style, difficulty=level).notes for solo in solos]
        for level in ("easy", "normal")
    )
    pitches, baseline = (
        np.concatenate([notes.midi for notes in voices]) for voices in (easy, normal)
    )
    assert not np.isin(pitches, (37, 42, 44, 49, 51, 56, 58)).any()
    assert pitches.max() <= 62
    assert np.isin(pitches, range(37, 43)).mean() < 0.6 * np.isin(baseline, range(37, 43)).mean()
    assert min(notes.duration.min() for notes in easy) >= QUARTER // 2
    assert len(pitches) < len(baseline)


def test_a_beginner_plays_long_notes_mostly_on_open_strings(solos, voice_writer):
    voices = [voice_writer(solo, difficulty="beginner") for solo in solos]
    pitches, lengths = (
        np.concatenate([getattr(v.notes, c) for v in voices]) for c in ("midi", "duration")
    )
    assert np.isin(pitches, (36, 43, 50, 57)).mean() > 0.6
    assert lengths.min() >= QUARTER
    assert (lengths >= 2 * QUARTER).mean() > 0.7
    assert not any(voice.marks for voice in voices)
    assert compute_percentages(solos, voices)["clashes"] < 25
