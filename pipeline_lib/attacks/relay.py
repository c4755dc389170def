"""An attack built for transfer."""

from dataclasses import replace
from functools import partial

from torch import Tensor

from pipeline_lib.attacks.loop import combined
from pipeline_lib.attacks.parts import filters, objectives, rules, transforms
from pipeline_lib.attacks.problem import Problem
from pipeline_lib.attacks.softening import softened
from pipeline_lib.attacks.state import Transform
from pipeline_lib.attacks.surrogate import Surrogate
from pipeline_lib.errors import PerturblabError

# The default variety grows from none to all between these sides. Resampling blurs small images.
SMALL_SIDE, FULL_SIDE = 32, 224


def _views(variety: float) -> list[Transform]:
    if not 0 <= variety <= 1:
        raise PerturblabError("`variety` must lie from 0 to 1.")
    warp = partial(
        transforms.warp,
        zoom=1.5**variety,
        degrees=20 * variety,
        shift=0.1 * variety,
        mirror=0.5 * variety,
    )
    recolour = partial(transforms.recolour, contrast=1.5**variety, tint=0.05 * variety)
    return [warp, recolour] if variety else []


def relay(
    problem: Problem,
    step: float = 0.5,
    momentum: float = 0.85,
    temperature: float = 1.0,
    variety: float | None = None,
    sharpness: float = 2.0,
    branches: float = 0.6,
) -> Tensor:
    """Many steps of one gradient each, on a new view and through a softened backward pass."""
    if variety is None:
        side = min(max(min(problem.images.shape[2:]), SMALL_SIDE), FULL_SIDE)
        variety = (side - SMALL_SIDE) / (FULL_SIDE - SMALL_SIDE)
    models = [
        model.rewritten(softened, sharpness=sharpness, branches=branches)
        if isinstance(model, Surrogate)
        else model
        for model in problem.models
    ]
    return combined(
        replace(problem, models=models),
        objective=partial(objectives.margin, temperature=temperature),
        transforms=_views(variety),
        filters=[partial(filters.momentum, decay=momentum)],
        rule=partial(rules.falling, step=step),
        in_turn=True,
    )
