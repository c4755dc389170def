"""Simple output defences, to set beside MemGuard, and what a defence costs."""

import numpy as np
from scipy.special import softmax

from pipeline_lib.audit.settings import OutputDefence


def top_k(probabilities: np.ndarray, k: int) -> np.ndarray:
    """The k highest scores, and zero for the rest."""
    rank = np.argsort(np.argsort(-probabilities, axis=1, kind="stable"), axis=1)
    return np.where(rank < k, probabilities, 0)


def label_only(probabilities: np.ndarray) -> np.ndarray:
    return np.eye(probabilities.shape[1])[probabilities.argmax(1)]


def with_temperature(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    return softmax(np.log(np.maximum(probabilities, 1e-38)) / temperature, axis=1)


def simple(defence: OutputDefence, probabilities: np.ndarray) -> np.ndarray:
    """Any but MemGuard, which has to learn from the model first."""
    match defence.kind:
        case "top k":
            return top_k(probabilities, int(defence.strength))
        case "rounding":
            return probabilities.round(int(defence.strength))
        case "temperature":
            return with_temperature(probabilities, defence.strength)
    assert defence.kind == "label only"
    return label_only(probabilities)


def utility(plain: np.ndarray, defended: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    truth = np.eye(plain.shape[1])[labels]
    return {
        "model accuracy": float((defended.argmax(1) == labels).mean()),
        "Brier score": float(((defended - truth) ** 2).sum(1).mean()),
        "L1 distortion": float(np.abs(defended - plain).sum(1).mean()),
        "share undefended": float((defended == plain).all(1).mean()),
    }
