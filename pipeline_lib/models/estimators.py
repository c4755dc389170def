"""scikit-learn estimators, and those of libraries that follow its interface."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from pipeline_lib.errors import PerturblabError


def is_estimator(model: object) -> bool:
    has_methods = all(hasattr(model, name) for name in ("fit", "get_params"))
    return has_methods and not isinstance(model, type)


def is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def require_classifier(estimator: Any) -> None:
    if is_regressor(estimator) or not hasattr(estimator, "predict"):
        raise PerturblabError(f"{type(estimator).__name__} is no classifier.")


def _parts(estimator: Any) -> Iterator[Any]:
    """The estimator, and those inside it."""
    return filter(is_estimator, [estimator, *estimator.get_params().values()])


def has_pipeline(estimator: Any) -> bool:
    return any(isinstance(part, Pipeline) for part in _parts(estimator))


def has_frozen_part(estimator: Any) -> bool:
    """Whether a copy keeps something that was learned, as that of a FrozenEstimator does."""
    originals = {id(part) for part in _parts(estimator)}
    return any(id(part) in originals for part in _parts(clone(estimator)))


def unfitted_copy(estimator: Any, seed: int) -> Any:
    """With a seed of its own, and on one core, since many such copies are fitted side by side."""
    copy = clone(estimator)
    changes = {"random_state": seed % 2**31, "n_jobs": 1}
    return copy.set_params(
        **{
            name: changes[key]
            for name, value in copy.get_params().items()
            if (key := name.rpartition("__")[2]) in changes
            if key != "n_jobs" or value is not None
        }
    )
