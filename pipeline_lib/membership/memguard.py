"""MemGuard (Jia et al., CCS 2019), over many records at once."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pipeline_lib.errors import PerturblabError

STEP, MAX_STEPS, LABEL_WEIGHT = 0.1, 299, 10.0
DISTORTION_WEIGHTS = tuple(10.0**power for power in range(-1, 6))
# Records whose activations fit the processor's cache.
CHUNK = 2048
Discriminator = Callable[[Tensor], Tensor]


def _cross(g: Discriminator, start: Tensor, weight: float) -> tuple[Tensor, Tensor]:
    """One descent from ranked logits: the scores where each record crossed, and which did."""
    results, crossed = start.softmax(1), torch.zeros(len(start), dtype=torch.bool)
    rows, z, plain = torch.arange(len(start)), start, start.softmax(1)
    side = g(plain)[:, 0].sign()
    for _ in range(MAX_STEPS + 1):
        scores = z.softmax(1)
        with torch.enable_grad():
            verdict = g(scores.requires_grad_())[:, 0]
            (slope,) = torch.autograd.grad(verdict.abs().sum(), scores)
        scores = scores.detach()
        intact = scores[:, 0] > scores[:, 1:].amax(1)
        done = intact & (verdict * side <= 0)

        # The gradient of |g| + weight * L1 through the softmax, then of the label's hinge.
        slope.add_((scores - plain).sign_(), alpha=weight).mul_(scores)
        slope.addcmul_(scores, slope.sum(1, keepdim=True), value=-1)
        if not intact.all():
            rival, position = z[:, 1:].max(1, keepdim=True)
            hinge = LABEL_WEIGHT * (rival > z[:, :1]).to(z.dtype)
            slope.scatter_add_(1, position + 1, hinge)[:, :1] -= hinge
        z = z.addcdiv(slope, slope.norm(dim=1, keepdim=True).clamp_(min=1e-30), value=-STEP)

        if done.any():
            results[rows[done]], crossed[rows[done]] = scores[done], True
            left = (~done).nonzero()[:, 0]
            rows, z, plain, side = rows[left], z[left], plain[left], side[left]
            if not len(rows):
                break
    return results, crossed


@torch.no_grad()
def find_noise(g: Discriminator, logits: Tensor) -> tuple[Tensor, Tensor]:
    """Phase I on ranked logits: the noisy scores, and whether each record has any."""
    noisy, found = logits.softmax(1), torch.zeros(len(logits), dtype=torch.bool)
    for rows in torch.arange(len(logits)).split(CHUNK):
        for weight in DISTORTION_WEIGHTS:
            scores, crossed = _cross(g, logits[rows], weight)
            rows = rows[crossed]
            noisy[rows], found[rows] = scores[crossed], True
            if not len(rows):
                break
    return noisy, found


@dataclass(frozen=True)
class Guarded:
    """All that phase II needs, for any budget."""

    plain: np.ndarray
    noisy: np.ndarray
    found: np.ndarray
    """Whether phase I succeeded. The other records are undefended."""
    helps: np.ndarray
    """Whether the noise brings g closer to 0.5."""
    draw: np.ndarray
    """Each record's one uniform number."""

    @property
    def distortion(self) -> np.ndarray:
        return np.abs(self.noisy - self.plain).sum(1, dtype=np.float64)

    def chance(self, budget: float) -> np.ndarray:
        """The probability with which each record gets its noise."""
        if not budget >= 0:
            raise PerturblabError(f"The budget must be at least 0, not {budget}.")
        return self.helps * np.minimum(budget / np.maximum(self.distortion, 1e-300), 1)

    def release(self, budget: float) -> np.ndarray:
        return np.where((self.draw < self.chance(budget))[:, None], self.noisy, self.plain)


def _draws(logits: Tensor, secret: int) -> np.ndarray:
    """Made from the query's own output, so that asking again gives the same draw."""
    coarse = (logits.log_softmax(1).double() * 100).round().long().numpy()
    key = hashlib.sha256(str(secret).encode()).digest()
    words = (hashlib.blake2b(row.tobytes(), digest_size=6, key=key).digest() for row in coarse)
    return np.array([int.from_bytes(word) for word in words]) / 2**48


@torch.no_grad()
def guard(g: Discriminator, logits: Tensor, secret: int) -> Guarded:
    if not logits.isfinite().all():
        raise PerturblabError("MemGuard was given a score that is not finite.")
    ordered, order = logits.sort(descending=True, stable=True)
    plain = ordered.softmax(1)
    noisy, found = find_noise(g, ordered)
    helps = found & (g(noisy).abs() < g(plain).abs())[:, 0]
    plain, noisy = (torch.empty_like(v).scatter_(1, order, v) for v in (plain, noisy))
    return Guarded(
        plain.numpy(), noisy.numpy(), found.numpy(), helps.numpy(), _draws(logits, secret)
    )
