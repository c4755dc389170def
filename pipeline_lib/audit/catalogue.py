"""The attacks, what each needs, and how they are measured. It is light, for planning."""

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

ROBUSTNESS, UNCALIBRATED = "label_robustness", "label_robustness_uncalibrated"
# Who can mount each attack when there are shadow and reference models.
ATTACKS = {
    "correctness": LABELS,
    UNCALIBRATED: LABELS,
    ROBUSTNESS: LABELS,
    "confidence": SHADOW,
    "entropy": SHADOW,
    "modified_entropy": SHADOW,
    "shadow_network": SHADOW,
    "lira_online": REFERENCES,
    "lira_offline": REFERENCES,
    "rmia": REFERENCES,
    "learned": KNOWN,
    "network": KNOWN,
    "stacked": KNOWN,
}
# An attacker can mount the attacks of those before her, except these: she has no references.
OUT_OF_REACH = {(SHADOW, ROBUSTNESS)}

_SCORES, _LABELS = "scores for the classes", "scores for the classes and true labels"
_WITHOUT = "a reference model that left some of the records out"
# What an attack cannot run without, beyond scores and membership.
NEEDS = {
    "correctness": _LABELS,
    ROBUSTNESS: "to query a classifier of tables or images, and references",
    "confidence": _SCORES,
    "entropy": _SCORES,
    "modified_entropy": _LABELS,
    "shadow_network": "a shadow model's scores for the classes",
    "lira_online": "a reference model trained on some of the records",
    "lira_offline": _WITHOUT,
    "rmia": _WITHOUT,
    "learned": _SCORES,
    "network": _SCORES,
}
MOST_REFERENCES = 1024
# For labels, about each record. The attacker averages over many references, so she asks each less.
FEWEST_QUERIES, MOST_QUERIES, REFERENCE_QUERY_SHARE = 32, 1000, 0.25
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
    "The first attacker sees only labels, but may ask for them around each record and compare "
    "with her own models. The others see scores, and have a shadow model; or reference models "
    "trained on parts of these records; or also the true membership of half of them. The control "
    "learns from shuffled membership and should score at chance."
)
# For the glossary of any study of membership.
LEAK_TERMS = {
    "members?|membership": "A member is a record that the target model was trained on. An attack "
    "guesses from the model's answer whether a record is one, and chance is right half of the "
    "time.",
    "Balanced accuracy": "Balanced accuracy is the mean of the accuracies on members and on "
    "others.",
    "AUC": "The AUC is the chance that an attack ranks a member above a non-member.",
    "TPR|FPR|ROC": "The true-positive rate (TPR) is the share of members that an attack names, and "
    "the false-positive rate (FPR) the share of others. An ROC curve plots one against the other.",
}
ATTACK_TERMS = {
    "shadow|references?": "A shadow model is one that the attacker trains to imitate the target. "
    "Reference models are several more, each trained on half of the records that she asks about.",
    "correctness": "correctness takes a record for a member if the model gets it right.",
    ROBUSTNESS: "label_robustness asks how much a record must be changed before its label changes.",
    "confidence|entropy|modified_entropy": "confidence, entropy and modified_entropy measure how "
    "sure the model is of a record.",
    "lira_online|lira_offline|rmia": "lira_online, lira_offline and rmia compare the model's "
    "answer with those of the reference models.",
    "learned|shadow_network": "learned, network and shadow_network are small networks that are "
    "trained to tell members by their scores.",
    "stacked|stack": "The stacked attack learns from all the other attacks' scores.",
}
