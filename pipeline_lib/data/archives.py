"""The files of a folder, tar or zip archive. Nothing is unpacked to disk."""

import lzma
import os
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import check_size

# What operating systems and file servers leave beside people's files.
CLUTTER = (".", "__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")
# One table, even if it is a folder of files.
PARQUET = (".parquet", ".pq")
Parts = tuple[str, ...]


@dataclass(frozen=True)
class Files:
    names: dict[Parts, list[str]]
    """By folder, the names of its files, sorted and without clutter."""
    read: Callable[[Parts], bytes]
    is_broken_link: Callable[[Parts], bool]

    def paths(self) -> list[Parts]:
        return [(*folder, name) for folder, names in self.names.items() for name in names]


def _walk(folder: Path, parts: Parts, above: set[Path]) -> Iterator[tuple[Parts, list[str]]]:
    """Through links, but not round a circle of them."""
    if (real := folder.resolve()) in above:
        return
    files, folders = list[str](), list[str]()
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith(CLUTTER):
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
                (folders if is_folder else files).append(entry.name)
    if files:
        yield parts, sorted(files)
    for name in sorted(folders):
        yield from _walk(folder / name, (*parts, name), above | {real})


def _zip_members(path: Path) -> Iterator[tuple[str, bytes | None]]:
    with zipfile.ZipFile(path) as packed:
        check_size(path, sum(info.file_size for info in packed.infolist()))
        for info in packed.infolist():
            if not info.is_dir():
                yield info.filename, packed.read(info)


def _tar_members(path: Path) -> Iterator[tuple[str, bytes | None]]:
    """A link that leads to no file has no content."""
    total = 0
    with tarfile.open(path) as tar:
        for member in tar:
            if not member.isdir():
                check_size(path, total + member.size)
                content = None
                with suppress(KeyError, RecursionError):
                    content = stream.read() if (stream := tar.extractfile(member)) else None
                total += len(content or b"")
                yield member.name, content


@contextmanager
def naming_the_archive(path: Path) -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError) as error:
        raise PerturblabError(f"{path} is not a whole tar or zip archive.") from error


def is_archive(path: Path) -> bool:
    suffixes = [suffix.lower() for suffix in path.suffixes] or [""]
    return suffixes[-1] in (".zip", ".tgz") or ".tar" in suffixes[-2:]


def _in_memory(path: Path) -> Files:
    members = _zip_members(path) if path.suffix.lower() == ".zip" else _tar_members(path)
    with naming_the_archive(path):
        contents = {PurePosixPath(name).parts: content for name, content in members}
    names = defaultdict(list)
    for parts in sorted(contents):
        if parts and not any(part.startswith(CLUTTER) for part in parts):
            names[parts[:-1]].append(parts[-1])

    def read(parts: Parts) -> bytes:
        if (content := contents[parts]) is None:
            raise PerturblabError(f"{'/'.join(parts)} in {path} is a link to no file.")
        return content

    return Files(dict(names), read, is_broken_link=lambda parts: contents[parts] is None)


def open_files(path: Path) -> Files:
    """An archive is read into memory at once, and a folder's files only when asked for."""
    if not path.is_dir():
        return _in_memory(path)
    return Files(
        names=dict(_walk(path, (), set())),
        read=lambda parts: path.joinpath(*parts).read_bytes(),
        is_broken_link=lambda parts: not path.joinpath(*parts).exists(),
    )
