"""Reduces each attack's scores to what the verdict needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline_lib.audit import bounds
from pipeline_lib.audit.cohort import Cohort
from pipeline_lib.audit.metrics import Curve, measure
from pipeline_lib.audit.outcome import Outcome
from pipeline_lib.audit.result import Exposure
from pipeline_lib.audit.significance import p_value

DRAWN_RATES = np.r_[0, np.geomspace(1e-5, 1, 400)]


@dataclass(frozen=True)
class Judged:
    row: dict[str, Any]
    drawn: tuple[np.ndarray, np.ndarray]
    leak: float
    epsilon: float
    exposure: Exposure | None


def row_of(outcome: Outcome, curve: Curve, cohort: Cohort, half: np.ndarray) -> dict[str, Any]:
    return (
        {"attack": outcome.attack, "attacker": outcome.attacker}
        | measure(curve, outcome.decision, cohort)
        | {"p_value": p_value(curve, cohort, half if outcome.fitted else None)}
        | {"records": len(outcome.score) - outcome.pooled, "queries": outcome.queries}
    )


def judge(
    outcome: Outcome, cohort: Cohort, half: np.ndarray, *, delta: float, attacks: int
) -> Judged:
    curve = Curve.of(outcome.score, cohort.member, cohort.weight)
    row, points = row_of(outcome, curve, cohort, half), np.unique(curve.best_points(DRAWN_RATES))
    drawn = curve.fpr[points], curve.tpr[points]
    if row["auc_high"] < 0.5 and not outcome.fitted:
        curve = Curve.of(-outcome.score, cohort.member, cohort.weight)
    is_stable = not outcome.fitted and outcome.attack != "shadow_network"
    singled = bounds.singled_out(curve)
    return Judged(
        row=row,
        drawn=drawn,
        leak=max(curve.area, bounds.exceeded_auc(curve)),
        epsilon=bounds.epsilon_bound(curve, delta, attacks),
        exposure=Exposure(outcome.attack, singled, is_stable) if singled else None,
    )


def exposure_of(leaking: list[Judged], member: np.ndarray) -> tuple[Exposure | None, np.ndarray]:
    """The exposure to report, and the members whom the best stable attack singles out.

    That attack is the one reported, unless another names many more.
    """
    found = sorted((j.exposure for j in leaking if j.exposure), key=lambda e: -e.singled.merit)
    stable = next((each for each in found if each.is_stable), None)
    if not stable:
        return found[0] if found else None, np.zeros(len(member), bool)
    is_near = stable.singled.merit >= 0.7 * found[0].singled.merit
    return stable if is_near else found[0], stable.singled.rows & member
