"""The leak within each class, and within each value of the columns that the user names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pipeline_lib.audit import metrics
from pipeline_lib.audit.cohort import Cohort
from pipeline_lib.audit.metrics import Curve
from pipeline_lib.audit.outcome import Outcome
from pipeline_lib.audit.predictions import FEWEST_RECORDS
from pipeline_lib.audit.significance import p_value

# The first of each kind that ran. A few attacks fixed beforehand keep the correction small.
KINDS = (("confidence", "loss"), ("lira_online", "lira_offline"), ("stacked",))
FALSE_ALARMS, MOST_SUBGROUPS = 0.0025, 1000
COLUMNS = ["column", "value", "members", "non_members", "attack", "auc", "auc_low", "auc_high"]
COLUMNS += [f"tpr_at_1pct_fpr{end}" for end in ("", "_low", "_high")] + ["p_value", "leaks"]


@dataclass(frozen=True)
class Division:
    codes: np.ndarray
    names: Sequence[str]


def _large_enough(division: Division, cohort: Cohort) -> Iterator[tuple[str, np.ndarray, Cohort]]:
    """A smaller subgroup shows nothing, and its name could be one person's."""
    codes, share = division.codes, cohort.units.share
    smaller = np.minimum(*(np.bincount(codes, share * s) for s in (cohort.member, ~cohort.member)))
    largest = np.sort(np.argsort(-smaller, kind="stable")[:MOST_SUBGROUPS])
    by_code, ends = codes.argsort(kind="stable"), np.r_[0, np.bincount(codes).cumsum()]
    for code in largest[smaller[largest] > FEWEST_RECORDS - 0.5]:
        rows = by_code[ends[code] : ends[code + 1]]
        part = cohort.take(rows)
        if part.weight[part.member].any() and part.weight[~part.member].any():
            yield division.names[code], rows, part


def by_subgroup(
    divisions: Mapping[str, Division], outcomes: Sequence[Outcome], cohort: Cohort, half: np.ndarray
) -> tuple[pd.DataFrame, dict[str, tuple[int, int]]]:
    """A row per subgroup with its clearest attack, and for each column (tested, all) subgroups.

    The p-values and the AUCs' intervals allow for all subgroups and attacks together.
    """
    ran = {outcome.attack: outcome for outcome in outcomes}
    chosen = [ran[found[0]] for kind in KINDS if (found := [name for name in kind if name in ran])]
    parts = {name: list(_large_enough(division, cohort)) for name, division in divisions.items()}
    tests = len(chosen) * sum(map(len, parts.values()))

    def row(rows: np.ndarray, part: Cohort) -> dict[str, Any]:
        curves = [Curve.of(each.score[rows], part.member, part.weight) for each in chosen]
        found = [
            min(tests * p_value(curve, part, half[rows] if outcome.fitted else None), 1)
            for outcome, curve in zip(chosen, curves, strict=True)
        ]
        best = max(range(len(chosen)), key=lambda n: (found[n] < FALSE_ALARMS, curves[n].area))
        return (
            dict(zip(("members", "non_members"), part.sizes, strict=True))
            | {"attack": chosen[best].attack}
            | metrics.with_ends("auc", metrics.auc(curves[best], part, z=-ndtri(0.025 / tests)))
            | metrics.with_ends("tpr_at_1pct_fpr", metrics.tpr_at(curves[best], 0.01))
            | {"p_value": found[best], "leaks": found[best] < FALSE_ALARMS}
        )

    table = [
        {"column": column, "value": value} | row(rows, part)
        for column, found in parts.items()
        for value, rows, part in found
    ]
    counts = {
        name: (len(parts[name]), int(np.count_nonzero(np.bincount(division.codes))))
        for name, division in divisions.items()
    }
    return pd.DataFrame(table, columns=COLUMNS).astype({"leaks": bool}), counts
