"""What an attack says about each record."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Outcome:
    attack: str
    attacker: str
    score: np.ndarray
    """Higher means member."""
    decision: np.ndarray
    fitted: bool = False
    """Whether the scores were learned from other audited records."""
    pooled: int = 0
    """How many records lacked the references that it needs, and took a pooled estimate."""
    queries: int = 1
    """Of the target, for each record."""
