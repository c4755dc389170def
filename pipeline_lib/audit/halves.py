"""Random halves of the audited records."""

import numpy as np

from pipeline_lib.seeds import derive


def training_half(member: np.ndarray, seed: int) -> np.ndarray:
    """Marks a random half of the members and of the others."""
    random, half = np.random.default_rng(derive(seed, "halves")), np.zeros(len(member), bool)
    for rows in (np.flatnonzero(member), np.flatnonzero(~member)):
        half[random.permutation(rows)[: len(rows) // 2]] = True
    return half


def reference_half(count: int, number: int, seed: int) -> np.ndarray:
    """Marks the records that train a reference model. Models 2k and 2k + 1 are complements."""
    ranks = np.random.default_rng(derive(seed, "reference", number // 2)).permutation(count)
    return (ranks < count // 2) == (number % 2 == 0)
