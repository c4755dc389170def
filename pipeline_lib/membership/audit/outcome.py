"""What an attack says about each record, and what its attacker had to know."""

from dataclasses import dataclass

import numpy as np

LABELS = "labels only"
SHADOW = "shadow model"
REFERENCES = "reference models"
KNOWN = "known membership"


@dataclass(frozen=True)
class Outcome:
    attack: str
    attacker: str
    score: np.ndarray
    """Higher means member."""
    decision: np.ndarray
    fitted: bool = False
    """Whether the scores were learned from other audited records."""
