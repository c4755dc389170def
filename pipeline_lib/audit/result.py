"""What an audit found."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline_lib.audit.bounds import Singled


@dataclass(frozen=True)
class Exposure:
    """The most members that one attack singles out."""

    attack: str
    singled: Singled
    is_stable: bool
    """Whether another seed would name the same members."""


@dataclass(frozen=True)
class Findings:
    attacks: pd.DataFrame
    """A row per attack. The last is the shuffled-membership control."""
    subgroups: pd.DataFrame
    curves: dict[str, tuple[np.ndarray, np.ndarray]]
    """Each attack's FPRs and TPRs, thinned for drawing."""
    risk: np.ndarray
    """Each record's probability of membership to the stacked attack, from even odds."""
    exposed: np.ndarray
    """The members who are singled out whatever the seed."""
    member: np.ndarray
    sizes: tuple[int, int]
    """How many independent members and others there are."""
    noun: str
    """What those are: records or people."""
    quality: tuple[str, float, float] | None
    """The model's own measure, and its value on the members and on the others."""
    exposure: Exposure | None
    leak: float
    """The highest AUC that an attack which beats chance has, or whose curve it clearly exceeds."""
    epsilon: float
    """A lower bound, at `delta`."""
    delta: float
    skipped: dict[str, str]
    """Attacks that the inputs do not allow, and what each needs."""
    doubts: list[str]
    """Signs that the inputs, and not the model, are behind a leak."""
    notes: list[str]
    """What the audit had to allow for."""

    @property
    def leaking(self) -> pd.DataFrame:
        """The attacks that beat chance, from the highest AUC. An AUC below 0.5 counts turned."""
        found = self.attacks.iloc[:-1].query("leaks")
        return found.loc[(found.auc - 0.5).abs().sort_values(ascending=False, kind="stable").index]

    @property
    def leaks(self) -> bool:
        return len(self.leaking) > 0
