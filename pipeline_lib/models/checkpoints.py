"""Users' trained weights."""

import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from pipeline_lib.errors import PerturblabError
from pipeline_lib.progress import log
from pipeline_lib.storage import load_weights

Weights = dict[str, Tensor]
# Where a file has several sets of weights, the one under these names alone is the model.
USUAL = {"", "state_dict", "model_state_dict", "model", "net"}
# What DataParallel, AveragedModel and torch.compile put into names.
WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")
MOST_LEVELS = 6


class _Unread:
    """Stands in for any class or function that a pickle names, so that none of them runs."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


class _UnreadMapping:
    """torch lets a pickle set items only on plain dictionaries."""

    def __new__(cls, *_: object) -> Any:
        return OrderedDict()


def _is_ours(path: Path) -> bool:
    with safe_open(path, "pt") as file:
        return {"format_version", "crc32"} <= set(file.metadata() or {})


def _unpickled(path: Path) -> object:
    serialization = torch.serialization
    named = serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
    stand_ins = [(_UnreadMapping if n.lower().endswith("dict") else _Unread, n) for n in named]
    with serialization.safe_globals([*stand_ins]):
        return torch.load(path, map_location="cpu", weights_only=True)


def _tensors(held: object, name: str = "", level: int = 0) -> Iterator[tuple[str, Tensor]]:
    if isinstance(held, Tensor) and name:
        yield name.removesuffix("."), held
    elif isinstance(held, dict) and level < MOST_LEVELS:
        for key, value in held.items():
            yield from _tensors(value, f"{name}{key}.", level + 1)


def read_checkpoint(path: Path) -> Weights:
    """Every tensor in the file, by its dotted path."""
    try:
        if path.suffix.lower() == ".safetensors":
            return load_weights(path) if _is_ours(path) else load_file(path)
        found = dict(_tensors(_unpickled(path)))
    except PerturblabError:
        raise
    except (
        pickle.PickleError,
        SafetensorError,
        RuntimeError,
        EOFError,
        OSError,
        ValueError,
    ) as error:
        raise PerturblabError(
            f"{path} is not a whole safetensors or weights-only file. Pickled objects are never "
            "loaded: save `model.state_dict()` instead."
        ) from error
    if not found:
        raise PerturblabError(
            f"{path} must hold weights. Pickled objects are never loaded: save "
            "`model.state_dict()` instead."
        )
    return found


def _under(found: Weights, prefix: str) -> Weights:
    return {name.removeprefix(prefix): found[name] for name in found if name.startswith(prefix)}


def _prefix_of(key: str, found: Weights, path: Path) -> str:
    """`ema` will do for `state_dict.ema`, if it leaves no doubt."""
    ends = (re.match(rf"(.*?\.)??{re.escape(key)}\.", name) for name in found)
    prefixes = {end[0] for end in ends if end}
    if f"{key}." in prefixes or len(prefixes) == 1:
        return min(prefixes, key=len)
    known = prefixes or {".".join(name.split(".")[:2]) for name in found}
    listed = ", ".join(repr(prefix.removesuffix(".")) for prefix in sorted(known)[:6])
    raise PerturblabError(
        f"{path} has no single set of weights under {key!r}. Its names start with {listed}."
    )


def weights_for(network: nn.Module, found: Weights, *, path: Path, key: str = "") -> Weights:
    """Those of a file's tensors that are meant for `network`, under the names that it has."""
    if key:
        found = _under(found, _prefix_of(key, found, path))
    own = {WRAPPERS.sub("", name): name for name in network.state_dict()}
    found = {WRAPPERS.sub("", name): found[name] for name in found}
    matches: dict[str, int] = {}
    for name in found:
        for start in [0, *(dot.end() for dot in re.finditer(r"\.", name))]:
            if name[start:] in own:
                matches[name[:start]] = matches.get(name[:start], 0) + 1
    most = max(matches.values(), default=0)
    fitting = [prefix for prefix, count in matches.items() if count == most] or [""]
    usual = [prefix for prefix in fitting if set(prefix.split(".")) <= USUAL]
    if len(fitting) > 1:
        names = ", ".join(repr(prefix.removesuffix(".")) for prefix in fitting[:6])
        if len(usual) != 1:
            raise PerturblabError(f"{path} has weights under {names}. Name one as `weights_key`.")
        log.info("%s has weights under %s. Took %r; see `weights_key`.", path, names, usual[0][:-1])
    chosen = _under(found, (usual or fitting)[0])
    others = tuple(set(fitting) - {(usual or fitting)[0], ""})
    return {
        own.get(name, name): tensor
        for name, tensor in chosen.items()
        if name in own or not (name == "n_averaged" or name.startswith(others))
    }


def classes_in(weights: Weights, network: nn.Module, classes: int) -> int:
    """How many classes `weights` are for, where `network` was built for `classes`."""
    sizes = {
        len(weights[name])
        for name, own in network.state_dict().items()
        if name in weights and own.shape != weights[name].shape and own.shape[:1] == (classes,)
    }
    return sizes.pop() if len(sizes) == 1 else classes


def load_strictly(network: nn.Module, weights: Weights, path: Path) -> None:
    try:
        network.load_state_dict(weights, strict=True)
    except RuntimeError as error:
        causes = " ".join(line.strip()[:200] for line in str(error).splitlines()[1:4])
        raise PerturblabError(f"{path} does not fit the architecture. {causes}") from error
