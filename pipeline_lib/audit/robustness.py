"""How far a record can be changed before the model's label does (Choquette-Choo et al. 2021).

Each record has a strength of change, which rises after a kept label and falls after a changed one.
It settles where a set share of the answers change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

from pipeline_lib.audit.catalogue import FEWEST_QUERIES, MOST_QUERIES, REFERENCE_QUERY_SHARE
from pipeline_lib.audit.neighbours import Neighbours
from pipeline_lib.progress import track

FIRST_STRENGTH, MOST_ROUNDS, VALUES_AT_ONCE = 0.2, 50, 2**21


def affordable_queries(records: int, total: int) -> int:
    """For each record, so that the target answers about `total` queries."""
    return min(max(total // records, FEWEST_QUERIES), MOST_QUERIES)


def _queries_by_round(queries: int, is_reference: bool) -> np.ndarray:
    """One of the target's queries was for the record itself.

    References take the same rounds, so that their strengths compare with the target's.
    """
    of_reference = round(REFERENCE_QUERY_SHARE * queries)
    total, rounds = of_reference if is_reference else queries - 1, min(of_reference, MOST_ROUNDS)
    return np.diff(np.arange(rounds + 1) * total // rounds)


def robustness(
    classify: Callable[[Any], np.ndarray],
    neighbours: Neighbours,
    *,
    predicted: np.ndarray,
    labels: np.ndarray,
    values_per_record: int,
    queries: int,
    is_reference: bool,
) -> np.ndarray:
    """A signed distance to the model's boundary: negative where its `predicted` label is wrong."""
    count, at_once = len(labels), max(VALUES_AT_ONCE // values_per_record, 1)
    # Rarer changes show the boundary nearer to the record, but take more queries to count.
    wanted = 1.25 / np.sqrt(queries)
    level, strengths = np.full(count, logit(FIRST_STRENGTH)), []
    for number, each in enumerate(track(_queries_by_round(queries, is_reference), doing="labels")):
        strength, changed = expit(level), np.zeros(count)
        for start in range(0, count * each, at_once):
            rows = np.arange(start, min(start + at_once, count * each)) % count
            np.add.at(changed, rows, classify(neighbours(rows, strength[rows])) != predicted[rows])
        step = 0.6 / (number + 2) ** 0.8 * (1 - changed / each / wanted)
        level += np.maximum(step, -1)
        strengths.append(expit(level))
    settled = np.mean(strengths[len(strengths) // 5 :], 0)
    # The distance to a record grows as the root of the share of cells replaced.
    return np.where(predicted == labels, 1, -1) * np.sqrt(settled)
