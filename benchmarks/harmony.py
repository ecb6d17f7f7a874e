"""The table of docs/methods/harmony.md: `python -m benchmarks.harmony`."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from analysis.evaluation.analysis_agreement import compute_analysis_agreement, sum_agreements
from analysis.harmony.annotations.files import read_labels
from analysis.harmony.estimation import estimate_harmony
from analysis.io.chorales import list_chorale_files
from analysis.io.load import load_score
from analysis.models.network.prediction import Predictor
from analysis.parameters.builtins import load_default_predictor
from analysis.training.fit import TrainingInput
from benchmarks.harness import DATA_DIRECTORY, REPOSITORY, print_table_header, print_table_row
from models.corpora import iter_dcml_pieces, unpack_ensembles

METRICS = ("key", "root", "cadences", "HC")
# The sonatas on which the decoder's settings were chosen. No setting was chosen on the others.
TUNING_SONATAS = ("K279", "K281", "K283", "K309", "K311", "K533", "K570")


def load_cello_suites() -> Iterator[TrainingInput]:
    for path in sorted((DATA_DIRECTORY / "cello-suites").glob("*.musicxml")):
        for table in (DATA_DIRECTORY / "dcml-bach-solo/harmonies").glob(f"{path.stem[:10]}*"):
            score = load_score(path)
            yield TrainingInput(path.stem, "", score, read_labels(table.read_bytes(), score.bars))


def load_violin_and_flute() -> list[TrainingInput]:
    return [item for item, _ in iter_dcml_pieces(DATA_DIRECTORY / "dcml-violin-flute")]


def load_test_chorales() -> Iterator[TrainingInput]:
    """Yield every second labelled chorale, except those that `bcfb` put in the training set."""
    files = {path.stem: path for path in list_chorale_files()}
    trained = {_parse_bwv(path.stem) for path in (DATA_DIRECTORY / "bcfb").glob("*/*/BWV*")}
    for path in sorted((DATA_DIRECTORY / "chorale-analyses").glob("*.rntxt"))[::2]:
        if _parse_bwv(path.stem) not in trained:
            score = load_score(files[path.stem])
            yield TrainingInput(path.stem, "", score, read_labels(path.read_bytes(), score.bars))


def _parse_bwv(stem: str) -> str:
    """Return the work number of a name such as "bwv66.6" or "BWV_66.06_FB"."""
    return stem.lower().removeprefix("bwv").strip("_").partition(".")[0].partition("_")[0]


def format_agreement(pieces: list[TrainingInput], predictor: Predictor) -> str:
    """Return the percentages of `METRICS`, pooled over `pieces`."""
    percent = sum_agreements(
        compute_analysis_agreement(score, estimate_harmony(score, predictor), reference)
        for _, _, score, reference in pieces
    ).to_percentages()
    return " / ".join(f"{percent[metric]:.1f}" for metric in METRICS if metric in percent)


def main() -> None:
    logging.disable(logging.WARNING)
    exported = json.loads((REPOSITORY / "models/classical.json").read_bytes())
    classical = exported["parameters"]["components"]["analysis"]
    with TemporaryDirectory() as directory:
        ensembles = {
            corpus.name: [item for item, _ in iter_dcml_pieces(corpus)]
            for corpus in unpack_ensembles(Path(directory))
        }
    corelli, mozart = ensembles["corelli"], ensembles["mozart_piano_sonatas"]
    test_sets = {
        "Violin and flute solos": load_violin_and_flute(),
        "Chorales": list(load_test_chorales()),
        "Corelli, Op. 4": [item for item in corelli if item.name.startswith("op04")],
        "Mozart": [item for item in mozart if not item.name.startswith(TUNING_SONATAS)],
        "Scarlatti": ensembles["scarlatti_sonatas"],
        "Cello Suites 1-3 (chose settings)": list(load_cello_suites()),
    }
    default, fitted = load_default_predictor(), Predictor(classical["data"])
    print_table_header(["Key / root / authentic F / half F", "Pieces", "Default"])
    for name, pieces in test_sets.items():
        print_table_row([name, len(pieces), format_agreement(pieces, default)])
    print()
    print_table_header(["Works held out of `classical`", "Pieces", "Default", "`classical`"])
    for name, corpus in ensembles.items():
        if pieces := [
            item for item in corpus if item.work in classical["report"]["held_out_works"]
        ]:
            cells = (format_agreement(pieces, predictor) for predictor in (default, fitted))
            print_table_row([name, len(pieces), *cells])


if __name__ == "__main__":
    main()
