"""The two things that an attacker can see of a model: scores for every class, or a loss."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pipeline_lib.audit import signals
from pipeline_lib.audit.scales import exact_log

TOP_SCORES = 30
# Copies of a record can differ beyond these, as when they were scored in different batches.
DECIMALS = 5


@dataclass(frozen=True)
class ClassScores:
    log_probabilities: np.ndarray
    """(N, C) in float64, with minus infinity for an exact zero."""

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, log_probabilities=self.log_probabilities[rows])

    @property
    def description(self) -> str:
        return f"scores for {self.log_probabilities.shape[1]} classes"

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.log_probabilities.argmax(1)

    def log_odds(self, classes: np.ndarray) -> np.ndarray:
        return signals.log_odds(self.log_probabilities, classes)

    def signals(self, labels: np.ndarray | None) -> dict[str, np.ndarray]:
        """Each is higher for members. With no labels, confidence is that of the predicted class."""
        values, gap = self.log_probabilities, self.log_odds(self.predicted)
        odds = gap if labels is None else self.log_odds(labels)
        found = {"confidence": odds, "entropy": signals.entropy(values, self.predicted, gap)}
        if labels is not None:
            found["modified_entropy"] = signals.modified_entropy(values, labels, odds)
        return found

    @cached_property
    def ranked(self) -> np.ndarray:
        """The highest log-probabilities, from the top."""
        top = np.sort(self.log_probabilities)[:, : -TOP_SCORES - 1 : -1]
        return signals.settled(top).astype(np.float32)

    @property
    def content(self) -> np.ndarray:
        """Equal for two records whose outputs are."""
        return np.round(self.log_probabilities, DECIMALS) + 0.0

    def is_round(self, classes: np.ndarray) -> np.ndarray:
        """Whether a value is so round that different records could well share it."""
        percent = 100 * np.exp(self.log_probabilities[np.arange(len(classes)), classes])
        return np.abs(percent - percent.round()) < 1e-5


@dataclass(frozen=True)
class Losses:
    losses: np.ndarray
    measure: str
    """What their mean is called."""
    can_be_negative: bool = False

    description = "losses"

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, losses=self.losses[rows])

    @property
    def _fit(self) -> np.ndarray:
        """Minus the logarithm of the loss, which for a small cross-entropy is the log-odds."""
        return signals.settled(-self.losses if self.can_be_negative else -exact_log(self.losses))

    def log_odds(self, classes: np.ndarray) -> np.ndarray:
        return self._fit

    def signals(self, labels: np.ndarray | None) -> dict[str, np.ndarray]:
        return {"loss": self._fit}

    @property
    def content(self) -> np.ndarray:
        return np.round(self._fit, DECIMALS)[:, None] + 0.0

    def is_round(self, classes: np.ndarray) -> np.ndarray:
        return self.losses.round(2) == self.losses
