"""Attacks from torchattacks and foolbox. Their result is cut to the epsilon ball."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from pipeline_lib.attacks.problem import Problem
from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.pixels import from_unit
from pipeline_lib.seeds import derive


class _Ensemble(nn.Module):
    """The mean logits, of images in [0, 1]."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem
        self.place = nn.Parameter(problem.images.new_zeros(()))  # torchattacks reads its device.

    def forward(self, images: Tensor) -> Tensor:
        seen = from_unit(images, self.problem.bounds)
        return torch.stack([model(seen) for model in self.problem.models]).mean(0)


def _named(library: Any, name: str) -> Any:
    if not inspect.isclass(found := getattr(library, name, None)):
        raise PerturblabError(f"{library.__name__} has no attack {name!r}.")
    return found


def _taken(kind: Any, **offered: Any) -> dict[str, Any]:
    return {name: offered[name] for name in inspect.signature(kind).parameters if name in offered}


def _fitted(kind: Any, step: str, options: dict[str, Any]) -> dict[str, Any]:
    """Scales the default step, so that all steps together go as many epsilons as by default."""
    parameters = inspect.signature(kind).parameters
    if step not in parameters or step in options:
        return options
    size = parameters[step].default
    if "eps" in options:
        size *= options["eps"] / parameters["eps"].default
    if "steps" in options:
        size *= parameters["steps"].default / options["steps"]
    return options | {step: size}


@contextmanager
def _seeded(problem: Problem) -> Iterator[Tensor]:
    """Gives the images in [0, 1]. Both libraries draw from torch's global streams."""
    device = problem.images.device
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(derive(problem.seed, "foreign", problem.positions.start))
        yield ((problem.images - problem.bounds[0]) / problem.span).clamp(0, 1)


def _perturbation(problem: Problem, attacked: Tensor) -> Tensor:
    return problem.project(from_unit(attacked.detach(), problem.bounds) - problem.images)


def from_torchattacks(problem: Problem, attack: str, **options: Any) -> Tensor:
    import torchattacks

    kind = _named(torchattacks, attack)
    budget = _taken(kind, eps=problem.epsilon / problem.span, steps=problem.iterations)
    with _seeded(problem) as images:
        run = kind(_Ensemble(problem).eval(), **_fitted(kind, "alpha", budget | options))
        if problem.targets is not None:
            run.set_mode_targeted_by_label(quiet=True)
        aim = problem.labels if problem.targets is None else problem.targets
        return _perturbation(problem, run(images, aim))


def from_foolbox(problem: Problem, attack: str, **options: Any) -> Tensor:
    import foolbox

    kind = _named(foolbox.attacks, attack)
    run = kind(**_fitted(kind, "rel_stepsize", _taken(kind, steps=problem.iterations) | options))
    model = foolbox.PyTorchModel(_Ensemble(problem).eval(), (0, 1), problem.images.device)
    criterion: Any = foolbox.Misclassification(problem.labels)
    if problem.targets is not None:
        criterion = foolbox.TargetedMisclassification(problem.targets)
    with _seeded(problem) as images:
        _, clipped, _ = run(model, images, criterion, epsilons=problem.epsilon / problem.span)
        return _perturbation(problem, clipped)
