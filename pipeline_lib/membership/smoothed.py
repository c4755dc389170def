"""The slides' classifier f(x + p(x) * z), for many independent runs at once."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pipeline_lib.membership.perceptron import Perceptron

FIRST_SCALE = 0.01


class Smoothed(nn.Module):
    """A grid of runs: `sets` of inputs by fixed `scales`. Each run has parameters of its own.

    `f` is copied into every run. A grid with a network in it holds one run, since products of
    that size gain nothing from batching.
    """

    def __init__(
        self,
        f: nn.Module,
        p: str,
        hidden: Sequence[int],
        random: torch.Generator,
        sets: int = 1,
        scales: Sequence[float] = (0.0,),
        tuned: bool = True,
    ) -> None:
        super().__init__()
        self.grid = (sets, len(scales))
        layers = [tensor.detach() for tensor in f.parameters()]
        width = layers[0].shape[1]

        def per_run(tensor: Tensor, learns: bool = True) -> nn.Parameter:
            return nn.Parameter(tensor.expand(*self.grid, *tensor.shape).clone(), learns)

        self.network = copy.deepcopy(f).requires_grad_(tuned) if len(layers) > 2 else None
        if self.network is None:
            self.weight, self.bias = per_run(layers[0][0], tuned), per_run(layers[1], tuned)
        self.p = p
        if p == "network":
            self.multiplier = Perceptron([width, *hidden, width], random)
        elif p == "linear":
            self.map = per_run(nn.init.xavier_uniform_(torch.empty(width, width), generator=random))
        elif p in ("scalar", "vector"):
            self.constant = per_run(torch.full([1 if p == "scalar" else width], FIRST_SCALE))
        else:
            self.constant = nn.Parameter(torch.tensor(scales).repeat(sets, 1)[..., None], False)
        assert self.grid == (1, 1) or (self.network is None and p != "network")

    def forward(self, x: Tensor, z: Tensor | None) -> Tensor:
        """Logits (sets, scales, draws, N) from x (sets, N, C) and z (draws, N, C), None for 1."""
        if self.p == "network":
            p = self.multiplier(x)[:, None]
        else:
            p = x[:, None] @ self.map if self.p == "linear" else self.constant[:, :, None]
        if self.network is not None:
            shift = p[:, :, None] if z is None else p[:, :, None] * z
            return self.network(x[:, None, None] + shift)[..., 0]
        # A logistic f is linear, so the noise is one product, never a copy of x for each draw.
        centre = (self.weight @ x.mT + self.bias)[:, :, None]
        weighted = self.weight[:, :, None] * p
        if z is None:
            return centre + weighted.sum(3)[:, :, None]
        if weighted.shape[2] == 1:
            return centre + (weighted[:, :, 0] @ z.flatten(0, 1).T).unflatten(2, z.shape[:2])
        return centre + torch.einsum("gknc,snc->gksn", weighted, z)
