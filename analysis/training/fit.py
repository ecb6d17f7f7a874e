"""The fits of the network, `fit line` and `fit analysis`, each scored on held-out works."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import compress
from typing import NamedTuple

import numpy as np

from analysis.arrays import BoolArray
from analysis.components import Json
from analysis.errors import UserError
from analysis.evaluation.analysis_agreement import compute_analysis_agreement, sum_agreements
from analysis.harmony.decoder import Decoder, LabelSequence
from analysis.harmony.estimation import estimate_harmony
from analysis.harmony.harmonies import compute_root_confidence
from analysis.harmony.surface import build_surface
from analysis.harmony.tables import Analysis, has_chord_at
from analysis.ml.ratios import Ratio, compute_ratio, sum_metrics
from analysis.ml.trainer import TrainingConfig
from analysis.models.network.options import AnalysisFit, NetworkFit
from analysis.models.network.prediction import (
    NetworkWeights,
    Predictor,
    pack_network_weights,
    predict_frames,
    unpack_networks,
)
from analysis.score.frames import build_frames
from analysis.score.table import Notes, Score
from analysis.score.variants import assign_folds
from analysis.theory.pitch import get_pitch_class
from analysis.training.examples import Example, iter_examples
from analysis.training.pieces import TrainingPiece, extract_training_piece
from analysis.training.solos import synthesize_solo
from analysis.training.targets import IGNORE_INDEX, build_targets
lazy from analysis.training.trainer import initialize_weights, train_network

type Progress = Callable[[float], None]

MAX_FOLDS = 20
CATALOGUE_NUMBER_PATTERN = re.compile(r"[BH]WV[ _]?(?:Anh\.? ?)?\d+", re.IGNORECASE)
# The work in file stems such as "K545-1" and "op01n02c".
OPUS_STEM_PATTERN = re.compile(r"[A-Za-z]{1,2}\d+(?:n\d+(?=[a-z]$))?")
LEARNING_RATE, FINE_TUNING_RATE, WEIGHT_DECAY = 3e-3, 2e-3, 0.1
# The fraction of the pieces that an epoch shows as written, beside their synthesized solos.
FULL_TEXTURE_RATE = 0.5
OUT_OF_FOCUS_RATE = 0.8  # initial sampling rate of pieces outside the focus
TEMPERATURES = np.arange(8, 31) / 10


class TrainingInput(NamedTuple):
    name: str
    work: str  # pieces of one work are held out together
    score: Score
    analysis: Analysis


def require_torch() -> None:
    if find_spec("torch") is None:
        raise UserError("this fit needs PyTorch: install hidden-voices with its `train` extra")


def get_work_key(name: str, work: str) -> str:
    """Return the grouping key for splits: a catalogue or opus number, else the title `work`."""
    match = CATALOGUE_NUMBER_PATTERN.search(f"{name} {work}") or OPUS_STEM_PATTERN.match(name)
    return re.sub(r"\W|_", "", match[0]).upper() if match else work


def fit_network(
    inputs: Sequence[TrainingInput],
    settings: NetworkFit,
    member: int,
    progress: Progress = lambda _: None,
    *,
    initial: NetworkWeights | None = None,
) -> Json:
    """Fit ensemble member `member` from `initial` or random weights; return weights and metrics.

    Each member holds out a different twentieth of the works.
    """
    pieces = [extract_training_piece(item.score, item.analysis) for item in inputs]
    for item, piece in zip(inputs, pieces, strict=True):
        if not len(piece.bass):
            raise UserError(f"{item.name} is a solo: `fit line` needs a bass on a staff of its own")
    is_held_out = select_held_out(inputs, MAX_FOLDS, settings.seed, member)
    require_torch()
    in_focus = np.array([item.name.startswith(settings.focus) for item in inputs])
    if not in_focus[~is_held_out].any():
        raise UserError(f"no training piece has a name that begins with {settings.focus!r}")
    rng = np.random.default_rng([settings.seed, member])
    remaining = iter(np.linspace(1, 0, settings.epochs))

    def build_epoch() -> Iterable[Example]:
        rate = OUT_OF_FOCUS_RATE * min(1, 3 * next(remaining))
        selected = (in_focus | (rng.random(len(pieces)) < rate)) & ~is_held_out
        return iter_examples([*compress(pieces, selected)], FULL_TEXTURE_RATE, rng)

    initial = initial or initialize_weights(settings.channels, settings.layers, rng)
    config = TrainingConfig(settings.epochs, LEARNING_RATE, WEIGHT_DECAY)
    weights = pack_network_weights(train_network(initial, build_epoch, config, rng, progress))
    networks, test_set = unpack_networks({"networks": [weights]}), [*compress(pieces, is_held_out)]
    metrics = {
        "melody": sum_metrics(_evaluate_networks(t.melody, t, networks) for t in test_set),
        "as a solo": sum_metrics(
            _evaluate_networks(synthesize_solo(t, build_frames(t.bars), rng), t, networks)
            for t in test_set
        ),
    }
    return {
        "weights": weights,
        "held_out": sorted({item.work for item in compress(inputs, is_held_out)}),
        "figures": {
            input_name: {k: list(v) for k, v in ratios.items()}
            for input_name, ratios in metrics.items()
        },
    }


def build_network_report(members: Sequence[Json]) -> Json:
    """Return top-1 accuracy in percent on held-out beats, pooled over `members`."""
    rows = []
    for input_name in members[0]["figures"]:
        ratios = sum_metrics(
            {k: Ratio(*v) for k, v in m["figures"][input_name].items()} for m in members
        )
        percents = {name: round(ratio.percent or 0, 1) for name, ratio in ratios.items()}
        rows.append({"input": input_name, "beats": ratios["key"].total, **percents})
    return {"held_out_works": [member["held_out"] for member in members], "held_out": rows}


def fit_analysis(
    inputs: Sequence[TrainingInput],
    base_data: Json,
    settings: AnalysisFit,
    progress: Progress = lambda _: None,
) -> tuple[Json, Json]:
    """Fine-tune the first network of `base_data`; return the component's data and its report."""
    is_held_out = select_held_out(inputs, settings.folds, settings.seed, 0)
    require_torch()
    training, held_out = [*compress(inputs, ~is_held_out)], [*compress(inputs, is_held_out)]
    pieces = [extract_training_piece(item.score, item.analysis) for item in training]
    rng = np.random.default_rng(settings.seed)
    weights = train_network(
        unpack_networks(base_data)[0],
        lambda: iter_examples(pieces, 1, rng, solo_factor=0.25),
        TrainingConfig(settings.epochs, FINE_TUNING_RATE, WEIGHT_DECAY),
        rng,
        progress,
    )
    decoder = fit_decoder(pieces, Decoder.from_data(base_data))
    data = calibrate_model([pack_network_weights(weights)], decoder, held_out)
    rows = [
        {"model": name, "pieces": len(held_out)} | _evaluate_analyses(model, held_out)
        for name, model in (("before", base_data), ("fitted", data))
    ]
    return data, {"held_out_works": sorted({item.work for item in held_out}), "held_out": rows}


def fit_decoder(pieces: Sequence[TrainingPiece], prior: Decoder | None = None) -> Decoder:
    """Count the transitions between the labels of `pieces`, at the steps that are decoded."""
    sequences = []
    for piece in pieces:
        surface = build_surface(piece.notes, piece.bars, build_frames(piece.bars))
        is_labelled = piece.is_labelled[piece.find_rows(surface.onset)]
        keys, chords = piece.get_harmony_at(surface.onset[is_labelled])
        strength, ends_phrase = surface.strength[is_labelled], surface.ends_phrase[is_labelled]
        sequences.append(LabelSequence(keys, chords, strength, ends_phrase))
    return Decoder.fit(sequences, prior)


def calibrate_model(
    networks: list[Json], decoder: Decoder, inputs: Sequence[TrainingInput]
) -> Json:
    """Return a component's data, with the temperature that best predicts agreement on `inputs`."""
    predictor = Predictor({"networks": networks, "decoder": decoder.to_data()})
    brier_scores = np.zeros(len(TEMPERATURES))
    for _, _, score, reference in inputs:
        estimated, prediction = estimate_harmony(score, predictor), predictor.predict(score)
        surface = build_surface(score.notes.drop_grace_notes(), score.bars, prediction.frames)
        root, expected = (
            get_pitch_class(table.root[table.at(surface.onset)])
            for table in (estimated.harmonies, reference.harmonies)
        )
        is_labelled = has_chord_at(reference.harmonies, surface.onset)
        for index, temperature in enumerate(TEMPERATURES):
            confidence = compute_root_confidence(surface, prediction, root, temperature)
            brier_scores[index] += ((confidence - (root == expected)) ** 2)[is_labelled].sum()
    decoder = replace(decoder, temperature=float(TEMPERATURES[brier_scores.argmin()]))
    return {"networks": networks, "decoder": decoder.to_data()}


def select_held_out(
    inputs: Sequence[TrainingInput], max_folds: int, seed: int, fold: int
) -> BoolArray:
    """Return a mask of the `inputs` whose works fall in `fold`."""
    names, groups = np.unique([item.work for item in inputs], return_inverse=True)
    if len(names) < 2:
        raise UserError(f"the fit needs at least two works, to hold one out; got {len(names)}")
    fold_count = min(max_folds, len(names))
    return np.equal(assign_folds(groups, fold_count, seed), fold % fold_count)


def _evaluate_analyses(data: Json, inputs: Sequence[TrainingInput]) -> dict[str, float]:
    predictor = Predictor(data)
    agreement = sum_agreements(
        compute_analysis_agreement(score, estimate_harmony(score, predictor), reference)
        for _, _, score, reference in inputs
    )
    return {name: round(percent, 1) for name, percent in agreement.to_percentages().items()}


def _evaluate_networks(
    solo: Notes, piece: TrainingPiece, networks: list[NetworkWeights]
) -> dict[str, Ratio]:
    prediction = predict_frames(solo, piece.bars, networks)
    expected = build_targets(piece, solo, prediction.frames)
    bass, attack = expected["bass"][:, 0], expected["attack"]
    root = prediction.chord[:, 0].argmax(axis=1) % 12
    return {
        "bass": compute_ratio((prediction.bass[:, 0].argmax(axis=1) == bass)[bass != IGNORE_INDEX]),
        "root": compute_ratio(root == expected["chord"][:, 0] % 12),
        "key": compute_ratio(prediction.key.argmax(axis=1) == expected["key"]),
        "rhythm": compute_ratio(((prediction.attack > 0) == attack)[attack != IGNORE_INDEX]),
    }
