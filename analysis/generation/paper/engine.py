"""The paper's generative algorithm (section 6), behind the common engine interface."""

import numpy as np

from analysis.components import convert_to_struct
from analysis.errors import UserError
from analysis.generation.attacks import build_attacks
from analysis.generation.engine import Engine, EngineInput, Voice
from analysis.generation.options import DEFAULT_CHOICES, Options
from analysis.generation.paper.candidates import compute_register, select_candidates
from analysis.generation.paper.cost import COST_TERMS
from analysis.generation.paper.sampler import sample_pitches
from analysis.generation.paper.settings import Settings
from analysis.models.phrases.anchors import extract_anchor_notes
from analysis.models.phrases.states import decode_phrase_states, describe_state
from analysis.score.table import Notes


def generate_paper_voice(request: EngineInput) -> Voice:
    """Sample a voice for `request`. The engine is always stochastic; a seed of None means 0."""
    solo, parameters, options = request.solo, request.parameters, request.options
    _validate_options(options)
    settings = convert_to_struct(parameters.settings, Settings)
    anchors = extract_anchor_notes(solo.notes)
    harmonies = request.analysis.harmonies
    keys = [harmonies.get_key(row) for row in harmonies.at(anchors.onset)]
    key_numbers = np.array([key.number for key in keys])
    phrase_model = parameters.get_component("phrases").data
    states, temperatures = decode_phrase_states(
        anchors, solo.bars, key_numbers, phrase_model, schedule=settings.schedule
    )

    attacks = build_attacks(anchors, solo.length, request.fixed)
    solo_notes = anchors[attacks.anchor]
    pitches = compute_register(settings, options.instrument)
    gated = {
        midi: select_candidates(midi, pitches, settings) for midi in set(solo_notes.midi.tolist())
    }
    midi, costs = sample_pitches(
        [
            attacks.midi[[row]] if attacks.is_fixed[row] else gated[anchor]
            for row, anchor in enumerate(solo_notes.midi)
        ],
        solo_notes.midi.tolist(),
        key_numbers[attacks.anchor].tolist(),
        temperatures[attacks.anchor],
        settings=settings,
        rng=np.random.default_rng(request.seed or 0),
    )

    key_tpc = [
        keys[row].spell_pitch(note) for row, note in zip(attacks.anchor, midi.tolist(), strict=True)
    ]
    tpc = np.select(
        [attacks.is_fixed, (midi - solo_notes.midi) % 12 == 0],
        [attacks.tpc, solo_notes.tpc],
        key_tpc,
    )
    return Voice(
        notes=Notes.from_arrays(attacks.onset, attacks.duration, midi, tpc),
        costs=dict(zip(COST_TERMS, costs.T, strict=True)),
        details={
            "phrase_state": states[attacks.anchor],
            "temperature": temperatures[attacks.anchor],
        },
    )


def _validate_options(options: Options) -> None:
    for name, value in options.choices.items():
        if name != "instrument" and value != DEFAULT_CHOICES.choices[name]:
            raise UserError(
                f"the paper's engine has no {name} `{value}`: use the counterpoint parameters"
            )


ENGINE = Engine(
    algorithm_version=2,
    settings=Settings,
    generate=generate_paper_voice,
    components=("phrases",),
    terms=COST_TERMS,
    describe=describe_state,
)
