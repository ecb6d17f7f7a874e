from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.errors import UserError
from analysis.figured_bass.choice import FigureChoice, choose_figures, compute_subset_probabilities
from analysis.figured_bass.comparison import list_essential_figures
from analysis.figured_bass.engine import predict_figures, require_chords
from analysis.figured_bass.notation import reduce_to_degree
from analysis.figured_bass.paper_models import build_paper_targets, extract_paper_features
from analysis.figured_bass.spelling import spell_figures
from analysis.figured_bass.texture import build_texture, format_suspensions
from analysis.io.load import load_score
from analysis.theory.pitch import format_tpc
from tests.analysis.figured_bass.scores import (
    ALTO,
    BASS,
    SOPRANO,
    TENOR,
    build_cadence_file,
    build_hymn_file,
    build_parts_file,
    format_figuring,
    generate_melodies,
    list_dataset_files,
    parse_example,
)
from tests.support.data import require_test_data

RULE_MODEL = {"method": "rules"}


def predict_texts(document, model):
    texture, _ = parse_example(document)
    return format_figuring(spell_figures(texture, predict_figures(texture, model)))


def spell_degrees(parts, *degrees):
    texture, _ = parse_example(build_parts_file(*parts))
    return format_figuring(
        spell_figures(texture, [[FigureChoice(frozenset(numbers), 1)] for numbers in degrees])
    )


def format_bass_line(document):
    texture, _ = parse_example(document)
    return " ".join(map(format_tpc, texture.bass_tpc.tolist()))


@pytest.mark.parametrize(
    "document",
    [
        build_cadence_file(),
        build_parts_file(SOPRANO, ALTO, TENOR, BASS, "E2 F#2 G2*2 | C2*4"),
        build_parts_file(BASS, TENOR, ALTO, SOPRANO),
        build_hymn_file([SOPRANO, ALTO], [TENOR, BASS]),
        build_hymn_file(["G4+C5 A4+D5 G4+D5*2 | G4+C5*4"], [TENOR, BASS]),
        build_parts_file(SOPRANO, TENOR, BASS),
    ],
    ids=["open score", "with continuo", "bass first", "hymn", "hymn in chords", "three parts"],
)
def test_the_default_figures_a_cadence_in_any_layout(document, default_model):
    assert predict_texts(document, default_model) == {0: "6", 1: "6/5", 2: "4", 3: "3"}


def test_the_bass_is_a_line_that_the_tenor_may_cross():
    tenor, bass = "E4 F3 D4 E4", "C3 A3 G3 C3"
    assert format_bass_line(build_parts_file("G4 A4 B4 C5", tenor, bass)) == "C A G C"
    assert format_bass_line(build_hymn_file(["G4 A4 B4 C5"], [tenor, bass])) == "C A G C"


def test_voices_are_followed_through_chords():
    texture, _ = parse_example(build_parts_file("E4+G4*2 D4+E4*2", "C3*4"))
    assert texture.departure.tolist() == [-2, -3, 0, 0, 0]


def test_suspensions_are_prepared_and_fall_by_step():
    assert format_suspensions(parse_example(build_cadence_file()).texture) == [
        "",
        "",
        "4-3",
        "",
        "",
    ]
    struck = build_parts_file(SOPRANO, "C4 A3 C4 B3 | E4*4", BASS)
    assert not any(format_suspensions(parse_example(struck).texture))
    in_bass = build_parts_file("E4 D4*2 E4", "C3*2 B2 C3")
    assert format_suspensions(parse_example(in_bass).texture) == ["", "2-3", "", ""]


def test_nothing_is_figured_while_the_bass_rests(default_model):
    figures = predict_texts(
        build_parts_file("C5 C5 C5 C5", "G4 G4 G4 G4", "E4 E4 E4 E4", "E3 r E3 E3"), RULE_MODEL
    )
    assert 0 in figures
    assert 1 not in figures


def test_the_three_rules():
    # A passing note in the soprano, then one in the bass, then a seventh over a held bass.
    # The rules give 6 and 7; spelling adds the 5 and the 8.
    parts = "C5*1/2 B4*1/2 A4 G4 F4", "G4 F4 D4*2", "E3 F3*1/2 E3*1/2 G3*2"
    assert predict_texts(build_parts_file(*parts), RULE_MODEL) == {0: "6", 0.5: "5", 2: "8", 3: "7"}


def test_the_papers_features_and_targets():
    texture, _ = parse_example(build_cadence_file())
    features = extract_paper_features(texture)
    assert features.shape == (5, 81)
    # Over G: G and D struck, C held, on the third beat.
    assert np.flatnonzero(features[2, 27:54]).tolist() == [0, 5, 7, 12, 19, 25]
    assert (features[1, 54:] == features[3, :27]).all()
    targets = build_paper_targets(
        texture, spell_figures(texture, predict_figures(texture, RULE_MODEL))
    )
    assert np.flatnonzero(targets[1]).tolist() == [6, 8]


@pytest.mark.parametrize(
    ("parts", "degrees", "expected"),
    [
        (["G4*2 F4*2", "B3*4", "G2*4"], [[], [7]], {0: "8", 2: "7"}),
        (["A4*2 G4*2", "E4*4", "C3*4"], [[6], []], {0: "6", 2: "5"}),
        (["D5 D5 C5*2", "B4 E4*3", "G3 C3*3"], [[], [2], [8]], {1: "9", 2: "8"}),
        (["A4*4", "F#4*4", "D4*4", "C3*4"], [[2]], {0: "6/4+/2"}),
        (["G4*4", "D4*4", "C3*2 B2*2"], [[2], []], {0: "5/2", 2: "_/_"}),
        (["C5*4", "G4*4", "E3 D3 C3*2"], [[6], [], []], {0: "6", 1: "_", 2: "_"}),
        (["C#5*2 C5*2", "E4*4", "G3*4"], [[6, 4], [6, 4]], {0: "6/4+", 2: "6/n4"}),
    ],
)
def test_conventional_spelling(parts, degrees, expected):
    assert spell_degrees(parts, *degrees) == expected


def test_a_figured_suspension_is_resolved_however_unlikely():
    texture, _ = parse_example(build_cadence_file())
    probabilities = np.zeros((5, 7))
    probabilities[2, 4 - 2], probabilities[3, 3 - 2] = 0.9, 0.25
    free, resolved = (
        choose_figures(texture, compute_subset_probabilities(probabilities), resolve=flag)[3]
        for flag in (False, True)
    )
    assert free == [FigureChoice(frozenset(), 0.75), FigureChoice(frozenset({3}), 0.25)]
    assert resolved == free[::-1]


def test_figures_do_not_depend_on_the_key(default_model):
    score = load_score(list_dataset_files()[0])
    notes = replace(score.notes, midi=score.notes.midi + 3, tpc=score.notes.tpc - 3)
    transposed = replace(score, notes=notes, bars=replace(score.bars, fifths=score.bars.fifths - 3))
    assert predict_figures(build_texture(transposed), default_model) == predict_figures(
        build_texture(score), default_model
    )


def test_a_solo_is_rejected_even_with_its_double_stops():
    for path in require_test_data("cello-suites").glob("*Sarabande*.musicxml"):
        with pytest.raises(UserError, match="generate --figures"):
            require_chords(build_texture(load_score(path)))
    require_chords(parse_example(build_parts_file("C3+G3+E4*2 G2+G3+D4*2")).texture)


@settings(max_examples=40)
@given(st.lists(generate_melodies("345"), min_size=1, max_size=5), generate_melodies("23"))
def test_figures_name_only_notes_that_sound(default_model, upper, bass):
    texture, _ = parse_example(build_parts_file(*upper, bass))
    choices = predict_figures(texture, default_model)
    assert all(0 < sum(choice.probability for choice in ranked) < 1.0001 for ranked in choices)
    for row, figures in enumerate(
        list_essential_figures(texture, spell_figures(texture, choices), strict=True)
    ):
        members = texture.slices.members[row][texture.upper[row]]
        assert set(figures.values()) <= set(texture.notes.tpc[members].tolist())
        assert all(texture.by_degree[row, reduce_to_degree(number) - 2] >= 0 for number in figures)
