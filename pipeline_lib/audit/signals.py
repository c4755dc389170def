"""The metric attacks of Song and Mittal (2021), and their thresholds."""

import numpy as np

from pipeline_lib.audit.metrics import roc
from pipeline_lib.audit.predictions import Predictions, log


def signals(predictions: Predictions) -> dict[str, np.ndarray]:
    """Each is higher for members. With no labels, confidence is that of the predicted class."""
    p, own = predictions.probabilities.astype(np.float64), predictions.confidence
    found = {"confidence": own, "entropy": np.einsum("nc,nc->n", p, log(p))}
    if predictions.labels is not None:
        p[np.arange(len(p)), predictions.labels] = 0
        found["modified_entropy"] = (1 - own) * log(own) + np.einsum("nc,nc->n", p, log(1 - p))
    return found


def best_threshold(score: np.ndarray, member: np.ndarray) -> float:
    """The score from which on calling a record a member has the best balanced accuracy."""
    fpr, tpr, thresholds = roc(score, member)
    gain = (tpr - fpr)[1:]
    return float(thresholds[1:][np.flatnonzero(gain >= gain.max() - 1e-12)[0]])


def class_thresholds(
    score: np.ndarray, member: np.ndarray, classes: np.ndarray, count: int
) -> np.ndarray:
    """A class that lacks members or non-members gets the threshold of all records."""
    thresholds = np.full(count, best_threshold(score, member))
    for label in np.intersect1d(classes[member], classes[~member]):
        rows = classes == label
        thresholds[label] = best_threshold(score[rows], member[rows])
    return thresholds
