from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.figured_bass.continuo import (
    add_continuo,
    build_continuo_chords,
    compute_voice_figures,
)
from analysis.figured_bass.musicxml import read_figures
from analysis.harmony.tables import NO_PEDAL, Harmonies
from analysis.io.bundled import list_demo_files
from analysis.io.load import convert_to_documents, parse_document
from analysis.io.musicxml.reader import read_score
from analysis.parameters.builtins import load_builtin
from analysis.score.instruments import INSTRUMENTS
from analysis.score.slices import build_slices
from analysis.score.table import QUARTER
from analysis.theory.chords import DIMINISHED, DOMINANT_7, MAJOR, MINOR, Chord
from tests.analysis.figured_bass.scores import build_parts_file, format_figuring, generate_melodies
from tests.support.data import require_test_data
from tests.support.engines import analyse_cached, run_voice_engine
from tests.support.tunes import build_tune

CHORDS = {
    "Bdim": Chord(5, DIMINISHED),
    "C": Chord(0, MAJOR),
    "F": Chord(-1, MAJOR),
    "G": Chord(1, MAJOR),
    "G7": Chord(1, DOMINANT_7),
    "D": Chord(2, MAJOR),
    "D7": Chord(2, DOMINANT_7),
    "Dm": Chord(2, MINOR),
    "Am": Chord(3, MINOR),
}


def make_harmonies(names):
    root, quality, zeros = np.array([CHORDS[name] for name in names.split()]).T
    onset = np.arange(len(root)) * QUARTER
    return Harmonies(
        onset,
        zeros + QUARTER,
        zeros,
        zeros > 0,
        root,
        quality,
        zeros,
        zeros + NO_PEDAL,
        zeros + 1.0,
    )


def parse_melody(text):
    return build_tune(text, time="4/4", fifths=0)


def build_continuo_score(document, notes, harmony, *, realize=True):
    """Add a continuo to `document`; return the re-read score and its figures."""
    root = parse_document(document)
    cello = INSTRUMENTS["cello"]
    add_continuo(root, read_score(root), notes, harmony, instrument=cello, realize=realize)
    score = read_score(root)
    return score, read_figures(root, score.bars)


def count_faults(score, figuring):
    """Count the thoroughbass errors in the written `score`, by kind."""
    hand, bass = (score.notes[score.notes.part == len(score.parts) - n] for n in (2, 1))
    onset, pitches = hand.onset[::3], hand.midi.reshape(-1, 3)
    bass_notes = bass[build_slices(bass, onset).lowest]
    voices = np.column_stack([bass_notes.midi, pitches])
    counts = Counter(chords=len(onset), stretches=int(np.sum(np.ptp(pitches, axis=1) > 12)))
    for low, high in combinations(voices.T, 2):
        interval = (high - low) % 12
        is_parallel = (
            np.isin(interval[1:], (0, 7)) & (np.diff(interval) == 0) & (np.diff(low) % 12 > 0)
        )
        counts["parallels"] += int(is_parallel.sum())
    counts["leaps"] = int(np.sum(np.abs(np.diff(pitches[:, 2])) > 5))
    for time, root, tpcs in zip(
        onset.tolist(), bass_notes.tpc, hand.tpc.reshape(-1, 3), strict=True
    ):
        signature = int(score.bars.fifths[score.bars.find_rows(time)])
        explicit = [f for f in figuring.get(time, ()) if f.interval not in (0, 5, 8)]
        counts["unplayed"] += any(f.compute_tpc(root, signature) not in tpcs for f in explicit)
        altered = {f.compute_tpc(root, signature) for f in figuring.get(time, ()) if f.accidental}
        chromatic = {tpc for tpc in tpcs if not -1 <= tpc - signature <= 5} - {root}
        counts["unfigured"] += bool(chromatic - altered)
    return counts


@pytest.mark.parametrize(
    ("bass", "chords", "expected"),
    [
        ("C3 E3 G2 C3", "C C C C", {1: "6", 2: "6/4"}),
        ("B2 D3 F3 G3", "G7 G7 G7 G7", {0: "6/5", 1: "4/3", 2: "4/2", 3: "7"}),
        ("D3 A2 C3 F#3", "D D7 D7 D", {0: "#", 1: "6\\/4/3", 2: "4+/2", 3: "6"}),
        ("G2*4", "C G G7 G7", {0: "6/4", 1: "5/3", 2: "7"}),
        ("G2*2 C3*2", "G G7 C Am", {0: "8", 1: "7", 2: "5", 3: "6"}),
        ("E3 D3 C3*2", "C C C C", {0: "6", 1: "_"}),
        ("D3*4", "D D Dm Dm", {0: "#", 2: "n"}),
        ("E3*1/2 D3*1/2 C3*1/2 B2*1/2 A2*2", "C C Am Am", {0: "6", 0.5: "_"}),
        ("r C3*1/2 E3*1/2 r*1/2 A2*3/2", "G C F F", {1: "5", 1.5: "_", 2.5: "6"}),
    ],
)
def test_figures_from_the_harmony(bass, chords, expected):
    assert (
        format_figuring(
            compute_voice_figures(
                parse_melody("r*3 A4"), parse_melody(bass).notes, make_harmonies(chords)
            )
        )
        == expected
    )


def test_a_chord_takes_the_solos_accidental():
    figuring = compute_voice_figures(
        parse_melody("D4 F#4 A4*2"), parse_melody("D3*4").notes, make_harmonies("Dm Dm Dm Dm")
    )
    assert format_figuring(figuring) == {0: "#"}


def test_the_hand_rests_with_the_bass():
    chords = build_continuo_chords(
        parse_melody("C4*4"), parse_melody("C3 r*2 G2").notes, make_harmonies("C F F G")
    )
    assert (chords.onset / QUARTER).tolist() == [0, 3]
    assert (chords.duration / QUARTER).tolist() == [1, 1]


def test_a_cadence_is_realized_without_voice_leading_faults():
    bass, harmony = parse_melody("C3 F3 G3 G2 | C3*4").notes, make_harmonies("C F G G7 C C C C")
    score, figuring = build_continuo_score(build_parts_file("E4 A3 B3 F4 | E4*4"), bass, harmony)
    assert [part.name for part in score.parts] == ["Line 1", "Harpsichord", "Violoncello"]
    assert +count_faults(score, figuring) == {"chords": 5}
    *_, dominant, tonic = score.select_part(1).notes.midi.reshape(-1, 3)
    assert (tonic - dominant)[dominant % 12 == 5].tolist() == [-1]


@pytest.mark.parametrize("chord", ["Bdim", "G7"])
def test_a_chord_over_a_pedal_is_figured_from_the_pedal(chord):
    harmony = replace(make_harmonies(f"C {chord} C C"), pedal=np.zeros(4, int))
    score, figuring = build_continuo_score(
        build_parts_file("E4 F4 E4*2"), parse_melody("C3 C3 C3*2").notes, harmony
    )
    assert format_figuring(figuring)[1] == "7/4/2"
    assert set(score.select_part(1).notes.midi[3:6] % 12) == {11, 2, 5}


def test_a_descant_gets_a_figured_bass_beneath_the_solo():
    descant, harmony = parse_melody("G4 A4 B4 C5").notes, make_harmonies("C F G7 C")
    root = parse_document(build_parts_file("E3 F3 D3 C3"))
    violin = INSTRUMENTS["violin"]
    add_continuo(root, read_score(root), descant, harmony, instrument=violin, realize=True)
    score = read_score(root)
    assert [part.name for part in score.parts] == ["Line 1", "Harpsichord", "Continuo", "Violin"]
    assert [len(part.findall(".//figured-bass")) for part in root.iter("part")] == [0, 0, 1, 0]
    assert score.select_part(2).notes.midi.tolist() == [48, 53, 43, 48]
    assert format_figuring(read_figures(root, score.bars)) == {2: "7"}


def test_a_single_note_and_a_silent_voice():
    for notes, chords in ((parse_melody("E3*4").notes, 1), (parse_melody("E3*4").notes[:0], 0)):
        score, figuring = build_continuo_score(
            build_parts_file("C4*4"), notes, make_harmonies("C C C C")
        )
        assert len(figuring) == chords
        assert len(score.notes) == 1 + 4 * chords


@settings(max_examples=30)
@given(
    generate_melodies("45"),
    generate_melodies("23"),
    st.lists(st.sampled_from(list(CHORDS)), min_size=1),
)
def test_any_bass_under_any_harmony_gets_a_playable_right_hand(solo, bass, chords):
    notes = parse_melody(bass).notes
    score, figuring = build_continuo_score(
        build_parts_file(solo), notes, make_harmonies(" ".join(chords[:8]))
    )
    assert count_faults(score, figuring)["stretches"] == 0
    assert score.select_part(1).notes.duration.sum() == 3 * notes.duration.sum()


@pytest.mark.parametrize("count", [3, 42], ids=["bundled", "suites"])
def test_whole_movements_are_figured_and_realized(count):
    parameters = load_builtin("counterpoint")
    paths = (
        list_demo_files()
        if count == 3
        else sorted(require_test_data("cello-suites").glob("*.musicxml"))
    )
    total = Counter()
    for path in paths:
        (document,) = convert_to_documents(path.read_bytes(), path.name)
        solo = read_score(parse_document(document))
        voice = run_voice_engine(solo, parameters)
        score, figuring = build_continuo_score(
            document, voice.notes, analyse_cached(solo).harmonies
        )
        assert (
            figuring
            == compute_voice_figures(solo, voice.notes, analyse_cached(solo).harmonies)
            != {}
        )
        total += count_faults(score, figuring)
    assert len(paths) == count
    assert total["stretches"] == total["unfigured"] == 0
    assert total["parallels"] + total["unplayed"] <= max(1, 0.003 * total["chords"])
    assert total["leaps"] <= 0.02 * total["chords"]
