"""The audit and MemGuard, on arrays."""

import secrets
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from pipeline_lib.audit import verdict
from pipeline_lib.audit.discriminator import fit_discriminator
from pipeline_lib.audit.memguard import guard
from pipeline_lib.audit.predictions import (
    Kind,
    Predictions,
    References,
    log,
    to_probabilities,
)
from pipeline_lib.audit.settings import DefenceClassifier
from pipeline_lib.errors import PerturblabError


def audit(
    target: Predictions,
    shadow: Predictions | None = None,
    references: Iterable[Predictions] = (),
    seed: int = 0,
) -> verdict.Audit:
    """Runs every attack that the inputs allow. References score the target's records, in order."""
    models = list(references)
    with torch.enable_grad():
        return verdict.audit(target, shadow, References.of(models) if models else None, seed)


class MemGuard:
    """Learns its defence classifier from a model's outputs on members and on other records.

    `seed` also keys each record's draw, so keep it secret. By default it is random.
    """

    def __init__(
        self,
        members: Any,
        others: Any,
        kind: Kind = "auto",
        settings: DefenceClassifier | None = None,
        seed: int | None = None,
    ) -> None:
        self.kind, self.seed = kind, secrets.randbits(128) if seed is None else seed
        inside, outside = self._probabilities(members), self._probabilities(others)
        self.classes = inside.shape[1]
        self._check_classes(outside)
        scores = torch.from_numpy(np.concatenate([inside, outside])).float()
        member, name = torch.arange(len(scores)) < len(inside), "defence classifier"
        with torch.enable_grad():
            self.g = fit_discriminator(
                scores, member, settings=settings or DefenceClassifier(), seed=self.seed, name=name
            )

    def _probabilities(self, scores: Any) -> np.ndarray:
        return to_probabilities(np.asarray(scores, np.float64), self.kind)

    def _check_classes(self, scores: np.ndarray) -> None:
        if scores.shape[1] != self.classes:
            raise PerturblabError(
                f"Expected {self.classes} scores a record, not {scores.shape[1]}."
            )

    def defend(self, scores: Any, budget: float) -> np.ndarray:
        """Probabilities with the same top class, whose expected L1 change is at most `budget`."""
        self._check_classes(probabilities := self._probabilities(scores))
        return guard(self.g, torch.from_numpy(log(probabilities)).float(), self.seed).release(
            budget
        )
