"""CSV files as programs and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable
from itertools import islice
from typing import BinaryIO

import numpy as np
import pandas as pd

from pipeline_lib.errors import PerturblabError

SEPARATORS = ",;\t| "
TITLE_LINES = 30


def tidy(name: object) -> str:
    return str(name).strip().casefold()


def _text(stream: BinaryIO) -> io.TextIOWrapper:
    stream.seek(0)
    return io.TextIOWrapper(stream, "utf-8-sig", "backslashreplace")


def _find_header(lines: list[str], required: str) -> tuple[int, str, list[str]] | None:
    """The first line with a `required` cell, by the separator that the other lines share too."""
    for separator in SEPARATORS:
        for number, line in enumerate(lines):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if len(cells) > 1 and tidy(required) in map(tidy, cells):
                return number, separator, [tidy(cell) for cell in cells]
    return None


def read_table(
    stream: BinaryIO,
    required: str,
    is_text: Callable[[str], bool],
    headerless: bool = False,
) -> pd.DataFrame:
    """The rows below the header that names `required`, indexed by their line in the file.

    Names are in lower case. With `headerless`, a file that starts with numbers is read too, and
    its first column is taken for `required`.
    """
    text = _text(stream)
    lines = [line.replace("\0", "?") for line in islice(text, TITLE_LINES)]
    text.detach()
    if header := _find_header(lines, required):
        number, separator, names = header
    elif headerless and lines and re.fullmatch(r'[-+\d\s.,;|"eE]+', lines[0]):
        number, separator = -1, next((s for s in ";\t|," if s in lines[0]), " ")
        names = [required, *(f"column {n + 2}" for n in range(lines[0].count(separator)))]
    else:
        raise PerturblabError(f"No header has a column {required!r}. The file must be UTF-8 CSV.")
    if twice := [name for name in set(names) if name and names.count(name) > 1]:
        raise PerturblabError(f"Two columns are named {min(twice)!r}.")
    names = [name or f"unnamed {position}" for position, name in enumerate(names)]
    try:
        table = pd.read_csv(
            text := _text(stream),
            sep=separator,
            names=[*names, ""],
            index_col=False,
            skiprows=number + 1,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            dtype={name: str for name in names if is_text(name)},
        )
    except pd.errors.ParserError as error:
        raise PerturblabError(f"A row does not match the header: {error}".strip()) from error
    finally:
        text.detach()
    table.index += number + 2
    if (surplus := table.pop("").notna()).any():
        raise PerturblabError(f"Line {surplus.idxmax()} has more cells than the header.")
    for name in filter(is_text, names):
        table[name] = table[name].str.strip()
    kept = [name for name in names if not name.startswith("unnamed ")]
    table = table[kept].dropna(how="all")
    return table[table[tidy(required)].map(tidy) != tidy(required)]  # Headers of joined files.


def numbers(column: pd.Series) -> np.ndarray:
    """A column as floats. Takes decimal commas and percentages, and names a bad cell."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(np.float64)
    else:
        cells = column.astype(str).str.strip().str.replace("\N{MINUS SIGN}", "-")
        grouped = cells.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")
        if grouped.any() and grouped.sum() == cells.str.contains(",").sum():
            line = grouped.idxmax()
            raise PerturblabError(
                f"Line {line}, column {column.name}: is the comma in {cells[line]!r} a decimal "
                "mark? Save numbers with a point and no grouping."
            )
        plain = cells.str.replace(",", ".").str.removesuffix("%").str.strip()
        readable = plain.where(pd.to_numeric(plain, errors="coerce").notna(), "nan")
        values = readable.to_numpy(object).astype(float) / np.where(cells.str.endswith("%"), 100, 1)
    if (bad := ~np.isfinite(values)).any():
        line = column.index[bad.argmax()]
        cell = column[line]
        if pd.isna(cell):
            raise PerturblabError(f"Line {line}, column {column.name}: the number is missing.")
        raise PerturblabError(
            f"Line {line}, column {column.name}: '{cell}' is not a finite number."
        )
    return values


def matrix(table: pd.DataFrame, names: list[str]) -> np.ndarray:
    values = np.empty((len(table), len(names)))
    for position, name in enumerate(names):
        values[:, position] = numbers(table[name])
    return values


def filled(column: pd.Series) -> pd.Series:
    """A text column in lower case, with `3.0` as `3`."""
    if (empty := column.isna() | (column == "")).any():
        raise PerturblabError(f"Line {empty.idxmax()} has no {column.name}.")
    words = column.str.normalize("NFKC").str.casefold().str.replace(r"\s+", " ", regex=True)
    return words.str.replace(r"^\+?0*(\d+)([.,]0*)?$", r"\1", regex=True)
