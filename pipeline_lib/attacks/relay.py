"""An attack built for transfer."""

from dataclasses import replace
from functools import partial

from torch import Tensor

from pipeline_lib.attacks.loop import combined
from pipeline_lib.attacks.parts import filters, objectives, rules
from pipeline_lib.attacks.problem import Problem


def relay(
    problem: Problem, step: float = 0.5, momentum: float = 0.8, temperature: float = 0.5
) -> Tensor:
    return combined(
        replace(problem),
        objective=partial(objectives.margin, temperature=temperature),
        filters=[partial(filters.momentum, decay=momentum)],
        rule=partial(rules.falling, step=step),
        in_turn=True,
    )
