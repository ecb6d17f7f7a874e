from functools import cache

import pytest

from analysis.generation.counterpoint import engine
from analysis.generation.engine import EngineInput
from analysis.generation.options import Options
from analysis.implied_voices.separation import estimate_voices
from analysis.io.load import load_score
from analysis.parameters.builtins import load_default_predictor
from tests.analysis.counterpoint.support import default_version
from tests.support.data import require_test_data
from tests.support.engines import analyse_cached


@cache
def preprocess_solo(solo):
    analysis, prediction = analyse_cached(solo), load_default_predictor().predict(solo)
    return analysis, prediction, estimate_voices(solo, analysis.harmonies, prediction)


@pytest.fixture(scope="session")
def parameters():
    return default_version()


@pytest.fixture(scope="session")
def voice_writer(parameters):
    """A function that runs the engine, caching the network predictions of each solo."""

    def run_engine(
        solo, *, using=parameters, analysis=None, seed=None, edit=None, marks=(), **options
    ):
        estimated, prediction, streams = preprocess_solo(solo)
        engine_input = EngineInput(
            solo,
            analysis or estimated,
            using,
            load_default_predictor(),
            Options(**options),
            seed,
            edit,
            marks,
            None if analysis else streams,
        )
        return engine.generate_from_prediction(engine_input, prediction)

    return run_engine


@pytest.fixture(scope="session")
def suites():
    return {
        path.stem: load_score(path)
        for path in sorted(require_test_data("cello-suites").glob("*.musicxml"))
    }


@pytest.fixture(scope="session")
def voices(suites, voice_writer):
    return {name: voice_writer(solo) for name, solo in suites.items()}


@pytest.fixture(scope="session")
def duets(suites, voice_writer):
    return {name: voice_writer(solo, style="duet") for name, solo in suites.items()}
