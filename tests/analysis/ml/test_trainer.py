import numpy as np
import pytest
from scipy.special import log_expit, log_softmax

from analysis.ml import trainer
from analysis.ml.gradients import (
    compute_binary_cross_entropy,
    compute_cross_entropy,
    differentiate_with_autograd,
    differentiate_with_torch,
)
from analysis.ml.network import build_dropout, initialize_layers, run_feedforward
from analysis.ml.trainer import TrainingConfig, shuffle_into_batches, train_weights

INPUTS = np.random.default_rng(0).random((120, 5)) < 0.5
CLASSES = (INPUTS[:, 0] ^ INPUTS[:, 1]) + 2 * INPUTS[:, 2]  # not linearly separable
ONE_HOT = CLASSES[:, None] == np.arange(4)


def init_layers():
    return initialize_layers((5, 16, 8, 4), np.random.default_rng(1))


def compute_softmax_loss(layers, rows):
    return compute_cross_entropy(run_feedforward(layers, INPUTS[rows]), CLASSES[rows])


def compute_binary_loss(layers, rows):
    return compute_binary_cross_entropy(run_feedforward(layers, INPUTS[rows]), ONE_HOT[rows])


def test_the_losses_against_scipy():
    scores = run_feedforward(init_layers(), INPUTS)
    rows = np.arange(len(INPUTS))
    assert compute_softmax_loss(init_layers(), rows) == pytest.approx(
        -log_softmax(scores, 1)[ONE_HOT].mean()
    )
    logs = log_expit(np.where(ONE_HOT, scores, -scores))
    assert compute_binary_loss(init_layers(), rows) == pytest.approx(-logs.sum(axis=1).mean())


@pytest.mark.parametrize("loss", [compute_softmax_loss, compute_binary_loss])
def test_gradients_stay_in_single_precision(loss):
    """In double precision a fit takes twice as long."""
    gradients = differentiate_with_autograd(loss)(init_layers(), np.arange(9))
    assert {gradient.dtype for gradient in gradients} == {np.dtype(np.float32)}


@pytest.mark.parametrize("loss", [compute_softmax_loss, compute_binary_loss])
def test_a_network_learns_exclusive_or(loss):
    rng, progress = np.random.default_rng(2), []
    batches = lambda: shuffle_into_batches(len(INPUTS), 50, rng)  # noqa: E731
    layers = train_weights(
        init_layers(),
        batches,
        differentiate_with_autograd(loss),
        TrainingConfig(99, 0.02, 0),
        progress.append,
    )
    assert (run_feedforward(layers, INPUTS).argmax(axis=1) == CLASSES).all()
    assert progress == sorted(progress)
    assert progress[-1] == pytest.approx(1, abs=0.01)


def test_dropout_keeps_the_mean():
    dropped = build_dropout(0.25, np.random.default_rng(0))(np.ones((200, 200), dtype=np.float32))
    assert (dropped == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.02)


def test_updates_match_pytorch_adamw():
    torch = pytest.importorskip("torch")
    start, steps = init_layers()[:2], 30
    inputs = torch.from_numpy(INPUTS.astype(np.float32))

    def compute_loss(layers, _):
        return ((inputs @ layers[0] + layers[1] - 1) ** 2).sum(axis=1).mean()

    tensors = [torch.tensor(array, requires_grad=True) for array in start]
    optimizer = torch.optim.AdamW(tensors, betas=(0.9, 0.98), weight_decay=0.1)
    for progress in (np.arange(steps) + 0.5) / steps:
        optimizer.param_groups[0]["lr"] = 0.05 * min(
            progress / trainer.WARMUP_FRACTION, 1 - progress
        )
        optimizer.zero_grad()
        compute_loss(tensors, None).backward()
        torch.nn.utils.clip_grad_norm_(tensors, 1.0)
        optimizer.step()
    weights = train_weights(
        start,
        lambda: [None],
        differentiate_with_torch(compute_loss),
        TrainingConfig(steps, 0.05, 0.1),
    )
    for actual, expected in zip(weights, tensors, strict=True):
        assert actual == pytest.approx(expected.detach().numpy(), abs=1e-4)
