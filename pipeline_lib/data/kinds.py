"""Whether a path holds a table or images, from as little of it as will tell."""

import tarfile
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from pipeline_lib.data.archives import CLUTTER, PARQUET, is_archive, naming_the_archive
from pipeline_lib.engine.linked import HDF5_SUFFIXES


def _file_names(path: Path) -> Iterator[str]:
    if path.is_dir():
        yield from (str(each.relative_to(path)) for each in path.rglob("*") if each.is_file())
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as packed:
            yield from (info.filename for info in packed.infolist() if not info.is_dir())
    else:
        with tarfile.open(path) as tar:
            yield from (member.name for member in tar if not member.isdir())


def _holds_rows(path: Path) -> bool:
    from pipeline_lib.data.arrays import naming_the_file, open_arrays

    arrays = open_arrays(path)
    with naming_the_file(path):
        return "features" in arrays or ("x" in arrays and arrays["x"]().ndim < 3)


def holds_a_table(path: Path) -> bool:
    """A folder or an archive does if there is only one file in it."""
    if path.suffix.lower() in (".npz", *HDF5_SUFFIXES):
        return _holds_rows(path)
    if path.suffix.lower() in PARQUET or not (path.is_dir() or is_archive(path)):
        return True
    with naming_the_archive(path):
        names = (PurePosixPath(name).parts for name in _file_names(path))
        wanted = (parts for parts in names if not any(part.startswith(CLUTTER) for part in parts))
        return len(list(islice(wanted, 2))) == 1
