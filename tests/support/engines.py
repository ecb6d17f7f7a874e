"""Running an engine with no database."""

from functools import cache

from analysis.generation.engine import EngineInput
from analysis.generation.options import Options
from analysis.harmony.estimation import estimate_harmony
from analysis.implied_voices.separation import estimate_voices
from analysis.parameters.builtins import load_default_predictor
from analysis.parameters.engines import get_voice_engine


def estimate_default_harmony(score):
    return estimate_harmony(score, load_default_predictor())


def estimate_default_voices(solo, harmonies):
    return estimate_voices(solo, harmonies, load_default_predictor().predict(solo))


analyse_cached = cache(estimate_default_harmony)


def run_voice_engine(solo, parameters, *, seed=None, edit=None, **options):
    engine_input = EngineInput(
        solo,
        analyse_cached(solo),
        parameters,
        load_default_predictor(),
        Options(**options),
        seed,
        edit,
    )
    return get_voice_engine(parameters.engine).generate(engine_input)
