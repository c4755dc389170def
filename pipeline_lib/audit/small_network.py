"""The slides' f(x + p(x)), with a logistic f and two hidden layers in p.

It is in NumPy because importing torch takes longer than all the fits of an audit.
"""

from itertools import pairwise

import numpy as np
from scipy.special import expit

ROWS_AT_ONCE = 2048
MOMENTUM, SQUARES = 0.9, 0.99


class SmallNetwork:
    def __init__(self, inputs: int, width: int, random: np.random.Generator) -> None:
        """f's weights are folded into p's last layer, since f(x + p(x)) = f(x) + w p(x)."""
        shapes = [*pairwise([inputs, width, width, 1]), (inputs, 1), (width,), (width,), (1,)]
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        self.parameters, self.gradient = np.zeros((2, ends[-1]), np.float32)
        self.parts, self.slopes = (
            [part.reshape(s) for part, s in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
            for flat in (self.parameters, self.gradient)
        )
        for weight in self.parts[:3]:
            weight[:] = random.uniform(-1, 1, weight.shape) * np.sqrt(6 / sum(weight.shape))

    def _forward(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        first, second, last, direct, first_bias, second_bias, bias = self.parts
        lower = np.maximum(x @ first + first_bias, 0)
        upper = np.maximum(lower @ second + second_bias, 0)
        return lower, upper, upper @ last + x @ direct + bias

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The logit of membership."""
        chunks = np.array_split(x, -(-len(x) // ROWS_AT_ONCE))
        return np.concatenate([self._forward(chunk)[2][:, 0] for chunk in chunks])

    def differentiate(self, x: np.ndarray, targets: np.ndarray) -> None:
        """Sets `gradient` to that of the mean cross-entropy."""
        lower, upper, logits = self._forward(x)
        error = (expit(logits) - targets[:, None]) / len(x)
        at_upper = error * self.parts[2].T * (upper > 0)
        at_lower = at_upper @ self.parts[1].T * (lower > 0)
        layers = [(x, at_lower), (lower, at_upper), (upper, error), (x, error)]
        for slope, (given, passed) in zip(self.slopes, layers, strict=False):
            np.matmul(given.T, passed, out=slope)
        for slope, passed in zip(self.slopes[4:], (at_lower, at_upper, error), strict=True):
            passed.sum(0, out=slope)

    def fit(self, x: np.ndarray, targets: np.ndarray, batches: np.ndarray, rate: float) -> None:
        """By Adam on each row of `batches`, at a rate that falls to zero."""
        mean, square = np.zeros((2, len(self.parameters)), np.float32)
        for step, rows in enumerate(batches, 1):
            self.differentiate(x[rows], targets[rows])
            # The small term keeps a dead unit's means from decaying into slow denormal numbers.
            mean += (1 - MOMENTUM) * (self.gradient + 1e-15 - mean)
            square += (1 - SQUARES) * (self.gradient**2 + 1e-16 - square)
            unbiased = (1 - SQUARES**step) ** 0.5 / (1 - MOMENTUM**step)
            size = rate * (1 - (step - 1) / len(batches)) * unbiased
            self.parameters -= size * mean / np.sqrt(square)
