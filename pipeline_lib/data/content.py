"""Hashes of users' data. Each covers all that the reader reads, and no file that it skips."""

from pathlib import Path

from pipeline_lib.data.archives import Parts, open_files
from pipeline_lib.data.layout import cifar_files, image_files, image_folders
from pipeline_lib.engine.hashes import Hashes, Stamp, digest
from pipeline_lib.engine.linked import linked_hash
from pipeline_lib.files import check_size


def _folder_hash(root: Path, names: dict[Parts, list[str]], hashes: Hashes) -> str:
    stamps = {"/".join(parts): Stamp.of(root.joinpath(*parts), names[parts]) for parts in names}
    check_size(root, sum(stamp.size for stamp in stamps.values()))
    return digest({folder: hashes.of_files(stamp) for folder, stamp in stamps.items()})


def _file_hash(path: Path, hashes: Hashes) -> str:
    check_size(path, path.stat().st_size)
    return linked_hash(path, hashes)


def images_hash(
    path: Path, hashes: Hashes, classes_are_given: bool, has_label_file: bool = False
) -> str:
    if not path.is_dir():
        return _file_hash(path, hashes)
    files = open_files(path)
    if has_label_file:
        return _folder_hash(path, image_files(files), hashes)
    if cifar := cifar_files(files):
        folder = next(iter(cifar.values()))[:-1]
        return _folder_hash(path, {folder: sorted(cifar)}, hashes)
    folders = image_folders(files, classes_are_given)
    return _folder_hash(path, {folder.parts: folder.names for folder in folders}, hashes)


def table_hash(path: Path, hashes: Hashes) -> str:
    if not path.is_dir():
        return _file_hash(path, hashes)
    return _folder_hash(path, open_files(path).names, hashes)
