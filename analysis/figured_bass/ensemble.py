"""The default method: an ensemble that averages the scores of three different models.

The candidates of a slice are the figures seen in training that its notes allow.
- Boosted trees score each degree independently: whether Bach would figure that note.
- Boosted trees score each candidate, from the notes that it includes and omits.
- A small network classifies the figure directly.
"""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.ensemble import HistGradientBoostingClassifier

from analysis.arrays import BoolArray, FloatArray, IntArray
from analysis.components import Json, decode_array, encode_array
from analysis.errors import UserError
from analysis.figured_bass.choice import SUBSETS, encode_degree_subset
from analysis.figured_bass.comparison import list_essential_figures
from analysis.figured_bass.features import ABSENT, FigureFeatures, extract_figure_features
from analysis.figured_bass.network import compute_figure_logits, fit_figures_network
from analysis.figured_bass.texture import FiguredExample, Texture
from analysis.ml.network import Float32Array
from analysis.ml.trainer import TrainingConfig
from analysis.ml.trees import Forest

MIN_FIGURE_OCCURRENCES = 3  # in the training data, for a figure to be a candidate
MIN_DISTINCT_FIGURES = 3
MIN_SLICES_PER_INPUT = 25
BOOSTING = frozendict(learning_rate=0.06, max_iter=250, max_features=0.3, l2_regularization=1.0)
TRAINING = TrainingConfig(epochs=25, learning_rate=0.002, weight_decay=1.0)
HIDDEN_SIZES = (96,)
DROPOUT_RATE = 0.3
# Discounts the candidate model, whose one-versus-rest training examples inflate its log odds.
CANDIDATE_WEIGHT = 0.6
SLICES_PER_BATCH = 2000


def fit_ensemble(examples: Sequence[FiguredExample], *, seed: int) -> Json:
    per_example = [extract_figure_features(texture) for texture, _ in examples]
    features = FigureFeatures(*map(np.concatenate, zip(*map(astuple, per_example), strict=True)))
    labels = np.array(
        [
            encode_degree_subset(degrees)
            for example in examples
            for degrees in list_essential_figures(*example, strict=False)
        ]
    )
    figures = np.flatnonzero(np.bincount(labels) >= MIN_FIGURE_OCCURRENCES)
    if len(figures) < MIN_DISTINCT_FIGURES or figures[0]:
        raise UserError(
            f"too few figures to learn from: {len(figures)} have {MIN_FIGURE_OCCURRENCES} or more "
            f"occurrences; the minimum is {MIN_DISTINCT_FIGURES}, including the empty figure"
        )
    is_candidate = np.isin(labels, figures)
    features, labels = features[is_candidate], labels[is_candidate]
    rarity = -np.log(np.bincount(labels)[figures] / len(labels))
    allowed = _compute_allowed_mask(features, figures)
    row, degree = np.nonzero(allowed @ SUBSETS[figures])
    degree_inputs = _build_degree_inputs(features, row, degree)
    degree_trees = _fit_boosted_trees(degree_inputs, SUBSETS[labels[row], degree], seed)
    row, figure = np.nonzero(allowed & (allowed.sum(axis=1, keepdims=True) > 1))
    candidates = _build_candidate_inputs(features, row, figures[figure], rarity[figure])
    columns, values = _find_frequent_values(features.flat)
    inputs, targets = features.flat[:, columns] == values, np.searchsorted(figures, labels)
    return {
        "figures": figures.tolist(),
        "rarity": rarity.round(3).tolist(),
        "degree_trees": degree_trees,
        "candidate_trees": _fit_boosted_trees(candidates, labels[row] == figures[figure], seed),
        "input_columns": encode_array(columns.astype("<i2")),
        "input_values": encode_array(values.astype("<f4")),
        "network": fit_figures_network(
            inputs, targets, HIDDEN_SIZES, TRAINING, dropout_rate=DROPOUT_RATE, seed=seed
        ),
    }


def predict_with_ensemble(texture: Texture, data: Json) -> FloatArray:
    features = extract_figure_features(texture)
    probabilities = np.zeros((len(texture), len(SUBSETS)))
    for start in range(0, len(texture), SLICES_PER_BATCH):
        batch = slice(start, start + SLICES_PER_BATCH)
        odds = np.exp(_compute_scores(features[batch], data))
        probabilities[batch, data["figures"]] = odds / odds.sum(axis=1, keepdims=True)
    return probabilities


def _compute_scores(features: FigureFeatures, data: Json) -> FloatArray:
    """Return the mean of the three models' log odds, with shape (slices, figures)."""
    figures, rarity = np.array(data["figures"]), np.array(data["rarity"])
    allowed = _compute_allowed_mask(features, figures)
    columns, values = decode_array(data["input_columns"]), decode_array(data["input_values"])
    scores = compute_figure_logits(features.flat[:, columns] == values, data["network"])

    row, degree = np.nonzero(allowed @ SUBSETS[figures])
    log_odds = np.zeros(features.eligible.shape)
    trees = Forest.from_data(data["degree_trees"])
    log_odds[row, degree] = trees.predict(_build_degree_inputs(features, row, degree))[:, 0]
    scores += log_odds @ SUBSETS[figures].T

    row, figure = np.nonzero(allowed & (allowed.sum(axis=1, keepdims=True) > 1))
    trees = Forest.from_data(data["candidate_trees"])
    candidates = _build_candidate_inputs(features, row, figures[figure], rarity[figure])
    scores[row, figure] += CANDIDATE_WEIGHT * trees.predict(candidates)[:, 0]
    return np.where(allowed, scores / 3, -np.inf)


def _compute_allowed_mask(features: FigureFeatures, figures: IntArray) -> BoolArray:
    """Return a (slices, figures) mask of the figures whose degrees are all eligible."""
    allowed: BoolArray = ~(~features.eligible @ SUBSETS[figures].T)
    return allowed


def _build_degree_inputs(features: FigureFeatures, row: IntArray, degree: IntArray) -> Float32Array:
    columns = (degree[:, None], features.degrees[row, degree], features.summary[row])
    return np.hstack(columns, dtype=np.float32)


def _build_candidate_inputs(
    features: FigureFeatures, row: IntArray, figure: IntArray, rarity: FloatArray
) -> Float32Array:
    degrees, included = features.degrees[row], SUBSETS[figure]
    omitted = features.eligible[row] & ~included
    columns: list[NDArray[Any]] = [rarity[:, None], features.summary[row]]
    for mask in (included, omitted):
        present = mask[:, :, None] & (degrees > ABSENT)
        columns += [
            mask,
            mask.sum(axis=1, keepdims=True),
            degrees.max(axis=1, where=present, initial=ABSENT),
            degrees.min(axis=1, where=present, initial=-ABSENT),
        ]
    return np.hstack(columns, dtype=np.float32)


def _fit_boosted_trees(inputs: Float32Array, labels: BoolArray, seed: int) -> Json:
    model = HistGradientBoostingClassifier(early_stopping=False, random_state=seed, **BOOSTING)
    return Forest.from_boosted(model.fit(inputs, labels)).to_data()


def _find_frequent_values(table: Float32Array) -> tuple[IntArray, Float32Array]:
    """Return the (column, value) pairs whose equality tests are the network's binary inputs."""
    pairs = []
    for column, cells in enumerate(table.T):
        values, counts = np.unique(cells[cells > ABSENT], return_counts=True)
        frequent = values[counts >= min(MIN_SLICES_PER_INPUT, len(table) // 10)]
        pairs += [(column, value) for value in (frequent[1:] if len(values) == 2 else frequent)]
    columns, input_values = zip(*pairs, strict=True)
    return np.array(columns), np.array(input_values, dtype=np.float32)
