"""A user's fitted model: what it predicts, how to query it, and how to fit another like it."""

import copy
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from pipeline_lib.audit.answers import Responder
from pipeline_lib.audit.estimator_responder import EstimatorResponder, score_method
from pipeline_lib.audit.sides import Joined
from pipeline_lib.errors import PerturblabError, blaming
from pipeline_lib.models import estimators

Train = Callable[[Any, Any], Any]


def is_network(model: object) -> bool:
    """Without importing torch, which a worker that fits forests does not need."""
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def device_of(network: Any) -> Any:
    import torch

    return next(network.parameters(), torch.empty(0)).device


def responder_of(model: Any, records: Any, classes: list[Any] | None) -> Responder:
    if estimators.is_estimator(model):
        return EstimatorResponder(model, classes)
    if not is_network(model):
        raise PerturblabError(
            f"Expected an estimator or a torch module, not {type(model).__name__}."
        )
    from pipeline_lib.audit.network_responder import NetworkResponder

    return NetworkResponder(model, records, device_of(model), is_regression=classes is None)


def _estimator_classes(model: Any) -> list[Any] | None:
    if not estimators.is_fitted(model):
        raise PerturblabError("The model is not fitted. Fit it on the members first.")
    if is_regressor(model):
        return None
    classes = getattr(model, "classes_", None)
    if classes is None or not hasattr(model, "predict") or np.ndim(classes[0]):
        raise PerturblabError("The model must predict one class, or one number, for each record.")
    return list(classes)


def _network_classes(model: Any, joined: Joined) -> list[Any] | None:
    if not isinstance(joined.records, np.ndarray) or joined.records.dtype.kind not in "biuf":
        raise PerturblabError(
            "A torch module needs its records as a tensor or an array of numbers."
        )
    with blaming(advice="The model fails on the records."):
        outputs = responder_of(model, joined.records, None).scores(joined.records[:2]).shape[1]
    if outputs == 1 and not pd.Series(joined.labels).isin([0, 1]).all():
        return None
    return list(range(max(outputs, 2)))


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The global generators that the user's code may draw from. They are put back afterwards."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            undo.enter_context(torch.enable_grad())
            torch.manual_seed(seed)
        yield


@contextmanager
def sparing(model: Any, train: Train | None) -> Iterator[Train | None]:
    """For a `train` that runs in this process, and may turn out to fit `model` itself again."""
    if not train:
        yield None
        return
    saved = copy.deepcopy(model.state_dict() if is_network(model) else vars(model))
    was_refitted = False

    def watched(records: Any, labels: Any) -> Any:
        nonlocal was_refitted
        before, was_refitted = was_refitted, True  # It may fail halfway.
        trained = train(records, labels)
        was_refitted = before or trained is model
        return trained

    try:
        yield watched
    finally:
        if was_refitted and is_network(model):
            model.load_state_dict(saved)
        elif was_refitted:
            model.__dict__ = saved


@dataclass(frozen=True)
class OwnModel:
    """All that it takes to fit another model like the user's. It goes to each worker."""

    classes: list[Any] | None
    """None for a regression."""
    is_network: bool
    has_scores: bool
    unfitted: Any
    train: Train | None
    tensor_types: tuple[Any, Any]
    """The type and device of X and of y, for those that the user gave as tensors."""

    @classmethod
    def of(cls, model: Any, joined: Joined, *, members: Any, train: Train | None) -> Self:
        if is_network(model):
            classes, has_scores, unfitted = _network_classes(model, joined), True, None
        elif estimators.is_estimator(model):
            classes = _estimator_classes(model)
            has_scores, unfitted = classes is None or bool(score_method(model)), None
            if not train and not estimators.has_frozen_part(model):
                unfitted = estimators.unfitted_copy(model, 0)
        else:
            raise PerturblabError(
                "The model must be a fitted scikit-learn estimator or a torch module, not "
                f"{type(model).__name__}. For any other, pass its predictions to `api.audit`."
            )
        x, y = ((part.dtype, part.device) if hasattr(part, "detach") else None for part in members)
        return cls(
            classes=classes,
            is_network=is_network(model),
            has_scores=has_scores,
            unfitted=unfitted,
            train=train,
            tensor_types=(x, y),
        )

    def require_training(self) -> None:
        if self.unfitted is None and not self.train:
            raise PerturblabError(
                "References cannot be copied from a torch module, or from an estimator with a "
                "frozen part. Pass `train`, a function from X and y to a newly trained model, or "
                "`references=0` for a weaker audit."
            )

    def _as_given(self, values: Any, tensor_type: Any) -> Any:
        if not tensor_type:
            return values
        import torch

        return torch.tensor(values, dtype=tensor_type[0], device=tensor_type[1])

    def fit(self, records: Any, labels: np.ndarray, seed: int) -> Any:
        records, labels = map(self._as_given, (records, labels), self.tensor_types)
        with _seeded(seed):
            if self.train:
                return self.train(records, labels)
            estimator = estimators.unfitted_copy(self.unfitted, seed)
            estimator.fit(records, labels)
            return estimator
