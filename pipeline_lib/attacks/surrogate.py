"""A model under attack."""

from functools import cache, partial

from torch import Tensor

from pipeline_lib.attacks.problem import Model
from pipeline_lib.models.inference import InferenceModel


class Surrogate:
    """A function from images to logits, which counts the gradients that go back through it."""

    def __init__(self, model: InferenceModel) -> None:
        self.model, self.gradients = model, 0
        self._rewritten = cache(lambda rewrite, **options: model.rewritten(rewrite, **options))

    def _count(self, slope: Tensor) -> None:
        self.gradients += len(slope)

    def _logits(self, model: InferenceModel, images: Tensor) -> Tensor:
        if (logits := model(images)).requires_grad:
            logits.register_hook(self._count)
        return logits

    def __call__(self, images: Tensor) -> Tensor:
        return self._logits(self.model, images)

    def rewritten(self, rewrite: object, **options: float) -> Model:
        """Through `rewrite(module, **options)`, which is called once and on a copy."""
        return partial(self._logits, self._rewritten(rewrite, **options))
