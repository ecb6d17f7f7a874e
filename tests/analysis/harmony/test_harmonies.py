import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from music21 import corpus

from analysis.harmony.names import find_home_key
from analysis.harmony.tables import NO_PEDAL, compare_keys_and_roots
from analysis.io.bundled import list_demo_files
from analysis.io.chorales import list_chorale_files
from analysis.io.load import load_score
from analysis.score.metre import build_beat_grid
from analysis.score.movements import MOVEMENT_MARK
from analysis.score.table import QUARTER
from analysis.theory.pitch import format_tpc
from benchmarks.harmony import load_violin_and_flute
from tests.support.data import require_test_data
from tests.support.engines import estimate_default_harmony
from tests.support.tunes import MENUET, build_tune


@cache
def load_analysed_score(name):
    """Return the score and analysis of a chorale, bundled piece or reference movement."""
    paths = [path for path in (*list_chorale_files(), *list_demo_files()) if path.stem == name]
    score = load_score(
        paths[0] if paths else next(require_test_data("cello-suites").glob(f"{name}*"))
    )
    return score, estimate_default_harmony(score)


def format_numerals(harmonies):
    return " ".join(
        harmonies.get_chord(row).format_roman_numeral(harmonies.get_key(row))
        for row in range(len(harmonies))
    )


def collect_key_names(harmonies):
    return {harmonies.get_key(row).name for row in range(len(harmonies))}


def select_harmonies(name, *numbers):
    score, analysis = load_analysed_score(name)
    bars, harmonies = (
        score.bars[np.isin(score.bars.number, [*map(str, numbers)])],
        analysis.harmonies,
    )
    return harmonies[(harmonies.end > bars.onset[0]) & (harmonies.onset < bars.end[-1])]


def test_a_cadence_with_a_suspension_and_a_passing_seventh():
    parts = "C5 C5 B4*2 | A4*4", "E4 A4*2 G#4 | E4*4", "A3 F4 E4*3/2 D4*1/2 | C#4*4"
    analysis = estimate_default_harmony(
        build_tune(*parts, "A2 D3 E3*2 | A2*4", time="4/4", fifths=0)
    )
    assert collect_key_names(analysis.harmonies) == {"A minor"}
    assert format_numerals(analysis.harmonies) == "i iv7 V V7 I"
    assert analysis.cadences.kind.tolist() == ["PAC"]


def test_a_passing_bass_keeps_its_chord():
    parts = "B4*2 B4 | A4*3 | G4*3", "G3*1/2 A3*1/2 B3 G3 | D3+F#3*3 | G2+B3*3", "D4*3|D4*3|D4*3"
    assert format_numerals(estimate_default_harmony(build_tune(*parts)).harmonies) == "I I6 I V I"


def test_an_alberti_bass_keeps_its_inversion():
    def build_alberti(*figures):
        return " ".join(f"{note}*1/2" for figure in figures for note in figure.split())

    tonic = "C4 G4 E4 G4"
    bass = [(tonic, tonic), ("D4 G4 F4 G4", tonic), ("C4 A4 F4 A4", tonic), ("B3 G4 D4 G4", tonic)]
    melody = "C5*2 E5 G5 | B4*2 C5*2 | A5*2 G5 C6 | G5 F5 E5*2"
    score = build_tune(melody, "|".join(build_alberti(*bar) for bar in bass), time="4/4", fifths=0)
    harmonies = estimate_default_harmony(score).harmonies
    assert format_numerals(harmonies[harmonies.onset < score.bars.onset[2]]) == "I V43 I"
    assert format_numerals(harmonies[harmonies.onset >= score.bars.onset[3]]) == "V65 I"


def test_a_change_of_mode_needs_no_key_signature():
    minor = MENUET.replace("B3", "Bb3").replace("E4", "Eb4")
    score = build_tune(f"{MENUET} | {minor}")
    harmonies = estimate_default_harmony(score).harmonies
    key_names = [
        harmonies.get_key(row).name for row in harmonies.at(score.bars.onset[[0, 6, 10, 15]])
    ]
    assert key_names == ["G major", "G major", "G minor", "G minor"]


def test_a_key_is_spelled_as_its_notes_are():
    sharp, flat = "F#3 A#3 C#4 | B3 G#3 E#3 | F#3*3", "Gb3 Bb3 Db4 | Cb4 Ab3 F3 | Gb3*3"
    assert collect_key_names(estimate_default_harmony(build_tune(sharp, fifths=0)).harmonies) == {
        "F# major"
    }
    assert collect_key_names(estimate_default_harmony(build_tune(flat, fifths=0)).harmonies) == {
        "Gb major"
    }


@pytest.mark.parametrize("name", ["bwv227.7", "bwv66.6", "bwv276"])
def test_a_hymn_ends_on_its_tonic(name):
    assert format_numerals(load_analysed_score(name)[1].harmonies).split()[-1] == "I"


@pytest.mark.parametrize(("name", "bar"), [("125.6", 4), ("126.6", 22), ("284", 12), ("90.5", 10)])
def test_a_close_is_not_read_as_a_change_of_key(name, bar):
    score, analysis = load_analysed_score(f"bwv{name}")
    cadences, harmonies = analysis.cadences, analysis.harmonies
    (cadence,) = np.flatnonzero(score.bars.number[score.bars.find_rows(cadences.onset)] == str(bar))
    assert cadences.kind[cadence] in ("PAC", "DC")
    arrival = harmonies.at(cadences.onset[cadence])
    assert harmonies.get_key(arrival - 1) == harmonies.get_key(arrival)


@pytest.mark.parametrize("bar", [3, 18])
def test_a_leading_note_chord_stands_over_a_tonic_pedal(bar):
    harmonies = select_harmonies("BWV1007_01_Prelude", bar)
    assert (format_numerals(harmonies), format_tpc(int(harmonies.pedal[0]))) == ("viio", "G")


@pytest.mark.parametrize(("bar", "chord"), [(6, "A7"), (15, "D7")])
def test_a_broken_chord_has_its_seventh(bar, chord):
    harmonies = select_harmonies("BWV1007_01_Prelude", bar)
    assert (harmonies.get_chord(0).name, harmonies.pedal[0]) == (chord, NO_PEDAL)


@pytest.mark.parametrize(("name", "bar"), [("BWV1010_07", 25), ("BWV1009_01", 79)])
def test_a_chord_is_spelled_as_its_notes_are(name, bar):
    score, _ = load_analysed_score(name)
    written = score.notes.tpc[
        score.bars.number[score.bars.find_rows(score.notes.onset)] == str(bar)
    ]
    tones = select_harmonies(name, bar).tones
    assert np.abs(tones[..., None] - written).min(axis=2).max() <= 4
    assert not np.isin(np.abs(tones[..., None] - written), 12).any()


@pytest.mark.parametrize(
    ("name", "bars", "key"),
    [("BWV1010_02", (12, 16), "Bb major"), ("BWV1009_07", (57, 71), "A minor")],
)
def test_a_dance_reaches_the_key_of_its_cadence(name, bars, key):
    assert key in collect_key_names(select_harmonies(name, *bars))


@pytest.mark.parametrize("fifths", [-3, 6, 11])
@pytest.mark.parametrize("name", ["bwv40.8", "BWV1007_04_Sarabande"])
def test_a_transposed_piece_has_the_transposed_analysis(name, fifths):
    score, before = load_analysed_score(name)
    notes = replace(
        score.notes, midi=score.notes.midi + 7 * fifths % 12, tpc=score.notes.tpc + fifths
    )
    bars = replace(score.bars, fifths=score.bars.fifths + fifths)
    after = estimate_default_harmony(replace(score, notes=notes, bars=bars))
    old, new = (a.harmonies[a.harmonies.at(notes.onset)] for a in (before, after))
    # Equally good paths may differ in where a pivot chord changes key.
    assert np.mean(new.tonic == old.tonic + fifths) > 0.95
    assert np.mean(new.root == old.root + fifths) > 0.98


def test_each_movement_of_a_file_is_analysed_alone():
    minor = MENUET.replace("B3", "Bb3").replace("E4", "Eb4")
    first, second, work = map(build_tune, (MENUET, minor, f"{MENUET} | {minor}"))
    marks = np.where(work.bars.onset == first.length, MOVEMENT_MARK, "")
    harmonies = estimate_default_harmony(
        replace(work, bars=replace(work.bars, marks=marks))
    ).harmonies
    expected = [format_numerals(estimate_default_harmony(s).harmonies) for s in (first, second)]
    assert format_numerals(harmonies) == " ".join(expected)
    assert harmonies.end.tolist() == [*harmonies.onset[1:], work.length]


PITCH = st.sampled_from(["C3", "D3", "Eb3", "F#3", "G3", "A3", "Bb3", "B3", "C4+E4", "r"])
BAR = st.sampled_from(["{0}*3", "{0} {1} {2}", "{0}*1/3 {1}*2/3 {2}*2", "{0}*5/2 {1}*1/4 {2}*1/4"])
BARS = st.lists(st.builds(str.format, BAR, PITCH, PITCH, PITCH), min_size=1, max_size=5)


@settings(max_examples=60)
@given(
    BARS, st.sampled_from([[], ["G2 D2 G2"], ["G2*3", "r D3*2"]]), st.sampled_from(["3/4", "6/8"])
)
def test_any_notes_give_ordered_tables_that_reach_the_end(bars, below, time):
    assume(re.search("[A-G]", "".join(bars + below)))
    score = build_tune("|".join(bars), *("|".join([bar] * len(bars)) for bar in below), time=time)
    analysis = estimate_default_harmony(score)
    for table in (analysis.harmonies, analysis.phrases):
        assert (table.duration > 0).all()
        assert (table.onset + table.duration).tolist() == [*table.onset[1:], score.length]
    assert analysis.phrases.onset[0] == 0
    assert ((analysis.harmonies.confidence >= 0) & (analysis.harmonies.confidence <= 1)).all()
    assert (np.diff(analysis.cadences.onset) > 0).all()
    assert np.isin(analysis.cadences.onset, score.notes.onset).all()


@pytest.mark.parametrize(
    ("kind", "soprano", "alto", "bass"),
    [
        ("PAC", "C5 D5 B4 | C5*3", "G4 F4 D4 | E4*3", "E3 F3 G3 | C3*3"),
        ("IAC", "G5 F5 F5 | E5*3", "C5 A4 B4 | C5*3", "E3 F3 G3 | C3*3"),
        ("HC", "G5 F5 E5 | D5*3", "C5 A4 C5 | B4*3", "E3 F3 C3 | G3*3"),
        ("DC", "E5 D5 D5 | C5*3", "G4 A4 B4 | E4*3", "C3 F3 G3 | A3*3"),
        ("PC", "C5 C5 C5 | C5*3", "G4 A4 A4 | E4*3", "E3 F3 F3 | C3*3"),
    ],
)
def test_each_kind_of_cadence(kind, soprano, alto, bass):
    opening, ending = "E5 D5 C5 | C5 B4 C5", "G4 F4 E4 | A4 G4 G4"
    score = build_tune(
        f"{opening} | {soprano} | {opening} | C5*3",
        f"{ending} | {alto} | {ending} | E4*3",
        f"C3 B2 C3 | F3 G3 E3 | {bass} | C3 B2 C3 | F3 G3 G2 | C3*3",
        fifths=0,
    )
    score.notes.fermata[score.notes.onset == 9 * QUARTER] = True
    analysis = estimate_default_harmony(score)
    assert analysis.cadences.kind[analysis.cadences.onset == 9 * QUARTER].tolist() == [kind]
    assert 12 * QUARTER in analysis.phrases.onset


def test_a_menuet_is_segmented_into_phrases():
    score, analysis = load_analysed_score("BWV1007_05_Menuets")
    bars = score.bars.find_rows(analysis.cadences.onset) + 1
    kinds = dict(zip(bars.tolist(), analysis.cadences.kind.tolist(), strict=True))
    assert (kinds[8], kinds[16], kinds[24], kinds[40]) == ("HC", "PAC", "PAC", "PAC")
    assert {1, 9, 17, 25} <= set(score.bars.find_rows(analysis.phrases.onset) + 1)


def test_a_gigue_is_at_home_in_the_key_of_its_last_chord():
    assert find_home_key(load_analysed_score("BWV1009_07")[1].harmonies).name == "C major"


def test_a_sarabande_reaches_the_dominant_at_its_double_bar():
    assert collect_key_names(select_harmonies("BWV1007_04_Sarabande", 7, 8)) == {"D major"}


def test_a_sarabande_without_chords_reaches_the_relative_major():
    assert "Eb major" in collect_key_names(select_harmonies("BWV1011_04", 7, 8))


def test_a_perfect_cadence_is_on_the_tonic_in_root_position():
    solos = map(load_score, sorted(require_test_data("cello-suites").glob("*.musicxml")))
    sonata = load_score(Path(corpus.getWork("mozart/k545")))
    count = 0
    for score in (*solos, sonata):
        analysis = estimate_default_harmony(score)
        onsets = analysis.cadences.onset[analysis.cadences.kind == "PAC"]
        arrivals = analysis.harmonies[analysis.harmonies.at(onsets)]
        assert (arrivals.root == arrivals.tonic).all()
        assert (arrivals.bass == arrivals.root).all()
        count += len(onsets)
    assert count > 80
    assert not (analysis.cadences.onset < sonata.bars.onset[2]).any()


def test_a_solos_dominant_without_its_root_is_a_leading_note_chord():
    solo = build_tune("G2 B2 D3 | C3 E3 G3 | F#3 A3 C4 | B3 G3 G2 | C3 A3 E3 | D3 F#3 A3 | G3*3")
    harmonies = estimate_default_harmony(solo).harmonies
    assert harmonies.get_chord(harmonies.at(solo.bars.onset[2:3])[0]).name == "F#dim"


def test_confidence_is_near_the_rate_of_agreement_with_experts():
    require_test_data("dcml-violin-flute")
    confidence, agrees = [], []
    for *_, score, reference in load_violin_and_flute():
        harmonies, times = (
            estimate_default_harmony(score).harmonies,
            build_beat_grid(score.bars).onset,
        )
        confidence.extend(harmonies.confidence[harmonies.at(times)])
        agrees.extend(compare_keys_and_roots(harmonies, reference.harmonies, times)[1])
    for part in np.array_split(np.argsort(confidence), 3):
        assert np.mean(np.take(agrees, part)) == pytest.approx(
            np.mean(np.take(confidence, part)), abs=0.1
        )
