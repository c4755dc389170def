"""The fused kernels beside torch's layers: on a GPU, or else in Triton's interpreter."""

import copy

import pytest
import torch
from test_models import SMALL, worn
from torch import nn

from pipeline_lib.attacks.softening import softened
from pipeline_lib.hardware.devices import true_float32
from pipeline_lib.models import fusing, training
from pipeline_lib.models.building import Normalised
from pipeline_lib.models.dp_sgd import fit_for_dp_sgd
from pipeline_lib.models.inference import InferenceModel
from pipeline_lib.models.layers import BuiltIn
from pipeline_lib.models.settings import Training

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@pytest.fixture(autouse=True)
def kernels(monkeypatch):
    if DEVICE.type == "cpu":
        monkeypatch.setattr(fusing, "runs_kernels", lambda device: True)
        monkeypatch.setattr(training, "Replayed", lambda step: step)
        from pipeline_lib.models.fused import maps, operations

        # The interpreter is slow for each tile. These still take several, and loop over them.
        for name, value in {"ROWS": 64, "COLUMNS": 16, "PROGRAMS": 2}.items():
            monkeypatch.setattr(maps, name, value)
        monkeypatch.setattr(operations, "POOL_ROWS", 128)
        monkeypatch.setattr(operations, "POOL_COLUMNS", 16)
    with true_float32():
        yield


def images(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(1)).to(DEVICE)


def assert_near(found, expected):
    """Relative to each tensor's largest value. A bias before a norm has only rounding for one."""
    for name, tensor in expected.items():
        limit = 2e-4 * float(tensor.detach().abs().max()) + 1e-5
        torch.testing.assert_close(found[name], tensor, rtol=0, atol=limit, msg=name)


@pytest.mark.parametrize("name", SMALL)
def test_a_training_pass_gives_the_same_gradients_and_statistics(name):
    results = []
    for form in (lambda network: network, fusing.fused_twin):
        network = worn(name).to(DEVICE, memory_format=torch.channels_last)
        x = images(5, 3, 7, 6).requires_grad_()
        (logits := form(network)(x)).square().mean().backward()
        gradients = {f"slope at {key}": each.grad for key, each in network.named_parameters()}
        results.append({"logits": logits, "x": x.grad} | gradients | network.state_dict())
    assert_near(results[1], results[0])


@pytest.mark.parametrize("name", SMALL)
def test_a_frozen_model_gives_the_same_logits_and_derivatives(name):
    plain, x = Normalised(worn(name), [0.5], [0.25]).to(DEVICE).eval(), images(3, 3, 7, 6)
    frozen = InferenceModel(plain, x[:1])
    assert any("Fused" in type(layer).__name__ for layer in frozen.model.modules())
    results = []
    for model in (plain, frozen):
        loss = (logits := model(x.requires_grad_())).logsumexp(1).sum()
        first, again = (torch.autograd.grad(loss, x, retain_graph=True)[0] for _ in range(2))
        (slope,) = torch.autograd.grad(loss, x, create_graph=True)
        (second,) = torch.autograd.grad(slope.norm(), x)
        results.append({"logits": logits, "first": first, "again": again, "second": second})
    assert_near(*({key: 1e3 * each for key, each in r.items()} for r in reversed(results)))


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("size", [(1, 1), (4, 7), (9, 6)])
def test_the_pool_breaks_ties_as_torch_does(stride, size):
    plain, results = BuiltIn(nn.MaxPool2d(3, stride, 1)), []
    for pool in (plain, fusing.fused_twin(plain)):
        x = (images(3, 21, *size) * 3 - 2).round().requires_grad_()
        (y := pool(x)).backward(images(*y.shape))
        results.append({"y": y, "x": x.grad})
    assert_near(results[1], results[0])


def test_a_rewrite_still_finds_the_relus(monkeypatch):
    network, x, slopes = worn("resnet").to(DEVICE).eval(), images(2, 3, 6, 6), []
    for has_kernels in (True, False):
        monkeypatch.setattr(fusing, "runs_kernels", lambda _, answer=has_kernels: answer)
        model = InferenceModel(network, x.detach()).rewritten(softened, sharpness=2, branches=0.5)
        slopes += torch.autograd.grad(model(x.requires_grad_()).sum(), x)
    torch.testing.assert_close(*slopes)
    assert not torch.allclose(slopes[0], torch.autograd.grad(network(x).sum(), x)[0], atol=1e-5)


def test_fused_training_ends_where_plain_training_does():
    settings = Training(batch_size=6, crop_padding=1, learning_rate=0.01, schedule="one_cycle")
    data, states = (images(12, 3, 5, 5), torch.arange(12, device=DEVICE) % 10), []
    for compiled in (False, True):
        model = Normalised(worn("resnet"), [0.5], [0.5])
        trainer = training.Trainer(
            model, *data, settings=settings, seed=0, dtype=torch.float32, compiled=compiled
        )
        losses = torch.tensor([trainer.run_epoch() for _ in range(2)])
        states.append(copy.deepcopy(trainer.state()) | {"losses": losses})
        assert not any(layer.training for layer in model.modules())
    assert_near(states[1], states[0])


def test_group_norms_and_other_networks_are_not_fused():
    assert fusing.can_fuse(worn("resnet"), DEVICE)
    assert not fusing.can_fuse(fit_for_dp_sgd(worn("resnet")), DEVICE)
    assert not fusing.can_fuse(nn.Sequential(nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4)), DEVICE)
