"""CSV files as programs and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO, NoReturn

import pandas as pd

from pipeline_lib.data.cells import tidy
from pipeline_lib.errors import PerturblabError

SEPARATORS = ",;\t| "
TITLE_LINES, NAMES_SHOWN = 30, 30
# In a table's `attrs`: its columns' names as the file spells them, by their names in lower case.
SPELLING = "spelling"


@dataclass(frozen=True)
class Expected:
    """What a reader knows of a table's columns, by their names in lower case."""

    is_known: Callable[[str], bool]
    """The line with the most such names is the header."""
    is_text: Callable[[str], bool]
    description: str
    """Ends the sentence "No header has ..."."""
    headerless: bool = False
    """Whether a file may start with numbers. Its columns are then `column 1`, `column 2`, ..."""


class NoHeader(PerturblabError):
    pass


def refuse_header(cells: list[str], expected: Expected) -> NoReturn:
    """The cells are shown only if they look like names, and not like somebody's record."""
    names = [cell for cell in cells if cell]
    if len(names) > 1 and all(re.fullmatch(r"[^\W\d][\w .()%/-]*", name) for name in names):
        shown = ", ".join(names[:NAMES_SHOWN]) + ", .." * (len(names) > NAMES_SHOWN)
        raise NoHeader(f"No header has {expected.description}. The first row has {shown}.")
    raise NoHeader(
        f"No header has {expected.description}. A table must be UTF-8 CSV, Parquet or a workbook."
    )


def _text(stream: BinaryIO) -> io.TextIOWrapper:
    stream.seek(0)
    return io.TextIOWrapper(stream, "utf-8-sig", "backslashreplace")


def _spelt_cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _cells(line: str, separator: str) -> list[str]:
    return [tidy(cell) for cell in _spelt_cells(line, separator)]


def _find_header(lines: list[str], expected: Expected) -> tuple[int, str, list[str]]:
    """Its position among the lines, its separator and its names."""
    best, header = (0, True), None  # A known name, on a line of several cells if there is one.
    for separator in SEPARATORS:
        for number, line in enumerate(lines):
            cells = _cells(line.removeprefix("# "), separator)  # As NumPy's savetxt marks it.
            if (merit := (sum(map(expected.is_known, set(cells))), len(cells) > 1)) > best:
                best, header = merit, (number, separator, cells)
        if header and best[1]:
            break
    if header:
        return header
    if not (expected.headerless and lines and re.fullmatch(r'[-+\d\s.,;|"eE]+', lines[0])):
        first = max((_cells("".join(lines[:1]), each) for each in SEPARATORS), key=len)
        refuse_header(first, expected)
    separator = next((s for s in ";\t|," if s in lines[0]), " ")
    cells = _cells(lines[0].rstrip(), separator)
    if cells[0] == "":  # pandas' index, under its default names 0, 1, 2, ...
        return 0, separator, ["", *(f"column {n}" for n in range(1, len(cells)))]
    has_default_names = len(cells) > 2 and cells == [str(n) for n in range(len(cells))]
    return has_default_names - 1, separator, [f"column {n + 1}" for n in range(len(cells))]


def _has_row_names(lines: list[str], separator: str, columns: int) -> bool:
    """R's write.table starts each row with a name, for which the header has no cell."""
    rows = [_cells(line, separator) for line in lines if line.strip()]
    wider = all(len(row) == columns + 1 and row[-1] for row in rows)
    return wider and len({row[0] for row in rows}) == len(rows) > 1


def named(names: list[str]) -> list[str]:
    """Saved indexes and other columns with no name become `unnamed <position>`."""
    names = ["" if re.fullmatch(r"unnamed: [\d.]+|\.\.\.\d+", name) else name for name in names]
    if twice := [name for name in set(names) if name and names.count(name) > 1]:
        raise PerturblabError(f"Two columns are named {min(twice)!r}.")
    return [name or f"unnamed {position}" for position, name in enumerate(names)]


def _without_headers(table: pd.DataFrame) -> pd.DataFrame:
    """Joined files repeat their header."""
    if any(map(pd.api.types.is_numeric_dtype, table.dtypes)):
        return table
    return table[~table.apply(lambda column: column.map(tidy) == column.name).all(axis=1)]


def read_delimited(stream: BinaryIO, expected: Expected) -> pd.DataFrame:
    """The rows below the header, indexed by their line in the file."""
    text = _text(stream)
    lines = list(islice(text, TITLE_LINES))
    text.detach()
    if any("\0" in line for line in lines):
        raise PerturblabError("This is not UTF-8 text. Save the table as UTF-8 CSV or as Parquet.")
    try:
        number, separator, names = _find_header(lines, expected)
        if number >= 0 and _has_row_names(lines[number + 1 :], separator, len(names)):
            names = ["", *names]
    except csv.Error as error:
        raise PerturblabError(f"This is no CSV file: {error}.") from error
    names = named(names)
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
            dtype={name: str for name in names if expected.is_text(name)},
        )
    except pd.errors.ParserError as error:
        raise PerturblabError(f"A row does not match the header: {error}".strip()) from error
    finally:
        text.detach()
    table.index = pd.RangeIndex(number + 2, number + 2 + len(table), name="line")
    if (surplus := table.pop("").notna()).any():
        raise PerturblabError(f"Line {surplus.idxmax()} has more cells than the header.")
    for name in filter(expected.is_text, names):
        table[name] = table[name].str.strip()
    kept = [name for name in names if not name.startswith("unnamed ")]
    table = _without_headers(table[kept].dropna(how="all"))
    header = _spelt_cells(lines[number].removeprefix("# "), separator) if number >= 0 else []
    table.attrs[SPELLING] = {tidy(cell): cell.strip() for cell in header}
    return table
