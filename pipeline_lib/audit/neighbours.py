"""Queries near a record: other values in some of its columns, or a moved and noisy image."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

# Gives a neighbour of each of the rows. At a strength of 0 it is the record, and at 1 far from it.
Neighbours = Callable[[np.ndarray, np.ndarray], Any]
LEVELS = 2**16
# Random numbers cost more than a small model's answers, so queries take windows of one long run.
WINDOWS = 2**20


class View(NamedTuple):
    """A way to move an image."""

    down: int = 0
    right: int = 0
    is_flipped: bool = False


def views(*, shift: int, flip: bool) -> list[View]:
    """The image itself comes first. The shifts are to the four corners."""
    offsets = [(0, 0), *product((-shift, shift), repeat=2)] if shift else [(0, 0)]
    return [View(down, right, each) for down, right in offsets for each in sorted({False, flip})]


def moved(images: np.ndarray, view: View) -> np.ndarray:
    """Images (N, C, H, W), with zeros where the shift leaves nothing."""
    images = images[..., ::-1] if view.is_flipped else images
    (height, width), margin = images.shape[2:], max(abs(view.down), abs(view.right))
    padded = np.pad(images, [(0, 0), (0, 0), (margin, margin), (margin, margin)])
    top, left = margin - view.down, margin - view.right
    return padded[..., top : top + height, left : left + width]


def _cells_to_replace(columns: int, random: np.random.Generator) -> Callable[..., np.ndarray]:
    """Marks each cell of a row with the probability of that row's strength."""
    luck = sliding_window_view(random.integers(LEVELS, size=WINDOWS + columns, dtype="u2"), columns)

    def marks(strength: np.ndarray) -> np.ndarray:
        bars = (strength * (LEVELS - 1)).astype("u2")
        return luck[random.integers(WINDOWS, size=len(strength))] < bars[:, None]

    return marks


def in_an_array(records: np.ndarray, random: np.random.Generator) -> Neighbours:
    """Cells are replaced by other values of their column, which flips some binary features."""
    table = records.reshape(len(records), -1)
    donors, marks = random.permuted(table, axis=0), _cells_to_replace(table.shape[1], random)

    def draw(rows: np.ndarray, strength: np.ndarray) -> np.ndarray:
        others = donors[random.integers(len(table), size=len(rows))]
        return np.where(marks(strength), others, table[rows]).reshape(-1, *records.shape[1:])

    return draw


def in_a_frame(records: pd.DataFrame, random: np.random.Generator) -> Neighbours:
    """The same for a data frame, whose columns keep their types and their missing values."""
    marks = _cells_to_replace(records.shape[1], random)

    def draw(rows: np.ndarray, strength: np.ndarray) -> pd.DataFrame:
        donors = random.integers(len(records), size=(records.shape[1], len(rows)))
        sources = np.where(marks(strength).T, donors, rows)
        columns = zip(records.items(), sources, strict=True)
        return pd.DataFrame(
            {name: column.take(source).reset_index(drop=True) for (name, column), source in columns}
        )

    return draw


def around_images(images: np.ndarray, moves: list[View], random: np.random.Generator) -> Neighbours:
    """An image is moved with the probability of its strength, and gets noise in proportion."""
    size, low, high = images[0].size, images.min(), images.max()
    spread = np.float32(images[:: max(len(images) // 100, 1)].std())
    noise = sliding_window_view(spread * random.standard_normal(WINDOWS + size, np.float32), size)

    def draw(rows: np.ndarray, strength: np.ndarray) -> np.ndarray:
        chosen = images[rows]
        move = random.integers(len(moves), size=len(rows)) * (random.random(len(rows)) < strength)
        for number, view in enumerate(moves[1:], 1):
            chosen[move == number] = moved(chosen[move == number], view)
        noisy = noise[random.integers(WINDOWS, size=len(rows))]
        noisy *= strength.astype(np.float32)[:, None]
        noisy = (noisy.reshape(chosen.shape) + chosen).clip(low, high)
        return (noisy if images.dtype.kind == "f" else noisy.round()).astype(images.dtype)

    return draw
