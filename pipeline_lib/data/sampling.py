"""Which images of a data set are used."""

from dataclasses import dataclass

import numpy as np

from pipeline_lib.errors import PerturblabError


@dataclass(frozen=True)
class Images:
    pixels: np.ndarray
    """(N, C, H, W): uint8, or float32 in [0, 1]."""
    labels: np.ndarray
    index: np.ndarray
    """Each image's position in its split of the source."""
    classes: list[str]


@dataclass(frozen=True)
class Sample:
    split: str
    """`train` or `test`."""
    start: int = 0
    count: int | None = None
    trains: bool = True
    """Whether any model is trained. If none is, data with no splits are all for testing."""

    def window(self, order: np.ndarray) -> np.ndarray:
        chosen = order[self.start :][: self.count]
        if not len(chosen) and self.start:
            raise PerturblabError(
                f"All {len(order)} test images are scored, so none is left to tune on. "
                "Lower `test_images`, or leave transfer_attacks out of `tables`."
            )
        if not len(chosen):
            raise PerturblabError(f"The data have no {self.split} images.")
        return chosen

    def balanced(self, labels: np.ndarray, presplit: bool) -> np.ndarray:
        """Positions that take the classes in turn. Unsplit data give every fifth to testing."""
        by_class = np.argsort(labels, kind="stable")
        rank = np.empty_like(by_class)
        rank[by_class] = np.arange(len(labels)) - labels[by_class].searchsorted(labels[by_class])
        order = np.lexsort((labels, rank))
        if not presplit and self.trains:
            order = order[(rank[order] % 5 == 4) == (self.split == "test")]
        return self.window(order)
