"""Other models' outputs on the audited records."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline_lib.audit.cohort import Cohort
from pipeline_lib.audit.labels import CLEAR
from pipeline_lib.audit.outputs import Losses
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.signals import finite_limits
from pipeline_lib.errors import PerturblabError


@dataclass(frozen=True)
class References:
    """Each array is (models, N). A model that did not score a record is on neither side of it."""

    log_odds: np.ndarray
    inside: np.ndarray
    """Whether the model trained on the record."""
    outside: np.ndarray

    @classmethod
    def of(cls, models: Iterable[Predictions], target: Predictions) -> "References":
        """Each model's `member` marks the records that it was trained on."""
        everyone = np.arange(len(target.member))
        return cls.joined([cls.of_one(model, target, everyone) for model in models])

    @classmethod
    def of_one(cls, model: Predictions, target: Predictions, rows: np.ndarray) -> "References":
        """`rows` are the target's records that the model scored, in its order."""
        if len(model.member) != len(rows):
            raise PerturblabError("Reference models must score the same records as the target.")
        if model.outputs.description != target.outputs.description:
            raise PerturblabError(
                f"A reference gives {model.outputs.description}, and the target "
                f"{target.outputs.description}."
            )
        has_own = model.labels is not None and target.labels is not None
        has_own &= not isinstance(target.outputs, Losses)
        if has_own and (_spelt(model) != _spelt(target)[rows]).any():
            raise PerturblabError(
                "A reference does not list the audited records in their order. Add id columns."
            )
        log_odds, inside, outside = (
            np.zeros((1, len(target.member)), t) for t in (float, bool, bool)
        )
        log_odds[0, rows] = model.outputs.log_odds(
            model.classes if has_own else target.classes[rows]
        )
        inside[0, rows], outside[0, rows] = model.member, ~model.member
        return cls(log_odds, inside, outside)

    @classmethod
    def joined(cls, parts: list["References"]) -> "References":
        arrays = [(part.log_odds, part.inside, part.outside) for part in parts]
        return cls(*map(np.concatenate, zip(*arrays, strict=True)))

    def take(self, models: Any, rows: Any) -> "References":
        return References(*(a[models][:, rows] for a in (self.log_odds, self.inside, self.outside)))

    def impartial(self, cohort: Cohort) -> "References":
        """Where members have more references on a side than others do, or fewer, all get the same.

        Otherwise the references' training sets would give the target's away, leak or none.
        """

        def evened(side: np.ndarray) -> np.ndarray:
            counts, member = side.sum(0)[cohort.stands_in], cohort.member[cohort.stands_in]
            if not counts.std():
                return side
            z = np.corrcoef(counts, member)[0, 1] * np.sqrt(len(counts))
            return side & (side.cumsum(0) <= counts.min()) if abs(z) > CLEAR else side

        return replace(self, inside=evened(self.inside), outside=evened(self.outside))

    def beside(self, target: Predictions) -> tuple[np.ndarray, "References"]:
        """The target's log-odds and these, finite and cut at the coarser one's resolution."""
        own, theirs = target.log_odds.copy(), self.log_odds.copy()
        # Of two classes, one's probability is often one minus the other's, and so is coarser.
        two = len(target.names) == 2
        parts: list[Any] = [target.classes == 0, target.classes != 0] if two else [slice(None)]
        for rows in parts:
            lows, highs = zip(finite_limits(own[rows]), finite_limits(theirs[:, rows]), strict=True)
            own[rows] = own[rows].clip(max(lows), min(highs))
            theirs[:, rows] = theirs[:, rows].clip(max(lows), min(highs))
        middle = np.median(own) if isinstance(target.outputs, Losses) else 0  # Losses have units.
        return own - middle, replace(self, log_odds=theirs - middle)


def _spelt(predictions: Predictions) -> np.ndarray:
    """Each label's name, as a number that other predictions share."""
    return np.array([*map(hash, predictions.names), 0])[predictions.classes]
