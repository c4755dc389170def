"""Reads the table that a source stands for."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pipeline_lib.data.content import table_hash
from pipeline_lib.data.specs import Source
from pipeline_lib.engine.hashes import Hashes
from pipeline_lib.engine.job import check_unchanged

T = TypeVar("T")


def read_source(source: Source, read: Callable[[Path], T], digits: Callable[[], T]) -> T:
    if source.download:
        return read(source.download.path)
    if not source.path:
        return digits()
    table = read(Path(source.path))
    check_unchanged(source.path, source.content, table_hash(Path(source.path), Hashes()))
    return table
