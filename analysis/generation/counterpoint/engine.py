"""The default engine: plans phrases, chooses a structural bass, elaborates it and adds marks."""

from dataclasses import replace

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.components import convert_to_struct
from analysis.generation.constraints import REST
from analysis.generation.counterpoint.context.builder import Context, build_context
from analysis.generation.counterpoint.costs import RuleCosts
from analysis.generation.counterpoint.marks import generate_marks
from analysis.generation.counterpoint.role import Role, build_role, derive_role_traits
from analysis.generation.counterpoint.rules.catalogue import RULES
from analysis.generation.counterpoint.search import CounterpointSearch
from analysis.generation.counterpoint.settings import Settings
from analysis.generation.engine import Engine, EngineInput, Voice
from analysis.models.network.prediction import Prediction, Predictor
from analysis.models.phrases.states import describe_state
from analysis.score.note_comparison import has_same_notes
from analysis.score.table import Notes

REWRITE_PENALTY_FACTORS = (1, 2, 4, 8)  # tried in order until the rewrite differs from its parent


def generate_counterpoint(request: EngineInput) -> Voice:
    data = request.parameters.get_component("line").data
    predictor = request.predictor if data == request.predictor.data else Predictor(data)
    return generate_from_prediction(request, predictor.predict(request.solo))


def generate_from_prediction(request: EngineInput, prediction: Prediction) -> Voice:
    """Generate the voice for `request` from the network's `prediction` for the solo."""
    context = build_context(request, prediction, build_request_role(request))
    notes, costs = _decode_sounding_notes(context)
    if not len(notes):  # a very short solo, in which every note cost more than a rest
        weights = context.role.weights | {"rests_in_mid_phrase": 1e4, "plays_through_a_breath": 0}
        context = replace(context, role=replace(context.role, weights=weights))
        notes, costs = _decode_sounding_notes(context)
    if request.edit and request.edit.must_differ:
        for penalty_factor in REWRITE_PENALTY_FACTORS:
            if not has_same_notes(notes, request.edit.parent):
                break
            role = build_request_role(request, penalty_factor)
            notes, costs = _decode_sounding_notes(replace(context, role=role))
    segment = np.searchsorted(context.segments.onset, notes.onset, side="right") - 1
    predictions = context.predictions
    details: dict[str, IntArray | FloatArray] = {
        "phrase_state": predictions.phrase_state[segment],
        "temperature": predictions.temperature[segment],
    }
    return Voice(notes, costs, details, generate_marks(notes, request, context, prediction.frames))


def build_request_role(request: EngineInput, penalty_factor: float = 0) -> Role:
    """Build the role. `penalty_factor` scales the cost of notes that a rewrite should replace."""
    settings = convert_to_struct(request.parameters.settings, Settings)
    solo = request.solo.notes.drop_grace_notes()
    traits = derive_role_traits(request.options, solo)
    weights = settings.compute_rule_weights(traits)
    weights["as_before"] *= penalty_factor
    return build_role(request.options, solo, traits, weights, settings.curve)


def _decode_sounding_notes(context: Context) -> tuple[Notes, RuleCosts]:
    notes, costs = CounterpointSearch(context).decode_voice()
    sounding = notes.midi != REST
    return notes[sounding], {name: values[sounding] for name, values in costs.items()}


ENGINE = Engine(
    algorithm_version=3,
    settings=Settings,
    generate=generate_counterpoint,
    components=("line", "phrases"),
    terms={rule.name: rule.description for rule in RULES},
    describe=describe_state,
)
