"""Rates over images and models, with bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from pipeline_lib.seeds import derive

RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """A value and its resamples. Estimates share their draws, so differences are paired."""

    value: float
    resamples: np.ndarray

    @property
    def interval(self) -> tuple[float, float]:
        low, high = np.percentile(self.resamples, [2.5, 97.5])
        return float(low), float(high)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.resamples - other.resamples)

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.resamples * factor)


@cache
def _weights(stream: str, count: int) -> np.ndarray:
    random = np.random.default_rng(derive("bootstrap", stream))
    return random.multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(np.float32)


def mean(values: np.ndarray, among: np.ndarray | None = None, group: str = "") -> Estimate:
    """The mean over models of the mean over images, of (models, images).

    Both are resampled. `among` marks the images that count for each model. `group` names the
    models: only estimates of one group share their draws of models.
    """
    among = np.ones(values.shape, bool) if among is None else among
    values = values * among

    def per_model(weights: np.ndarray) -> np.ndarray:
        return (weights @ values.T) / np.maximum(weights @ among.T, 1)

    models, images = values.shape
    resamples = per_model(_weights("images", images)) * _weights(f"models {group}", models)
    return Estimate(float(per_model(np.ones(images)).mean()), resamples.mean(1))


def average(estimates: Sequence[Estimate]) -> Estimate:
    value = float(np.mean([estimate.value for estimate in estimates]))
    return Estimate(value, np.mean([estimate.resamples for estimate in estimates], 0))


def fooling_ratio(clean: np.ndarray, attacked: np.ndarray, group: str = "") -> Estimate:
    """How often a prediction differs from the same model's clean one."""
    return mean(attacked != clean, group=group)


def success_rate(
    clean: np.ndarray, attacked: np.ndarray, labels: np.ndarray, *, group: str = ""
) -> Estimate:
    """The fooling ratio among the images that each model gets right."""
    return mean(attacked != clean, clean == labels, group)
