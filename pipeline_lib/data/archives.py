"""The files of a folder, tar or zip archive, in memory. Nothing is unpacked to disk."""

import lzma
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from pipeline_lib.cache.fingerprint import visible_files
from pipeline_lib.errors import PerturblabError

MAX_BYTES = 8 * 2**30
Files = dict[PurePosixPath, bytes]


def check_size(what: object, size: int) -> None:
    if size > MAX_BYTES:
        raise PerturblabError(f"{what} takes more than the limit of {MAX_BYTES >> 30} GiB.")


def _entries(path: Path) -> Iterator[tuple[str, int, Callable[[], bytes]]]:
    if path.is_dir():
        for file in visible_files(path):
            yield file.relative_to(path).as_posix(), file.stat().st_size, file.read_bytes
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as packed:
            for info in packed.infolist():
                if not info.is_dir():
                    yield info.filename, info.file_size, partial(packed.read, info)
    else:
        with tarfile.open(path) as tar:
            for member in tar:
                if not member.isdir() and (stream := tar.extractfile(member)):
                    yield member.name, member.size, stream.read


def read_files(path: Path) -> Files:
    """Leaves out hidden files, and composes accents, which macOS stores decomposed."""
    files, total = {}, 0
    try:
        for name, size, read in _entries(path):
            inner = PurePosixPath(unicodedata.normalize("NFC", name))
            if not any(part.startswith((".", "__MACOSX")) for part in inner.parts):
                check_size(path, total := total + size)
                files[inner] = read()
    except (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError) as error:
        raise PerturblabError(f"{path} is not a whole tar or zip archive.") from error
    return files
