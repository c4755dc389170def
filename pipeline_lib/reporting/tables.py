"""A table, declared once as rows in long form."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from pipeline_lib.reporting import TEMPLATES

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
    def of(
        cls,
        id: str,
        title: str,
        caption: str,
        keys: list[str],
        cells: Iterable[Row],
        percent: bool = False,
    ) -> "Table":
        """The last of `keys` runs across. Fields beyond value, low and high follow `published`."""
        frame = pd.DataFrame(cells)
        first = [*keys, "value", "low", "high", "published"]
        frame = frame.reindex(columns=first + [name for name in frame if name not in first])
        return cls(id, title, caption, keys[:-1], keys[-1], frame, percent)

    @property
    def keys(self) -> list[str]:
        return [*self.rows, self.column]

    def cite(self, study: str, source: str = "", aliases: dict[str, str] | None = None) -> "Table":
        """Fills in the figures of the source's table. `aliases` translates the first key."""
        published = pd.read_csv(TEMPLATES / "published" / f"{study}.csv", dtype={"cell": str})
        published = published[published.table == (source or self.id)].set_index("cell")
        keys = self.frame[self.keys].copy()
        if aliases is not None:
            keys[self.keys[0]] = keys[self.keys[0]].map(lambda name: aliases.get(name, ""))
        cells = keys.agg("|".join, axis=1)
        self.frame["published"] = cells.map(published.value)
        if "sd" in self.frame:
            self.frame["published_sd"] = cells.map(published.sd)
        return self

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
