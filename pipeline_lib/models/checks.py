"""Catches models and images on which an attack would run, but mean nothing."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline_lib.errors import PerturblabError

PROBE_IMAGES, FEWEST_TO_SHOW_AN_OFFSET = 8, 4


def check_images(images: Tensor, bounds: Sequence[float]) -> None:
    if images.ndim != 4 or not len(images) or not images.is_floating_point():
        raise PerturblabError("Images must be a floating-point tensor of shape (N, C, H, W).")
    low, high = images.aminmax()
    slack = 1e-6 * (bounds[1] - bounds[0])
    if not (low >= bounds[0] - slack and high <= bounds[1] + slack):
        raise PerturblabError(
            f"Images are out of range: they span {low:g} to {high:g}, but the bounds are "
            f"{tuple(bounds)}. Normalise inside the model."
        )


def check_model(
    model: nn.Module,
    images: Tensor,
    *,
    classes: int,
    name: str,
    attacked: bool = True,
    advice: str = "",
) -> None:
    """`model` is in evaluation mode, and must give at least `classes` logits.

    One that is not `attacked` may give probabilities, and needs no gradient.
    """
    probe = images[:PROBE_IMAGES].detach().clone().requires_grad_(attacked)
    with torch.set_grad_enabled(attacked):
        try:
            logits, again = model(probe), model(probe)
        except (RuntimeError, AssertionError, ValueError) as error:
            shape = tuple(probe.shape[1:])
            raise PerturblabError(f"{name} fails on images of shape {shape}: {error}") from error
        if not isinstance(logits, Tensor) or logits.ndim != 2 or len(logits) != len(probe):
            raise PerturblabError(f"{name} must return one tensor of logits, (images, classes).")
        if logits.shape[1] < max(classes, 2):
            raise PerturblabError(
                f"{name} gives {logits.shape[1]} logits for {classes} classes. {advice}".strip()
            )
        if not logits.isfinite().all():
            raise PerturblabError(f"{name} gives logits that are not finite.")
        if not torch.allclose(logits, again, rtol=1e-3, atol=1e-4):
            raise PerturblabError(f"{name} is random at evaluation: two calls gave two answers.")
        if not attacked:
            return
        if (logits >= 0).all() and ((logits.sum(1) - 1).abs() < 1e-3).all():
            raise PerturblabError(f"{name} returns probabilities. Remove its final softmax.")
        loss = F.cross_entropy(logits, logits.argmin(1))
        gradient = loss.requires_grad and torch.autograd.grad(loss, probe, allow_unused=True)[0]
    if not isinstance(gradient, Tensor) or not gradient.any():
        raise PerturblabError(
            f"{name} has zero gradient at its input. Look for no_grad, detach or rounding."
        )


def check_on_sample(
    predict: Callable[[int], Tensor], labels: Tensor, *, enough: int, name: str, advice: str
) -> None:
    """`predict` gives the classes of the first so many images. A weak model needs all of them."""
    try:
        check_accuracy(predict(enough), labels[:enough], name=name, advice=advice)
    except PerturblabError:
        if enough >= len(labels):
            raise
        check_accuracy(predict(len(labels)), labels, name=name, advice=advice)


def check_accuracy(predictions: Tensor, labels: Tensor, *, name: str, advice: str) -> None:
    """Refuses accuracy that predictions unrelated to the labels would reach.

    Images too few to show even a perfect model above chance pass.
    """
    size = int(max(predictions.max(), labels.max())) + 1
    shares = [values.bincount(minlength=size) / len(labels) for values in (predictions, labels)]
    accuracy = float((predictions == labels).float().mean())

    def bar(chance: float) -> float:
        return chance + 2.33 * math.sqrt(max(chance * (1 - chance), 0) / len(labels))

    chance = float(shares[0] @ shares[1])
    for offset in (-1, 1):  # Neighbouring classes can be alike, which lifts it above chance.
        shifted = float((predictions == labels + offset).float().mean())
        if (
            shifted > max(4 * accuracy, 0.25, 2 * chance)
            and shifted * len(labels) >= FEWEST_TO_SHOW_AN_OFFSET
        ):
            raise PerturblabError(
                f"{name} is {accuracy:.1%} accurate, but would be {shifted:.1%} if every label "
                f"were one {'higher' if offset > 0 else 'lower'}: the labels are offset. {advice}"
            )
    if accuracy <= bar(chance) + 1e-6 and bar(float(shares[1] @ shares[1])) < 1:
        raise PerturblabError(
            f"{name} is {accuracy:.1%} accurate on {len(labels)} images, which is chance level "
            f"({chance:.1%}). {advice}"
        )
