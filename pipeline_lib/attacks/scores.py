"""Rates over images and models, with bootstrap intervals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from pipeline_lib.seeds import derive

RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """A value and its resamples. Estimates share their draws, so differences are paired."""

    value: float
    resamples: np.ndarray
    opposed: np.ndarray
    """The same, with the two halves of a rate's prior swapped. It is what a difference takes
    off, so that two rates of 1 are not known to be equal."""

    def interval_missing(self, chance: float) -> tuple[float, float]:
        """The interval that misses the true value with that chance."""
        low, high = np.quantile(self.resamples, [chance / 2, 1 - chance / 2])
        return min(float(low), self.value), max(float(high), self.value)

    @property
    def interval(self) -> tuple[float, float]:
        return self.interval_missing(0.05)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            self.value - other.value, self.resamples - other.opposed, self.opposed - other.resamples
        )

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.resamples * factor, self.opposed * factor)


@cache
def _gammas(shape: float, count: int) -> np.ndarray:
    random = np.random.default_rng(derive("bootstrap", str(shape)))
    return random.gamma(shape, size=(RESAMPLES, count)).astype(np.float32)


@cache
def _shares(group: str, count: int) -> np.ndarray:
    random = np.random.default_rng(derive("bootstrap", f"models {group}"))
    return random.multinomial(count, np.full(count, 1 / count), RESAMPLES) / count


def mean(values: np.ndarray, among: np.ndarray | None = None, group: str = "") -> Estimate:
    """The mean over models of the mean over images, of (models, images).

    Both are resampled, the images by the Bayesian bootstrap. A rate also gets half an image of
    each outcome, which makes one model's interval Jeffreys'. `among` marks the images that count
    for each model. `group` names the models: only estimates of one group share their draws.
    """
    prior = _gammas(0.5, 2) if values.dtype == bool else np.zeros((RESAMPLES, 2))
    among = np.ones(values.shape, bool) if among is None else among
    values, weights = values * among, _gammas(1.0, values.shape[1])
    sums, counts = weights @ values.T, weights @ among.T + prior.sum(1, keepdims=True)
    resamples, opposed = (
        ((sums + half[:, None]) / counts * _shares(group, len(values))).sum(1) for half in prior.T
    )
    value = (values.sum(1) / np.maximum(among.sum(1), 1)).mean()
    return Estimate(float(value), resamples, opposed)


def average(estimates: Sequence[Estimate]) -> Estimate:
    return Estimate(
        float(np.mean([estimate.value for estimate in estimates])),
        np.mean([estimate.resamples for estimate in estimates], 0),
        np.mean([estimate.opposed for estimate in estimates], 0),
    )


def fooling_ratio(clean: np.ndarray, attacked: np.ndarray, group: str = "") -> Estimate:
    """How often a prediction differs from the same model's clean one."""
    return mean(attacked != clean, group=group)


def success_rate(
    clean: np.ndarray,
    attacked: np.ndarray,
    labels: np.ndarray,
    *,
    targets: np.ndarray | None = None,
    group: str = "",
) -> Estimate:
    """Of the images that each model gets right, those it gets wrong or takes for their target."""
    return mean(
        attacked != clean if targets is None else attacked == targets, clean == labels, group
    )


def unmoved_in_words(counts: Iterable[Any]) -> str:
    """For a caption, from the number of images that each attack left as they were."""
    most = max(counts, default=0)
    return f" An attack gave {most:,} of the images no perturbation." if most else ""
