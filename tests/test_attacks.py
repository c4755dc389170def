import copy

import foolbox
import pytest
import torch
from torch import nn

from pipeline_lib import api
from pipeline_lib.attacks import methods
from pipeline_lib.attacks.attacker import Attacker, Batch
from pipeline_lib.attacks.components import cosine, length
from pipeline_lib.attacks.settings import BUILT_IN_ATTACKS
from pipeline_lib.attacks.specs import Budget
from pipeline_lib.errors import PerturblabError
from pipeline_lib.plugins import Plugin
from pipeline_lib.seeds import derive
from pipeline_lib.studies.decomposition.tables.contest import ENTRANTS

EPSILON = {"linf": 0.12, "l2": 1.2}
FEWER_SAMPLES = {"sia": {"copies": 3}, "bsr": {"copies": 5}, "vmifgsm": {"neighbours": 3}}
EXACT = {"precision": "float32", "check": False}


def own_attack(problem, step=1.0):
    return problem.ascend(problem.start, problem.gradient(problem.start), step)


def differing(a, b):
    """A sign step turns rounding near a zero gradient into a whole step, so count entries."""
    return float(((a - b).abs() > 1e-4).float().mean())


class Mean(nn.Module):
    def __init__(self, models):
        super().__init__()
        self.models = nn.ModuleList(copy.deepcopy(models))

    def forward(self, x):
        return sum(model(x) for model in self.models) / len(self.models)


@pytest.mark.parametrize("norm", ["linf", "l2"])
@pytest.mark.parametrize("method", [*BUILT_IN_ATTACKS, methods.recombination, own_attack])
def test_every_attack(models, sample, method, norm):
    images, labels = sample
    how, epsilon = {"method": method, "norm": norm, "iterations": 4} | EXACT, EPSILON[norm]
    how |= FEWER_SAMPLES.get(method, {})
    delta = api.attack(models, images, labels, epsilon, **how)
    size = delta.abs().max() if norm == "linf" else length(delta).max()
    assert 0.3 * epsilon < size <= epsilon * (1 + 1e-5)
    assert (images + delta).min() >= -1e-6
    assert (images + delta).max() <= 1 + 1e-6
    scrambled = delta * (torch.rand_like(delta) - 0.5).sign()
    ours, chance = (api.score(models, images, d).fooling_ratio.value for d in (delta, scrambled))
    # Little is left of a digit of 8x8 pixels that is shuffled and turned.
    assert ours > chance + (0.05 if method == "bsr" else 0.1)
    assert differing(delta, api.attack(models, images, labels, epsilon, chunk=7, **how)) < 0.02
    assert not api.attack(models, images, labels, 0.0, **how).any()


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    ("how", "peer"),
    [
        ({}, foolbox.attacks.LinfBasicIterativeAttack(rel_stepsize=0.1, steps=10)),
        ({"method": "fgsm"}, foolbox.attacks.FGSM()),
        (
            {"method": "pgd", "random_start": False},
            foolbox.attacks.LinfPGD(rel_stepsize=0.25, steps=10, random_start=False),
        ),
        (
            {"method": "pgd", "random_start": False, "norm": "l2"},
            foolbox.attacks.L2PGD(rel_stepsize=0.25, steps=10, random_start=False),
        ),
    ],
)
def test_agrees_with_foolbox(models, sample, count, how, peer):
    images, labels = sample
    epsilon = EPSILON[how.get("norm", "linf")]
    wrapped = foolbox.PyTorchModel(Mean(models[:count]).eval(), bounds=(0, 1), device="cpu")
    expected = peer.run(wrapped, images, labels, epsilon=epsilon) - images
    assert differing(api.attack(models[:count], *sample, epsilon, **how | EXACT), expected) < 0.01


@pytest.mark.parametrize("name", ["ifgsm", "mifgsm", "difgsm"])
def test_agrees_with_torchattacks(models, sample, name):
    torchattacks = pytest.importorskip("torchattacks")
    images, labels = sample
    peer = {"ifgsm": torchattacks.BIM, "mifgsm": torchattacks.MIFGSM, "difgsm": torchattacks.DIFGSM}
    attack = peer[name](Mean(models).eval(), eps=0.1, alpha=0.01, steps=10)
    torch.manual_seed(derive(0, "diversity"))
    expected = attack(images, labels) - images
    assert differing(api.attack(models, *sample, 0.1, method=name, **EXACT), expected) < 0.01


def test_averaging_losses_follows_the_mean_loss(models, sample):
    images, labels = sample
    x = images.clone().requires_grad_()
    loss = sum(nn.functional.cross_entropy(model(x), labels) for model in models)
    expected = (images + 0.1 * torch.autograd.grad(loss, x)[0].sign()).clamp(0, 1) - images
    by = {
        a: api.attack(models, *sample, 0.1, method="fgsm", average=a, **EXACT)
        for a in ("losses", "logits")
    }
    assert differing(by["losses"], expected) < 0.002 < differing(by["logits"], expected)


def test_a_start_continues_an_attack(models, sample):
    half = api.attack(models, *sample, 0.1, iterations=2, step=0.5, **EXACT)
    rest = api.attack(models, *sample, 0.1, iterations=2, step=0.5, start=half, **EXACT)
    assert differing(rest, api.attack(models, *sample, 0.1, iterations=4, **EXACT)) == 0


def gradients(method, models, sample, iterations=5):
    attacker = Attacker(
        models, sample[0], device=torch.device("cpu"), precision="float32", chunk=25
    )
    budget = Budget(epsilon=0.1, iterations=iterations, bounds=(0, 1))
    (count,) = attacker(Plugin.find(method).load(), Batch(*sample), budget).gradients.unique()
    return count


def test_every_entrant_spends_the_same_gradients(models, sample):
    assert {int(gradients(method, models, sample)) for method, _ in ENTRANTS.values()} == {15}


@pytest.mark.parametrize(
    ("method", "count"), [("tim", 2), ("vmifgsm", 22), ("sia", 40), ("bsr", 40), ("cwa", 4)]
)
def test_gradients_are_counted(models, sample, method, count):
    assert gradients(BUILT_IN_ATTACKS[method], models[:2], sample, iterations=2) == 2 * count


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_16_bits_give_nearly_the_same_attack(models, sample, dtype, monkeypatch):
    exact = api.attack(models, *sample, 0.1, **EXACT)
    monkeypatch.setattr("pipeline_lib.attacks.attacker.compute_type", lambda *_: dtype)
    fast = api.attack(models, *sample, 0.1)
    assert not torch.equal(fast, exact)
    assert cosine(fast, exact).min() > 0.85


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (lambda problem: problem.images, "left the epsilon ball"),
        (lambda problem: problem.start[:1], "shaped like"),
        (lambda problem: problem.start / 0, "not finite"),
    ],
)
def test_a_faulty_attack_is_refused(models, sample, method, message):
    with pytest.raises(PerturblabError, match=message):
        api.attack(models, *sample, 0.1, method=method)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        MemoryError(),
        RuntimeError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
        RuntimeError("cuDNN error: CUDNN_STATUS_NOT_INITIALIZED"),
        RuntimeError("GET was unable to find an engine to execute this computation"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes"),
    ],
)
def test_running_out_of_memory_halves_the_chunk(models, sample, error):
    sizes = []

    def greedy(problem, most):
        sizes.append(len(problem.images))
        if len(problem.images) > most:
            raise error
        return methods.ifgsm(problem)

    delta = api.attack(models, *sample, 0.1, method=greedy, most=16, chunk=500, **EXACT)
    assert sizes == [60, 30, 15, 15, 15, 15]
    assert differing(delta, api.attack(models, *sample, 0.1, **EXACT)) < 0.01
    with pytest.raises(PerturblabError, match="One image does not fit"):
        api.attack(models, *sample, 0.1, method=greedy, most=0)


def test_another_error_is_not_taken_for_a_lack_of_memory(models, sample):
    with pytest.raises(RuntimeError, match="must match the size"):
        api.attack(models, *sample, 0.1, method=lambda problem: problem.start + torch.ones(3))
