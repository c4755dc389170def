"""How an attack moves. Each takes (direction, state), and gives the next perturbation."""

from torch import Tensor

from pipeline_lib.attacks.state import State


def constant(direction: Tensor, state: State, step: float = 1.0) -> Tensor:
    """The steps add up to `step * epsilon`, so 1 just reaches the ball's surface."""
    return state.problem.ascend(state.delta, direction, step / state.steps)


def falling(direction: Tensor, state: State, step: float = 0.5) -> Tensor:
    """From `step * epsilon` linearly to nothing, which averages over the last gradients."""
    return state.problem.ascend(state.delta, direction, step * (1 - state.done / state.steps))
