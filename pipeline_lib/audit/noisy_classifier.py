"""The slides' classifier f(x + p(x) * z), for many independent runs at once."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pipeline_lib.models.perceptron import Perceptron
from pipeline_lib.models.sparse_perceptrons import SparsePerceptrons

FIRST_SCALE = 0.01


class NoisyClassifier(nn.Module):
    """A grid of runs, each with parameters of its own: the sets of training inputs in `x`
    (sets, N, C), by fixed `scales`.

    `f` is copied into every run. A grid with a network in it has one scale.
    """

    def __init__(
        self,
        f: nn.Module,
        x: Tensor,
        *,
        p: str,
        hidden: Sequence[int],
        random: torch.Generator,
        scales: Sequence[float] = (0.0,),
        tuned: bool = True,
    ) -> None:
        super().__init__()
        sets, _, width = x.shape
        self.grid = (sets, len(scales))
        layers = [tensor.detach() for tensor in f.parameters()]

        def per_run(tensor: Tensor, learns: bool = True) -> nn.Parameter:
            return nn.Parameter(tensor.expand(*self.grid, *tensor.shape).clone(), learns)

        self.network = SparsePerceptrons(f, sets).requires_grad_(tuned) if len(layers) > 2 else None
        if self.network is None:
            self.weight, self.bias = per_run(layers[0][0], tuned), per_run(layers[1], tuned)
        self.p = p
        if p == "network":
            self.multiplier = SparsePerceptrons(Perceptron([width, *hidden, width], random), sets)
            # Ranked scores are positive and nearly alike, so one step of Adam can switch a unit
            # off for every record, for good. Centring them, a change of bias, prevents that.
            self.centre = x.mean(1, keepdim=True)
        elif p == "linear":
            self.map = per_run(nn.init.xavier_uniform_(torch.empty(width, width), generator=random))
        elif p in ("scalar", "vector"):
            self.constant = per_run(torch.full([1 if p == "scalar" else width], FIRST_SCALE))
        else:
            self.constant = nn.Parameter(torch.tensor(scales).repeat(sets, 1)[..., None], False)
        assert len(scales) == 1 or (self.network is None and p != "network")

    @torch.no_grad()
    def is_dead(self, x: Tensor) -> Tensor:
        """For each run, whether a non-linear p has become a constant on `x`."""
        if self.p != "network":
            return torch.zeros(self.grid, dtype=torch.bool)
        return self.multiplier(x - self.centre).std(1).amax(1, keepdim=True) < 1e-6

    def forward(self, x: Tensor, z: Tensor | None) -> Tensor:
        """Logits (sets, scales, draws, N) from x (sets, N, C) and z (draws, N, C), None for 1."""
        if self.p == "network":
            p = self.multiplier(x - self.centre)[:, None]
        else:
            p = x[:, None] @ self.map if self.p == "linear" else self.constant[:, :, None]
        if self.network is not None:
            shift = p[:, :, None] if z is None else p[:, :, None] * z
            return self.network(x[:, None, None] + shift)[..., 0]
        # A logistic f is linear, so the noise is one product, never a copy of x for each draw.
        clean = torch.baddbmm(self.bias, self.weight, x.mT)[:, :, None]
        weighted = self.weight[:, :, None] * p
        if z is None:
            return clean + weighted.sum(3)[:, :, None]
        if weighted.shape[2] == 1:
            return clean + (weighted[:, :, 0] @ z.flatten(0, 1).T).unflatten(2, z.shape[:2])
        return clean + torch.einsum("gknc,snc->gksn", weighted, z)
