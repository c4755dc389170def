"""MemGuard (Jia et al., CCS 2019), over many records at once."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.memory import keep_freed_memory

STEP, MAX_STEPS, LABEL_WEIGHT = 0.1, 299, 10.0
# The weight of the distortion starts at the first and grows tenfold after each success.
FIRST_WEIGHT, LAST_WEIGHT = 0.1, 1e5
# Records whose activations fit the processor's cache.
CHUNK = 2048
Discriminator = Callable[[Tensor], Tensor]


def _step(
    g: Discriminator, z: Tensor, *, plain: Tensor, side: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The scores of logits `z`, whether they have crossed with the label intact, and the next z."""
    scores = z.softmax(1)
    with torch.enable_grad():
        verdict = g(scores.requires_grad_())[:, 0]
        (slope,) = torch.autograd.grad(verdict.abs().sum(), scores)
    scores = scores.detach()
    intact = scores[:, 0] > scores[:, 1:].amax(1)

    # The gradient of |g| + weight * L1 through the softmax, then of the label's hinge.
    slope.addcmul_((scores - plain).sign_(), weight[:, None]).mul_(scores)
    slope.addcmul_(scores, slope.sum(1, keepdim=True), value=-1)
    if len(lost := (~intact).nonzero()[:, 0]):
        rival, position = z[lost, 1:].max(1)
        hinge = LABEL_WEIGHT * (rival > z[lost, 0]).to(z.dtype)
        slope[lost, position + 1] += hinge
        slope[lost, 0] -= hinge
    length = slope.norm(dim=1, keepdim=True).clamp_(min=1e-30)
    return scores, intact & (verdict * side <= 0), z.addcdiv(slope, length, value=-STEP)


@torch.no_grad()
def find_noise(g: Discriminator, logits: Tensor) -> tuple[Tensor, Tensor]:
    """Phase I on ranked logits: the noisy scores, and whether each record has any.

    A record that succeeds starts again at once with its next weight, so the batch stays full.
    """
    keep_freed_memory()
    noisy, found = logits.softmax(1), torch.zeros(len(logits), dtype=torch.bool)
    for rows in torch.arange(len(logits)).split(CHUNK):
        z, plain = logits[rows], noisy[rows]
        side, weight = g(plain)[:, 0].sign(), z.new_full(rows.shape, FIRST_WEIGHT)
        left = torch.full(rows.shape, MAX_STEPS)  # Below 0 once a record is finished.
        while len(rows):
            scores, crossed, z = _step(g, z, plain=plain, side=side, weight=weight)
            won = (crossed & (left >= 0)).nonzero()[:, 0]
            left -= 1
            if len(won):
                noisy[rows[won]], found[rows[won]] = scores[won], True
                z[won], weight[won] = logits[rows[won]], 10 * weight[won]
                left[won] = torch.where(weight[won] > 2 * LAST_WEIGHT, -1, MAX_STEPS)
            # Each new batch size costs new kernels, so finished records leave in groups.
            if 2 * (live := left >= 0).sum() <= len(rows):
                state = (rows, z, plain, side, weight, left)
                rows, z, plain, side, weight, left = (part[live] for part in state)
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
        plain=plain.numpy(),
        noisy=noisy.numpy(),
        found=found.numpy(),
        helps=helps.numpy(),
        draw=_draws(logits, secret),
    )
