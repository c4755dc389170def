"""Attack and score plain torch modules. The models are copied, never changed."""

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from pipeline_lib.attacks.assembling import assemble
from pipeline_lib.attacks.attacker import Attacker, Batch
from pipeline_lib.attacks.components import perturb
from pipeline_lib.attacks.naming import resolve
from pipeline_lib.attacks.scores import Estimate, fooling_ratio, success_rate
from pipeline_lib.attacks.settings import Average, Norm
from pipeline_lib.attacks.specs import Budget
from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.devices import true_float32
from pipeline_lib.models.checks import PROBE_IMAGES, check_images, check_model, check_on_sample
from pipeline_lib.models.inference import Predictor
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


@true_float32()
def _check_models(
    models: list[nn.Module],
    images: Tensor,
    labels: Tensor | None,
    *,
    classes: int,
    device: torch.device,
    attacked: bool,
) -> None:
    probe = images[:PROBE_IMAGES].to(device, torch.float32)
    for number, original in enumerate(models):
        model, name = copy.deepcopy(original).to(device, torch.float32).eval(), f"Model {number}"
        check_model(model, probe[:2], classes=classes, name=name, attacked=attacked)

        def predict(count: int, model: nn.Module = model) -> Tensor:
            if count > QUICK_CHECK_IMAGES:
                return Predictor([model], images, device)(images[:count])[0]
            with torch.no_grad():
                return model(images[:count].to(probe)).argmax(1).cpu()

        if labels is not None:
            advice = "Check the labels, and that the model normalises images itself."
            check_on_sample(
                predict, labels.cpu().long(), enough=QUICK_CHECK_IMAGES, name=name, advice=advice
            )


def _classes(*given: Tensor | None) -> int:
    return 1 + max((int(each.max()) for each in given if each is not None), default=0)


def attack(
    models: Models,
    images: Tensor,
    labels: Tensor,
    epsilon: float,
    *,
    method: str | Callable[..., Tensor] = "ifgsm",
    iterations: int = 10,
    targets: Tensor | None = None,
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
    _check_per_image(images, targets, None)
    if not 0 <= epsilon < math.inf or iterations < 1 or (chunk is not None and chunk < 1):
        raise PerturblabError("epsilon must be at least 0, and iterations and chunk at least 1.")
    if norm not in ("linf", "l2") or average not in ("logits", "losses"):
        raise PerturblabError("norm is 'linf' or 'l2', and average is 'logits' or 'losses'.")
    if norm == "linf" and epsilon >= bounds[1] - bounds[0]:
        raise PerturblabError(
            f"epsilon {epsilon:g} spans all of the bounds; for 8 of 255, give 8/255."
        )
    run = (
        assemble(*resolve(method, options))
        if isinstance(method, str)
        else partial(method, **options)
    )
    listed, device = _listed(models, images)
    if check:
        _check_models(
            listed, images, labels, classes=_classes(labels, targets), device=device, attacked=True
        )
    attacker = Attacker(listed, images, device=device, precision=precision, chunk=chunk)
    budget = Budget(
        epsilon=float(epsilon),
        iterations=int(iterations),
        bounds=(float(bounds[0]), float(bounds[1])),
        norm=norm,
        average=average,
        seed=int(seed),
    )
    outcome = attacker(run, Batch(images, labels, targets, start), budget)
    if epsilon and (unmoved := int(outcome.unmoved.sum())):
        warnings.warn(f"{unmoved} of {len(images)} images got no perturbation.", stacklevel=2)
    return outcome.delta


@dataclass(frozen=True)
class Score:
    fooling_ratio: Estimate
    success_rate: Estimate | None
    """Among the images that each model gets right. It needs labels."""
    by_model: list["Score"] = field(default_factory=list)


def score(
    models: Models,
    images: Tensor,
    delta: Tensor,
    labels: Tensor | None = None,
    *,
    targets: Tensor | None = None,
    bounds: tuple[float, float] = (0, 1),
    check: bool = True,
) -> Score:
    """How often `delta` changes a prediction, averaged over the models."""
    check_images(images, bounds)
    _check_per_image(images, labels, delta)
    _check_per_image(images, targets, None)
    listed, device = _listed(models, images)
    if check:
        _check_models(
            listed, images, labels, classes=_classes(labels, targets), device=device, attacked=False
        )
    predict = Predictor(listed, images, device)
    clean, attacked = (predict(x).numpy() for x in (images, perturb(images, delta, bounds)))
    truth, aims = (None if each is None else each.cpu().numpy() for each in (labels, targets))

    def of(rows: slice) -> tuple[Estimate, Estimate | None]:
        pair = clean[rows], attacked[rows]
        success = None if truth is None else success_rate(*pair, truth, targets=aims)
        return fooling_ratio(*pair), success

    return Score(*of(slice(None)), [Score(*of(slice(n, n + 1))) for n in range(len(listed))])
