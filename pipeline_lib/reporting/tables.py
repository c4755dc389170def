"""A table with its numbers, as rows in long form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from pipeline_lib.reporting.declared import DeclaredTable, Measure

Row = dict[str, Any]


@dataclass
class Table:
    id: str
    title: str
    caption: str
    rows: list[str]
    """The keys that run down the side."""
    column: str
    """The key that runs across."""
    frame: pd.DataFrame
    percent: bool = False

    @classmethod
    def filled(
        cls, id: str, declared: DeclaredTable[Measure], fields: Callable[[Measure], Row]
    ) -> "Table":
        """`fields` gives a cell's value, low and high. Any others follow `published`."""
        keys = declared.keys
        frame = pd.DataFrame(
            dict(zip(keys, labels, strict=True)) | fields(measure)
            for labels, measure in declared.cells
        )
        first = [*keys, "value", "low", "high", "published"]
        frame = frame.reindex(columns=first + [name for name in frame if name not in first])
        if figures := declared.published:
            frame["published"] = np.array([each and each.value for each in figures], float)
            if "sd" in frame:
                frame["published_sd"] = np.array([each and each.sd for each in figures], float)
        return cls(
            id=id,
            title=declared.title,
            caption=declared.caption,
            rows=keys[:-1],
            column=keys[-1],
            frame=frame,
            percent=declared.percent,
        )

    def cell(self, *labels: str) -> Row:
        return self.frame.set_index([*self.rows, self.column]).T[labels].to_dict()

    @property
    def words(self) -> list[str]:
        """All that it shows but its numbers."""
        keys = [*self.rows, self.column]
        return [self.title, self.caption, *keys, *map(str, pd.unique(self.frame[keys].stack()))]

    def distance(self) -> pd.Series:
        """How far each cell that has a published figure is from it."""
        return (self.frame.value - self.frame.published).abs().dropna()


def percent_in_words(cell: Row) -> str:
    interval = f" [{100 * cell['low']:.1f}, {100 * cell['high']:.1f}]"
    return f"{cell['value']:.1%}{interval if pd.notna(cell['low']) else ''}"


def over_repeats(
    values: Any, bounds: tuple[float, float] = (0, 1), clusters: Any = None, miss: float = 0.05
) -> Row:
    """The mean, standard deviation and t interval. One repeat has no spread.

    Repeats that share something, such as their target, have the same number in `clusters`. If there
    are several clusters, the interval covers their choice too.
    """
    values = np.asarray(values, float)
    mean = float(values.mean())
    if len(values) < 2:
        return {"value": mean, "low": np.nan, "high": np.nan, "sd": np.nan}
    deviations = values - mean
    if clusters is not None and len(set(clusters)) > 1:
        deviations = np.bincount(np.unique(clusters, return_inverse=True)[1], deviations)
    count = len(deviations)
    error = np.sqrt(count / (count - 1) * (deviations**2).sum()) / len(values)
    half = stats.t.ppf(1 - miss / 2, count - 1) * error
    low, high = np.clip([mean - half, mean + half], *bounds)
    return {"value": mean, "low": low, "high": high, "sd": float(values.std(ddof=1))}
