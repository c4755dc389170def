import copy
import os
import subprocess
import sys
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from pipeline_lib.engine.graph import Graph
from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.building import Normalised, build_network
from pipeline_lib.models.densenet import densenet121
from pipeline_lib.models.googlenet import googlenet
from pipeline_lib.models.inference import InferenceModel
from pipeline_lib.models.layers import GlobalMean, join_channels, restructure
from pipeline_lib.models.resnet import resnet18
from pipeline_lib.models.senet import senet18
from pipeline_lib.models.settings import Training
from pipeline_lib.models.specs import Blueprint, LibraryNetwork, Network, Normalisation
from pipeline_lib.models.store import load_model, save_model
from pipeline_lib.models.training import Trainer, crop_and_flip
from pipeline_lib.seeds import derive

SMALL = {
    "resnet": partial(resnet18, width=4, blocks=(1, 1)),
    "senet": partial(senet18, width=4, blocks=(2, 1)),
    "densenet": partial(densenet121, growth=4, blocks=(3, 2)),
    "googlenet": partial(googlenet, divisor=16, blocks=(1, 1, 1)),
}
SHORT = Training(epochs=2, batch_size=32, crop_padding=1)


def worn(name):
    """A network whose norms are far from their initial, neutral values."""
    torch.manual_seed(0)
    network = SMALL[name]()
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            for tensor in (module.weight, module.bias, module.running_mean):
                nn.init.normal_(tensor)
            nn.init.uniform_(module.running_var, 0.5, 2)
    return network


@pytest.mark.parametrize(
    ("build", "count"),
    [
        (resnet18, 11_173_962),
        (senet18, 11_260_354),
        (densenet121, 6_956_298),
        (googlenet, 6_166_250),
    ],
)
def test_parameter_counts(build, count):
    assert sum(parameter.numel() for parameter in build().parameters()) == count


@pytest.mark.parametrize("name", SMALL)
def test_any_size_channels_and_classes(name):
    assert SMALL[name](num_classes=7, in_channels=2)(torch.rand(3, 2, 21, 13)).shape == (3, 7)


@pytest.mark.parametrize("name", ["densenet", "googlenet"])
def test_restructured_blocks_match_the_plain_ones(name):
    plain = worn(name).double()
    restructure(fast := copy.deepcopy(plain), compiled=True)
    assert any(getattr(module, "restructured", False) for module in fast.modules())
    results = []
    for network in (plain, fast):
        torch.manual_seed(1)
        x = torch.randn(5, 3, 8, 8, dtype=torch.float64, requires_grad=True)
        network(x * 2)
        (logits := network(x)).square().sum().backward()
        gradients = {key: parameter.grad for key, parameter in network.named_parameters()}
        results.append((logits, x.grad, gradients, network.state_dict(), network.eval()(x)))
    torch.testing.assert_close(*results, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize("count", [4, 40])
def test_a_frozen_model_matches_the_plain_one(name, count):
    plain, x = worn(name).eval(), torch.rand(count, 3, 8, 8, requires_grad=True)
    frozen = InferenceModel(plain, x.detach())
    assert not any(isinstance(module, nn.BatchNorm2d) for module in frozen.model.modules())
    results = [(y := f(x), torch.autograd.grad(y.square().sum(), x)) for f in (frozen, plain)]
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


def test_joining_and_pooling_equal_torchs_own():
    maps = [torch.randn(2, c, 3, 4).to(memory_format=torch.channels_last) for c in (1, 5)]
    maps, weights = [each.requires_grad_() for each in maps], torch.randn(2, 6, 1, 1)
    results = [
        (y, torch.autograd.grad((y * weights).square().sum(), maps))
        for y in (GlobalMean()(join_channels(maps)), nn.AdaptiveAvgPool2d(1)(torch.cat(maps, 1)))
    ]
    torch.testing.assert_close(*results)


class Awkward(nn.Module):
    """Flattens with view, and either branches on its data or uses one convolution twice."""

    def __init__(self, branches):
        super().__init__()
        self.conv, self.norm, self.branches = nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3), branches
        nn.init.normal_(self.norm.weight)

    def forward(self, x):
        x = self.norm(self.conv(x))
        if not self.branches or x.sum() > -1e9:
            x = self.conv(x)
        return x.view(x.size(0), -1)


@pytest.mark.parametrize("branches", [True, False])
def test_a_model_that_cannot_be_folded_keeps_its_function(branches):
    model, x = Awkward(branches).eval(), torch.rand(2, 3, 4, 4)
    torch.testing.assert_close(InferenceModel(model, x)(x), model(x))


def test_normalisation_is_declared_for_unit_images_whatever_the_bounds():
    x, mean, std = torch.rand(2, 3, 2, 2), [0.1, 0.2, 0.3], [0.5, 0.25, 2]
    expected = (x - torch.tensor(mean).view(3, 1, 1)) / torch.tensor(std).view(3, 1, 1)
    torch.testing.assert_close(Normalised(nn.Identity(), mean, std, (-1, 1))(2 * x - 1), expected)


def test_batched_augmentation_equals_cropping_one_by_one():
    padded, index = torch.rand(6, 9, 11, 3), torch.tensor([4, 0, 4])
    draws = torch.tensor([[0, 4, 2], [4, 0, 1], [0, 1, 1]])
    for crop, n, (top, left, flip) in zip(
        crop_and_flip(padded, index, draws, padding=2), index, draws.T, strict=True
    ):
        plain = padded[n, top : top + 5, left : left + 7].permute(2, 0, 1)
        assert torch.equal(crop, plain.flip(2) if flip else plain)


@pytest.mark.parametrize("name", SMALL)
def test_the_trainer_equals_a_plain_loop(name, digits):
    images, labels = (tensor[:100] for tensor in digits["train"])
    settings = Training(batch_size=32, crop_padding=0, flip=False, learning_rate=0.01)
    plain = worn(name)
    Trainer(
        fast := copy.deepcopy(plain), images, labels, settings=settings, seed=5, dtype=torch.float32
    ).run_epoch()
    optimiser = torch.optim.SGD(plain.parameters(), 0.01, 0.9, weight_decay=5e-4)
    torch.manual_seed(derive(5, "epoch", 0))
    for batch in torch.randperm(100).split(32)[:3]:
        optimiser.zero_grad()
        F.cross_entropy(plain(images[batch]), labels[batch]).backward()
        optimiser.step()
    torch.testing.assert_close(fast.state_dict(), plain.state_dict(), rtol=1e-2, atol=1e-3)


@pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() != "AVX512", reason="the case itself runs in AVX2"
)
def test_a_narrow_strided_shortcut_trains_on_a_cpu_with_only_avx2():
    case = f"{__file__}::test_the_trainer_equals_a_plain_loop[resnet]"
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-m", "pytest", case], env=environment, check=True, timeout=200)


def test_compiled_training_equals_eager_training(digits, monkeypatch):
    # One whole graph, as CUDA graphs need; the backend that generates no code keeps this quick.
    real = torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda f, mode: real(f, backend="aot_eager", fullgraph=True)
    )
    data = [tensor[:64] for tensor in digits["train"]]
    for name in ("densenet", "googlenet"):
        eager, compiled = worn(name), worn(name)
        Trainer(eager, *data, settings=SHORT, seed=0, dtype=torch.float32).run_epoch()
        Trainer(
            compiled, *data, settings=SHORT, seed=0, dtype=torch.float32, compiled=True
        ).run_epoch()
        torch.testing.assert_close(compiled.state_dict(), eager.state_dict(), rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_restored_trainer_ends_where_an_unbroken_one_does(digits, dtype):
    data = [tensor[:256] for tensor in digits["train"]]
    whole, resumed = (
        Trainer(worn("resnet"), *data, settings=SHORT, seed=0, dtype=dtype) for _ in range(2)
    )
    first = whole.run_epoch()
    resumed.restore(copy.deepcopy(whole.state()))
    assert whole.run_epoch() == resumed.run_epoch() < first
    torch.testing.assert_close(whole.state(), resumed.state(), rtol=0, atol=0)


@pytest.mark.parametrize("builder", ["torchvision/resnet18", "timm/resnet10t"])
def test_library_networks(builder):
    def build(reference):
        network = Network(
            builder=LibraryNetwork(reference=reference, library_version=""), options={}
        )
        return build_network(Blueprint(network=network, input_shape=(3, 32, 32), classes=4))

    assert build(builder).eval()(torch.rand(2, 3, 32, 32)).shape == (2, 4)
    with pytest.raises(PerturblabError, match="Cannot build"):
        build(builder + "x")


@pytest.mark.parametrize(
    ("builder", "options", "shape"),
    [
        ("resnet:resnet18", {"width": 4}, (2, 8, 8)),
        ("perceptron:perceptron", {"hidden": [5]}, (7,)),
    ],
)
def test_a_stored_model_answers_from_its_file_alone(tmp_path, builder, options, shape):
    normalisation = Normalisation(mean=[0.25], std=[2]) if len(shape) > 1 else None
    code = Graph().code(f"pipeline_lib.models.{builder}")
    described = Network(builder=code, options=options, normalisation=normalisation)
    network = build_network(blueprint := Blueprint(network=described, input_shape=shape, classes=3))
    save_model(tmp_path / "model", network, blueprint)
    x = torch.rand(4, *shape)
    expected = network.eval()((x - 0.25) / 2 if normalisation else x)
    torch.testing.assert_close(load_model(tmp_path / "model")(x), expected)
