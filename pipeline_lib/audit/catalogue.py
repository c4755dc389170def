"""The attacks, what each needs, and how they are measured. It is light, for planning."""

from dataclasses import dataclass
from typing import Literal

# What a model's numbers are.
Kind = Literal["auto", "probabilities", "logits", "labels", "confidence", "losses", "regression"]

# What an attacker has, from least to most.
LABELS = "labels only"
SHADOW = "shadow model"
REFERENCES = "reference models"
KNOWN = "known membership"

ATTACKERS = (LABELS, SHADOW, REFERENCES, KNOWN)
CONTROL = "shuffled_control"


@dataclass(frozen=True)
class Entry:
    attacker: str
    """Who can mount the attack when there are shadow and reference models."""
    needs: str = ""
    """What it cannot run without, beyond scores and membership."""


_SCORES, _LABELS = "scores for the classes", "scores for the classes and true labels"
_WITHOUT = "a reference model that left some of the records out"
ATTACKS = {
    "correctness": Entry(LABELS, _LABELS),
    "confidence": Entry(SHADOW, _SCORES),
    "entropy": Entry(SHADOW, _SCORES),
    "modified_entropy": Entry(SHADOW, _LABELS),
    "shadow_network": Entry(SHADOW, "a shadow model's scores for the classes"),
    "lira_online": Entry(REFERENCES, "a reference model trained on some of the records"),
    "lira_offline": Entry(REFERENCES, _WITHOUT),
    "rmia": Entry(REFERENCES, _WITHOUT),
    "learned": Entry(KNOWN, _SCORES),
    "network": Entry(KNOWN, _SCORES),
    "stacked": Entry(KNOWN),
}
# Of differential privacy, unless the user gives another.
DELTA = 1e-5
LOW_RATES = {"tpr_at_1pct_fpr": 0.01, "tpr_at_0.1pct_fpr": 0.001}
# A false-positive rate is resolved when the non-members allow at least so many false positives.
FEWEST_FALSE_POSITIVES = 5
MEASURES = {
    "accuracy": "Balanced accuracy",
    "auc": "AUC",
    "tpr_at_1pct_fpr": "TPR at 1% FPR",
    "tpr_at_0.1pct_fpr": "TPR at 0.1% FPR",
}
ATTACKERS_IN_WORDS = (
    "The attacker has only the predicted and true labels; or also a shadow model trained on other "
    "records; or reference models trained on halves of these; or the true membership of half of "
    "them. The control learns from shuffled membership and should score at chance."
)
