"""The catalogue of rules, with default weights in nats. A negative weight is a reward."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from analysis.arrays import BoolArray, FloatArray
from analysis.generation.counterpoint.rules import harmony, melody, phrasing, rhythm, two_parts
from analysis.generation.counterpoint.rules.inputs import (
    BeatPair,
    Moment,
    Note,
    Sound,
    Tone,
    Violation,
)


class Rule(NamedTuple):
    name: str  # stored as a setting and as a cost term
    description: str
    weight: float
    group: str | None  # the setting that scales a group of rules
    required_trait: str | None  # the rule applies only to a role with this trait


class RuleScope[Input]:
    """The rules that are evaluated together on candidates of type `Input`."""

    def __init__(self) -> None:
        self._checks: dict[str, Callable[[Input], Violation]] = {}

    def add_rule(
        self,
        name: str,
        check: Callable[[Input], Violation],
        weight: float,
        group: str | None = None,
        trait: str | None = None,
    ) -> Rule:
        """Register `check` under `name`. The first line of its docstring describes the rule."""
        self._checks[name] = check
        return Rule(name, (check.__doc__ or "").splitlines()[0], weight, group, trait)

    def iter_costs(
        self, candidates: Input, weights: dict[str, float]
    ) -> Iterator[tuple[str, FloatArray]]:
        """Yield the name of each rule with a nonzero weight, and the cost of `candidates`."""
        for name, check in self._checks.items():
            if weights[name]:
                yield name, np.multiply(weights[name], check(candidates), dtype=np.float64)

    def compute_total_cost(self, candidates: Input, weights: dict[str, float]) -> FloatArray:
        return sum((cost for _, cost in self.iter_costs(candidates, weights)), np.zeros(()))


# The first three scopes also determine the structural bass.
SOUND = RuleScope[Sound]()  # in every slot that it fills
ATTACK = RuleScope[Moment]()  # at the onset of a note
BEATS = RuleScope[BeatPair]()  # from beat to beat
TONE = RuleScope[Tone]()  # in every slot that it fills
NOTE = RuleScope[Note]()  # once in each segment where it sounds
MOVE = RuleScope[Note]()  # as it follows the previous note
RESTATEMENT = RuleScope[BoolArray]()  # whether a beat differs from its other statements

RULES = [
    MOVE.add_rule("motion", melody.score_motion, 1, "lambda1"),
    TONE.add_rule("roughness", two_parts.score_roughness, 4, "lambda2"),
    SOUND.add_rule("outside_the_key", harmony.is_outside_key, 0.8, "lambda3"),
    SOUND.add_rule("false_relation", harmony.is_cross_relation, 5),
    SOUND.add_rule("unlikely_bass", harmony.score_unlikely_bass, 1, "bass"),
    SOUND.add_rule(
        "leaves_the_solos_bass", harmony.differs_from_implied_bass, 0.1, "bass", trait="below"
    ),
    BEATS.add_rule("unlikely_move", harmony.score_unlikely_move, 0.8, "approach", trait="below"),
    SOUND.add_rule("outside_the_chord", harmony.is_non_chord_tone, 2, "chord"),
    SOUND.add_rule("other_inversion", harmony.is_other_inversion, 0.5, "chord", trait="below"),
    SOUND.add_rule(
        "against_the_analyst", harmony.contradicts_annotation, 20, "chord", trait="below"
    ),
    BEATS.add_rule("holds_through_a_change", harmony.holds_through_chord_change, 1.5, "chord"),
    SOUND.add_rule("six_four", harmony.is_six_four, 2, "inversion", trait="below"),
    SOUND.add_rule(
        "inverted_chord", harmony.is_inverted_chord, 1.2, "inversion", trait="under_a_tune"
    ),
    SOUND.add_rule("doubles_the_solo", harmony.doubles_solo, 1.0, "doubling"),
    TONE.add_rule("unison", two_parts.is_unison, 0.2, "doubling"),
    NOTE.add_rule("doubles_between_beats", two_parts.is_offbeat_doubling, 0.5, "doubling"),
    SOUND.add_rule("clash", harmony.is_beat_dissonance, 0.5, "dissonance"),
    NOTE.add_rule("struck_clash", two_parts.is_offbeat_dissonance, 0.9, "dissonance"),
    NOTE.add_rule("rubs_a_held_note", two_parts.clashes_with_held_note, 1, "dissonance"),
    TONE.add_rule("grinds", two_parts.is_held_low_second, 36, "dissonance"),
    BEATS.add_rule("leaps_from_a_dissonance", harmony.leaps_from_dissonance, 1, "dissonance"),
    MOVE.add_rule("unresolved", two_parts.is_unresolved_dissonance, 1, "dissonance"),
    MOVE.add_rule("suspension", two_parts.resolves_suspension, -1, "dissonance"),
    MOVE.add_rule("consecutives", two_parts.score_consecutives, 1.5, "parallels"),
    MOVE.add_rule("beat_parallels", two_parts.has_beat_parallels, 0.4, "parallels"),
    BEATS.add_rule("perfect_twice", two_parts.repeats_perfect_interval, 0.25, "parallels"),
    SOUND.add_rule("no_room_below", harmony.lacks_range_below, 2.5, "crossing", trait="below"),
    TONE.add_rule("above_the_bass", two_parts.is_above_lowest_note, 3, "crossing", trait="below"),
    TONE.add_rule("above_the_melody", two_parts.is_above_melody, 3, "crossing", trait="below"),
    TONE.add_rule(
        "above_the_bass_line", two_parts.is_above_implied_bass, 3, "crossing", trait="below"
    ),
    TONE.add_rule("over_a_chord", two_parts.is_above_chord_bottom, 12, "crossing", trait="below"),
    TONE.add_rule("below_the_melody", two_parts.is_below_melody, 1, "crossing", trait="descant"),
    TONE.add_rule("register", melody.score_register, 1),
    MOVE.add_rule("leap", melody.score_leap, 1.2, "melody"),
    BEATS.add_rule("disjunct_beats", melody.score_beat_leap, 0.65, "melody"),
    MOVE.add_rule("struck_again", melody.is_repeated_note, 2.2, "melody"),
    BEATS.add_rule("same_note_over_the_bar_line", melody.repeats_across_barline, 1.2, "melody"),
    MOVE.add_rule("augmented_leap", melody.is_augmented_leap, 8, "melody"),
    BEATS.add_rule("augmented_second", melody.is_augmented_second, 3, "melody"),
    MOVE.add_rule("chromatic_step", melody.is_chromatic_step, 0.8, "melody"),
    BEATS.add_rule("leading_note_falls_away", harmony.is_unresolved_leading_note, 2, "melody"),
    MOVE.add_rule("leading_note_leaps", melody.leaps_from_leading_note, 2, "melody"),
    NOTE.add_rule("passing_note", melody.is_passing_note, -0.75, "melody"),
    NOTE.add_rule("rocking", melody.is_neighbour_note, 3.5, "melody"),
    NOTE.add_rule("zigzag", melody.is_leap_reversal, 0.5, "melody"),
    NOTE.add_rule("low_run", melody.is_low_run, 2, "melody", trait="below"),
    ATTACK.add_rule("unlikely_attack", rhythm.score_unlikely_attack, 1, "rhythm"),
    ATTACK.add_rule("new_note", rhythm.is_new_note, -1.5, "activity"),
    ATTACK.add_rule("sixteenth", rhythm.is_offbeat_sixteenth, 0.9),
    ATTACK.add_rule("outruns_the_solo", rhythm.is_faster_than_solo, 5),
    ATTACK.add_rule("against_a_run", rhythm.is_offbeat_during_run, 0.9),
    ATTACK.add_rule("fidgets", rhythm.is_weak_beat_during_run, 2),
    ATTACK.add_rule("into_a_gap", rhythm.is_complementary_attack, -0.6),
    ATTACK.add_rule("under_a_held_note", rhythm.is_during_held_note, -2.5),
    NOTE.add_rule("syncopation", rhythm.is_syncopation, 2),
    NOTE.add_rule("long_second_beat", rhythm.is_held_weak_beat, 0.6),
    SOUND.add_rule("misses_the_cadence", phrasing.misses_cadence, 30, "cadence"),
    BEATS.add_rule("late_dominant", phrasing.is_late_dominant, 6, "cadence", trait="below"),
    MOVE.add_rule("no_dominant", phrasing.lacks_dominant, 25, "cadence", trait="below"),
    SOUND.add_rule("opens_on_the_tonic", phrasing.opens_on_tonic, -6, "cadence"),
    ATTACK.add_rule("runs_on", phrasing.interrupts_cadence, 3, "cadence"),
    ATTACK.add_rule("under_a_fermata", phrasing.is_during_fermata, 25, "cadence"),
    BEATS.add_rule("lets_go_of_a_fermata", phrasing.releases_fermata_early, 12, "cadence"),
    SOUND.add_rule("leaves_the_pedal", phrasing.leaves_pedal, 8, trait="below"),
    ATTACK.add_rule("restless_pedal", phrasing.repeats_pedal, 4, trait="below"),
    SOUND.add_rule("rests_in_mid_phrase", phrasing.is_mid_phrase_rest, 16),
    SOUND.add_rule("rests_for_a_bass_note", phrasing.omits_bass_note, 3),
    BEATS.add_rule("hiccup", phrasing.is_mid_bar_entry, 6),
    SOUND.add_rule("plays_through_a_breath", phrasing.ignores_planned_rest, 4),
    NOTE.add_rule("leaves_the_skeleton", phrasing.differs_from_skeleton, 5),
    RESTATEMENT.add_rule("breaks_the_sequence", phrasing.breaks_sequence, 8),
    SOUND.add_rule("thirds_and_sixths", harmony.is_imperfect_consonance, -1, trait="duet"),
    MOVE.add_rule("in_thirds", two_parts.moves_in_parallel_thirds, -1.8, trait="duet"),
    NOTE.add_rule("imitation", rhythm.is_imitation, -3.2, trait="duet"),
    SOUND.add_rule("out_of_position", melody.is_outside_first_position, 50, trait="first_position"),
    TONE.add_rule("on_the_lowest_string", melody.is_on_lowest_string, 3, trait="first_position"),
    SOUND.add_rule("no_open_string", melody.lacks_open_string, 13, trait="open_strings"),
    TONE.add_rule("stopped_note", melody.is_stopped_note, 4, trait="open_strings"),
    ATTACK.add_rule("short_note", rhythm.score_short_note, 5.5, trait="long_notes"),
    SOUND.add_rule("as_before", harmony.matches_parent_note, 2),
    SOUND.add_rule("pitch_noise", harmony.get_pitch_noise, 1.5, "variety"),
    ATTACK.add_rule("attack_noise", rhythm.get_attack_noise, 1, "variety"),
]
