"""Automatic differentiation of a loss, and standard loss functions.

Autograd is small and always installed. PyTorch is the `train` extra, for a network that would
otherwise train too slowly. Both are imported lazily.
"""

from collections.abc import Callable, Sequence

import numpy as np
lazy import autograd.numpy as traced
lazy import torch
lazy from autograd import grad
lazy from autograd.tracer import getval

from analysis.arrays import BoolArray, IntArray
from analysis.ml.network import Float32Array, Tensor
from analysis.ml.trainer import GradientFunction

type LossFunction[Batch] = Callable[[Sequence[Tensor], Batch], Tensor]  # (weights, batch) -> loss

# Logits this far below the maximum get probability 0, which avoids slow subnormal arithmetic.
MIN_LOGIT = -40


def differentiate_with_autograd[Batch](loss: LossFunction[Batch]) -> GradientFunction[Batch]:
    gradients: GradientFunction[Batch] = grad(loss)
    return gradients


def differentiate_with_torch[Batch](loss: LossFunction[Batch]) -> GradientFunction[Batch]:
    torch.set_flush_denormal(True)  # subnormal decayed weights would slow every product

    def compute_gradients(weights: list[Float32Array], batch: Batch) -> list[Float32Array]:
        tensors = [torch.from_numpy(array).requires_grad_() for array in weights]
        return [array.numpy() for array in torch.autograd.grad(loss(tensors, batch), tensors)]

    return compute_gradients


def compute_cross_entropy(logits: Tensor, targets: IntArray) -> Tensor:
    """Return the mean cross-entropy of `logits`, shape (rows, classes). Autograd can trace it."""
    logits = logits - getval(logits).max(axis=1, keepdims=True)
    odds = traced.exp(logits) * (logits > MIN_LOGIT)
    target_logits = logits[np.arange(len(targets)), targets]
    return (traced.log(odds.sum(axis=1)) - target_logits).sum() / len(targets)


def compute_binary_cross_entropy(logits: Tensor, targets: BoolArray) -> Tensor:
    """Return the binary cross-entropy per row of (rows, outputs). Autograd can trace it."""
    return (traced.logaddexp(0, logits) - logits * targets).sum() / len(targets)
