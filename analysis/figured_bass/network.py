"""Training, serialization and inference for the network of a `figures` component."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.arrays import BoolArray, FloatArray, IntArray
from analysis.components import Json, decode_array, encode_array
from analysis.ml import gradients
from analysis.ml.network import Tensor, build_dropout, initialize_layers, run_feedforward
from analysis.ml.trainer import TrainingConfig, shuffle_into_batches, train_weights

BATCH_SIZE = 200


def fit_figures_network(
    inputs: BoolArray,
    targets: NDArray[Any],
    hidden_sizes: tuple[int, ...],
    training: TrainingConfig,
    *,
    dropout_rate: float = 0,
    seed: int,
) -> Json:
    """Fit a network. `targets` are class indices from 0, or binary labels (rows, outputs)."""
    rng = np.random.default_rng(seed)
    is_binary = targets.ndim > 1
    output_count = targets.shape[1] if is_binary else targets.max() + 1
    loss = gradients.compute_binary_cross_entropy if is_binary else gradients.compute_cross_entropy
    apply_dropout = build_dropout(dropout_rate, rng) if dropout_rate else None

    def compute_loss(layers: Sequence[Tensor], rows: IntArray) -> Tensor:
        return loss(run_feedforward(layers, inputs[rows], apply_dropout), targets[rows])

    def build_epoch() -> list[IntArray]:
        return shuffle_into_batches(len(inputs), BATCH_SIZE, rng)

    layers = initialize_layers((inputs.shape[1], *hidden_sizes, output_count), rng)
    compute_gradients = gradients.differentiate_with_autograd(compute_loss)
    layers = train_weights(layers, build_epoch, compute_gradients, training)
    packed = [encode_array(layer.astype("<f2")) for layer in layers]
    return {"weights": packed[::2], "biases": packed[1::2]}


def compute_figure_logits(inputs: BoolArray, data: Json) -> FloatArray:
    """Return the output layer's logits, before the softmax or logistic function."""
    pairs = zip(data["weights"], data["biases"], strict=True)
    layers = [decode_array(packed).astype(np.float32) for pair in pairs for packed in pair]
    return np.asarray(run_feedforward(layers, inputs), dtype=np.float64)
