"""Time `fit phrases` and `fit boltzmann` on the chorales, each against its baseline.

python -m benchmarks.fits [--restarts N] [--iterations N]
A comparison fails unless both sides reach the same result. The baselines take several minutes.
"""

import argparse
import json

import numpy as np

from analysis.components import Json
from analysis.harmony.estimation import estimate_harmony
from analysis.io.musicxml.reader import read_score
from analysis.models.options import PhraseFit
from analysis.models.phrases.fit import extract_training_symbols
from analysis.models.transitions.boltzmann import extract_four_voice_transitions, index_chords
from analysis.parameters.builtins import load_default_predictor
from benchmarks import fit_baselines, harness
from benchmarks.harness import Timing, Workspace, print_comparison_row
from store.database import Database, open_database
from store.queries.parameters import find_version, load_component_metadata
from store.queries.passages import load_passages
from store.queries.pieces import list_corpus_pieces
from worker.scores import load_document

CORPUS = "chorales"


def benchmark_phrase_fit(workspace: Workspace, database: Database, fit_options: PhraseFit) -> None:
    options = "--restarts", fit_options.restarts, "--iterations", fit_options.iterations
    timing, report = _time_fit(workspace, database, "phrases", *options)
    sequences = []
    with database.read() as connection:
        for piece in list_corpus_pieces(connection, CORPUS):
            root = load_document(connection, piece)
            harmonies = estimate_harmony(read_score(root), load_default_predictor()).harmonies
            symbols = extract_training_symbols(root, fit_options.line, harmonies.keys_at)
            sequences.append(symbols.tolist())
    starts = sorted(fit_options.list_restarts())
    inputs = {"sequences": sequences, "starts": starts, "iterations": fit_options.iterations}
    baseline, expected = _time_baseline(workspace, "phrases", inputs)
    actual = [candidate["log_likelihood"] for candidate in report["candidates"]]
    np.testing.assert_allclose(actual, expected, atol=0.1)
    print_comparison_row(f"`fit phrases`, {len(expected)} fits", timing, baseline)


def benchmark_boltzmann_fit(workspace: Workspace, database: Database, candidates: str) -> None:
    timing, report = _time_fit(workspace, database, "boltzmann", "--candidates", candidates)
    with database.read() as connection:
        ids = [piece.id for piece in list_corpus_pieces(connection, CORPUS)]
        pieces = list(map(extract_four_voice_transitions, load_passages(connection, ids).values()))
    chords, transitions = index_chords(pieces, np.arange(len(pieces)), "table-1")
    inputs = {
        "midi": chords.midi.tolist(),
        "roughness": chords.roughness.tolist(),
        "moves": np.column_stack([transitions.source, transitions.target]).tolist(),
        "candidates": candidates,
    }
    baseline, expected = _time_baseline(workspace, "boltzmann", inputs)
    np.testing.assert_allclose([report["lambda1"], report["lambda2"]], expected, atol=0.01)
    print_comparison_row(f"`fit boltzmann --candidates {candidates}`", timing, baseline)


def _time_fit(
    workspace: Workspace, database: Database, kind: str, *options: object
) -> tuple[Timing, Json]:
    timing = workspace.time_cli("fit", kind, "--corpus", CORPUS, "--name", "timed", *options)
    with database.read() as connection:
        component = find_version(connection, "timed").components[kind]
        return timing, load_component_metadata(connection, component)[1]


def _time_baseline(workspace: Workspace, kind: str, inputs: Json) -> tuple[Timing, list[float]]:
    (workspace.directory / "inputs.json").write_text(json.dumps(inputs))
    timing = workspace.time_python(fit_baselines.__file__, kind)
    return timing, json.loads((workspace.directory / "result.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--restarts", type=int, default=1)
    parser.add_argument("--iterations", type=int, default=PhraseFit().iterations)
    fit_options = PhraseFit(**vars(parser.parse_args()))
    with harness.create_workspace() as workspace:
        workspace.time_cli("corpus", "add", CORPUS)
        database = open_database(workspace.database_url)
        harness.print_table_header(harness.COMPARISON_COLUMNS)
        benchmark_boltzmann_fit(workspace, database, "seen")
        benchmark_boltzmann_fit(workspace, database, "all")
        benchmark_phrase_fit(workspace, database, fit_options)


if __name__ == "__main__":
    main()
