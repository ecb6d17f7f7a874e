"""Assembly of the context and the plan for one request."""

from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.generation.constraints import Edit
from analysis.generation.counterpoint.context.chords import HarmonyColumns, build_harmony_columns
from analysis.generation.counterpoint.context.predictions import (
    PredictionColumns,
    build_prediction_columns,
)
from analysis.generation.counterpoint.context.solo import (
    MIDI_TO_CLASS,
    SoloColumns,
    build_solo_columns,
)
from analysis.generation.counterpoint.plan.cadences import FREE, plan_cadence_goals
from analysis.generation.counterpoint.plan.outline import Outline, build_outline
from analysis.generation.counterpoint.plan.pedals import find_pedals
from analysis.generation.counterpoint.plan.restatements import Restatements, find_restatements
from analysis.generation.counterpoint.plan.segments import Segments, build_segments, find_jumps
from analysis.generation.counterpoint.role import Role
from analysis.generation.engine import EngineInput
from analysis.implied_voices.table import BASS
from analysis.models.network.prediction import Prediction
from analysis.models.phrases.anchors import extract_anchor_notes
from analysis.models.phrases.states import decode_phrase_states
from analysis.score.slices import find_top_pitches
from analysis.score.table import Score


@dataclass(frozen=True, eq=False)
class Context:
    role: Role
    segments: Segments
    solo: SoloColumns
    chords: HarmonyColumns
    predictions: PredictionColumns
    outline: Outline
    restatements: Restatements
    jumps: IntArray  # (jumps, 2): the pairs of segments that a repeat sign or an ending joins
    parent_class: IntArray  # (segments, slots): the parent's, in the edited range; else `FREE`


def build_context(request: EngineInput, prediction: Prediction, role: Role) -> Context:
    score = replace(request.solo, notes=request.solo.notes.drop_grace_notes())
    notes, frames, analysis = score.notes, prediction.frames, request.analysis
    implied_bass = request.implied_voices.extract_stream(BASS)
    trill_onsets = [mark.onset for mark in request.solo_marks if mark.kind == "trill-mark"]
    pedal = find_pedals(notes, implied_bass, frames, analysis.harmonies)
    goals = plan_cadence_goals(score, prediction, analysis, pedal)
    jump_times = find_jumps(score.bars)
    segments = build_segments(score, frames, request.fixed, goals, jump_times)
    solo = build_solo_columns(segments, notes, implied_bass, trill_onsets)
    chords = build_harmony_columns(segments, notes, solo, analysis.harmonies, request.fixed)
    plan = build_outline(
        segments, notes, solo, goals=goals, pedal=pedal, phrase_onsets=analysis.phrases.onset
    )
    phrases = _compute_frame_phrase_states(request, score, prediction)
    return Context(
        role=role,
        segments=segments,
        solo=solo,
        chords=chords,
        predictions=build_prediction_columns(
            segments,
            notes,
            solo,
            chords,
            prediction,
            phrases=phrases,
            descant=role.descant,
            seed=request.seed,
        ),
        outline=plan,
        restatements=find_restatements(notes, frames, segments, prediction.source, plan.pedal),
        jumps=np.searchsorted(segments.onset, jump_times[0] - [1, 0], side="right") - 1,
        parent_class=_sample_parent_classes(segments.times, request.edit),
    )


def _compute_frame_phrase_states(
    request: EngineInput, solo: Score, prediction: Prediction
) -> tuple[IntArray, FloatArray]:
    """Return each frame's phrase state and temperature, from its first statement's solo note."""
    anchors, harmonies = extract_anchor_notes(solo.notes), request.analysis.harmonies
    keys = harmonies.key_number[harmonies.at(anchors.onset)]
    phrase_model = request.parameters.get_component("phrases").data
    states, temperatures = decode_phrase_states(anchors, solo.bars, keys, phrase_model)
    anchor = np.searchsorted(anchors.onset, prediction.frames.onset, side="right") - 1
    anchor = anchor.clip(0)[prediction.source]
    return states[anchor], temperatures[anchor]


def _sample_parent_classes(times: IntArray, edit: Edit | None) -> IntArray:
    if edit is None:
        return np.full_like(times, FREE)
    pitch = find_top_pitches(edit.parent, times.ravel()).reshape(times.shape)
    return np.where((edit.start <= times) & (times < edit.end), MIDI_TO_CLASS[pitch.clip(0)], FREE)
