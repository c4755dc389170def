"""Hashes of users' data. Each covers all that the reader reads, and no file that it skips."""

import hashlib
from pathlib import Path

from pipeline_lib.data.archives import Parts, check_size, open_files
from pipeline_lib.data.layout import cifar_files, image_folders
from pipeline_lib.engine.hashes import Hashes, Stamp, digest
from pipeline_lib.errors import PerturblabError

HDF5_SUFFIXES = (".h5", ".hdf5")


def _folder_hash(root: Path, names: dict[Parts, list[str]], hashes: Hashes) -> str:
    stamps = {"/".join(parts): Stamp.of(root.joinpath(*parts), names[parts]) for parts in names}
    check_size(root, sum(stamp.size for stamp in stamps.values()))
    return digest({folder: hashes.of_files(stamp) for folder, stamp in stamps.items()})


def _behind_links(path: Path, hashes: Hashes) -> dict[str, list[str]]:
    """By name, a hash of each data set of an HDF5 file whose values lie in other files."""
    import h5py

    found = {}
    try:
        with h5py.File(path, locking=False) as file:
            for name, item in file.items():
                if not isinstance(item, h5py.Dataset):
                    continue
                if item.is_virtual or item.external:
                    check_size(path, item.nbytes)
                    values = hashlib.sha256(item[...].tobytes()).hexdigest()
                    found[name] = [str(item.shape), str(item.dtype), values]
                elif not path.samefile(holder := Path(item.file.filename)):
                    check_size(holder, item.nbytes)
                    found[name] = [item.name, hashes.of_file(holder)]
    except OSError as error:
        raise PerturblabError(f"Cannot read {path}: {error}") from error
    return found


def _file_hash(path: Path, hashes: Hashes) -> str:
    check_size(path, path.stat().st_size)
    linked = _behind_links(path, hashes) if path.suffix.lower() in HDF5_SUFFIXES else {}
    return digest([hashes.of_file(path), linked]) if linked else hashes.of_file(path)


def images_hash(path: Path, hashes: Hashes, classes_are_given: bool) -> str:
    if not path.is_dir():
        return _file_hash(path, hashes)
    files = open_files(path)
    if cifar := cifar_files(files):
        folder = next(iter(cifar.values()))[:-1]
        return _folder_hash(path, {folder: sorted(cifar)}, hashes)
    folders = image_folders(files, classes_are_given)
    return _folder_hash(path, {folder.parts: folder.names for folder in folders}, hashes)


def table_hash(path: Path, hashes: Hashes) -> str:
    if not path.is_dir():
        return _file_hash(path, hashes)
    return _folder_hash(path, open_files(path).names, hashes)
