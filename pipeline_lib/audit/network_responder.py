"""A trained torch module, as an attacker meets it."""

import numpy as np
import torch
from torch import nn

from pipeline_lib.audit.scales import as_scores, to_log_probabilities
from pipeline_lib.hardware.chunks import Chunks, chunk_for
from pipeline_lib.hardware.devices import true_float32
from pipeline_lib.models.inference import InferenceModel
from pipeline_lib.models.pixels import to_unit

TOKEN_ROWS_AT_ONCE = 256


class NetworkResponder:
    """Scores are computed in float32, and the many labels in `label_type`."""

    def __init__(
        self,
        model: nn.Module,
        probe: np.ndarray,
        device: torch.device,
        *,
        label_type: torch.dtype = torch.float32,
        are_pixels: bool = False,
        is_regression: bool = False,
    ) -> None:
        self.device, self.are_pixels, self.is_regression = device, are_pixels, is_regression
        example = self._as_tensor(probe[:2])
        self._exact = InferenceModel(model, example)
        is_exact = label_type == torch.float32
        self._quick = self._exact if is_exact else InferenceModel(model, example, label_type)
        size = TOKEN_ROWS_AT_ONCE
        if example.is_floating_point():
            size = chunk_for(device, max(self._exact.bytes_per_image(example), 8 * probe[0].size))
        self._chunks = Chunks(size, device)

    def _as_tensor(self, records: np.ndarray) -> torch.Tensor:
        """Whole numbers other than pixels stay whole, since they may be tokens."""
        tensor = torch.from_numpy(np.array(records, order="C")).to(self.device)
        tensor = to_unit(tensor) if self.are_pixels else tensor
        return tensor.float() if tensor.is_floating_point() else tensor

    @torch.no_grad()
    @true_float32()
    def _outputs(self, model: InferenceModel, records: np.ndarray) -> np.ndarray:
        def work(part: slice) -> torch.Tensor:
            return model(self._as_tensor(records[part])).cpu()

        return as_scores(self._chunks.join(work, len(records), doing="answers"))

    def scores(self, records: np.ndarray) -> np.ndarray:
        outputs = self._outputs(self._exact, records)
        return outputs if self.is_regression else _log_probabilities(outputs)

    def labels(self, records: np.ndarray) -> np.ndarray:
        outputs = self._outputs(self._quick, records)
        return (outputs if outputs.shape[1] > 1 else _log_probabilities(outputs)).argmax(1)


def _log_probabilities(outputs: np.ndarray) -> np.ndarray:
    """A network may end in a softmax or a sigmoid."""
    is_squashed = outputs.min() >= 0 and outputs.max() <= 1
    return to_log_probabilities(outputs, "probabilities" if is_squashed else "logits")
