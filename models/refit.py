"""Refit a shipped model from the reference data: `python -m models.refit NAME`.

On one kind of processor, with the same library versions, a recipe writes the same bytes each time.
"""

import os

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

import argparse
import subprocess
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from analysis.components import Component, Json, Provenance, compute_digest
from analysis.harmony.annotations.tables import Labels
from analysis.io.chorales import list_paper_chorale_files
from analysis.models.network.options import AnalysisFit, NetworkFit
from analysis.models.network.prediction import unpack_networks
from analysis.parameters.builtins import BUILTIN_DIRECTORY, DEFAULT_VOICE, load_builtin
from analysis.training import fit
from analysis.training.pieces import extract_training_piece
from app.services.parameters import ExportedVersion
from app.services.published_corpora import MUSIC21_LICENCE
from benchmarks.harness import DATA_DIRECTORY, EXECUTABLE
from models import corpora

COMPONENT_DIRECTORY = BUILTIN_DIRECTORY / "components"
CLASSICAL_PATH = Path(__file__).with_name("classical.json")
# The second stage starts from the first, and ends on Bach alone.
FIRST_STAGE, SECOND_STAGE = NetworkFit(epochs=18), NetworkFit(epochs=20, focus="BWV")
CLASSICAL_SETTINGS = AnalysisFit(epochs=8)
CALIBRATION_STEP = 4  # every fourth prelude calibrates the confidence, and is not trained on
PHRASE_OPTIONS = "--min-states 8 --max-states 8 --restarts 10 --iterations 500 --line paper"


def refit_network() -> None:
    sources = list(corpora.iter_open_pieces())
    preludes = [item for item, _ in sources if isinstance(item.analysis.harmonies, Labels)]
    calibration = preludes[::CALIBRATION_STEP]
    sources = [s for s in sources if s[0].work not in {item.work for item in calibration}]
    inputs = [item for item, _ in sources]
    (initial,) = unpack_networks({"networks": [fit.fit_network(inputs, FIRST_STAGE, 0)["weights"]]})
    member = fit.fit_network(inputs, SECOND_STAGE, 0, initial=initial)
    decoder = fit.fit_decoder([extract_training_piece(i.score, i.analysis) for i in inputs])
    data = fit.calibrate_model([member["weights"]], decoder, calibration)
    provenance = _build_provenance("open", sources, SECOND_STAGE)
    component = Component("line", data, fit.build_network_report([member]), provenance)
    _write_json(COMPONENT_DIRECTORY / "line.json", component)


def refit_classical() -> None:
    with TemporaryDirectory() as directory:
        ensembles = corpora.unpack_ensembles(Path(directory))
        sources = [source for corpus in ensembles for source in corpora.iter_dcml_pieces(corpus)]
    base_data = load_builtin(DEFAULT_VOICE).get_component("line").data
    data, report = fit.fit_analysis([item for item, _ in sources], base_data, CLASSICAL_SETTINGS)
    provenance = _build_provenance("dcml-ensembles", sources, CLASSICAL_SETTINGS)
    export_classical(Component("analysis", data, report, provenance))


def export_classical(component: Component) -> None:
    """Write the default version with `component` added, as `params export` would."""
    base = load_builtin(DEFAULT_VOICE)
    parameters = msgspec.structs.replace(base, components=base.components | {"analysis": component})
    digests = {kind: compute_digest(each) for kind, each in parameters.components.items()}
    digest = compute_digest([parameters.engine, parameters.settings, digests])
    description = f"analysis fitted on DCML's ensembles; {corpora.DCML_LICENCE}"
    fields = "hidden-voices-parameters/1", "classical", 1, description, digest, parameters
    _write_json(CLASSICAL_PATH, ExportedVersion(*fields))


def refit_phrases() -> None:
    """Fit on the paper's corpus without its kern files, whose derivative rights are reserved."""
    paths = [path for path in list_paper_chorale_files() if path.suffix != ".krn"]
    with TemporaryDirectory() as directory:
        licences = Path(directory, "licences.tsv")
        rows = "".join(f"{path.name}\t{MUSIC21_LICENCE}\n" for path in paths)
        licences.write_text(f"piece\tlicence\n{rows}")
        options = "--corpus", "paper-chorales", "--slicing", "paper", "--licences", licences
        arguments = "phrases", "--corpus", "paper-chorales", *PHRASE_OPTIONS.split()
        _refit_with_commands("phrases", ["import", *paths, *options], arguments)


def refit_figures(name: str, method: str) -> None:
    importing = "corpus", "add", "bcfb", "--from", DATA_DIRECTORY / "bcfb"
    _refit_with_commands(name, importing, ["figures", "--corpus", "bcfb", "--method", method])


def _refit_with_commands(name: str, importing: Sequence[object], fitting: Sequence[str]) -> None:
    with TemporaryDirectory() as directory:
        environment = os.environ | {"HIDDEN_VOICES_DB": f"sqlite:///{directory}/store.db"}
        exporting = "params", "export", "refitted", "--component", fitting[0]
        for arguments in (importing, ["fit", *fitting, "--name", "refitted"], exporting):
            command = [EXECUTABLE, *map(str, arguments)]
            output = subprocess.check_output(command, env=environment)
    (COMPONENT_DIRECTORY / f"{name}.json").write_bytes(output)


def _build_provenance(
    corpus: str, sources: Sequence[corpora.Source], settings: NetworkFit | AnalysisFit
) -> Provenance:
    pieces = [piece for _, piece in sources]
    options: Json = msgspec.to_builtins(settings)
    return Provenance(corpus, pieces, options, settings.seed, version("hidden-voices"))


def _write_json(path: Path, value: msgspec.Struct) -> None:
    path.write_bytes(msgspec.json.encode(value) + b"\n")


RECIPES = frozendict(
    {
        "line": refit_network,
        "classical": refit_classical,
        "phrases": refit_phrases,
        "continuo": partial(refit_figures, "continuo", "ensemble"),
        "figures-network": partial(refit_figures, "figures-network", "network"),
        "figures-tree": partial(refit_figures, "figures-tree", "tree"),
        "figures-rules": partial(refit_figures, "figures-rules", "rules"),
    }
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=RECIPES)
    RECIPES[parser.parse_args().name]()
