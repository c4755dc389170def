"""Which rows count as one: those of one person, or the copies of one record.

Equal rows are copies where the outputs are fine. Where they are coarse, as a forest's votes or
rounded scores are, different records coincide too, and only an excess of equal rows shows copies.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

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


def _copies_in_coarse_outputs(
    inside: np.ndarray, outside: np.ndarray, *, classes: np.ndarray, log_odds: np.ndarray
) -> int:
    """An upper estimate of the copies per record, from each distinct value's two counts.

    Neighbouring values have nearly one share of members, leak or none. Copies make those shares
    differ more than independent rows would: their chi-square grows with the number of copies.
    """
    order = np.lexsort((log_odds, classes))
    order = order[np.isfinite(log_odds[order])]
    low, high = order[:-1], order[1:]
    members, others = inside[low] + inside[high], outside[low] + outside[high]
    telling = (classes[low] == classes[high]) & (members > 0) & (others > 0)
    low, high, members, others = (each[telling] for each in (low, high, members, others))
    sizes, total = (inside + outside).astype(float), (members + others).astype(float)
    cross = inside[low].astype(float) * outside[high] - inside[high].astype(float) * outside[low]
    chi_square = total * cross**2 / (sizes[low] * sizes[high] * members * others)
    spread = pd.Series(chi_square / (1 + chi_square / total))

    found = [(spread.mean(), len(spread))] if len(spread) else []
    found += spread.groupby(classes[low]).agg(["mean", "size"]).to_numpy().tolist()
    clear = [mean for mean, n in found if n >= FEWEST_PAIRS and mean > 1.2 + 3 * np.sqrt(2 / n)]
    return int(np.ceil(2 * max(clear, default=1) - 1))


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
    inside, outside = (np.bincount(value[s], minlength=len(distinct)) for s in (member, ~member))
    copies = np.where(member, inside[value], outside[value])
    if copies.max() == 1:
        return Units.single(len(member))
    shared = (inside > 0) & (outside > 0)
    row = np.zeros(len(distinct), np.int64)
    row[value] = np.arange(len(value))
    fewer = min(np.count_nonzero(inside), np.count_nonzero(outside))
    if shared.sum() > COARSE * fewer or is_round[row].mean() > 0.5:
        most = _copies_in_coarse_outputs(
            inside, outside, classes=classes[row], log_odds=log_odds[row]
        )
        # A side has no more copies than it has equal rows.
        sizes = (min(most, round(2 * copies[side].mean() - 1)) for side in (member, ~member))
        size = np.where(member, *sizes).astype(float)
    else:
        # A round or shared value is taken to be copied as often as the rest of its class and side.
        telling, kind = ~shared[value] & ~is_round, 2 * classes + member
        rows, records = (np.bincount(kind, weights) for weights in (telling, telling / copies))
        size = np.where(telling, copies, (np.maximum(rows, 1) / np.maximum(records, 1))[kind])
    if size.max() == 1:
        return Units.single(len(member))
    cell = 2 * value + member
    chunk = (earlier_in_group(cell, np.ones(len(cell), np.int64)) / size + 1e-9).astype(np.int64)
    unit = pd.factorize(cell * (chunk.max() + 1) + chunk)[0]
    return Units(unit, unit, 1 / size)
