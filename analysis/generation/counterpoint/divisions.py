"""Candidate divisions from one segment's first note to the next segment's first note.

A division moves directly, or through passing notes, broken chords, runs or, in a duet, the solo's
own figures.
"""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import BoolArray, IntArray, Table
from analysis.generation.constraints import REST
from analysis.generation.counterpoint.context.builder import Context
from analysis.generation.counterpoint.context.solo import MIDI_TO_CLASS, NO_NOTE
from analysis.generation.counterpoint.plan.cadences import FREE
from analysis.generation.counterpoint.plan.segments import find_previous_marked
from analysis.generation.counterpoint.skeleton import Skeleton
from analysis.generation.counterpoint.states import ATTACK_STATE_COUNT, States
from analysis.score.frames import SLOTS_PER_FRAME
from analysis.theory.pitch import get_letter_index
from analysis.theory.voice_leading import C3, is_low_second

MAX_RHYTHM_COST = 1.5  # nats; patterns with a higher cost are pruned
OCTAVE = 12
CHORD_RANK_COUNT = 3  # chord notes tried between beats
MOTIVE_WINDOW_BEATS = 8  # maximum distance from a motive to its imitation

# Kinds of pattern note: `amount` scale steps from this segment's first note or the next segment's,
# the chord note of rank `amount`, the dominant above or below before a cadence, or a rest.
NONE, FROM_FIRST, FROM_NEXT, CHORD, DOMINANT, SILENCE = range(6)
type Pattern = dict[int, tuple[int, int]]  # (kind, amount) by slot
_COMMON_PATTERNS: list[Pattern] = [
    *({4: (FROM_NEXT, sign)} for sign in (1, -1)),
    *({4: (CHORD, rank)} for rank in range(CHORD_RANK_COUNT)),
    *({4: (FROM_NEXT, 2 * sign), 5: (FROM_NEXT, sign)} for sign in (1, -1)),
    *({4: (DOMINANT, sign)} for sign in (1, -1)),
    {4: (SILENCE, 0)},
]
SIMPLE_PATTERNS: list[Pattern] = [
    *_COMMON_PATTERNS,
    *({5: (FROM_NEXT, sign)} for sign in (1, -1)),
    *(
        {1: (FROM_NEXT, 3 * sign), 4: (FROM_NEXT, 2 * sign), 5: (FROM_NEXT, sign)}
        for sign in (1, -1)
    ),
]
COMPOUND_PATTERNS: list[Pattern] = [
    *_COMMON_PATTERNS,
    *({2: (FROM_NEXT, 2 * sign), 4: (FROM_NEXT, sign)} for sign in (1, -1)),
    *({2: (FROM_FIRST, sign), 4: (FROM_FIRST, 2 * sign)} for sign in (1, -1)),
    *({2: (CHORD, rank), 4: (FROM_NEXT, sign)} for rank in range(2) for sign in (1, -1)),
    *(
        {2: (CHORD, rank), 4: (CHORD, next_rank)}
        for rank in range(CHORD_RANK_COUNT)
        for next_rank in range(2)
    ),
    *({2: note, 4: (DOMINANT, 0)} for note in ((CHORD, 0), (FROM_FIRST, 1))),
]
# Indices of two patterns taken from the solo: its last motive, and its simultaneous figure.
IMITATION_PATTERN, PARALLEL_PATTERN = len(COMPOUND_PATTERNS), len(COMPOUND_PATTERNS) + 1


@dataclass(frozen=True, eq=False)
class Divisions(Table):
    """Each row leads from state `source` of `segment` to state `target` of the next segment."""

    segment: IntArray
    source: IntArray
    target: IntArray
    # (divisions, slots + 1): the pitch that begins in each slot or `FREE`, then the target
    midi: IntArray
    origin: IntArray  # (divisions, 2): the segments in which the source and the target begin
    imitates: BoolArray


class DivisionBuilder:
    def __init__(self, context: Context, skeleton: Skeleton, states: States) -> None:
        self.context, self.states = context, states
        self.motive = _find_motive_sources(context)
        self.kind, self.amount = _build_pattern_table(context, self.motive)
        self.viable_patterns = _find_viable_patterns(context, skeleton, self.kind)
        # (segments, eighths, ranks): the lowest-cost pitch classes between beats.
        non_chord = context.predictions.non_chord_probability
        offbeat_costs = skeleton.sound[:, ::2, :12] + non_chord[:, ::2, :12]
        self.chord_notes = offbeat_costs.argsort(axis=2, kind="stable")[..., :CHORD_RANK_COUNT]
        self.playable = np.isin(np.arange(128), context.role.playable)

    def build_divisions(self, rows: slice) -> Divisions:
        """Return every division of the segments in `rows`, in segment order."""
        states, next_states = self.states[rows], self.states[rows.start + 1 : rows.stop + 1]
        source, target = states.midi[:, :, None], next_states.midi[:, None]
        is_held = (source == target) & (states.origin[:, :, None] == next_states.origin[:, None])
        is_attack = np.arange(target.shape[2]) < ATTACK_STATE_COUNT
        linked = states.valid[:, :, None] & next_states.valid[:, None] & (is_attack | is_held)
        segment, source_state, target_state = np.nonzero(linked)
        midi = np.full((len(segment), SLOTS_PER_FRAME + 1), FREE)
        midi[:, 0] = states.midi[segment, source_state]
        midi[:, SLOTS_PER_FRAME] = next_states.midi[segment, target_state]
        origin = np.column_stack(
            [states.origin[segment, source_state], next_states.origin[segment, target_state]]
        )
        imitates = np.zeros(len(segment), dtype=bool)
        direct = Divisions(segment + rows.start, source_state, target_state, midi, origin, imitates)
        first, last = midi[:, 0], midi[:, SLOTS_PER_FRAME]
        within_octave = (np.abs(first - last) <= OCTAVE) | (last == REST)
        planned = states.planned[segment, source_state] & next_states.planned[segment, target_state]
        planned &= target_state < ATTACK_STATE_COUNT
        divided = self._apply_patterns(direct[planned & within_octave & (first != REST)])
        return concatenate_divisions([direct, divided])

    def _apply_patterns(self, direct: Divisions) -> Divisions:
        pair, pattern = np.nonzero(self.viable_patterns[direct.segment])
        divided = direct[pair]
        row, slot = np.nonzero(self.kind[divided.segment, pattern])
        segment, first, last = divided.segment[row], divided.midi[:, 0], divided.midi[:, -1]
        source, target = first[row], last[row]
        kind = self.kind[segment, pattern[row], slot]
        amount = self.amount[segment, pattern[row], slot]
        pitch = self._compute_pitches(segment, slot, kind, amount, source, target)
        divided.midi[row, slot] = pitch

        previous = np.where(np.diff(row, prepend=-1) > 0, source, np.roll(pitch, 1))
        is_last = np.diff(row, append=len(divided)) > 0
        invalid = (target == REST) | ~self.playable[pitch] | (np.abs(pitch - previous) > OCTAVE)
        invalid |= (pitch == previous) | (is_last & (pitch == target))
        rest_weight = self.context.outline.rest_weight
        invalid_rest = rest_weight[segment, slot] <= rest_weight[segment, 0]
        invalid_rest &= ~is_low_second(source, self.context.solo.sustained_low[segment, slot])
        invalid = np.where(kind == SILENCE, invalid_rest, invalid)

        # A two-note figure counts as an imitation only if its target note matches too.
        first_letter = self._get_letters(divided.segment, first)
        steps = self._get_letters(divided.segment + 1, last) - first_letter
        motive_steps = self.context.solo.steps_to_next[self.motive[divided.segment]]
        target_matches = (steps - motive_steps) % 7 == 0
        is_long = np.bincount(row, minlength=len(divided)) > 1
        divided.imitates[:] = (pattern == IMITATION_PATTERN) & (target_matches | is_long)
        return divided[np.bincount(row, invalid, len(divided)) == 0]

    def _compute_pitches(
        self,
        segment: IntArray,
        slot: IntArray,
        kind: IntArray,
        amount: IntArray,
        source: IntArray,
        target: IntArray,
    ) -> IntArray:
        start, by_step = np.where(kind == FROM_NEXT, target, source), kind <= FROM_NEXT
        letter = self._get_letters(segment + (kind == FROM_NEXT), start) + amount
        scale_note = self.context.predictions.scale[segment, letter % 7]
        chord_note = self.chord_notes[segment, slot // 2, amount % CHORD_RANK_COUNT]
        dominant = self.context.outline.next_dominant[segment]
        pitch_class = np.select([by_step, kind == CHORD], [scale_note, chord_note], dominant)
        approximate = np.where(by_step, start + (amount * 24 + 7) // 14, (source + target) // 2)
        approximate += 6 * amount * (kind == DOMINANT)
        nearest = approximate + (pitch_class - approximate + 6) % 12 - 6
        return np.asarray(np.where(kind == SILENCE, REST, nearest).clip(0, 127))

    def _get_letters(self, segment: IntArray, midi: IntArray) -> IntArray:
        return get_letter_index(self.context.chords.tpc[segment, MIDI_TO_CLASS[midi]])


def concatenate_divisions(chunks: list[Divisions]) -> Divisions:
    columns = zip(*(vars(chunk).values() for chunk in chunks), strict=True)
    return Divisions(*map(np.concatenate, columns))


def _find_motive_sources(context: Context) -> IntArray:
    """Return, per segment where the solo holds, the segment to imitate; otherwise `FREE`."""
    solo, compound = context.solo, context.segments.compound
    has_figure = _has_figure(context)
    source = find_previous_marked(has_figure)
    recent = has_figure[source] & (np.arange(len(source)) - source <= MOTIVE_WINDOW_BEATS)
    recent &= compound[source] == compound
    return np.where(recent & (solo.attack_count <= 1) & ~has_figure, source, FREE)


def _has_figure(context: Context) -> BoolArray:
    """Return, per segment, whether the solo moves within the beat, by at most a sixth."""
    figure = context.solo.figure
    has_note = figure != NO_NOTE
    singable = (np.abs(figure * has_note) <= 5).all(axis=1) & context.segments.is_full_beat
    return has_note[:, 1:].any(axis=1) & singable & (context.solo.top[:, 0] != REST)


def _build_pattern_table(context: Context, motive: IntArray) -> tuple[IntArray, IntArray]:
    """Return the pattern kinds and amounts, each with shape (segments, patterns, slots)."""
    table = np.zeros((2, PARALLEL_PATTERN + 1, SLOTS_PER_FRAME, 2), dtype=np.int16)
    for metre, patterns in enumerate((SIMPLE_PATTERNS, COMPOUND_PATTERNS)):
        for index, pattern in enumerate(patterns):
            table[metre, index, list(pattern)] = list(pattern.values())
    kind, amount = np.moveaxis(table[context.segments.compound.astype(np.int64)], 3, 0)
    if "duet" in context.role.traits:
        is_slow_figure = _has_figure(context) & ~context.solo.in_run
        simultaneous = np.where(is_slow_figure, np.arange(len(motive)), FREE)
        for index, source in ((IMITATION_PATTERN, motive), (PARALLEL_PATTERN, simultaneous)):
            amount[:, index] = figure = context.solo.figure[source]
            has_note = (figure[:, 1:] != NO_NOTE) & (source != FREE)[:, None]
            kind[:, index, 1:] = FROM_FIRST * has_note
    return kind, amount


def _find_viable_patterns(context: Context, skeleton: Skeleton, kind: IntArray) -> BoolArray:
    """Return a (segments, patterns) mask of patterns whose rhythm cost, net of rewards, is low."""
    outline, weights = context.outline, context.role.weights
    attacks = (kind != NONE) & (kind != SILENCE)
    cost = np.einsum("spk,sk->sp", attacks, skeleton.attack)
    cost[:, IMITATION_PATTERN] += weights["imitation"] * attacks[:, IMITATION_PATTERN].sum(axis=1)
    cost[:, PARALLEL_PATTERN] += 2 * weights["in_thirds"]
    solo_low = context.solo.sustained_low[:, 4]
    may_rest = outline.rest_weight[:, 4] > outline.rest_weight[:, 0]
    may_rest |= (solo_low != REST) & (solo_low <= C3)
    viable: BoolArray = context.segments.may_divide[:, None] & np.select(
        [kind[..., 4] == DOMINANT, kind[..., 4] == SILENCE],
        [
            (outline.next_dominant != FREE)[:, None] & (cost < 10 * MAX_RHYTHM_COST),
            may_rest[:, None] & ("long_notes" not in context.role.traits),
        ],
        attacks.any(axis=2) & (cost < MAX_RHYTHM_COST),
    )
    return viable
