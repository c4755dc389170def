"""The loop that every built-in attack runs."""

from collections.abc import Callable, Sequence

from torch import Tensor

from pipeline_lib.attacks.parts.objectives import cross_entropy
from pipeline_lib.attacks.parts.rules import constant
from pipeline_lib.attacks.problem import Objective, Problem
from pipeline_lib.attacks.state import State, Transform
from pipeline_lib.errors import PerturblabError

Filter = Callable[[Tensor, State], Tensor]
Rule = Callable[[Tensor, State], Tensor]


def combined(
    problem: Problem,
    *,
    objective: Objective = cross_entropy,
    transforms: Sequence[Transform] = (),
    copies: int = 1,
    filters: Sequence[Filter] = (),
    rule: Rule = constant,
    in_turn: bool = False,
) -> Tensor:
    """Each step takes the objective's gradient through the transforms, filters it, and moves.

    With `in_turn`, an iteration is a step for each model, and not one for all of them.
    """
    if not isinstance(copies, int) or copies < 1:
        raise PerturblabError("`copies` must be a whole number from 1.")
    turns = [[model] for model in problem.models] if in_turn else [list(problem.models)]
    state = State(
        problem=problem,
        objective=objective,
        transforms=transforms,
        copies=copies,
        steps=problem.iterations * len(turns),
        delta=problem.project(problem.start),
    )
    while state.done < state.steps:
        direction = state.gradient(state.delta, turns[state.done % len(turns)])
        for each in filters:
            direction = each(direction, state)
        state.delta = rule(direction, state)
        state.done += 1
    return state.delta
