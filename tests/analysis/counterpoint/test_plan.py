"""Cadences, pedals, rests, fermatas and sequences, on short solos with a known analysis."""

import numpy as np
import pytest

from analysis.evaluation.voice_metrics import compute_voice_metrics
from analysis.score.table import QUARTER
from tests.analysis.counterpoint.support import (
    format_beat_notes,
    list_note_rows,
    parse_chord_chart,
    with_fermata,
)
from tests.support.tunes import MENUET, build_tune

STYLES = pytest.mark.parametrize("style", ["bass", "duet"])
TWO_PHRASES = build_tune(
    "D4 | G4 B4 G4 E4 | C4 E4 D4 F#4 | G4 D4 G3 B3 | C4 E4 A3 C4 | B3 D4 A3 F#3 | G3*3", time="4/4"
)
TWO_PHRASES_CHORDS = "D | G*3 Em | C*2 D*2 | G*4:PAC | C*2 Am*2 | G*2 D*2 | G*3:PAC"


@STYLES
@pytest.mark.parametrize("seed", [None, 1, 2])
def test_a_cadence_within_a_section_goes_from_dominant_to_a_held_tonic(voice_writer, style, seed):
    analysis = parse_chord_chart(TWO_PHRASES_CHORDS)
    notes = voice_writer(TWO_PHRASES, analysis=analysis, style=style, seed=seed).notes
    assert compute_voice_metrics(TWO_PHRASES, notes, analysis.cadences)["cadence"] == (2, 2)
    assert format_beat_notes(notes, [9, 10, 11]) == "G G G"


@STYLES
def test_it_rests_under_an_upbeat_and_after_a_cadence_but_not_in_mid_phrase(voice_writer, style):
    notes = voice_writer(
        TWO_PHRASES, analysis=parse_chord_chart(TWO_PHRASES_CHORDS), style=style
    ).notes
    silent = np.array(format_beat_notes(notes, range(24)).split()) == "r"
    assert np.flatnonzero(silent).tolist() == [0, 12]


def test_it_rests_under_the_dances_upbeat_after_a_long_note(voice_writer):
    solo = build_tune("B3 C4 | D4 B3 G3 B3 | A3*2 B3 C4 | D4 B3 A3 F#3 | G3*2", time="4/4")
    notes = voice_writer(solo, analysis=parse_chord_chart("G*6 D*2 G*4 D*2 G*2:PAC")).notes
    silent = np.array(format_beat_notes(notes, range(16)).split()) == "r"
    assert np.flatnonzero(silent).tolist() == [0, 1, 8, 9]


def test_a_half_close_ends_on_the_dominant(voice_writer):
    solo = build_tune("G3 B3 D4 | C4 E4 C#4 | D4*3")
    assert voice_writer(solo, analysis=parse_chord_chart("G*3 C*2 A7 D*3:HC")).notes.tpc[-1] == 2


@STYLES
def test_it_holds_a_pedal_that_the_analysis_names(voice_writer, style):
    solo = build_tune("B3 D4 G4 | C4 E4 G4 | C4 F#4 A4 | B3 D4 G4 | A3 D4 F#4 | G4*3")
    analysis = parse_chord_chart("G//G*3 C//G*3 F#dim//G*3 G//G*3 D*3 G*3:PAC")
    notes = voice_writer(solo, analysis=analysis, style=style).notes
    assert set(format_beat_notes(notes, range(12)).split()) == {"G"}
    assert (notes.onset < 12 * QUARTER).sum() <= 4


@pytest.mark.parametrize(
    ("drone", "tune_notes"), [("D3", "F#3 G3 A3 B3 C4 A3"), ("A3", "D3 F#3 E3 G3 F#3 D3")]
)
def test_it_holds_the_bass_of_a_drone_string(voice_writer, drone, tune_notes):
    bar = " ".join(f"{note}*1/4 {drone}*1/4" for note in tune_notes.split())
    solo = build_tune(f"G3 B3 C#3 | {bar} | {bar} | {bar} | G2+G3*3")
    analysis = parse_chord_chart("G*2 A7 | D A7 D | D A7 D | D A7 D | G*3:PAC")
    assert set(
        format_beat_notes(voice_writer(solo, analysis=analysis).notes, range(4, 12)).split()
    ) == {"D"}


@STYLES
def test_it_sustains_under_a_fermata(voice_writer, style):
    solo = with_fermata(build_tune("G3 B3 D4 | A3*1/2 D4*2 C4*1/2 | B3 A3 F#3 | G3*3"), 4)
    notes = voice_writer(
        solo, analysis=parse_chord_chart("G*3 D7*3 G D*2 G*3:PAC"), style=style
    ).notes
    assert ((notes.onset <= 3 * QUARTER) & (notes.end >= 5.5 * QUARTER)).any()


@STYLES
def test_it_answers_a_sequence_with_a_sequence(voice_writer, style):
    figures = [
        "E4 G4 F#4 E4 A4 C4",
        "D4 F#4 E4 D4 G4 B3",
        "C4 E4 D4 C4 F#4 A3",
        "B3 D4 C4 B3 E4 G3",
    ]
    bars = " | ".join(" ".join(f"{note}*1/2" for note in bar.split()) for bar in figures)
    solo = build_tune(f"G3 B3 D4 | {bars} | A3 D4 F#3 | G3*3")
    analysis = parse_chord_chart("G*3 C*2 F#dim Bm*2 Em Am*2 D G*2 C D*3 G*3:PAC")
    assert compute_voice_metrics(solo, voice_writer(solo, analysis=analysis, style=style).notes)[
        "sequence"
    ] == (3, 3)


@STYLES
def test_it_never_crosses_above_a_chord_or_the_solos_bass(voice_writer, style):
    solo = build_tune(
        "G2+D3+B3 A3 G3 | C#2 A3 G4 | C2 A3 F#4 | B2+G3+D4 C4 B3 | D2+A2+F#3*3 | G2+G3*3"
    )
    analysis = parse_chord_chart("G*3 A7/C#*3 D7/C*3 G/B*3 D*3 G*3:PAC")
    notes = voice_writer(solo, analysis=analysis, style=style).notes
    assert compute_voice_metrics(solo, notes)["over"].hits == 0
    assert set(format_beat_notes(notes, [3, 6]).split()) <= {"C#", "C", "r"}


@pytest.mark.parametrize(
    ("chords", "bass"),
    [
        ("G*3 D7/A*3 G/B*3 D*3 G*3 C*3 D*3 G*3", "G A B D G C D G"),
        ("Em/G*3 F#dim*3 Em*3 F#dim/A*3 Bm*3 Am/C*3 B7*3 Em*3", "G F# E A B C B E"),
    ],
)
def test_it_follows_an_analysts_chords_and_inversions(voice_writer, chords, bass):
    analysis = parse_chord_chart(chords, confidence=1)
    notes = voice_writer(build_tune(MENUET), analysis=analysis).notes
    assert format_beat_notes(notes, range(0, 24, 3)) == bass
    chord = analysis.harmonies.pitch_classes[analysis.harmonies.at(notes.onset)]
    assert (chord == notes.midi[:, None] % 12).any(axis=1)[notes.onset % QUARTER == 0].all()


def test_it_follows_an_analyst_who_labelled_only_some_bars(voice_writer):
    analysis = parse_chord_chart("G*3 D7*3 G*3 D*3 Bm*3 Am*3 D*3 G*3")
    analysis.harmonies.confidence[4:6] = 1
    assert (
        format_beat_notes(voice_writer(build_tune(MENUET), analysis=analysis).notes, [12, 15])
        == "B A"
    )


def test_a_plain_tune_gets_no_six_fours(voice_writer):
    solo = build_tune(
        "A4 F#4 F#4*2 | G4 E4 E4*2 | D4 E4 F#4 G4 | A4 A4 A4*2 | A4 F#4 F#4 F#4 | G4 E4 E4 E4"
        "| D4 F#4 A4 A4 | F#4 F#4 F#4*2 | E4 E4 E4 E4 | E4 F#4 G4*2 | F#4 F#4 F#4 F#4"
        "| F#4 G4 A4*2 | A4 F#4 F#4 F#4 | G4 E4 E4 E4 | D4 F#4 A4 A4 | D4*4",
        time="4/4",
        fifths=2,
    )
    assert (
        "A"
        not in format_beat_notes(
            voice_writer(solo).notes, [0, 2, 16, 18, 28, 30, 40, 42, 48]
        ).split()
    )


def test_a_duet_imitates_under_the_solos_long_notes_and_sustains_under_its_runs(voice_writer):
    run = "{0}*1/4 {1}*1/4 {2}*1/4 {3}*1/4"
    solo = build_tune(
        f"{run.format('G3', 'A3', 'B3', 'C4')} D4*2 | {run.format('E4', 'F#4', 'G4', 'A4')} G4*2"
        f"| {run.format('A3', 'B3', 'C4', 'D4')} F#4*2 | G4*3"
    )
    analysis = parse_chord_chart("G*3 C*3 D7*3 G*3:PAC")
    duet, bass = (voice_writer(solo, analysis=analysis, style=style) for style in ("duet", "bass"))
    beat = duet.notes.onset[duet.costs["imitation"] < 0] // QUARTER
    assert len(beat) >= 6
    assert (beat % 3 > 0).all()
    assert not ((duet.notes.onset % QUARTER > 0) & (duet.notes.onset // QUARTER % 3 == 0)).any()
    assert list_note_rows(duet.notes) != list_note_rows(bass.notes)
