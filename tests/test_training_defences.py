"""Early stopping and DP-SGD."""

import copy
import math

import pytest
import torch
from scipy.optimize import brentq
from scipy.stats import norm
from torch import nn
from torch.nn import functional as F

from pipeline_lib.models import dp_sgd
from pipeline_lib.models.densenet import densenet121
from pipeline_lib.models.early_stopping import stop_early
from pipeline_lib.models.googlenet import googlenet
from pipeline_lib.models.perceptron import perceptron, plain_perceptron
from pipeline_lib.models.senet import senet18
from pipeline_lib.models.settings import DpSgd, Training
from pipeline_lib.models.training import Trainer


def test_early_stopping_keeps_the_epoch_of_lowest_loss():
    torch.manual_seed(0)
    X = torch.randn(300, 20)
    y, network = (X[:, 0] + torch.randn(300) > 0).long(), perceptron(20, 2, [64])
    settings = Training(epochs=30, batch_size=25, learning_rate=0.02)
    plain, stopped = (
        Trainer(model, X[:100], y[:100], settings=settings, seed=0, dtype=torch.float32)
        for model in (copy.deepcopy(network), network)
    )
    best = stop_early(stopped, X[100:], y[100:], patience=4)
    losses = []
    for _ in range(best + 4):
        plain.run_epoch()
        losses.append(F.cross_entropy(plain.model(X[100:]), y[100:]).item())
    assert 1 < best == losses.index(min(losses)) + 1
    assert stopped.epoch == best + 4 < 30
    assert F.cross_entropy(network(X[100:]), y[100:]).item() == pytest.approx(min(losses))


def test_a_replaced_batch_norm_still_passes_its_input_on():
    model = dp_sgd.fit_for_dp_sgd(nn.Sequential(nn.Linear(4, 32), nn.BatchNorm1d(32)))
    assert model(torch.randn(50, 4)).std(0).mean() > 0.3


@pytest.fixture(scope="module")
def noise_multiplier():
    """Of one Gaussian mechanism at epsilon 8 and delta 1e-5, exactly (Balle and Wang 2018)."""

    def delta(sigma):
        return norm.cdf(0.5 / sigma - 8 * sigma) - math.exp(8) * norm.cdf(-0.5 / sigma - 8 * sigma)

    return brentq(lambda sigma: delta(sigma) - 1e-5, 0.1, 10)


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


NETWORKS = {
    "perceptron": lambda: plain_perceptron(64, 3, [64]),
    "in place": lambda: nn.Sequential(nn.Linear(64, 64), nn.ReLU(inplace=True), nn.Linear(64, 3)),
    "densenet": lambda: densenet121(3, 1, growth=8, blocks=[1, 1]),
    "googlenet": lambda: googlenet(3, 1, divisor=16, blocks=[1, 1, 1]),
    "senet": lambda: senet18(3, 1, width=8, blocks=[1, 1]),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_private_step_is_clipped_gradients_and_the_accountants_noise(
    name, noise_multiplier, monkeypatch
):
    monkeypatch.setattr(dp_sgd, "GRADIENT_VALUES", 100_000)  # So that the batch comes in parts.
    torch.manual_seed(0)
    model, y = dp_sgd.fit_for_dp_sgd(NETWORKS[name]()), torch.zeros(64, dtype=torch.long)
    X = torch.rand((64, 64) if isinstance(model[0], nn.Linear) else (64, 1, 8, 8))
    clipped = 0
    for record in X:
        gradient = flat(
            torch.autograd.grad(F.cross_entropy(model(record[None]), y[:1]), [*model.parameters()])
        )
        clipped += gradient * min(0.1 / gradient.norm(), 1)

    before = flat(model.parameters())
    settings = DpSgd(epochs=1, batch_size=64, learning_rate=1, max_grad_norm=0.1)
    assert 7.9 <= dp_sgd.train_privately(model, X, y, settings=settings, seed=0) <= 8
    step = 64 * (before - flat(model.parameters()))
    assert (step - clipped).std() == pytest.approx(0.1 * noise_multiplier, rel=0.05)
    assert step @ clipped / clipped.square().sum() == pytest.approx(1, abs=0.06)
