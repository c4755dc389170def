"""The audited records as a sample: who is a member, and which of them may be compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from pipeline_lib.audit.units import Units

# Rarer classes are compared as one, since most of them would lack members or others.
FEWEST_IN_CLASS = 5
CLASS_SHARES_DIFFER = 0.01


@dataclass(frozen=True)
class Cohort:
    member: np.ndarray
    classes: np.ndarray
    units: Units
    stands_in: np.ndarray
    """One random row of each unit. These rows are independent."""

    @classmethod
    def of(cls, member: np.ndarray, classes: np.ndarray, units: Units | None = None) -> "Cohort":
        units, random = units or Units.single(len(member)), np.random.default_rng(0)
        rows, chosen = random.permutation(len(member)), np.zeros(units.unit.max() + 1, np.int64)
        chosen[units.unit[rows]] = rows
        # A unit that is only part of a record stands in with that probability.
        is_kept = random.random(len(chosen)) < np.bincount(units.unit, units.share) + 1e-9
        stands_in = np.zeros(len(member), bool)
        stands_in[chosen[is_kept]] = True
        return cls(member, classes, units, stands_in)

    def take(self, rows: np.ndarray) -> "Cohort":
        return Cohort(
            self.member[rows], self.classes[rows], self.units.take(rows), self.stands_in[rows]
        )

    @property
    def is_grouped(self) -> bool:
        return bool(self.units.unit.max() + 1 < len(self.member))

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """How many independent members and others there are."""
        share = self.units.share
        return round(share @ self.member), round(share @ ~self.member)

    @cached_property
    def stratum(self) -> np.ndarray:
        """Records are compared within these."""
        is_rare = np.bincount(self.classes, self.units.share) < FEWEST_IN_CLASS
        return np.where(is_rare[self.classes], 0, self.classes + 1)

    def totals(self, values: np.ndarray | float) -> np.ndarray:
        """By stratum, with each unit counted once."""
        return np.bincount(self.stratum, self.units.share * values)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.totals(1.0).clip(1e-300)

    @cached_property
    def prior(self) -> np.ndarray:
        """The share of members in each row's stratum."""
        return (self.totals(self.member) / self.counts)[self.stratum]

    @cached_property
    def class_shares_differ(self) -> bool:
        overall, strata = self.sizes[0] / sum(self.sizes), np.count_nonzero(self.counts > 1e-9)
        chi_square = self.units.share @ (self.prior - overall) ** 2 / (overall * (1 - overall))
        return bool(strata > 1 and chdtrc(strata - 1, chi_square) < CLASS_SHARES_DIFFER)

    @cached_property
    def weight(self) -> np.ndarray:
        """What each row counts for in a measure, so that both sides have the same class shares.

        No unit counts for more than one, so binomial intervals on the sums are not too narrow.
        """
        if not self.class_shares_differ:
            return self.units.share
        overlap = np.abs(self.member - self.prior)
        for side in (self.member, ~self.member):
            overlap[side] /= max(overlap[side].max(), 1e-9)
        return self.units.share * overlap
