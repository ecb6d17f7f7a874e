"""A small network that scores the moves of a choice, and its training.

A move's logit is the sum of three outputs: for its size, for the degree of the key signature that
it reaches, and for its interval above the bass.
"""

from collections.abc import Callable, Sequence

import numpy as np

from analysis.arrays import IntArray
from analysis.ml import network
from analysis.ml.gradients import MIN_LOGIT, compute_cross_entropy, differentiate_with_autograd
from analysis.ml.network import Dropout, Float32Array, Layers, Tensor
from analysis.ml.trainer import TrainingConfig, shuffle_into_batches, train_weights
from analysis.models.transitions.next_chord.choices import MOVES, NoteChoices

type Batch = tuple[NoteChoices, IntArray, IntArray]  # an epoch's choices and targets; batch rows

HIDDEN_SIZES = (256, 128)
BATCH_SIZE = 256
DROPOUT_RATE, LEARNING_RATE, WEIGHT_DECAY = 0.1, 0.004, 0.15
_MOVE_PITCH_CLASSES = (np.arange(12)[:, None] == MOVES % 12).astype(np.float32)


def predict_move_log_probabilities(layers: Layers, choices: NoteChoices) -> Float32Array:
    """Return log probabilities of shape (choices, MOVES)."""
    logits = _compute_logits(layers, choices)
    logits = np.maximum(logits - logits.max(axis=1, keepdims=True), MIN_LOGIT)
    logits += _build_move_mask(choices)
    result: Float32Array = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return result


def fit_layers(
    sample_epoch: Callable[[np.random.Generator], tuple[NoteChoices, IntArray]],
    *,
    input_count: int,
    epochs: int,
    seed: int,
    progress: Callable[[float], None],
) -> Layers:
    """Train the layers. `sample_epoch` returns choices and their target indices in `MOVES`."""
    rng = np.random.default_rng(seed)
    dropout = network.build_dropout(DROPOUT_RATE, rng)

    def build_epoch() -> list[Batch]:
        choices, targets = sample_epoch(rng)
        batches = shuffle_into_batches(len(choices), BATCH_SIZE, rng)
        return [(choices, targets, rows) for rows in batches]

    def compute_loss(layers: Sequence[Tensor], batch: Batch) -> Tensor:
        choices, targets, rows = batch
        choices = choices[rows]
        logits = _compute_logits(layers, choices, dropout) + _build_move_mask(choices)
        return compute_cross_entropy(logits, targets[rows])

    initial = network.initialize_layers((input_count, *HIDDEN_SIZES, len(MOVES) + 24), rng)
    compute_gradients = differentiate_with_autograd(compute_loss)
    config = TrainingConfig(epochs, LEARNING_RATE, WEIGHT_DECAY)
    return train_weights(initial, build_epoch, compute_gradients, config, progress)


def _compute_logits(
    layers: Sequence[Tensor], choices: NoteChoices, dropout: Dropout | None = None
) -> Tensor:
    rows = np.arange(len(choices))[:, None]
    inputs = np.zeros((len(choices), len(layers[0])), dtype=np.float32)
    inputs[:, : choices.dense_inputs.shape[1]] = choices.dense_inputs
    inputs[rows, choices.one_hot_indices] = 1
    outputs = network.run_feedforward(layers, inputs, dropout)
    degree, interval = (np.arange(12) + choices.origin_classes.T[:, :, None]) % 12
    by_class = outputs[rows, degree - 24] + outputs[rows, interval - 12]
    return outputs[:, :-24] + by_class @ _MOVE_PITCH_CLASSES


def _build_move_mask(choices: NoteChoices) -> Float32Array:
    """Return an additive mask: minus infinity for each disallowed move, otherwise 0."""
    disallowed = (choices.min_move[:, None] > MOVES) | (choices.max_move[:, None] < MOVES)
    return np.where(disallowed, np.float32(-np.inf), np.float32(0))
