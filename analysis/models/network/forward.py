"""The forward pass in NumPy: residual convolutions over beats and, circularly, pitch classes.

Weights and activations are fixed-point values, so every product and sum is exact in float32. The
result therefore does not depend on the BLAS summation order, and is the same on any machine.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from analysis.ml.network import Tensor
from analysis.models.network.features import (
    BEAT_FEATURE_COUNT,
    CLASS_FEATURE_COUNT,
    quantize_activations,
)

WEIGHT_SCALE = 512
DILATIONS = (1, 2, 1, 3, 4, 1, 8, 2)  # in beats, per layer; a network may use fewer layers
BOTTLENECK_WIDTH = 8  # channels that each pitch class passes to the other eleven
QUALITY_COUNT = 8
NORM_EPSILON = 1e-3

# Output channels of each pitch class. The rhythm and rest channels are averaged over the classes.
BASS = slice(0, 3)  # sounds in the bass on each eighth of the beat
REST = slice(3, 6)
ATTACK = slice(6, 12)  # the bass has an onset in each slot
TEXTURE = 12  # sounds in any voice on the beat
KEY = slice(13, 15)  # is the tonic of a major or a minor key
APPROACH = slice(15, 27)  # semitones up from the last beat's bass, given this one
CHORD = slice(27, 27 + QUALITY_COUNT)  # is the root of a chord of each quality
BASS_ROLE = slice(35, 41)  # the note of this class that starts in each slot belongs to the bass
# Is the root of the arrival chord of a cadence in this beat. A stored `line` network of release
# 0.2.0 or earlier ends after the first of these channels, or before it.
CADENCE = slice(41, 45)
CADENCE_FAMILIES = (("PAC", "IAC"), ("HC",), ("DC",), ("PC",))
PERFECT = 45  # an authentic cadence on this root is perfect
LATE_CHORD = slice(46, 46 + 2 * QUALITY_COUNT)  # as `CHORD`, on the second and the last eighth
INVERSION = slice(62, 74)  # of a chord on this root, four channels for each eighth
OUTPUT_COUNT = 74

_INTERVALS = (np.arange(12)[:, None] - np.arange(12)) % 12


def get_weight_shapes(channels: int, layers: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each weight array, by name."""
    layer = {
        "narrow": (channels, BOTTLENECK_WIDTH),
        "circle": (12, 3 * BOTTLENECK_WIDTH, channels),
        "time": (3, channels, channels),
        "bias": (channels,),
        "project": (channels, channels),
    }
    return {
        "class": (CLASS_FEATURE_COUNT, channels),
        "beat": (BEAT_FEATURE_COUNT, channels),
        **{f"{name}{n}": shape for n in range(layers) for name, shape in layer.items()},
        "out": (channels, OUTPUT_COUNT),
        "out_bias": (OUTPUT_COUNT,),
    }


def count_layers(weights: Mapping[str, Tensor]) -> int:
    return sum(f"time{layer}" in weights for layer in range(len(DILATIONS)))


class Operations(NamedTuple):
    """The steps that differ between inference in NumPy and training in PyTorch."""

    quantize: Callable[[Tensor], Tensor]
    normalize: Callable[[Tensor], Tensor]  # to a root mean square of 1 over the channels
    activate: Callable[[Tensor], Tensor]
    stack_neighbours: Callable[[Tensor, int], Tensor]  # see `_stack_neighbours`


def _normalize(state: Tensor) -> Tensor:
    # Squares need more than float32's 24 bits to sum exactly.
    mean_square = np.einsum("...c,...c", state, state, dtype=np.float64) / state.shape[-1]
    scale = (1 / np.sqrt(mean_square + NORM_EPSILON)).astype(np.float32)
    return quantize_activations(state * scale[..., None])


def _stack_neighbours(values: Tensor, distance: int) -> Tensor:
    """Join the channels of the frames `distance` before, at and after each frame."""
    stacked = np.zeros((*values.shape[:-1], 3, values.shape[-1]), dtype=values.dtype)
    stacked[distance:, :, 0], stacked[:-distance, :, 2] = values[:-distance], values[distance:]
    stacked[:, :, 1] = values
    return stacked.reshape(*values.shape[:-1], -1)


INFERENCE = Operations(
    quantize_activations,
    _normalize,
    lambda values: quantize_activations(np.maximum(values, 0, out=values)),
    _stack_neighbours,
)


def run_network(
    weights: Mapping[str, Tensor],
    by_class: Tensor,
    by_beat: Tensor,
    operations: Operations = INFERENCE,
) -> Tensor:
    """Return logits of shape (..., frames, 12, outputs).

    A stored network without "project" weights has no normalization either, and mixes the pitch
    classes of one beat only.
    """
    quantize, normalize, activate, stack_neighbours = operations
    by_beat = by_beat[..., : len(weights["beat"])] @ weights["beat"]
    by_class = _multiply(by_class[..., : len(weights["class"])], weights["class"])
    state = activate(by_class + by_beat[..., None, :])
    width, is_normalized = state.shape[-1], "project0" in weights
    for layer, dilation in enumerate(DILATIONS[: count_layers(weights)]):
        inputs = normalize(state) if is_normalized else state
        narrow = quantize(_multiply(inputs, weights[f"narrow{layer}"]))
        narrow = stack_neighbours(narrow, 1) if is_normalized else narrow
        circle = weights[f"circle{layer}"][_INTERVALS].swapaxes(1, 2).reshape(-1, 12 * width)
        mixed = _multiply(stack_neighbours(inputs, dilation), weights[f"time{layer}"])
        mixed += (narrow.reshape(*state.shape[:-2], -1) @ circle).reshape(state.shape)
        update = activate(mixed + weights[f"bias{layer}"])
        if is_normalized:
            update = quantize(_multiply(update, weights[f"project{layer}"]))
        state = state + update
    state = normalize(state) if is_normalized else state
    return _multiply(state, weights["out"]) + weights["out_bias"]


def _multiply(values: Tensor, matrix: Tensor) -> Tensor:
    """Multiply the last axis of `values` by `matrix`, as one two-dimensional product."""
    product = values.reshape(-1, values.shape[-1]) @ matrix.reshape(values.shape[-1], -1)
    return product.reshape(*values.shape[:-1], -1)
