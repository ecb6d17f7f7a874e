"""Digests of each kind of derived result on the bundled pieces, with their algorithm versions.

A store reuses a result until its algorithm version changes, so the two must change together.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np

from analysis import algorithm_versions
from analysis.components import compute_digest
from analysis.evaluation.voice_metrics import compute_voice_metrics
from analysis.figured_bass import continuo
from analysis.figured_bass import engine as figure_engine
from analysis.figured_bass.texture import build_texture
from analysis.generation.engine import EngineInput
from analysis.generation.options import Options
from analysis.io.bundled import list_demo_files
from analysis.io.chorales import list_chorale_files
from analysis.io.load import convert_to_documents, parse_document
from analysis.io.musicxml.mark_reader import read_marks
from analysis.io.musicxml.reader import read_score
from analysis.parameters.builtins import load_builtin, load_default_predictor, read_builtin_versions
from analysis.parameters.engines import VOICE_ENGINES, get_voice_engine
from tests.support.engines import analyse_cached, run_voice_engine
from worker.tasks import analysis as analysis_tasks

DIGESTS_PATH = Path(__file__).with_name("digests.json")
# (options, seed) pairs. Only the default engine supports every style and difficulty.
REQUESTS = [(Options(), None), (Options(instrument="viola"), 1)]
DEFAULT_ENGINE_REQUESTS = [(Options(style="duet"), None), (Options(difficulty="easy"), None)]
# Other float columns are excluded: their last digits differ between machines.
TIME_COLUMNS = ("onset", "beat", "duration", "held")


def read_recorded_digests():
    return json.loads(DIGESTS_PATH.read_text())


def compute_digests():
    """Map each result's name to its input versions ("by") and its output digest ("gives")."""
    scores_digest = _compute_digest(
        [[vars(score.notes), vars(score.bars)] for _, score in load_pieces()]
    )
    inputs = {"scores": scores_digest, "analysis": algorithm_versions.COMBINED_ANALYSIS}
    results = {
        "analysis": (inputs, [_compute_analysis_tables(*piece) for piece in load_pieces()]),
        "measures": (
            inputs | {"measures": algorithm_versions.COMBINED_METRICS},
            _compute_metrics(),
        ),
        "continuo figures": (
            inputs | {"continuo": continuo.CONTINUO_ALGORITHM_VERSION},
            _compute_continuo_figures(),
        ),
    }
    for name, builtin in read_builtin_versions().items():
        parameters, version = load_builtin(name), {"version": builtin.number}
        results[f"{name} (parameters)"] = version, compute_digest(parameters)
        if builtin.engine in VOICE_ENGINES:
            engine = {"engine": get_voice_engine(builtin.engine).algorithm_version}
            results[name] = inputs | version | engine, _generate_voices(parameters)
        else:
            predictions = figure_engine.predict_figures(
                build_texture(load_pieces()[-1][1]), figure_engine.get_figures_model(parameters)
            )
            figure_inputs = {
                "scores": scores_digest,
                "engine": figure_engine.FIGURES_ALGORITHM_VERSION,
            } | version
            results[name] = figure_inputs, [sorted(ranked[0].degrees) for ranked in predictions]
    return {
        name: {"by": versions, "gives": _compute_digest(output)}
        for name, (versions, output) in results.items()
    }


def find_unversioned_changes(recorded, current):
    """Return the names of results whose output changed while their input versions did not."""
    return [
        name
        for name, old in recorded.items()
        if name in current
        and old["by"] == current[name]["by"]
        and old["gives"] != current[name]["gives"]
    ]


@cache
def load_pieces():
    """Return (root, score) for each bundled solo, then for one chorale."""
    paths = [
        *list_demo_files(),
        next(path for path in list_chorale_files() if path.stem == "bwv66.6"),
    ]
    roots = [
        parse_document(convert_to_documents(path.read_bytes(), path.name)[0]) for path in paths
    ]
    return [(root, read_score(root)) for root in roots]


def _compute_analysis_tables(root, score):
    analysed = analysis_tasks.prepare_analysis(root, score, paper_slicing=False)
    tables = [*analysed.rows.tables.values(), *analysed.tables.values()]
    tables += [analysed.separation.build_columns({})] if analysed.separation else []
    return [
        {
            name: values
            for name, values in table.items()
            if name in TIME_COLUMNS or not _has_floats(values)
        }
        for table in tables
    ]


def _has_floats(values):
    return any(isinstance(value, float | np.floating) for value in np.atleast_1d(values))


def _compute_metrics():
    baseline = load_builtin("lowest-note")
    solos = [score for _, score in load_pieces()[:-1]]
    return [
        compute_voice_metrics(s, run_voice_engine(s, baseline).notes, analyse_cached(s).cadences)
        for s in solos
    ]


def _compute_continuo_figures():
    baseline = load_builtin("lowest-note")
    solos = [score for _, score in load_pieces()[:-1]]
    figurings = (
        continuo.compute_voice_figures(
            s, run_voice_engine(s, baseline).notes, analyse_cached(s).harmonies
        )
        for s in solos
    )
    return [list(figuring.items()) for figuring in figurings]


def _generate_voices(parameters):
    outputs = []
    for options, seed in REQUESTS + DEFAULT_ENGINE_REQUESTS * (parameters.engine == "counterpoint"):
        for root, solo in load_pieces()[:-1] if options == Options() else load_pieces()[-2:-1]:
            marks = read_marks(root.find("part"), solo.bars).marks
            engine_input = EngineInput(
                solo,
                analyse_cached(solo),
                parameters,
                load_default_predictor(),
                options,
                seed,
                None,
                marks,
            )
            voice = get_voice_engine(parameters.engine).generate(engine_input)
            outputs.append([vars(voice.notes), list(map(repr, voice.marks))])
    return outputs


def _compute_digest(value):
    text = json.dumps(value, sort_keys=True, default=lambda array: array.tolist())
    return compute_digest(text)[:16]
