"""The training corpora of the networks, read from the reference data."""

import csv
import json
import lzma
import re
import tarfile
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np

from analysis.components import TrainingPiece
from analysis.harmony.annotations.files import read_labels
from analysis.harmony.tables import NO_PEDAL, Analysis, Cadences, Harmonies, Phrases
from analysis.io.dcml.reader import read_movement_score
from analysis.io.load import load_score
from analysis.training.fit import TrainingInput, get_work_key
from benchmarks.harness import DATA_DIRECTORY

# Model-labelled keys, chords and cadences, in ticks, by the path of each score.
OPEN_LABELS = Path(__file__).with_name("open-labels.json.xz")
LICENCES = frozendict(
    {"wtc1-preludes": "CC BY-SA 4.0", "open-hymnal": "Public Domain", "bcfb": "CC BY 4.0"}
)
DCML_LICENCE = "CC BY-NC-SA 4.0"

type Source = tuple[TrainingInput, TrainingPiece]


def iter_open_pieces() -> Iterator[Source]:
    """Yield the openly licensed pieces. The preludes have their analysts' keys and chords."""
    for relative_path, labels in json.loads(lzma.decompress(OPEN_LABELS.read_bytes())).items():
        path, corpus = DATA_DIRECTORY / relative_path, relative_path.partition("/")[0]
        score = load_score(path)
        if "chords" in labels:
            duration, tonic, minor, root, quality, inversion = np.array(labels["chords"])
            onset = labels["start"] + duration.cumsum() - duration
            pedal, confidence = np.full(len(onset), NO_PEDAL), np.ones(len(onset))
            harmonies = Harmonies(
                onset, duration, tonic, minor > 0, root, quality, inversion, pedal, confidence
            )
        else:
            harmonies = read_labels(path.with_suffix(".rntxt").read_bytes(), score.bars).harmonies
        cadences = Cadences(*map(np.array, labels["cadences"], (int, str, int, bool), strict=True))
        analysis = Analysis(harmonies, cadences, Phrases(*np.zeros((2, 0), dtype=np.int64)))
        work = get_work_key(path.stem, re.sub(r"_\d\d_.*", "", path.stem))
        licence = LICENCES.get(corpus) or _read_licences(corpus)[path.stem]
        yield (
            TrainingInput(path.stem, work, score, analysis),
            TrainingPiece(path.stem, sha256(path.read_bytes()).hexdigest(), licence),
        )


def unpack_ensembles(directory: Path) -> list[Path]:
    """Unpack the DCML corpora into `directory`, and return their directories."""
    for path in (DATA_DIRECTORY / "dcml-ensembles").glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            archive.extractall(directory)
    return sorted(directory.iterdir())


def iter_dcml_pieces(corpus: Path) -> Iterator[Source]:
    """Yield each labelled movement. A work is a sonata, a concert or a set of that kind."""
    for path in sorted((corpus / "harmonies").iterdir()):
        stem = path.name.removesuffix(".harmonies.tsv")
        score, content = read_movement_score(corpus, stem), path.read_bytes()
        work = f"{corpus.name}/{get_work_key(stem, stem)}"
        yield (
            TrainingInput(stem, work, score, read_labels(content, score.bars)),
            TrainingPiece(f"{corpus.name}/{stem}", sha256(content).hexdigest(), DCML_LICENCE),
        )


@cache
def _read_licences(corpus: str) -> dict[str, str]:
    rows = (DATA_DIRECTORY / corpus / "LICENCES.tsv").read_text("utf-8").splitlines()
    return {row["piece"]: row["licence"] for row in csv.DictReader(rows, delimiter="\t")}
