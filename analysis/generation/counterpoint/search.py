"""Viterbi search over the segments, exact among the candidate divisions.

After the first pass it is repeated to apply the non-local constraints: one answer for all
statements of a passage, and the transitions at repeat signs.
"""

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray
from analysis.generation.constraints import REST
from analysis.generation.counterpoint.context.builder import Context
from analysis.generation.counterpoint.context.solo import MIDI_TO_CLASS
from analysis.generation.counterpoint.costs import RuleCosts, compute_rule_costs, flatten_divisions
from analysis.generation.counterpoint.divisions import (
    DivisionBuilder,
    Divisions,
    concatenate_divisions,
)
from analysis.generation.counterpoint.plan.cadences import FREE
from analysis.generation.counterpoint.plan.restatements import find_deviating_candidates
from analysis.generation.counterpoint.rules import catalogue
from analysis.generation.counterpoint.rules.inputs import Note, Tone
from analysis.generation.counterpoint.skeleton import build_skeleton, compute_untransposed_letters
from analysis.generation.counterpoint.states import ATTACK_STATE_COUNT, build_states
from analysis.ml.viterbi import decode_viterbi
from analysis.score.frames import SLOTS_PER_FRAME
from analysis.score.table import Notes

SEGMENTS_PER_CHUNK = 256  # bounds peak memory
JUMP_CHANGE_COST = 20.0  # nats for changing the note on the fixed side of a playback jump


class CounterpointSearch:
    def __init__(self, context: Context) -> None:
        self.context, self.weights = context, context.role.weights
        self.skeleton = build_skeleton(context)
        count, playable = len(context.segments), context.role.playable
        pitches = np.union1d(playable, [REST, *context.segments.fixed.clip(REST)])
        self._pitch_column = np.searchsorted(pitches, np.arange(128))
        segment, slot = np.arange(count)[:, None, None], np.arange(SLOTS_PER_FRAME)[:, None]
        grid = Tone(context, segment, slot, pitches)
        # The cumulative cost of each pitch from the start of a segment to each slot.
        self._cumulative_cost = np.zeros((count, SLOTS_PER_FRAME + 1, len(pitches)))
        self._cumulative_cost[:, 1:] = self.skeleton.sound[..., MIDI_TO_CLASS[pitches]]
        self._cumulative_cost[:, 1:] += catalogue.TONE.compute_total_cost(grid, self.weights)
        np.cumsum(self._cumulative_cost, axis=1, out=self._cumulative_cost)
        segment_cost = self._cumulative_cost[:, SLOTS_PER_FRAME, self._pitch_column[playable]]
        self.states = build_states(context, self.skeleton, segment_cost)
        builder = DivisionBuilder(context, self.skeleton, self.states)
        chunks = [
            builder.build_divisions(slice(start, min(start + SEGMENTS_PER_CHUNK, count - 1)))
            for start in range(0, count - 1, SEGMENTS_PER_CHUNK)
        ]
        self.divisions = concatenate_divisions(chunks)
        self.cost = np.concatenate([self._compute_costs(chunk) for chunk in chunks])
        self.contour = np.concatenate([self._encode_contours(chunk) for chunk in chunks])

    def decode_voice(self) -> tuple[Notes, RuleCosts]:
        """Return the optimal notes and rests, and the cost of each under each rule."""
        divisions, path = self.divisions, self.find_min_cost_path(self.cost)
        deviates = self._find_deviations(path, divisions.segment >= 0)
        jump_costs = self._compute_jump_costs(path)

        def find_constrained_path(deviates: BoolArray) -> IntArray:
            penalty = catalogue.RESTATEMENT.compute_total_cost(deviates, self.weights)
            return self.find_min_cost_path(self.cost + jump_costs + penalty)

        if deviates[path].any() or jump_costs[path].any():
            path = find_constrained_path(deviates)
        if deviates[path].any():
            # The answer did not fit every statement: retry among divisions with these end states.
            path_row = path[divisions.segment]
            eligible = divisions.source == divisions.source[path_row]
            eligible &= divisions.target == divisions.target[path_row]
            deviates = self._find_deviations(path, eligible)
            path = find_constrained_path(deviates)
        return compute_rule_costs(
            self.context, divisions[path], self.skeleton.classes, deviates[path]
        )

    def find_min_cost_path(self, cost: FloatArray) -> IntArray:
        """Return one division row per segment, forming the connected path of minimum `cost`."""
        divisions, (count, state_count) = self.divisions, self.states.midi.shape
        edge = (divisions.segment * state_count + divisions.source) * state_count + divisions.target
        edge_costs = np.full((count - 1) * state_count * state_count, np.inf)
        np.minimum.at(edge_costs, edge, cost)
        transition_scores = -edge_costs.reshape(-1, state_count, state_count)
        path = decode_viterbi(np.zeros((count, state_count)), transition_scores)
        path_edges = (np.arange(count - 1) * state_count + path[:-1]) * state_count + path[1:]
        rows = np.flatnonzero(edge == path_edges[divisions.segment])
        rows = rows[cost[rows] == edge_costs[edge[rows]]]
        path_rows: IntArray = rows[np.unique(divisions.segment[rows], return_index=True)[1]]
        return path_rows

    def _compute_costs(self, divisions: Divisions) -> FloatArray:
        note, row = flatten_divisions(self.context, divisions, self.skeleton.classes)
        pitch_count = self._cumulative_cost.shape[2]
        start = note.segment * (SLOTS_PER_FRAME + 1) * pitch_count + self._pitch_column[note.midi]
        cost = self._cumulative_cost.take(start + note.stop * pitch_count)
        cost -= self._cumulative_cost.take(start + note.slot * pitch_count)
        cost += self.skeleton.attack.take(note.flat_index) * (note.sounding & ~note.held)
        cost += catalogue.NOTE.compute_total_cost(note, self.weights)
        cost *= note.in_segment
        cost += catalogue.MOVE.compute_total_cost(note, self.weights) * note.follows_previous
        before = MIDI_TO_CLASS[divisions.midi[:, 0]]
        after = MIDI_TO_CLASS[divisions.midi[:, SLOTS_PER_FRAME]]
        return np.bincount(row, cost) + self.skeleton.progression[divisions.segment, before, after]

    def _encode_contours(self, divisions: Divisions) -> IntArray:
        """Return a code per division that is equal in every restatement of its passage."""
        contour = np.zeros(len(divisions), dtype=np.int64)
        rows = np.flatnonzero(self.context.restatements.restated[divisions.segment])
        segment, midi = divisions.segment[rows, None], divisions.midi[rows, :SLOTS_PER_FRAME]
        letters = compute_untransposed_letters(self.context, segment, MIDI_TO_CLASS[midi])
        digits = (1 + letters) * (midi != FREE)
        is_held = divisions.source[rows] >= ATTACK_STATE_COUNT
        contour[rows] = 2 * (digits @ 9 ** np.arange(SLOTS_PER_FRAME)) + is_held
        return contour

    def _find_deviations(self, path: IntArray, eligible: BoolArray) -> BoolArray:
        """Return a mask of divisions that differ from the best `eligible` common answer."""
        restated, segment = self.context.restatements, self.divisions.segment
        deviates = np.zeros(len(segment), dtype=bool)
        rows = np.flatnonzero(restated.restated[segment])
        if len(rows):
            path_index = np.searchsorted(rows, path[restated.restated[:-1]])
            cost = np.where(eligible, self.cost, np.inf)[rows]
            deviates[rows] = find_deviating_candidates(
                restated, segment[rows], self.contour[rows], cost, path_index
            )
        return deviates

    def _compute_jump_costs(self, path: IntArray) -> FloatArray:
        """Return each division's extra cost at the jumps in the playback order.

        One side of a jump is fixed and the other adapts to it. The origin adapts, unless it is a
        section ending that must be held.
        """
        divisions, states = self.divisions, self.states
        costs = np.zeros(states.midi.shape)
        if len(self.context.jumps):
            jump_pairs = self.context.jumps
            origin = self.context.outline[jump_pairs[:, 0]]
            free_side = (
                (origin.cadence_bass[:, 0] != FREE) & (origin.rest_weight[:, 0] == 0)
            ).astype(np.int64)
            rows, path_states = np.arange(len(jump_pairs)), divisions.source[path[jump_pairs]]
            jump, candidate = np.nonzero(states.valid[jump_pairs[rows, free_side]])
            state = path_states[jump]
            state[np.arange(len(jump)), free_side[jump]] = candidate
            move_costs = self._compute_move_costs(jump_pairs[jump], state)
            np.add.at(costs, (jump_pairs[jump, free_side[jump]], candidate), move_costs)
            changed = np.arange(states.midi.shape[1]) != path_states[rows, 1 - free_side, None]
            np.add.at(costs, jump_pairs[rows, 1 - free_side], JUMP_CHANGE_COST * changed)
        return costs[divisions.segment, divisions.source]

    def _compute_move_costs(self, jump_pairs: IntArray, state: IntArray) -> FloatArray:
        """Return the cost of the move between the states of each pair of non-adjacent segments."""
        segment, zeros = jump_pairs.ravel(), np.zeros(jump_pairs.size, dtype=np.int64)
        note = Note(
            self.context,
            segment=segment,
            slot=zeros,
            midi=self.states.midi[jump_pairs, state].ravel(),
            stop=zeros,
            origin=self.states.origin[jump_pairs, state].ravel(),
            run_start=np.arange(len(segment)) // 2 * 2,
            imitates=zeros > 0,
            skeleton=self.skeleton.classes,
        )
        note.top_before = np.roll(self.context.solo.top_before[segment + 1, 0], 1)
        return (zeros + catalogue.MOVE.compute_total_cost(note, self.weights))[1::2]
