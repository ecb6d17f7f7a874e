"""Feed-forward networks in NumPy. Training differentiates the same code."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Float32Array = NDArray[np.float32]
type Tensor = Any  # a NumPy array or, in training, an array that tracks gradients
type Layers = list[Float32Array]  # each layer's weights, then its biases
type Dropout = Callable[[Tensor], Tensor]


def initialize_layers(sizes: Sequence[int], rng: np.random.Generator) -> Layers:
    """Return random layers; `sizes` lists the input, hidden and output widths."""
    layers: Layers = []
    for fan_in, fan_out in pairwise(sizes):
        weights = rng.standard_normal((fan_in, fan_out), dtype=np.float32) / fan_in**0.5
        layers += [weights, np.zeros(fan_out, dtype=np.float32)]
    return layers


def run_feedforward(
    layers: Sequence[Tensor], inputs: NDArray[Any], dropout: Dropout | None = None
) -> Tensor:
    """Return logits of shape (rows, outputs), using ReLU hidden layers."""
    values = inputs.astype(np.float32, copy=False) @ layers[0] + layers[1]
    for weights, biases in zip(layers[2::2], layers[3::2], strict=True):
        hidden = values * (values > 0)
        values = (dropout(hidden) if dropout else hidden) @ weights + biases
    return values


def build_dropout(rate: float, rng: np.random.Generator) -> Dropout:
    """Return an inverted-dropout function that zeroes each unit with probability `rate`."""

    def apply_dropout(units: Tensor) -> Tensor:
        keep = rng.integers(256, size=units.shape, dtype=np.uint8) >= 256 * rate
        return units * (keep / np.float32(1 - rate))

    return apply_dropout
