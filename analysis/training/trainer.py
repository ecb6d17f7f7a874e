"""The network's batches and loss, in PyTorch. Only this module needs the `train` extra."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch.nn import functional

from analysis.ml import trainer
from analysis.ml.gradients import differentiate_with_torch
from analysis.ml.network import Tensor
from analysis.models.network import forward as network
from analysis.models.network.features import ACTIVATION_SCALE
from analysis.models.network.prediction import NetworkWeights
from analysis.training.examples import Example
from analysis.training.targets import IGNORE_INDEX

CROP_BEATS, BATCH_SIZE = 48, 6  # BATCH_SIZE is in crops
DROPOUT_RATE = 0.1
FEATURE_NAMES = ("by_class", "by_beat")


def initialize_weights(channels: int, layers: int, rng: np.random.Generator) -> NetworkWeights:
    """Return random weights, small in the residual branches so that each starts near identity."""
    gains = {"class": 1.4, "project": 0.4, "circle": 0.7, "out": 0.3, "bias": 0, "out_bias": 0}
    weights = {}
    for name, shape in network.get_weight_shapes(channels, layers).items():
        deviation = gains.get(name.rstrip("0123456789"), 1) / np.sqrt(np.prod(shape[:-1]))
        weights[name] = rng.normal(0, deviation, shape).astype(np.float32)
    weights["out_bias"][network.CADENCE] = -6  # cadences are rare
    return weights


def train_network(
    initial: NetworkWeights,
    build_epoch: Callable[[], Iterable[Example]],
    config: trainer.TrainingConfig,
    rng: np.random.Generator,
    progress: Callable[[float], None],
) -> NetworkWeights:
    """Train from `initial`, on random crops of the examples that `build_epoch` returns."""

    def activate_with_dropout(values: Tensor) -> Tensor:
        shape = *values.shape[:2], 1, values.shape[-1]
        is_kept = rng.random(shape, dtype=np.float32) >= DROPOUT_RATE
        return values.relu() * torch.from_numpy(is_kept / np.float32(1 - DROPOUT_RATE))

    operations = network.Operations(
        lambda x: x, _normalize, activate_with_dropout, _stack_neighbours
    )

    def compute_batch_loss(weights: Sequence[Tensor], crops: tuple[Example, Tensor]) -> Tensor:
        examples, rows = crops
        batch = {name: torch.from_numpy(values[rows]) for name, values in examples.items()}
        by_class, by_beat = (batch.pop(name) / ACTIVATION_SCALE for name in FEATURE_NAMES)
        by_name = dict(zip(initial, weights, strict=True))
        outputs = network.run_network(by_name, by_class, by_beat, operations)
        return compute_loss(outputs, {name: target.long() for name, target in batch.items()})

    weights = trainer.train_weights(
        [*initial.values()],
        lambda: _cut_batches([*build_epoch()], rng),
        differentiate_with_torch(compute_batch_loss),
        config,
        progress,
    )
    return dict(zip(initial, weights, strict=True))


def _normalize(state: Tensor) -> Tensor:
    return state * ((state * state).mean(dim=-1, keepdim=True) + network.NORM_EPSILON).rsqrt()


def _stack_neighbours(values: Tensor, distance: int) -> Tensor:
    padded = functional.pad(values, (0, 0, 0, 0, distance, distance))
    return torch.cat([padded[:, : -2 * distance], values, padded[:, 2 * distance :]], dim=-1)


def _cut_batches(examples: list[Example], rng: np.random.Generator) -> list[tuple[Example, Tensor]]:
    """Concatenate `examples` in random order. Each batch is that table and its crops' rows."""
    if not examples:
        return []
    order = rng.permutation(len(examples))
    joined = {name: np.concatenate([examples[i][name] for i in order]) for name in examples[0]}
    frame_count = len(joined["key"])
    starts = rng.permutation(np.arange(0, frame_count, CROP_BEATS)) + rng.integers(CROP_BEATS)
    groups = np.array_split(starts, -(-len(starts) // BATCH_SIZE))
    return [(joined, (group[:, None] + np.arange(CROP_BEATS)) % frame_count) for group in groups]


def compute_loss(outputs: Tensor, targets: dict[str, Tensor]) -> Tensor:
    """Return the weighted sum of every head's loss. `outputs` is (crops, frames, 12, outputs)."""

    def compute_softmax_loss(logits: Tensor, name: str) -> Tensor:
        target = targets[name].flatten()
        losses = functional.cross_entropy(logits.reshape(len(target), -1), target, reduction="none")
        return losses.mean()

    def compute_binary_loss(logits: Tensor, name: str) -> Tensor:
        target, mask = (targets[name] > 0).float(), targets[name] != IGNORE_INDEX
        return functional.binary_cross_entropy_with_logits(logits, target, mask)

    def select_classes(logits: Tensor, classes: Tensor) -> Tensor:
        """Return the logits, (crops, frames, 12, eighths, channels), of each eighth's class."""
        index = (classes.clamp(min=0) % 12)[:, :, None, :, None]
        return logits.gather(2, index.expand(-1, -1, -1, -1, logits.shape[-1]))

    heads = outputs.transpose(2, 3)
    pooled = heads.mean(dim=3)
    chords = torch.cat([heads[:, :, network.CHORD], heads[:, :, network.LATE_CHORD]], dim=2)
    approach = select_classes(outputs[..., None, network.APPROACH], targets["bass"][..., :1])
    inversion = select_classes(
        outputs[..., network.INVERSION].unflatten(-1, (3, 4)), targets["chord"]
    )
    return (
        2.2 * compute_softmax_loss(heads[:, :, network.BASS], "bass")
        + 0.4 * compute_softmax_loss(approach, "approach")
        + 2.0 * compute_softmax_loss(chords, "chord")
        + 0.7 * compute_softmax_loss(inversion, "inversion")
        + 0.6 * compute_softmax_loss(heads[:, :, network.KEY], "key")
        + 100 * compute_binary_loss(outputs[..., network.CADENCE], "cadence")
        + 15 * compute_binary_loss(outputs[..., network.PERFECT], "perfect")
        + 15 * compute_binary_loss(outputs[..., network.BASS_ROLE], "role")
        + 1.0 * compute_binary_loss(outputs[..., network.TEXTURE], "texture")
        + 1.0 * compute_binary_loss(pooled[..., network.ATTACK], "attack")
        + 0.3 * compute_binary_loss(pooled[..., network.REST], "rest")
    )
