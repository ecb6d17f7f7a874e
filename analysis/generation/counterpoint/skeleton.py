"""The structural bass: a pitch class or a rest for each segment.

It is chosen without octaves, so it is invariant to the key and to the bass instrument.
"""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.generation.counterpoint.context.builder import Context
from analysis.generation.counterpoint.context.solo import CLASS_COUNT, MIDI_TO_CLASS, REST_CLASS
from analysis.generation.counterpoint.plan.cadences import FREE
from analysis.generation.counterpoint.plan.restatements import find_deviating_candidates
from analysis.generation.counterpoint.rules import catalogue
from analysis.generation.counterpoint.rules.inputs import BeatPair, Moment, Sound
from analysis.ml.viterbi import decode_viterbi
from analysis.score.frames import SLOTS_PER_FRAME
from analysis.theory.pitch import get_letter_index


@dataclass(frozen=True, eq=False)
class Skeleton:
    """The selected pitch classes, and the cost tables that the full search reuses."""

    classes: IntArray
    sound: FloatArray  # (segments, slots, classes)
    attack: FloatArray  # (segments, slots)
    progression: FloatArray  # (segments - 1, from, to)


def build_skeleton(context: Context) -> Skeleton:
    segments, weights = context.segments, context.role.weights
    rows, slots = np.arange(len(segments)), np.arange(SLOTS_PER_FRAME)
    classes = np.arange(CLASS_COUNT)
    segment, first_slot = rows[:, None, None], np.array(0)
    sound = np.zeros((len(rows), SLOTS_PER_FRAME, CLASS_COUNT))
    candidates = Sound(context, segment, slots[:, None], classes)
    sound += catalogue.SOUND.compute_total_cost(candidates, weights)
    attack = np.zeros((len(rows), SLOTS_PER_FRAME))
    attack += catalogue.ATTACK.compute_total_cost(Moment(context, rows[:, None], slots), weights)
    pairs = BeatPair(
        Sound(context, segment[:-1], first_slot, classes[:, None]),
        Sound(context, segment[1:], first_slot, classes),
    )
    progression = np.zeros((len(rows) - 1, CLASS_COUNT, CLASS_COUNT))
    progression += catalogue.BEATS.compute_total_cost(pairs, weights)
    progression *= segments.contiguous[1:, None, None]

    cost = sound.sum(axis=1)
    fixed = segments.fixed[:, None]
    cost[(fixed != FREE) & (classes != MIDI_TO_CLASS[fixed])] = np.inf
    is_attack = pairs.after.sounding & ~pairs.same_class
    transition_scores = -progression - attack[1:, :1, None] * is_attack
    path = decode_viterbi(-cost, transition_scores)
    restated = np.flatnonzero(context.restatements.restated)
    if len(restated):
        contour = compute_untransposed_letters(context, restated[:, None], classes)
        chosen = np.arange(len(restated)) * CLASS_COUNT + path[restated]
        deviates = find_deviating_candidates(
            context.restatements,
            restated.repeat(CLASS_COUNT),
            contour.ravel(),
            cost[restated].ravel(),
            chosen,
        )
        cost[restated] += catalogue.RESTATEMENT.compute_total_cost(
            deviates.reshape(contour.shape), weights
        )
        if deviates[chosen].any():
            path = decode_viterbi(-cost, transition_scores)
    return Skeleton(path, sound, attack, progression)


def compute_untransposed_letters(
    context: Context, segment: IntArray, pitch_class: IntArray
) -> IntArray:
    """Return each note's letter, transposed back to its passage's first statement; 7 for a rest."""
    letter = get_letter_index(context.chords.tpc[segment, pitch_class])
    return np.where(
        pitch_class == REST_CLASS, 7, (letter - context.restatements.shift[segment]) % 7
    )
