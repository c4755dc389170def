"""The roles of the shuffled records."""

from typing import NamedTuple

import numpy as np

from pipeline_lib.audit.predictions import FEWEST_RECORDS
from pipeline_lib.errors import PerturblabError
from pipeline_lib.seeds import derive
from pipeline_lib.studies.privacy.settings import MOST_SPARE


class Splits(NamedTuple):
    members: np.ndarray
    others: np.ndarray
    spare: np.ndarray
    """Never audited or trained on. Early stopping and MemGuard learn from them."""


def make_splits(person: np.ndarray, members: int | None, seed: int) -> Splits:
    """Persons are numbered from 0. One whose rows would straddle two roles takes the first."""
    count = len(person)
    members = members or max(2 * count // 5, FEWEST_RECORDS)
    if 2 * members + FEWEST_RECORDS > count:
        raise PerturblabError(
            f"{members:,} members, as many others and {FEWEST_RECORDS} spare records are more than "
            f"the {count:,} that the data have. Lower `privacy.members`, or give more data."
        )
    rank = np.random.default_rng(derive(seed, "splits")).permutation(person.max() + 1)[person]
    order = rank.argsort(kind="stable")
    first_of_person = rank[order].searchsorted(rank[order])
    role = np.digitize(first_of_person, [members, 2 * members])
    if np.bincount(role, minlength=3).min() < FEWEST_RECORDS:
        raise PerturblabError(
            f"The rows belong to {person.max() + 1:,} people, who cannot be split into members, "
            "others and spare records. Check `group_column`."
        )
    return Splits(order[role == 0], order[role == 1], order[role == 2][:MOST_SPARE])
