"""Search states: the candidate first notes of each segment."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray, Table
from analysis.generation.constraints import REST
from analysis.generation.counterpoint.context.builder import Context
from analysis.generation.counterpoint.context.solo import MIDI_TO_CLASS
from analysis.generation.counterpoint.plan.cadences import FREE
from analysis.generation.counterpoint.plan.segments import find_previous_marked
from analysis.generation.counterpoint.skeleton import Skeleton

# Candidate pitches in and outside the skeleton's pitch class
PLANNED_PITCH_COUNT, FALLBACK_PITCH_COUNT = 2, 1
ATTACK_STATE_COUNT = PLANNED_PITCH_COUNT + FALLBACK_PITCH_COUNT + 1  # including a rest


@dataclass(frozen=True, eq=False)
class States(Table):
    """Columns have shape (segments, states): newly attacked notes first, then held notes."""

    midi: IntArray
    origin: IntArray  # the segment in which the note begins
    valid: BoolArray
    planned: BoolArray  # matches the skeleton, so divisions may lead to and from it


def build_states(context: Context, skeleton: Skeleton, cost: FloatArray) -> States:
    """Build the states. `cost`, (segments, playable pitches), is for holding a whole segment."""
    segments, playable, plan = context.segments, context.role.playable, skeleton.classes
    rows = np.arange(len(segments))
    transition_cost = np.zeros((len(rows), skeleton.sound.shape[2]))
    transition_cost[1:] += skeleton.progression[rows[:-1], plan[:-1]]
    transition_cost[:-1] += skeleton.progression[rows[:-1], :, plan[1:]]
    cost = cost + transition_cost[:, playable % 12]
    on_plan = playable % 12 == plan[:, None]
    planned = _select_lowest_cost_pitches(cost, on_plan, PLANNED_PITCH_COUNT, playable)
    fallback = _select_lowest_cost_pitches(cost, ~on_plan, FALLBACK_PITCH_COUNT, playable)
    attacked = np.column_stack([planned, fallback, np.full(len(rows), REST)])
    fixed = segments.fixed != FREE
    attacked[fixed] = FREE
    attacked[fixed, 0] = segments.fixed[fixed]

    # A held note begins on the previous beat, the last stress, or the last downbeat or arrival.
    stress = find_previous_marked(segments.strength > 0)
    downbeat = find_previous_marked((segments.strength == 3) | context.outline.is_arrival)
    origins = np.column_stack([rows - 1, stress, downbeat]).repeat(PLANNED_PITCH_COUNT, axis=1)
    distinct = [rows > 0, stress < rows - 1, (downbeat != stress) & (downbeat < rows - 1)]
    held = attacked[origins, np.arange(origins.shape[1]) % PLANNED_PITCH_COUNT]
    can_hold = np.column_stack(distinct).repeat(PLANNED_PITCH_COUNT, axis=1) & (held != REST)
    can_hold &= (segments.may_hold & ~fixed)[:, None]
    can_hold &= (MIDI_TO_CLASS[held] == plan[:, None]) | context.outline.in_fermata[:, :1]
    origin = np.column_stack([rows[:, None].repeat(ATTACK_STATE_COUNT, axis=1), origins])
    midi = np.column_stack([attacked, np.where(can_hold, held, FREE)])
    valid = midi != FREE
    return States(midi, origin, valid, valid & (MIDI_TO_CLASS[midi] == plan[:, None]))


def _select_lowest_cost_pitches(
    cost: FloatArray, eligible: BoolArray, count: int, pitches: IntArray
) -> IntArray:
    """Return the `count` lowest-cost `eligible` pitches per segment, padded with `FREE`."""
    cost = np.where(eligible, cost, np.inf)
    rows, columns = np.arange(len(cost)), []
    for _ in range(count):
        best = cost.argmin(axis=1)
        columns.append(np.where(np.isfinite(cost[rows, best]), pitches[best], FREE))
        cost[rows, best] = np.inf
    return np.column_stack(columns)
