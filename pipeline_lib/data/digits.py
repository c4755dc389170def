"""scikit-learn's handwritten digits, which need no download."""

import numpy as np


def load_digits() -> tuple[np.ndarray, np.ndarray]:
    """Images (N, 8, 8) in [0, 1], and labels."""
    from sklearn import datasets  # Slow to import, and other data do not need it.

    digits = datasets.load_digits()
    return digits.images / 16, digits.target
