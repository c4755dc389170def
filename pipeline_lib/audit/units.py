"""Which rows count as one: those of one person, or the copies of one record.

Equal rows are copies where the outputs are fine. Where they are coarse, as a forest's votes or
rounded scores are, different records coincide too, and only an excess of equal rows shows copies.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

# Outputs are coarse if most are round, or if this share of their values occurs on both sides.
COARSE = 0.05
FEWEST_PAIRS = 20


@dataclass(frozen=True)
class Units:
    person: np.ndarray
    """Numbered from 0. A person's rows stay together in the halves."""
    unit: np.ndarray
    """A person's rows on one side, numbered from 0."""
    share: np.ndarray
    """How much of an independent record each row is."""

    @classmethod
    def single(cls, count: int) -> "Units":
        return cls(np.arange(count), np.arange(count), np.ones(count))

    @classmethod
    def of_persons(cls, person: np.ndarray, member: np.ndarray) -> "Units":
        person = pd.factorize(person)[0]
        unit = pd.factorize(2 * person + member)[0]
        return cls(person, unit, 1 / np.bincount(unit)[unit])

    def take(self, rows: np.ndarray) -> "Units":
        person, unit = (pd.factorize(codes[rows])[0] for codes in (self.person, self.unit))
        return Units(person, unit, self.share[rows])


def earlier_in_group(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the sum of `values` over the rows before it in its group."""
    return pd.Series(values).groupby(group, sort=False).cumsum().to_numpy() - values


@dataclass(frozen=True)
class Values:
    """The distinct rows, by class and then by log-odds."""

    classes: np.ndarray
    log_odds: np.ndarray
    counts: np.ndarray
    """(2, values): among the others, and among the members."""

    def is_plateau(self, is_heavy: np.ndarray) -> np.ndarray:
        """Where a model gives many records one output: at a limit, or alike in several classes."""
        by_class = pd.Series(self.log_odds).groupby(self.classes)
        is_limit = self.log_odds == by_class.transform("max").to_numpy()
        is_limit |= ~np.isfinite(self.log_odds)
        heavy = pd.Series(self.classes[is_heavy]).groupby(self.log_odds[is_heavy].round(6))
        is_alike = np.zeros(len(is_heavy), bool)
        is_alike[is_heavy] = heavy.transform("nunique") > 1
        return is_limit | is_alike


def _usual_copies(values: Values, counts: np.ndarray) -> int:
    """An upper estimate of the copies per record in coarse outputs.

    Neighbouring values have nearly one share of members, leak or none. Copies make those shares
    differ more than independent rows would: their chi-square grows with the number of copies.
    """
    order = np.flatnonzero(np.isfinite(values.log_odds))
    low, high = counts[:, order[:-1]], counts[:, order[1:]]
    classes = values.classes[order]
    telling = (classes[:-1] == classes[1:]) & (low + high > 0).all(0)
    low, high = low[:, telling], high[:, telling]
    total, margins = (low + high).sum(0), low.sum(0) * high.sum(0) * (low + high).prod(0)
    chi_square = total * (low[0] * high[1] - low[1] * high[0]) ** 2 / margins
    spread = pd.Series(chi_square / (1 + chi_square / total))

    found = [(spread.mean(), len(spread))] if len(spread) else []
    found += spread.groupby(classes[1:][telling]).agg(["mean", "size"]).to_numpy().tolist()
    clear = [mean for mean, n in found if n >= FEWEST_PAIRS and mean > 1.2 + 3 * np.sqrt(2 / n)]
    return int(np.ceil(2 * max(clear, default=1) - 1))


def _sizes_in_coarse_outputs(values: Values) -> np.ndarray:
    """The rows per record, for each side and value."""
    counts = values.counts.astype(float)
    # A value that is far commoner than its neighbours, and than on the other side, is one record's.
    beside = sliding_window_view(np.pad(counts, [(0, 0), (2, 2)]), 5, axis=1)[..., [0, 1, 3, 4]]
    across = counts[::-1] * (counts.sum(1) / counts[::-1].sum(1))[:, None]
    level = np.maximum(np.maximum(np.sort(beside)[..., -2], across), 1)
    is_spike = counts > level + 4 * np.sqrt(level) + 4
    is_spike &= ~values.is_plateau(is_spike.any(0))
    levelled = np.where(is_spike, level, counts)
    # A side has no more copies than it has equal rows.
    most = np.round(2 * (levelled**2).sum(1) / levelled.sum(1) - 1)[:, None]
    return np.minimum(_usual_copies(values, levelled), most) * np.where(is_spike, counts / level, 1)


def _sizes_in_fine_outputs(values: Values) -> np.ndarray:
    """A shared value or a plateau is taken to be copied as often as the rest of its class."""
    counts = values.counts
    is_copied = (counts == 0).any(0) & ~values.is_plateau(counts.max(0) > 1)
    sizes = counts.astype(float)
    for size, count in zip(sizes, counts, strict=True):
        rows, records = (np.bincount(values.classes, is_copied * n) for n in (count, count > 0))
        usual = (np.maximum(rows, 1) / np.maximum(records, 1))[values.classes]
        size[~is_copied] = np.minimum(usual, count)[~is_copied]
    return sizes


def of_equal_rows(
    content: np.ndarray,
    member: np.ndarray,
    *,
    classes: np.ndarray,
    log_odds: np.ndarray,
    is_round: np.ndarray,
) -> Units:
    """`content` is a hash of each row's outputs and label."""
    value, distinct = pd.factorize(content)
    counts = np.stack([np.bincount(value[s], minlength=len(distinct)) for s in (~member, member)])
    shared, share = (counts > 0).all(0).sum(), member.mean()
    is_coarse = shared > COARSE * (counts > 0).sum(1).min()
    # Equal pairs on one side are chance if values on both sides are about as common.
    pairs = (counts * (counts - 1) / 2).sum(where=(counts == 0).any(0))
    by_chance = shared * (share**2 + (1 - share) ** 2) / (2 * share * (1 - share))
    if not is_coarse and pairs <= by_chance + 4 * np.sqrt(by_chance) + 8:
        return Units.single(len(member))
    row = np.zeros(len(distinct), np.int64)
    row[value] = np.arange(len(value))
    order = np.lexsort((distinct, log_odds[row], classes[row]))
    values = Values(classes[row[order]], log_odds[row[order]], counts[:, order])

    is_coarse |= is_round[row].mean() > 0.5
    sizes = np.empty(counts.shape)
    sizes[:, order] = (_sizes_in_coarse_outputs if is_coarse else _sizes_in_fine_outputs)(values)
    size = sizes[member.astype(np.int64), value]
    if size.max() == 1:
        return Units.single(len(member))
    cell = 2 * value + member
    chunk = (earlier_in_group(cell, np.ones(len(cell), np.int64)) / size + 1e-9).astype(np.int64)
    unit = pd.factorize(cell * (chunk.max() + 1) + chunk)[0]
    return Units(unit, unit, 1 / size)
