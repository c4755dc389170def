"""Attacks that learn from records of known membership. Each returns a function to logits."""

from collections.abc import Callable

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from pipeline_lib.audit.small_network import SmallNetwork

# A network takes a step per record, up to its limit.
WIDTH, BATCH, NETWORK_STEPS, RATE = 64, 128, 400, 0.02
BOOSTING_RECORDS = 50_000
Scorer = Callable[[np.ndarray], np.ndarray]


def _knows_nothing(x: np.ndarray) -> np.ndarray:
    return np.zeros(len(x))


def _drawn(
    weight: np.ndarray, member: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """`count` rows by weight, members and others in turn, each as near its due share as can be."""
    sides = []
    for side in (member, ~member):
        total = (weight * side).cumsum()
        marks = (np.arange(count // 2) + random.random()) / (count // 2) * total[-1]
        sides.append(random.permutation(total.searchsorted(marks)))
    return np.stack(sides, 1).ravel()


def _has_both_sides(weight: np.ndarray, member: np.ndarray) -> bool:
    return bool(weight[member].any() and weight[~member].any())


def network(x: np.ndarray, member: np.ndarray, *, weight: np.ndarray, seed: int) -> Scorer:
    if not _has_both_sides(weight, member):
        return _knows_nothing
    random, steps = np.random.default_rng(seed), min(len(member), NETWORK_STEPS)
    centre, model = x.mean(0), SmallNetwork(x.shape[1], WIDTH, random)
    batches = _drawn(weight, member, steps * BATCH, random).reshape(steps, BATCH)
    model.fit(x - centre, member.astype(np.float32), batches, RATE)
    return lambda rows: model(rows - centre)


def boosting(x: np.ndarray, member: np.ndarray, *, weight: np.ndarray, seed: int) -> Scorer:
    if not _has_both_sides(weight, member):
        return _knows_nothing
    # Rows are repeated to balance the sides, since scikit-learn bins weighted rows slowly.
    count = min(len(member), BOOSTING_RECORDS)
    rows = _drawn(weight, member, count + count % 2, np.random.default_rng(seed))
    model = HistGradientBoostingClassifier(
        learning_rate=0.08,
        max_iter=60,
        max_depth=3,
        max_features=0.3,
        min_samples_leaf=max(min(10, count // 8), 1),
        l2_regularization=1.0,
        early_stopping=False,
        random_state=seed % 2**32,
    )
    return model.fit(x[rows], member[rows]).decision_function
