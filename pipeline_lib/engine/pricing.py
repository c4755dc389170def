"""What a step's price is worked out from: other jobs' specs, and timings of this machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from pipeline_lib.engine.artifact import Artifact, Code, Spec, find
from pipeline_lib.plugins import Plugin

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Pricing:
    specs: dict[Artifact, Spec]
    device: "torch.device"
    """Where image models will run."""
    may_run_users_code: bool

    def is_built_in(self, described: object) -> bool:
        return all(Plugin.find(code.reference).is_ours for code in find(Code, described))


def seconds_of(work: Callable[[], object], tries: int = 1) -> float:
    """The quickest of so many calls."""
    times = []
    for _ in range(tries):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


@cache
def step_seconds() -> float:
    """Of one step on a tiny network, which is all spent on dispatching operations."""
    import torch

    x, weight = torch.ones(16, 16), torch.ones(16, 16, requires_grad=True)

    def steps() -> None:
        for _ in range(20):
            hidden = x
            for _ in range(4):
                hidden = (hidden @ weight).relu() / 16
            torch.autograd.grad(torch.nn.functional.cross_entropy(hidden, x), weight)

    return seconds_of(steps, tries=4) / 20


@cache
def product_seconds() -> float:
    """Of one multiplication and addition in a product of matrices."""
    import torch

    x, weight = torch.ones(64, 1024), torch.ones(1024, 512)
    return seconds_of(lambda: x @ weight, tries=8) / (len(x) * weight.numel())
