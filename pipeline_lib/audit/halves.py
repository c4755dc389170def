"""Random halves of the audited records."""

import numpy as np

from pipeline_lib.seeds import derive

# Enough for the usual cross-validation inside an estimator.
FEWEST_OF_A_CLASS = 5


def training_half(member: np.ndarray, seed: int) -> np.ndarray:
    """Marks a random half of the members and of the others."""
    random, half = np.random.default_rng(derive(seed, "halves")), np.zeros(len(member), bool)
    for rows in (np.flatnonzero(member), np.flatnonzero(~member)):
        half[random.permutation(rows)[: len(rows) // 2]] = True
    return half


def half_of_persons(person: np.ndarray, member: np.ndarray, seed: int) -> np.ndarray:
    """The same, keeping together the rows of each person. Persons are numbered from 0."""
    return training_half(np.bincount(person, member) > 0, seed)[person]


def _some_persons(person: np.ndarray, rows: int, seed: int) -> np.ndarray:
    """Marks random persons who have about so many rows together, or else everyone."""
    luck = np.random.default_rng(derive(seed, "some")).random(person.max() + 1)
    return (luck < max(rows / len(person), 200 / len(luck)))[person]


def thinned(person: np.ndarray, member: np.ndarray, rows: int, seed: int) -> np.ndarray:
    """Marks about so many rows. Each side is thinned by itself, so that a small one stays whole."""
    kept = np.zeros(len(member), bool)
    for side in filter(np.any, (member, ~member)):
        kept[side] = _some_persons(person[side], rows // 2, seed)
    return kept


def reference_half(count: int, number: int, seed: int, parts: int = 2) -> np.ndarray:
    """Marks the records that train a reference model. Models 2k and 2k + 1 are complements.

    With more `parts`, so many models in turn share out the records.
    """
    ranks = np.random.default_rng(derive(seed, "reference", number // parts)).permutation(count)
    return ranks * parts // count == number % parts


def reference_rows(
    labels: np.ndarray,
    person: np.ndarray,
    *,
    member: np.ndarray,
    number: int,
    seed: int,
    parts: int = 2,
) -> np.ndarray:
    """The same for whole persons, numbered from 0, and with enough of each class to fit a model.

    A record whose label is negative, since the target lacks its class, trains none.
    """
    trained = reference_half(person.max() + 1, number, seed, parts)[person] & (labels >= 0)
    random = np.random.default_rng(derive(seed, "lacking", number))
    for label in np.unique(labels[labels >= 0]):
        is_of_class = labels == label
        wanted = np.clip(member[is_of_class].sum(), 1, FEWEST_OF_A_CLASS)
        if (lacking := wanted - trained[is_of_class].sum()) > 0:
            trained[random.permutation(np.flatnonzero(is_of_class & ~trained))[:lacking]] = True
    return trained
