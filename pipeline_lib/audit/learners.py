"""Attacks that learn from records of known membership. Each returns a function to logits."""

from collections.abc import Callable

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from torch.nn import functional as F

from pipeline_lib.audit.noisy_classifier import NoisyClassifier
from pipeline_lib.audit.noisy_fitting import fit
from pipeline_lib.audit.settings import NoisyFit
from pipeline_lib.models.perceptron import Perceptron
from pipeline_lib.seeds import stream

# A network takes a step per record, up to its limit.
BATCH, NETWORK_STEPS, SLIDES_STEPS, SLIDES_RECORDS, BOOSTING_RECORDS = 256, 400, 500, 2048, 50_000
Scorer = Callable[[np.ndarray], np.ndarray]
Learner = Callable[[np.ndarray, np.ndarray, int], Scorer]


def _balanced(member: np.ndarray, count: int, seed: int) -> np.ndarray:
    """`count` rows, members and others in turn. Rows repeat only once all have been used."""
    random = np.random.default_rng(seed)
    sides = [random.permutation(np.flatnonzero(side)) for side in (member, ~member)]
    return np.stack([np.resize(rows, count // 2) for rows in sides], 1).ravel()


def _scorer(model: Callable[[torch.Tensor], torch.Tensor]) -> Scorer:
    @torch.no_grad()
    def score(x: np.ndarray) -> np.ndarray:
        return torch.cat(
            [model(rows).flatten() for rows in torch.from_numpy(x).split(4096)]
        ).numpy()

    return score


def network(x: np.ndarray, member: np.ndarray, seed: int) -> Scorer:
    inputs, targets = torch.from_numpy(x), torch.from_numpy(member).float()
    centre = inputs.mean(0)
    model = Perceptron([x.shape[1], 128, 64, 1], stream(seed, "network"))
    optimiser = torch.optim.Adam(model.parameters(), 0.01, fused=True)
    steps = min(len(member), NETWORK_STEPS)
    batches = torch.from_numpy(_balanced(member, steps * BATCH, seed)).split(BATCH)
    for step, rows in enumerate(batches):
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / steps)
        logits = model(inputs[rows] - centre)[:, 0]
        F.binary_cross_entropy_with_logits(logits, targets[rows]).backward()
        optimiser.step()
        optimiser.zero_grad()
    return _scorer(lambda rows: model(rows - centre))


def slides(x: np.ndarray, member: np.ndarray, seed: int) -> Scorer:
    """f(x + p(x)) with a logistic f and a non-linear p."""
    batches = -(-min(len(member), SLIDES_RECORDS) // BATCH)
    rows, random = _balanced(member, batches * BATCH, seed), stream(seed, "slides")
    epochs = max(min(len(member), SLIDES_STEPS) // batches, 1)
    settings = NoisyFit(epochs=epochs, batch_size=BATCH, learning_rate=0.01, hidden=[256, 256])
    inputs, f = torch.from_numpy(x[rows])[None], Perceptron([x.shape[1], 1], random)
    model = NoisyClassifier(f, inputs, p="network", hidden=settings.hidden, random=random)
    fit(model, inputs, torch.from_numpy(member[rows]), z="ones", settings=settings, seed=seed)
    return _scorer(lambda part: model(part[None], None))


def boosting(x: np.ndarray, member: np.ndarray, seed: int) -> Scorer:
    rows = np.random.default_rng(seed).permutation(len(member))[:BOOSTING_RECORDS]
    rows = np.union1d(rows, _balanced(member, min(len(member), 2000), seed))
    model = HistGradientBoostingClassifier(
        learning_rate=0.05,
        max_depth=3,
        max_features=0.3,
        min_samples_leaf=min(20, len(member) // 8),
        l2_regularization=1.0,
        early_stopping=False,
        random_state=seed % 2**32,
    )
    truth = member[rows]
    model.fit(x[rows], truth, sample_weight=0.5 / np.where(truth, truth.mean(), 1 - truth.mean()))
    return model.decision_function
