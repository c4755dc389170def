"""Users' trained weights."""

import pickle
import re
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from pipeline_lib.errors import PerturblabError
from pipeline_lib.storage import load_weights

NESTED = ("state_dict", "model_state_dict", "model", "net")
WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")


def _is_ours(path: Path) -> bool:
    with safe_open(path, "pt") as file:
        return {"format_version", "crc32"} <= set(file.metadata() or {})


def _read(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix.lower() == ".safetensors":
            return load_weights(path) if _is_ours(path) else load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, SafetensorError, RuntimeError, EOFError, OSError) as error:
        raise PerturblabError(
            f"{path} is not a whole safetensors or weights-only file. Pickled objects are never "
            "loaded: save `model.state_dict()` instead."
        ) from error
    while isinstance(state, dict) and not all(isinstance(v, Tensor) for v in state.values()):
        nested = [state[key] for key in NESTED if isinstance(state.get(key), dict)]
        state = nested[0] if len(nested) == 1 else None
    if not isinstance(state, dict):
        raise PerturblabError(f"{path} must hold weights, at the top or under one of {NESTED}.")
    return state


def load_checkpoint(network: nn.Module, path: Path) -> None:
    """Loads strictly, after taking off the prefixes that DataParallel and torch.compile add."""
    state = _read(path)
    if not state.keys() <= network.state_dict().keys():
        state = {WRAPPERS.sub("", k).replace("._orig_mod.", "."): v for k, v in state.items()}
    try:
        network.load_state_dict(state, strict=True)
    except RuntimeError as error:
        causes = " ".join(line.strip()[:200] for line in str(error).splitlines()[1:4])
        raise PerturblabError(f"{path} does not fit the architecture. {causes}") from error
