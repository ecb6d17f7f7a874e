"""Conversion of divisions to notes for the rules, and per-rule costs of the selected path."""

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray
from analysis.generation.counterpoint.context.builder import Context
from analysis.generation.counterpoint.divisions import Divisions
from analysis.generation.counterpoint.plan.cadences import FREE
from analysis.generation.counterpoint.rules import catalogue
from analysis.generation.counterpoint.rules.inputs import BeatPair, Moment, Note, Tone
from analysis.score.frames import SLOTS_PER_FRAME
from analysis.score.table import Notes

type RuleCosts = dict[str, FloatArray]


def flatten_divisions(
    context: Context, divisions: Divisions, skeleton: IntArray
) -> tuple[Note, IntArray]:
    """Return the notes of `divisions` concatenated, and the division row of each note."""
    cells = np.flatnonzero(divisions.midi != FREE)
    row = cells // (SLOTS_PER_FRAME + 1)
    column = cells - row * (SLOTS_PER_FRAME + 1)
    in_segment, starts = column < SLOTS_PER_FRAME, np.flatnonzero(column == 0)
    segment = divisions.segment[row] + ~in_segment
    origin = segment.copy()
    origin[starts], origin[~in_segment] = divisions.origin.T
    note = Note(
        context,
        segment=segment,
        slot=column * in_segment,
        midi=divisions.midi.take(cells).astype(np.int64),
        stop=np.append(column[1:], 0),
        origin=origin,
        run_start=starts[row],
        imitates=divisions.imitates[row] & in_segment & (column > 0),
        skeleton=skeleton,
    )
    return note, row


def compute_rule_costs(
    context: Context, path: Divisions, skeleton: IntArray, deviates: BoolArray
) -> tuple[Notes, RuleCosts]:
    """Return the notes and rests of `path`, one division per segment, and their costs by rule.

    The cost of a move is assigned to its second note. `deviates` marks the divisions that break a
    sequence.
    """
    note = flatten_divisions(context, path, skeleton)[0]
    is_attack = note.in_segment & ~note.held
    # A run's last note is the next run's first; that of the final run only marks the end.
    note_index = np.cumsum(is_attack) - 1
    run_ends = np.flatnonzero(~note.in_segment)
    note_index[run_ends[:-1]] = note_index[run_ends[:-1] + 1]
    costs: RuleCosts = {}

    def add_costs[Input](
        scope: catalogue.RuleScope[Input],
        candidates: Input,
        notes: IntArray,
        mask: BoolArray | bool = True,
    ) -> None:
        for name, cost in scope.iter_costs(candidates, context.role.weights):
            costs[name] = np.bincount(notes, cost * mask, note_index[-1] + 1).astype(np.float64)

    add_costs(catalogue.NOTE, note, note_index, note.in_segment)
    add_costs(catalogue.MOVE, note, note_index, note.follows_previous)
    moment = Moment(context, note.segment, note.slot)
    add_costs(catalogue.ATTACK, moment, note_index, is_attack & note.sounding)
    slot_rows = np.repeat(np.arange(len(note_index)), (note.stop - note.slot) * note.in_segment)
    segment, slot = np.divmod(np.arange(len(slot_rows)), SLOTS_PER_FRAME)
    tone = Tone(context, segment, slot, note.midi[slot_rows])
    add_costs(catalogue.SOUND, tone, note_index[slot_rows])
    add_costs(catalogue.TONE, tone, note_index[slot_rows])
    first_slot = np.zeros_like(path.segment)
    before = Tone(context, path.segment, first_slot, path.midi[:, 0])
    after = Tone(context, path.segment + 1, first_slot, path.midi[:, SLOTS_PER_FRAME])
    add_costs(catalogue.BEATS, BeatPair(before, after), note_index[run_ends], after.contiguous)
    add_costs(catalogue.RESTATEMENT, deviates, note_index[note.run_start[run_ends]])
    onset = note.times[is_attack]
    duration = np.diff(onset, append=context.segments.onset[-1])
    return Notes.from_arrays(onset, duration, note.midi[is_attack], note.tpc[is_attack]), costs
