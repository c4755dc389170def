"""HDF5 and weight files: atomic, versioned and checksummed."""

import io
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
from safetensors import SafetensorError, safe_open

from pipeline_lib.errors import PerturblabError, damaged
from pipeline_lib.files import FORMAT_VERSION, check_version, write_bytes

if TYPE_CHECKING:
    from torch import Tensor


def save_arrays(path: Path, arrays: Mapping[str, Any], **attributes: Any) -> None:
    """Lists and mappings among the attributes are stored as JSON text."""
    # Built in memory, because HDF5 does not recover from a full disk in the middle of a write.
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", track_order=True) as file:
        for name, array in arrays.items():
            values = np.asarray(array)
            file.create_dataset(name, data=values, fletcher32=values.ndim > 0 and values.size > 0)
        for name, value in ({"format_version": FORMAT_VERSION} | attributes).items():
            file.attrs[name] = json.dumps(value) if isinstance(value, list | dict) else value
    write_bytes(path, buffer.getbuffer())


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
