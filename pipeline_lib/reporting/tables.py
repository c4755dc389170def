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

    def distance(self) -> pd.Series:
        """How far each cell that has a published figure is from it."""
        return (self.frame.value - self.frame.published).abs().dropna()


def over_repeats(values: Any, bounds: tuple[float, float] = (0, 1)) -> Row:
    """The mean, standard deviation and t interval. One repeat has no spread."""
    values = np.asarray(values, float)
    mean = float(values.mean())
    if len(values) < 2:
        return {"value": mean, "low": np.nan, "high": np.nan, "sd": np.nan}
    sd = float(values.std(ddof=1))
    half = stats.t.ppf(0.975, len(values) - 1) * sd / np.sqrt(len(values))
    low, high = np.clip([mean - half, mean + half], *bounds)
    return {"value": mean, "low": low, "high": high, "sd": sd}


@dataclass(frozen=True)
class Claim:
    claim: str
    holds: bool
    evidence: str
