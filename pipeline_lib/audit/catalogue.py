"""The attacks, what each needs, and how they are measured. It is light, for planning."""

from dataclasses import dataclass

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


_TWO_WITHOUT = "true labels and, for each record, two reference models without it"
ATTACKS = {
    "correctness": Entry(LABELS, "true labels"),
    "confidence": Entry(SHADOW),
    "entropy": Entry(SHADOW),
    "modified_entropy": Entry(SHADOW, "true labels"),
    "shadow_network": Entry(SHADOW, "shadow predictions"),
    "lira_online": Entry(
        REFERENCES, "true labels and, for each record, two reference models with it and two without"
    ),
    "lira_offline": Entry(REFERENCES, _TWO_WITHOUT),
    "rmia": Entry(REFERENCES, _TWO_WITHOUT),
    "learned": Entry(KNOWN),
    "network": Entry(KNOWN),
    "stacked": Entry(KNOWN),
}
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
