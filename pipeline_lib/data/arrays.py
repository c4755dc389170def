"""Users' .npz and HDF5 files."""

import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np

from pipeline_lib.engine.linked import HDF5_SUFFIXES
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import check_size

SUFFIXES = (".npz", *HDF5_SUFFIXES)
Arrays = dict[str, np.ndarray]
T = TypeVar("T")


@contextmanager
def naming_the_file(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise PerturblabError(f"Cannot read {path}: {error}") from error


def open_arrays(path: Path) -> dict[str, Callable[[], Any]]:
    """By its name in lower case, what gives each array: NumPy's, or an HDF5 data set on disk."""
    with naming_the_file(path):
        if path.suffix.lower() == ".npz":
            with zipfile.ZipFile(path) as packed:
                check_size(path, sum(info.file_size for info in packed.infolist()))
            stored = np.load(path, allow_pickle=False)
            names = list(stored)
        else:
            stored = h5py.File(path)
            if broken := [name for name, item in stored.items() if item is None]:
                raise PerturblabError(f"{broken[0]} is a link to data that cannot be opened.")
            names = [name for name, item in stored.items() if isinstance(item, h5py.Dataset)]
            check_size(path, sum(stored[name].nbytes for name in names))
    return {name.lower(): partial(stored.__getitem__, name) for name in names}


def read_arrays(path: Path) -> Arrays:
    """Every array, by its name in lower case."""
    opened = open_arrays(path)
    with naming_the_file(path):
        return {name: np.asarray(get()) for name, get in opened.items()}


def pick(arrays: Mapping[str, T], *names: str) -> T:
    """The array with the first of these names that is there."""
    for name in names:
        if name in arrays:
            return arrays[name]
    raise PerturblabError(f"No array is named {' or '.join(names)}. Found: {', '.join(arrays)}.")


def whole_labels(labels: np.ndarray, count: int) -> np.ndarray:
    """Class numbers from a vector, a column or one-hot rows."""
    if labels.dtype.kind in "biuf" and labels.ndim and len(labels) == count > 0:
        rows = labels.reshape(count, -1)
        if rows.shape[1] > 1 and np.isin(rows, (0, 1)).all() and (rows.sum(1) == 1).all():
            return rows.argmax(1)
        if rows.shape[1] == 1 and (rows >= 0).all() and (rows % 1 == 0).all():
            return rows[:, 0].astype(np.int64)
    raise PerturblabError(f"Expected {count} labels, each a whole number from 0.")
