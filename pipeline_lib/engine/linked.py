"""The hash of a file, with the data that it keeps in other files, as HDF5 can."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline_lib.engine.hashes import Hashes, digest
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import check_size

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
HDF5_SUFFIXES = (".h5", ".hdf5")
BYTES_AT_ONCE = 2**26


def _values_hash(dataset: Any) -> str:
    check_size(dataset.name, dataset.nbytes)
    total = hashlib.sha256(f"{dataset.shape} {dataset.dtype}".encode())
    if not dataset.shape:
        total.update(dataset[...].tobytes())
    elif dataset.size:
        rows = max(BYTES_AT_ONCE * len(dataset) // dataset.nbytes, 1)
        for start in range(0, len(dataset), rows):
            total.update(dataset[start : start + rows].tobytes())
    return total.hexdigest()


def _behind_links(group: Any, path: Path, hashes: Hashes, seen: set[Any]) -> Iterator[list[str]]:
    import h5py

    seen.add(group)
    for name, item in group.items():
        if isinstance(item, h5py.Group) and item not in seen:
            yield from ([name, *found] for found in _behind_links(item, path, hashes, seen))
        elif isinstance(item, h5py.Dataset) and (item.is_virtual or item.external):
            yield [name, _values_hash(item)]
        elif item is not None and not path.samefile(holder := Path(item.file.filename)):
            yield [name, item.name, hashes.of_file(holder)]


def linked_hash(path: Path, hashes: Hashes) -> str:
    """For a file that stands alone, its SHA-256."""
    own = hashes.of_file(path)
    with path.open("rb") as file:
        if path.suffix.lower() not in HDF5_SUFFIXES and file.read(8) != HDF5_SIGNATURE:
            return own
    import h5py

    try:
        with h5py.File(path, locking=False) as hdf5:
            linked = list(_behind_links(hdf5, path, hashes, set()))
    except OSError as error:
        raise PerturblabError(f"Cannot read {path}: {error}") from error
    return digest([own, linked]) if linked else own
