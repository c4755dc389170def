"""Whether an attack beats chance. With no leak, a record's class is all that tells its side."""

import numpy as np
from scipy.special import ndtr

from pipeline_lib.audit.cohort import Cohort
from pipeline_lib.audit.metrics import Curve
from pipeline_lib.audit.units import earlier_in_group

# How the chance of a false alarm is spent: on all ranks, on the top, and on the bottom.
RANKS, TOP, BOTTOM = 0.4, 0.45, 0.15
# By how much the bets expect the odds to be raised, and how far down a ranking they go.
ODDS, DEPTH = np.array([[100.0], [5.0], [1.5]]), 5000


def rank_z(curve: Curve, cohort: Cohort) -> float:
    """Mann and Whitney's z, within strata and with each unit counted once."""
    ahead = curve.members * curve.ahead(curve.tpr) + curve.others * curve.ahead(curve.fpr)
    rank = -ahead / (curve.members + curve.others)
    residual = cohort.units.share * (rank - (cohort.totals(rank) / cohort.counts)[cohort.stratum])
    terms = (cohort.member - cohort.prior) * residual
    unbiased = (cohort.counts / np.maximum(cohort.counts - 1, 1))[cohort.stratum]
    shuffled = np.sqrt(cohort.prior * np.maximum(1 - cohort.prior, 0) * unbiased) * residual
    spread = np.linalg.norm(np.bincount(cohort.units.unit, shuffled))
    if cohort.is_grouped:  # The units of one side may be larger, and so vary less.
        spread = max(spread, np.linalg.norm(np.bincount(cohort.units.unit, terms)))
    return float(terms.sum() / spread) if spread > 1e-9 else 0.0


def _end_p(wanted: np.ndarray, stratum: np.ndarray) -> float:
    """Bets from the first row on that each is `wanted`, at the fair odds of those that are left.

    With no leak, the chance of ever multiplying one's stake by k is at most 1/k (Ville). So the
    test needs no threshold, and sees a few memorised records that an AUC would drown.
    """
    hit, first = wanted[:DEPTH].astype(np.int64), stratum[:DEPTH]
    left = np.bincount(stratum)[first] - earlier_in_group(first, np.ones_like(hit))
    chance = (np.bincount(stratum, wanted)[first] - earlier_in_group(first, hit)) / left
    log_wealth = (hit * np.log(ODDS) - np.log1p(chance * (ODDS - 1))).cumsum(1)
    return float(1 / np.exp(np.minimum(log_wealth, 700)).mean(0).max(initial=1))


def p_value(curve: Curve, cohort: Cohort, half: np.ndarray | None = None) -> float:
    """The rows must be in random order, which then breaks ties.

    `half` marks one half of the records if the attack on each was learned from the other.
    """
    z, rows = rank_z(curve, cohort), curve.order[cohort.stands_in[curve.order]]
    # At worst the halves' errors are one and the same. A fixed score that runs the wrong way is a
    # leak too: the attacker would turn it round.
    found = [float(2 * ndtr(-abs(z)) if half is None else ndtr(-z / np.sqrt(2))) / RANKS]
    parts = [rows] if half is None else [rows[half[rows]], rows[~half[rows]]]
    for part in parts:
        member, stratum = cohort.member[part], cohort.stratum[part]
        found.append(len(parts) * _end_p(member, stratum) / TOP)
        found.append(len(parts) * _end_p(~member[::-1], stratum[::-1]) / BOTTOM)
    return min(1.0, *found)
