"""The roles of the shuffled records."""

import numpy as np

from pipeline_lib.errors import PerturblabError
from pipeline_lib.seeds import derive

# In halves of the number of members.
ROLES = {
    "members": (0, 2),
    "defence_others": (2, 4),
    "audited_others": (4, 6),
    "shadow_members": (6, 7),
    "shadow_others": (8, 9),
    "public": (6, 10),
}
Splits = dict[str, np.ndarray]


def check_disjoint(splits: Splits) -> None:
    """The attacker's public records may include her shadow's. Nothing else may overlap."""
    for attackers in (["public"], ["shadow_members", "shadow_others"]):
        names = ["members", "defence_others", "audited_others", *attackers]
        rows = np.concatenate([splits[name] for name in names])
        if len(np.unique(rows)) < len(rows):
            raise PerturblabError(f"The splits {', '.join(names)} overlap.")


def check_enough(records: int, members: int) -> None:
    if 5 * members > records:
        raise PerturblabError(
            f"The splits need 5 x {members} records, but the data have {records}. "
            f"Set `membership.members` to at most {records // 20 * 4}."
        )


def make_splits(records: int, members: int, seed: int) -> Splits:
    check_enough(records, members)
    order = np.random.default_rng(derive(seed, "splits")).permutation(records)
    splits = {name: order[a * members // 2 : b * members // 2] for name, (a, b) in ROLES.items()}
    check_disjoint(splits)
    return splits
