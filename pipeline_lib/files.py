"""Atomic writes, versioned JSON and the size limit. Light enough for planning to import."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from pipeline_lib.errors import PerturblabError, damaged

FORMAT_VERSION = 1
# Tables, archives and training images are held in memory.
MAX_BYTES = 8 * 2**30


def _temporary_prefix(path: Path) -> str:
    return f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}"


def temporary_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{_temporary_prefix(path)}{secrets.token_hex(8)}.partial")


def remove_unfinished(path: Path) -> None:
    """What killed writers of that file left. Call it only while no other can be at work."""
    for left in path.parent.glob(f"{_temporary_prefix(path)}*.partial"):
        if left.is_file():
            left.unlink(missing_ok=True)


@contextmanager
def writing(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """Readers see the old file or the whole new one. `durable` extends that to a power cut."""
    in_the_caller = False
    try:
        temporary = temporary_beside(path)
        try:
            with temporary.open("w+b") as file:
                in_the_caller = True
                yield file
                in_the_caller = False
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        if in_the_caller and (error.filename or not error.errno):  # It is about something else.
            raise
        raise PerturblabError(f"Cannot write {path}: {error.strerror}.") from error


def write_bytes(path: Path, content: bytes | memoryview, durable: bool = True) -> None:
    with writing(path, durable) as file:
        file.write(content)


def set_aside(folder: Path, names: Iterable[str], under: Path) -> Path:
    """Moves files of `folder` to a new folder below `under`, named by the time. Returns it."""
    now = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    places = (under / (f"{now}_{n}" if n > 1 else now) for n in count(1))
    place = next(path for path in places if not path.exists())
    for name in names:
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(folder / name, place / name)
    return place


def printable(name: str) -> str:
    """A file's name as text. Bytes that are not UTF-8 are shown as escapes."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def check_size(what: object, size: int) -> None:
    if size > MAX_BYTES:
        raise PerturblabError(f"{what} takes more than the limit of {MAX_BYTES >> 30} GiB.")


def check_version(path: Path, version: Any) -> None:
    if not str(version).isdecimal():
        raise PerturblabError(f"{path} has no format version, so perturblab did not write it.")
    if int(version) > FORMAT_VERSION:
        raise PerturblabError(f"{path} has format version {version}. Upgrade perturblab.")


def json_bytes(content: dict[str, Any]) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION} | content, indent=1).encode() + b"\n"


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_bytes(path, json_bytes(content))


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise damaged(path, error) from error
    if not isinstance(content, dict):
        raise damaged(path, "it holds no keys")
    check_version(path, content.pop("format_version", None))
    return content
