"""The audit and MemGuard, on arrays."""

import secrets
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from pipeline_lib.audit import verdict
from pipeline_lib.audit.catalogue import DELTA, Kind
from pipeline_lib.audit.discriminator import fit_discriminator
from pipeline_lib.audit.memguard import guard
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.references import References
from pipeline_lib.audit.scales import as_scores, to_log_probabilities
from pipeline_lib.audit.settings import DefenceClassifier
from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.devices import one_thread

# MemGuard moves logits, so a probability of zero needs a finite one.
LOWEST_LOGIT = float(np.log(1e-30))


def audit(
    target: Predictions,
    shadow: Predictions | None = None,
    references: Iterable[Predictions] = (),
    seed: int = 0,
    *,
    groups: Any = None,
    by: Any = None,
    delta: float = DELTA,
) -> verdict.Audit:
    """Runs every attack that the inputs allow. References score the target's records, in order.

    `groups` gives each record's person. `by` is a column of subgroups, or a frame of several.
    """
    models = [references] if isinstance(references, Predictions) else list(references)
    given = [target, *models] if shadow is None else [target, shadow, *models]
    if not all(isinstance(each, Predictions) for each in given):
        raise PerturblabError("Pass each model's outputs through Predictions.of first.")
    return verdict.audit(
        target,
        shadow,
        References.of(models, target) if models else None,
        groups=groups,
        by=verdict.named_columns(by),
        delta=delta,
        seed=seed,
    )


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
        inside, outside = self._logits(members), self._logits(others)
        self.classes = inside.shape[1]
        self._check_classes(outside)
        scores = torch.from_numpy(np.concatenate([inside, outside])).exp().float()
        member, name = torch.arange(len(scores)) < len(inside), "defence classifier"
        with torch.enable_grad(), one_thread():
            self.g = fit_discriminator(
                scores, member, settings=settings or DefenceClassifier(), seed=self.seed, name=name
            )

    def _logits(self, scores: Any) -> np.ndarray:
        if (values := as_scores(scores)).shape[1] < 2:
            raise PerturblabError("MemGuard needs a score for each record and class.")
        return np.maximum(to_log_probabilities(values, self.kind), LOWEST_LOGIT)

    def _check_classes(self, scores: np.ndarray) -> None:
        if scores.shape[1] != self.classes:
            raise PerturblabError(
                f"Expected {self.classes} scores a record, not {scores.shape[1]}."
            )

    def defend(self, scores: Any, budget: float) -> np.ndarray:
        """Probabilities with the same top class, whose expected L1 change is at most `budget`."""
        self._check_classes(logits := self._logits(scores))
        return guard(self.g, torch.from_numpy(logits).float(), self.seed).release(budget)
