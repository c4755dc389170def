"""A table from CSV, Parquet or a workbook, with its column names in lower case."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline_lib.data.archives import PARQUET, is_archive, open_files
from pipeline_lib.data.cells import tidy
from pipeline_lib.data.delimited import (
    SPELLING,
    Expected,
    NoHeader,
    named,
    read_delimited,
    refuse_header,
)
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import check_size

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
COMPRESSED: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def _as_list(cell: Any) -> list[Any]:
    if isinstance(cell, dict):  # One of Spark's vectors, if it is dense.
        return list(cell["values"]) if cell.get("type") == 1 else []
    if isinstance(cell, str):
        return cell.strip("[]").replace(",", " ").split()
    return list(cell) if pd.api.types.is_list_like(cell) else []


def _with_lists_spread(table: pd.DataFrame, expected: Expected) -> pd.DataFrame:
    """A known column that holds a list in each cell becomes `<name>_0`, `<name>_1`, ..."""
    for name in filter(expected.is_known, table.columns if len(table) else []):
        first = table[name].iloc[0]
        if pd.api.types.is_list_like(first) or re.fullmatch(r"\[[-+\de.,\s]+\]", str(first)):
            parts = pd.DataFrame(map(_as_list, table.pop(name)), table.index).add_prefix(f"{name}_")
            table = table.join(parts.set_axis([name], axis=1) if parts.shape[1] == 1 else parts)
    return table


def _parquet(path: Path, expected: Expected) -> pd.DataFrame:
    import pyarrow
    from pyarrow import parquet

    try:
        table = parquet.read_table(path).to_pandas()
    except (pyarrow.ArrowException, OSError) as error:
        raise PerturblabError(f"This is no whole Parquet file: {error}") from error
    table = table.reset_index(drop=not any(table.index.names)).rename_axis("row")
    table.attrs[SPELLING] = {tidy(name): str(name).strip() for name in table.columns}
    table.columns = named([tidy(name) for name in table.columns])
    if not any(map(expected.is_known, table.columns)):
        refuse_header(list(table.columns), expected)
    return table[[name for name in table.columns if not name.startswith("unnamed ")]]


def _workbook(path: Path, expected: Expected) -> pd.DataFrame:
    """A sheet may have titles and blank rows as a CSV file may, so it is read as one."""
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, engine="calamine", keep_default_na=False
        )
    except CalamineError as error:
        raise PerturblabError(f"This is no whole workbook: {error}") from error
    tables = {}
    for name, sheet in sheets.items():
        with suppress(NoHeader):
            text = sheet.to_csv(header=False, index=False)
            tables[name] = read_delimited(io.BytesIO(text.encode()), expected)
    if not tables:
        raise NoHeader(f"No header has {expected.description}.")
    if len(tables) > 1:
        raise PerturblabError(
            f"The sheets {' and '.join(map(repr, tables))} could each be the table. "
            "Save each as a file of its own."
        )
    return tables.popitem()[1]


def _only_file(path: Path) -> bytes:
    files = open_files(path)
    if len(paths := files.paths()) != 1:
        raise PerturblabError(f"{path} must hold one table, not {len(paths)} files.")
    return files.read(paths[0])


def _decompressed(path: Path) -> io.BytesIO:
    content = io.BytesIO()
    try:
        with COMPRESSED[path.suffix.lower()](path) as stream:
            while block := stream.read(2**24):
                content.write(block)
                check_size(path, content.tell())
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise PerturblabError(f"It cannot be decompressed: {error}") from error
    return content


def _read(path: Path, expected: Expected) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in PARQUET:
        return _parquet(path, expected)
    if suffix in WORKBOOKS:
        return _workbook(path, expected)
    if path.is_dir() or is_archive(path):
        return read_delimited(io.BytesIO(_only_file(path)), expected)
    if suffix in COMPRESSED:
        return read_delimited(_decompressed(path), expected)
    with path.open("rb") as stream:
        return read_delimited(stream, expected)


def read_table(path: Path, expected: Expected) -> pd.DataFrame:
    """Its index is each row's `line` in the file or sheet, or for Parquet its `row` from 0."""
    table = _read(path, expected)
    spread = _with_lists_spread(table, expected)
    spread.attrs = table.attrs
    return spread
