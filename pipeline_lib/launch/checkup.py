"""Trains and attacks one built-in network briefly on a device, beside float32 on the CPU."""

import resource
from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor, nn

from pipeline_lib.attacks.attacker import Attacker, Batch
from pipeline_lib.attacks.components import cosine, unit
from pipeline_lib.attacks.prices import ONE_GRADIENT, gradient_trial
from pipeline_lib.attacks.problem import Problem
from pipeline_lib.engine.pricing import seconds_of
from pipeline_lib.hardware.devices import CPU, compute_type, true_float32
from pipeline_lib.models.building import Normalised
from pipeline_lib.models.inference import InferenceModel
from pipeline_lib.models.settings import BUILT_IN_NETWORKS
from pipeline_lib.models.timing import random_images, training_trial
from pipeline_lib.plugins import Plugin
from pipeline_lib.settings import Precision

SHAPE, STEPS = (3, 32, 32), 3
COMPARED_IMAGES, SHORT_BATCH, GPU_BATCH = 8, 32, 128
# Rounding in float32, and in 16 bits, stays well within these. TF32 would not in the logits.
LOGIT_ERROR, LOSS_ERROR, GRADIENT_COSINE = 1e-4, 0.05, 0.8


@dataclass(frozen=True)
class Case:
    name: str
    is_short: bool = False
    is_compiled: bool = False

    @property
    def batch(self) -> int:
        """Of the compared training. A second size for the timing would be compiled again."""
        return SHORT_BATCH if self.is_short else COMPARED_IMAGES

    def build(self) -> nn.Module:
        """With the same weights every time."""
        torch.manual_seed(0)
        options = {"blocks": [1, 1, 1]} if self.is_short else {}
        network = Plugin.find(BUILT_IN_NETWORKS[self.name]).load()(**options)
        # With torch's first weights an image fades on its way through, and rounding is all that
        # is left to compare.
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
        return Normalised(network, [0.5], [0.5]).eval()


@dataclass(frozen=True)
class _Results:
    logits: Tensor
    direction: Tensor
    """Of the loss's gradient at each image."""
    losses: Tensor
    """Of the first steps of training."""


@dataclass(frozen=True)
class Findings:
    trained_per_second: float
    attacked_per_second: float
    """Images, for one gradient each."""
    peak_bytes: int
    logit_error: float
    loss_error: float
    gradient_cosine: float

    @property
    def agrees(self) -> bool:
        errors_are_small = self.logit_error < LOGIT_ERROR and self.loss_error < LOSS_ERROR
        return errors_are_small and self.gradient_cosine > GRADIENT_COSINE


def _gradient_direction(problem: Problem) -> Tensor:
    return problem.project(problem.epsilon * unit(problem.gradient(problem.start)))


@cache
def _results(case: Case, device: torch.device, precision: Precision) -> _Results:
    model, (images, labels) = case.build(), random_images(case.batch, SHAPE)
    probe = images[:COMPARED_IMAGES].to(device)
    with torch.no_grad(), true_float32():
        logits = InferenceModel(model, probe)(probe).cpu()
    attacker = Attacker([model], probe, device=device, precision=precision)
    direction = attacker(_gradient_direction, Batch(probe, labels), ONE_GRADIENT).delta.cpu()
    trial = training_trial(
        model, device, compute_type(device, precision), compiled=case.is_compiled
    )
    step = trial(images, labels)
    return _Results(logits, direction, losses=torch.tensor([step() for _ in range(STEPS)]))


def _speeds(case: Case, device: torch.device, precision: Precision) -> tuple[float, float]:
    count = case.batch if device == CPU or case.is_short else GPU_BATCH
    tries = 2 if device == CPU else 6
    model, (images, labels) = case.build(), random_images(count, SHAPE)
    dtype = compute_type(device, precision)
    training = training_trial(model, device, dtype, compiled=case.is_compiled)
    attack = gradient_trial(Attacker([model], images, device=device, precision=precision))
    return (
        count / seconds_of(training(images, labels), tries),
        count / seconds_of(attack(images, labels), tries),
    )


def _peak_bytes(device: torch.device) -> int:
    """On a GPU since the last call, and on the CPU of this process so far."""
    if device == CPU:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    if peak := torch.cuda.max_memory_allocated(device):
        torch.cuda.reset_peak_memory_stats(device)
    return peak


def _relative_error(found: Tensor, expected: Tensor) -> float:
    return float((found - expected).abs().max() / expected.abs().max())


def examine_case(case: Case, device: torch.device, precision: Precision) -> Findings:
    if case.is_compiled:  # torch compiles one function only so many times.
        torch.compiler.reset()
    expected = _results(replace(case, is_compiled=False), CPU, "float32")
    found = _results(case, device, precision)
    trained, attacked = _speeds(case, device, precision)
    return Findings(
        trained_per_second=trained,
        attacked_per_second=attacked,
        peak_bytes=_peak_bytes(device),
        logit_error=_relative_error(found.logits, expected.logits),
        loss_error=_relative_error(found.losses, expected.losses),
        gradient_cosine=float(cosine(found.direction, expected.direction).mean()),
    )
