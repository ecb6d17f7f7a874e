"""Each rule, on two bars: one voice that activates it, and one that activates it less."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from analysis.generation.constraints import Edit
from analysis.generation.counterpoint.context.solo import MIDI_TO_CLASS
from analysis.generation.counterpoint.costs import compute_rule_costs
from analysis.generation.counterpoint.role import TRAIT_WEIGHT_FACTORS
from analysis.generation.counterpoint.rules.catalogue import RULES
from analysis.generation.counterpoint.settings import GroupWeights
from analysis.io.musicxml.marks import Mark
from analysis.score.table import QUARTER
from tests.analysis.counterpoint.support import (
    make_engine_input,
    make_rule_context,
    parse_chord_chart,
    to_divisions,
    with_fermata,
)
from tests.support.tunes import build_tune

PLAIN = "G2*2 D3 | G2*3"
EIGHTHS = "G2*1/2 A2*1/2 B2 D3 | G2*3"
RUN = "B3*1/4 C4*1/4 D4*1/4 C4*1/4 "


class Case(NamedTuple):
    more: str
    less: str = PLAIN
    solo: str = "B3 D4 F#4 | G4*3"
    chords: str = "G*2 D | G*3:PAC"
    options: tuple = ()


HELD = {"solo": "B3*2 F#4 | G4*3"}
LOW = {"solo": "C2+G2+E3*2 D4 | G3*3", "chords": "C*2 D | G*3"}
PEDAL = {"solo": "B3 C4 F#4 | G4*3", "chords": "G//G C//G D7//G | G*3"}
FERMATA = {**HELD, "options": (("fermata", 0),)}
CASES = {
    "motion": Case("G2 G3 D2 | G3*3"),
    "roughness": Case("A3*2 D3 | G2*3"),
    "outside_the_key": Case("Ab2*2 D3 | G2*3"),
    "false_relation": Case("G2*2 F2 | G2*3"),
    "unlikely_bass": Case("C#3*2 D3 | G2*3"),
    "unlikely_move": Case("G2*2 Db3 | G2*3", "r*2 D3 | G2*3"),
    "leaves_the_solos_bass": Case("E2*2 D2 | G2*3", "C2*2 D2 | G2*3", **LOW),
    "outside_the_chord": Case("A2*2 D3 | G2*3"),
    "other_inversion": Case("B2*2 D3 | G2*3"),
    "inverted_chord": Case("B2*2 D3 | G2*3"),
    "against_the_analyst": Case("B2*2 D3 | G2*3", options=(("confidence", 1),)),
    "holds_through_a_change": Case("G2*3 | G2*3"),
    "six_four": Case("D3*2 D3 | G2*3"),
    "doubles_the_solo": Case("B2 D3 F#3 | G3*3"),
    "unison": Case("B3 D4 D3 | G2*3"),
    "doubles_between_beats": Case(
        "G2*1/2 C3*1/2 B2 D3 | G2*3", EIGHTHS, solo="B3*1/2 C4*1/2 D4 F#4 | G4*3"
    ),
    "clash": Case("A2*2 D3 | G2*3"),
    "struck_clash": Case("G2*1/2 B2*1/2 G2 D3 | G2*3", EIGHTHS, solo="B3*1/2 C4*1/2 D4 F#4 | G4*3"),
    "rubs_a_held_note": Case(
        EIGHTHS, "G2*1/2 B2*1/2 G2 D3 | G2*3", options=(("marks", (Mark("trill-mark", 0),)),)
    ),
    "grinds": Case("F#2*2 D2 | G2*3", "G2*2 D2 | G2*3", solo="G2+B3*2 F#3 | G3*3"),
    "leaps_from_a_dissonance": Case("G2 A2 D3 | G2*3", "G2 C3 D3 | G2*3"),
    "unresolved": Case("G2*1/2 E3*1/2 B2 D3 | G2*3", EIGHTHS),
    "suspension": Case("G2*2 F#2 | G2*3", solo="B3 A3*2 | G3*3"),
    "consecutives": Case("E3 G3 D3 | G2*3"),
    "beat_parallels": Case("E3*1/2 F#3*1/2 G3 D3 | G2*3"),
    "perfect_twice": Case("B2 D3 D3 | G2*3"),
    "no_room_below": Case("E2*2 D2 | G2*3", "C2*2 D2 | G2*3", **LOW),
    "above_the_bass": Case("D4*2 D3 | G2*3"),
    "above_the_melody": Case("D4*2 D3 | G2*3"),
    "above_the_bass_line": Case("C3*2 D2 | G2*3", "C2*2 D2 | G2*3", **LOW),
    "over_a_chord": Case("E2*2 D2 | G2*3", "r*2 D2 | G2*3", **LOW),
    "below_the_melody": Case(
        "G3*2 A4 | B4*3",
        "G4*2 A4 | B4*3",
        options=(("instrument", "violin"),),
        solo="B3 D4 F#3 | G3*3",
    ),
    "register": Case("G3*2 D4 | G4*3"),
    "leap": Case("G2 F#3 D3 | G2*3"),
    "disjunct_beats": Case("G2 C3 F#2 | B2*3", "G2 A2 B2 | C3*3"),
    "struck_again": Case("G2 G3 D3 | G2*3"),
    "same_note_over_the_bar_line": Case("B2*2 G2 | G2*3"),
    "augmented_leap": Case("G2 C3 F#3 | G3*3", "G2 C3 F#2 | G2*3"),
    "augmented_second": Case("G2 Bb2 C#3 | D3*3", "G2 B2 C#3 | D3*3"),
    "chromatic_step": Case("C3 C#3 D3 | G2*3"),
    "leading_note_falls_away": Case("G2*2 F#3 | B2*3", "G2*2 F#2 | G2*3"),
    "leading_note_leaps": Case("G2*2 F#3 | B2*3", "G2*2 F#2 | G2*3"),
    "passing_note": Case(EIGHTHS, "G2*1/2 D3*1/2 B2 D3 | G2*3"),
    "rocking": Case("G2*1/2 A2*1/2 G2 D3 | G2*3", EIGHTHS),
    "zigzag": Case("G2*1/2 D3*1/2 B2 D3 | G2*3", EIGHTHS),
    "low_run": Case("C2*1/2 D2*1/2 E2 D2 | G2*3", EIGHTHS),
    "unlikely_attack": Case("G2*1/4 A2*3/4 B2 D3 | G2*3", "G2 B2 D3 | G2*3"),
    "new_note": Case(EIGHTHS),
    "sixteenth": Case("G2*3/4 A2*1/4 B2 D3 | G2*3", EIGHTHS),
    "outruns_the_solo": Case("G2*3/4 A2*1/4 B2 D3 | G2*3", EIGHTHS),
    "against_a_run": Case(EIGHTHS, solo=f"{RUN} B3 F#4 | G4*3"),
    "fidgets": Case("G2 B2 D3 | G2*3", solo=f"B3 {RUN} F#4 | G4*3"),
    "into_a_gap": Case(EIGHTHS),
    "under_a_held_note": Case("G2 B2 D3 | G2*3", **HELD),
    "syncopation": Case("G2*2 D3*2 G2*2"),
    "long_second_beat": Case("G2 D3*2 | G2*3"),
    "misses_the_cadence": Case("G2*2 D3 | B2*3"),
    "late_dominant": Case("G2 B2 C3*1/2 D3*1/2 | G2*3"),
    "no_dominant": Case("G2 E2 F#2 | G2*3", "G2 B2 D3*1/2 F#2*1/2 | G2*3"),
    "opens_on_the_tonic": Case(PLAIN, "B2*2 D3 | G2*3"),
    "runs_on": Case("G2*2 D3 | G2 B2 G2"),
    "under_a_fermata": Case("G2 B2 D3 | G2*3", **FERMATA),
    "lets_go_of_a_fermata": Case("G2 r D3 | G2*3", **FERMATA),
    "leaves_the_pedal": Case("G2 C3 D3 | G2*3", "G2*3 | G2*3", **PEDAL),
    "restless_pedal": Case("G2 G2 G2 | G2*3", "G2*3 | G2*3", **PEDAL),
    "rests_in_mid_phrase": Case("G2 r D3 | G2*3"),
    "rests_for_a_bass_note": Case("r*2 D3 | G2*3"),
    "hiccup": Case("G2 r D3 | G2*3", "G2*2 r | G2*3"),
    "plays_through_a_breath": Case("D3 | G2*3", "r | G2*3", solo="D4 | G4*3", chords="D | G*3"),
    "leaves_the_skeleton": Case("G2 B2 D3 | G2*3"),
    "breaks_the_sequence": Case(EIGHTHS),
    "thirds_and_sixths": Case("G2 B2 D3 | G2*3"),
    "in_thirds": Case("G2 B2 D3 | E3*3"),
    "imitation": Case(EIGHTHS),
    "out_of_position": Case("G#2*2 D3 | G2*3", options=(("difficulty", "easy"),)),
    "on_the_lowest_string": Case("G2*2 D2 | G2*3"),
    "no_open_string": Case("B2*2 D3 | G2*3"),
    "stopped_note": Case("G3*2 D3 | G2*3"),
    "short_note": Case("G2 B2 D3 | G2*3"),
    "as_before": Case(
        PLAIN, "B2*2 D3 | G2*3", options=(("edit", Edit(build_tune(PLAIN).notes, 0, 6 * QUARTER)),)
    ),
}
NOISE_RULES = {"pitch_noise", "attack_noise"}


@cache
def make_unit_weight_context(solo, chords, options):
    """Return a context in which every rule has a weight of 1."""
    options, solo = dict(options), build_tune(solo)
    if "fermata" in options:
        solo = with_fermata(solo, options.pop("fermata"))
    analysis = parse_chord_chart(chords, confidence=options.pop("confidence", 0.9))
    context = make_rule_context(make_engine_input(solo, analysis, **options))
    return replace(context, role=replace(context.role, weights={r.name: 1 for r in RULES}))


def compute_activation(rule, case, voice):
    """Return the unweighted cost of `rule` for `voice`.

    The skeleton is `PLAIN`, and a divided beat counts as an imitation that breaks a sequence.
    """
    context = make_unit_weight_context(case.solo, case.chords, case.options)
    divisions = to_divisions(context, build_tune(voice).notes)
    divided = (divisions.midi[:, 1:-1] > 0).any(axis=1)
    plain = to_divisions(context, build_tune(PLAIN).notes)
    skeleton = MIDI_TO_CLASS[np.append(plain.midi[:, 0], 0)]
    _, costs = compute_rule_costs(context, replace(divisions, imitates=divided), skeleton, divided)
    return costs[rule].sum()


@pytest.mark.parametrize("rule", [rule.name for rule in RULES if rule.name not in NOISE_RULES])
def test_a_rule_distinguishes_its_two_voices(rule):
    case = CASES[rule]
    assert compute_activation(rule, case, case.more) > compute_activation(rule, case, case.less)


@pytest.mark.parametrize("rule", sorted(NOISE_RULES))
def test_noise_comes_from_the_seed_alone(rule):
    unseeded, first, second = (
        compute_activation(rule, Case(PLAIN, options=(("seed", seed),)), PLAIN)
        for seed in (None, 1, 2)
    )
    assert unseeded == 0
    assert len({unseeded, first, second}) == 3


def test_rules_have_unique_names_descriptions_and_valid_groups_and_traits():
    names = [rule.name for rule in RULES]
    assert sorted(names) == sorted({*CASES, *NOISE_RULES})
    assert not set(names) & set(GroupWeights.__struct_fields__)
    assert all(rule.description.endswith(".") for rule in RULES)
    assert {rule.group for rule in RULES} <= {None, *GroupWeights.__struct_fields__}
    assert {rule.required_trait for rule in RULES} <= {None, *TRAIT_WEIGHT_FACTORS}
    assert {name for factors in TRAIT_WEIGHT_FACTORS.values() for name in factors} <= set(names)
