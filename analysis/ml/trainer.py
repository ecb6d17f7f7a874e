"""The AdamW training loop shared by all networks. Callers supply weights, batches and loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from analysis.arrays import IntArray
from analysis.ml.network import Float32Array

# Returns one gradient per weight array.
type GradientFunction[Batch] = Callable[[list[Float32Array], Batch], Sequence[Float32Array]]

WARMUP_FRACTION = 0.04  # the learning rate rises over this fraction, then decays to 0
BETA_1, BETA_2 = 0.9, 0.98
MAX_GRADIENT_NORM = 1.0
# Added to each gradient, so that an unused weight's moments do not become slow subnormals.
GRADIENT_EPSILON = 1e-15


@dataclass(frozen=True)
class TrainingConfig:
    epochs: int
    learning_rate: float  # peak value
    weight_decay: float  # multiplied by the learning rate


def train_weights[Batch](
    initial_weights: Sequence[Float32Array],
    build_epoch: Callable[[], Sequence[Batch]],
    compute_gradients: GradientFunction[Batch],
    config: TrainingConfig,
    progress: Callable[[float], None] = lambda fraction: None,
) -> list[Float32Array]:
    """Optimize `initial_weights` with AdamW, calling `build_epoch` for each epoch's batches."""
    optimizer = _AdamW(initial_weights, config.weight_decay)

    def run_epoch(epoch: int, epoch_batches: Sequence[Batch]) -> None:
        for index, batch in enumerate(epoch_batches):
            fraction = (epoch + (index + 0.5) / len(epoch_batches)) / config.epochs
            rate = config.learning_rate * min(fraction / WARMUP_FRACTION, 1 - fraction)
            optimizer.step(compute_gradients(optimizer.weights, batch), rate)
            progress(fraction)

    for epoch in range(config.epochs):
        run_epoch(epoch, build_epoch())  # a separate call frees each epoch's batches
    return optimizer.weights


def shuffle_into_batches(
    row_count: int, batch_size: int, rng: np.random.Generator
) -> list[IntArray]:
    """Return a permutation of `row_count` indices, split into batches of at most `batch_size`."""
    return np.array_split(rng.permutation(row_count), -(-row_count // batch_size))


class _AdamW:
    """Loshchilov and Hutter (2019). The arrays of `weights` are views of one vector."""

    def __init__(self, initial: Sequence[Float32Array], weight_decay: float) -> None:
        self.vector = np.concatenate(initial, axis=None, dtype=np.float32)
        parts = np.split(self.vector, np.cumsum([array.size for array in initial])[:-1])
        self.weights = [part.reshape(like.shape) for part, like in zip(parts, initial, strict=True)]
        self.moment_1, self.moment_2 = np.zeros((2, len(self.vector)), dtype=np.float32)
        self.weight_decay, self.step_count = weight_decay, 0

    def step(self, gradients: Sequence[Float32Array], rate: float) -> None:
        self.step_count += 1
        gradient = np.concatenate(gradients, axis=None, dtype=np.float32)
        gradient /= max(1.0, float(np.linalg.norm(gradient)) / MAX_GRADIENT_NORM)
        gradient += GRADIENT_EPSILON
        self.moment_1 += (1 - BETA_1) * (gradient - self.moment_1)
        self.moment_2 += (1 - BETA_2) * (gradient * gradient - self.moment_2)
        denominator = np.sqrt(self.moment_2 / (1 - BETA_2**self.step_count)) + 1e-8
        self.vector *= 1 - rate * self.weight_decay
        self.vector -= rate / (1 - BETA_1**self.step_count) * self.moment_1 / denominator
