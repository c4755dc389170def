"""Attack and score plain torch modules. The models are copied, never changed."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from pipeline_lib.attacks.attacker import Attacker
from pipeline_lib.attacks.components import perturb
from pipeline_lib.attacks.scores import Estimate, fooling_ratio, success_rate
from pipeline_lib.attacks.settings import BUILT_IN_ATTACKS, Average, Norm
from pipeline_lib.attacks.specs import Budget
from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.checks import check_accuracy, check_images, check_model
from pipeline_lib.models.inference import Predictor
from pipeline_lib.plugins import Plugin
from pipeline_lib.settings import Precision

Models = nn.Module | Sequence[nn.Module]
QUICK_CHECK_IMAGES = 32


def _listed(models: Models, images: Tensor) -> tuple[list[nn.Module], torch.device]:
    """The models, and the device for the work: that of the first one which is not on the CPU."""
    single = isinstance(models, nn.Module) and not isinstance(models, nn.ModuleList)
    listed: list[nn.Module] = [models] if single else list(models)  # type: ignore[arg-type,list-item]
    if not listed:
        raise PerturblabError("There are no models.")
    devices = [next(model.parameters(), images).device for model in listed]
    return listed, min(devices, key=lambda device: device.type == "cpu")


def _check_per_image(images: Tensor, labels: Tensor | None, delta: Tensor | None) -> None:
    if labels is not None and (
        labels.shape != images.shape[:1] or labels.is_floating_point() or labels.min() < 0
    ):
        raise PerturblabError(f"Expected {len(images)} labels, as integers from 0.")
    if delta is not None and delta.shape != images.shape:
        raise PerturblabError("A perturbation must have the shape of the images.")


def _check_models(
    models: list[nn.Module], images: Tensor, labels: Tensor, *, device: torch.device
) -> None:
    probe, truth = images[:QUICK_CHECK_IMAGES].to(device, torch.float32), labels.cpu().long()
    for number, original in enumerate(models):
        model = copy.deepcopy(original).to(device, torch.float32).eval()
        name = f"Model {number}"
        check_model(model, probe[:2], classes=int(labels.max()) + 1, name=name)
        check = partial(
            check_accuracy,
            name=name,
            advice="Check the labels, and that the model normalises images itself.",
        )
        try:
            with torch.no_grad():
                check(model(probe).argmax(1).cpu(), truth[: len(probe)])
        except PerturblabError:  # A weak model needs more images to show that it beats chance.
            check(Predictor([model], images, device)(images)[0], truth)


def attack(
    models: Models,
    images: Tensor,
    labels: Tensor,
    epsilon: float,
    *,
    method: str | Callable[..., Tensor] = "ifgsm",
    iterations: int = 10,
    bounds: tuple[float, float] = (0, 1),
    norm: Norm = "linf",
    average: Average = "logits",
    start: Tensor | None = None,
    seed: int = 0,
    precision: Precision = "auto",
    chunk: int | None = None,
    check: bool = True,
    **options: Any,
) -> Tensor:
    """A perturbation against one model or an ensemble. `epsilon` is in the units of `bounds`.

    `options` go to the method. `check=False` skips the checks on the models.
    """
    check_images(images, bounds)
    _check_per_image(images, labels, start)
    if not 0 <= epsilon < math.inf or iterations < 1 or (chunk is not None and chunk < 1):
        raise PerturblabError("epsilon must be at least 0, and iterations and chunk at least 1.")
    if norm not in ("linf", "l2") or average not in ("logits", "losses"):
        raise PerturblabError("norm is 'linf' or 'l2', and average is 'logits' or 'losses'.")
    if norm == "linf" and epsilon >= bounds[1] - bounds[0]:
        raise PerturblabError(
            f"epsilon {epsilon:g} spans all of the bounds; for 8 of 255, give 8/255."
        )
    if isinstance(method, str):
        if method not in BUILT_IN_ATTACKS:
            raise PerturblabError(f"method must be a function or {', '.join(BUILT_IN_ATTACKS)}.")
        method = Plugin.find(BUILT_IN_ATTACKS[method]).load()
    listed, device = _listed(models, images)
    if check:
        _check_models(listed, images, labels, device=device)
    attacker = Attacker(listed, images, device=device, precision=precision, chunk=chunk)
    budget = Budget(
        epsilon=float(epsilon),
        iterations=int(iterations),
        bounds=(float(bounds[0]), float(bounds[1])),
        norm=norm,
        average=average,
        seed=int(seed),
    )
    return attacker(partial(method, **options), images, labels, budget=budget, start=start)


@dataclass(frozen=True)
class Score:
    fooling_ratio: Estimate
    success_rate: Estimate | None
    """Among the images that each model gets right. It needs labels."""


def score(
    models: Models,
    images: Tensor,
    delta: Tensor,
    labels: Tensor | None = None,
    *,
    bounds: tuple[float, float] = (0, 1),
) -> Score:
    """How often `delta` changes a prediction, averaged over the models."""
    check_images(images, bounds)
    _check_per_image(images, labels, delta)
    listed, device = _listed(models, images)
    predict = Predictor(listed, images, device)
    clean, attacked = (predict(x).numpy() for x in (images, perturb(images, delta, bounds)))
    success = None if labels is None else success_rate(clean, attacked, labels.cpu().numpy())
    return Score(fooling_ratio(clean, attacked), success)
