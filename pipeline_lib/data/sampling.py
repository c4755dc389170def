"""Which images of a data set are used."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline_lib.data.specs import Sample
from pipeline_lib.errors import PerturblabError

# Gives some of the chosen images as (N, C, H, W): uint8, or float32 in [0, 1].
Reader = Callable[[slice], np.ndarray]


@dataclass(frozen=True)
class Images:
    read: Reader
    labels: np.ndarray
    index: np.ndarray
    """Each image's position in its split of the source."""
    classes: list[str]
    found: np.ndarray
    """How many images of each class there were to choose from."""
    targets: np.ndarray | None = None
    """The classes for a targeted attack, if the data name them."""

    @classmethod
    def among(
        cls,
        labels: np.ndarray,
        index: np.ndarray,
        *,
        read: Reader,
        classes: list[str],
        targets: np.ndarray | None = None,
    ) -> "Images":
        """The images at `index` of a split with these labels."""
        found = np.bincount(labels, minlength=len(classes))
        return cls(
            read=read,
            labels=labels[index],
            index=index,
            classes=classes,
            found=found,
            targets=None if targets is None else targets[index],
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one image."""
        return self.read(slice(1)).shape[1:]


def window(sample: Sample, order: np.ndarray) -> np.ndarray:
    chosen = order[sample.start :][: sample.count]
    if not len(chosen) and sample.start:
        raise PerturblabError(f"All {len(order)} test images are {sample.if_none_is_left}")
    if not len(chosen):
        raise PerturblabError(f"The data have no {sample.split} images.")
    return chosen


def balanced(sample: Sample, labels: np.ndarray, presplit: bool) -> np.ndarray:
    """Positions that take the classes in turn. Unsplit data give every fifth to testing."""
    by_class = np.argsort(labels, kind="stable")
    rank = np.empty_like(by_class)
    rank[by_class] = np.arange(len(labels)) - labels[by_class].searchsorted(labels[by_class])
    order = np.lexsort((labels, rank))
    if not presplit and sample.trains:
        order = order[(rank[order] % 5 == 4) == (sample.split == "test")]
    return window(sample, order)
