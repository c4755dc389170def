"""The audit of one model's saved predictions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from pipeline_lib.audit.catalogue import ATTACKS
from pipeline_lib.audit.halves import training_half
from pipeline_lib.audit.metrics import measure
from pipeline_lib.audit.outcome import Outcome
from pipeline_lib.audit.predictions import Predictions, References
from pipeline_lib.audit.suite import control, run_attacks
from pipeline_lib.errors import PerturblabError

# The chance of reporting a leak where there is none, over all attacks together.
FALSE_ALARMS = 0.01


@dataclass(frozen=True)
class Audit:
    attacks: pd.DataFrame
    """A row per attack. The last is the shuffled-membership control."""
    outcomes: list[Outcome]
    """Each attack's scores and decisions, in the order of the records given."""
    member: np.ndarray
    skipped: dict[str, str]
    """Attacks that the inputs do not allow, and what each needs."""

    @property
    def risk(self) -> np.ndarray:
        """Each record's probability of membership to the stacked attack, from even odds."""
        return expit(self.outcomes[-1].score)

    @property
    def _significant(self) -> pd.DataFrame:
        real = self.attacks.iloc[:-1]
        return real[real.p_value < FALSE_ALARMS / len(real)]

    @property
    def leaks(self) -> bool:
        return len(self._significant) > 0

    @property
    def leak(self) -> float:
        """The highest AUC among attacks that beat chance, turned round if need be; or 0.5."""
        return 0.5 + float(np.abs(self._significant.auc.to_numpy() - 0.5).max(initial=0))

    @property
    def verdict(self) -> str:
        def describe(row: Any) -> str:
            turned = " (the attacker would turn this score round)" if row.auc < 0.5 else ""
            return (
                f"{row.attack}, with {row.attacker}: AUC {row.auc:.3f} ({row.auc_low:.3f} to "
                f"{row.auc_high:.3f}){turned}, balanced accuracy {row.accuracy:.3f}."
            )

        found = self._significant
        strongest = found.loc[(found.auc - 0.5).abs().sort_values(ascending=False).index]
        best = [describe(row) for row in strongest.drop_duplicates("attacker").itertuples()]
        lines = ["Membership leaks. Each attacker's strongest attack (chance is 0.5):", *best]
        if not best:
            highest = self.attacks.auc_high.iloc[:-1].max()
            lines = [
                f"No leak found: no attack beat chance on {len(self.member):,} records. Their AUC "
                f"could be up to {highest:.3f}, and a stronger attack could find more."
            ]
        lines.append(f"Control with shuffled membership: AUC {self.attacks.auc.iloc[-1]:.3f}.")
        lines += [f"Not run: {attack} needs {needs}." for attack, needs in self.skipped.items()]
        return "\n".join(lines)


def _canonical_order(predictions: Predictions) -> np.ndarray:
    """An order set by the records' content, so that the order of rows changes nothing."""
    return np.lexsort((*predictions.probabilities.T, predictions.classes, predictions.member))


def audit(
    target: Predictions,
    shadow: Predictions | None = None,
    references: References | None = None,
    seed: int = 0,
) -> Audit:
    """Each half of the records is scored by attacks that learned from the other half."""
    target.require_both_kinds("The predictions")
    order = _canonical_order(target)
    if shadow:
        shadow.require_both_kinds("The shadow predictions")
        if shadow.probabilities.shape[1] != target.probabilities.shape[1]:
            raise PerturblabError("The shadow and the target have different numbers of classes.")
        if target.labels is None:
            shadow = replace(shadow, labels=None)
        elif shadow.labels is None:
            raise PerturblabError(
                "The target's predictions have labels, so the shadow's need them."
            )
        shadow = shadow.take(_canonical_order(shadow))
    if references:
        if references.member.shape[1] != len(order):
            raise PerturblabError("Reference models must score the same records as the target.")
        references = references.take(slice(None), order)
    ordered = target.take(order)
    half = training_half(ordered.member, seed)
    outcomes = run_attacks(ordered, shadow, references, folds=[half, ~half], seed=seed)
    done = {outcome.attack for outcome in outcomes}
    skipped = {name: entry.needs for name, entry in ATTACKS.items() if name not in done}
    scored = [(outcome, ordered.member) for outcome in outcomes]
    scored.append(control(ordered, outcomes, references, folds=[half, ~half], seed=seed))
    rows = [
        {"attack": o.attack, "attacker": o.attacker} | measure(o, member) for o, member in scored
    ]
    back = np.argsort(order)
    restored = [replace(o, score=o.score[back], decision=o.decision[back]) for o in outcomes]
    return Audit(
        attacks=pd.DataFrame(rows), outcomes=restored, member=target.member, skipped=skipped
    )
