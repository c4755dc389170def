"""Atomic writes and versioned JSON. Light enough for planning to import."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

from pipeline_lib.errors import PerturblabError, damaged

FORMAT_VERSION = 1


def temporary_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{uuid.uuid4().hex}.partial")


def write_bytes(path: Path, content: bytes | memoryview, durable: bool = True) -> None:
    """Readers see the old file or the whole new one. `durable` extends that to a power cut."""
    temporary = temporary_beside(path)
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise PerturblabError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        temporary.unlink(missing_ok=True)


def check_version(path: Path, version: Any) -> None:
    if version is None:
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
    check_version(path, content.pop("format_version", None))
    return content
