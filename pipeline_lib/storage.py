"""HDF5 and weight files: atomic, versioned and checksummed."""

import json
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import h5py
import numpy as np
from safetensors import SafetensorError, safe_open

from pipeline_lib.errors import PerturblabError, damaged
from pipeline_lib.files import FORMAT_VERSION, check_version, write_bytes, writing

if TYPE_CHECKING:
    from torch import Tensor

ALL_ROWS = slice(None)
# Images are worked on in blocks of so many values, and stored in chunks of so many bytes.
BLOCK_VALUES, CHUNK_BYTES = 2**23, 2**20


def blocks(count: int, shape: Sequence[int]) -> list[slice]:
    """Splits `count` rows of that shape, so that memory does not grow with their number."""
    rows = max(BLOCK_VALUES // math.prod(shape), 1)
    return [slice(start, min(start + rows, count)) for start in range(0, count, rows)]


class _HeldErrors:
    """A file whose errors wait for `check`, since HDF5 does not recover from a failed write."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._errors = file, list[OSError]()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def method(*arguments: Any) -> Any:
            try:
                return getattr(self._file, name)(*arguments)
            except OSError as error:
                self._errors.append(error)
                return 0

        return method

    def check(self) -> None:
        if self._errors:
            raise self._errors[0]


def _append(file: h5py.File, name: str, values: np.ndarray) -> None:
    if name in file:
        file[name].resize(len(file[name]) + len(values), axis=0)
        file[name][-len(values) :] = values
    elif values.ndim and values.size:
        rows, row = min(max(CHUNK_BYTES // values[:1].nbytes, 1), len(values)), values.shape[1:]
        file.create_dataset(
            name, data=values, chunks=(rows, *row), maxshape=(None, *row), fletcher32=True
        )
    else:
        file[name] = values


def save_blocks(path: Path, parts: Iterable[Mapping[str, Any]], **attributes: Any) -> None:
    """Each part holds the next rows of some arrays. Lists and mappings among the attributes are
    stored as JSON text.
    """
    with writing(path) as opened:
        target = _HeldErrors(opened)
        try:
            with h5py.File(target, "w", track_order=True) as file:
                for part in parts:
                    for name, array in part.items():
                        _append(file, name, np.asarray(array))
                    target.check()
                for name, value in ({"format_version": FORMAT_VERSION} | attributes).items():
                    is_json = isinstance(value, list | dict)
                    file.attrs[name] = json.dumps(value) if is_json else value
        finally:
            target.check()


def save_arrays(path: Path, arrays: Mapping[str, Any], **attributes: Any) -> None:
    save_blocks(path, [arrays], **attributes)


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, locking=False) as file:
            check_version(path, file.attrs.get("format_version"))
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise damaged(path, error) from error


def load_arrays(path: Path, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
    with _opened(path) as file:
        return {name: file[name][()] for name in (file if names is None else names)}


def load_rows(path: Path, name: str, rows: slice) -> np.ndarray:
    with _opened(path) as file:
        return file[name][rows]


def load_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    with _opened(path) as file:
        return {name: array.shape for name, array in file.items()}


def load_attributes(path: Path) -> dict[str, Any]:
    with _opened(path) as file:
        return dict(file.attrs)


def _checksum(tensors: Mapping[str, "Tensor"]) -> str:
    import torch

    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, total)
    return str(total)


def save_weights(path: Path, tensors: Mapping[str, "Tensor"], **notes: Any) -> None:
    """Each of `notes` goes into the metadata as JSON text."""
    import torch
    from safetensors.torch import save

    # Copies, because safetensors takes neither channels-last nor tied tensors.
    plain = {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    metadata = {name: json.dumps(note) for name, note in notes.items()}
    metadata |= {"format_version": str(FORMAT_VERSION), "crc32": _checksum(plain)}
    write_bytes(path, save(plain, metadata))


@contextmanager
def _opened_weights(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            check_version(path, (file.metadata() or {}).get("format_version"))
            yield file
    except (OSError, SafetensorError) as error:
        raise damaged(path, error) from error


def load_notes(path: Path) -> dict[str, Any]:
    with _opened_weights(path) as file:
        return {name: json.loads(text) for name, text in file.metadata().items()}


def load_weights(path: Path) -> dict[str, "Tensor"]:
    with _opened_weights(path) as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if file.metadata().get("crc32") != _checksum(tensors):
            raise PerturblabError(f"{path} is damaged: its checksum does not match.")
    return tensors
