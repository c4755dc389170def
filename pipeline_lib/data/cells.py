"""A table's cells as numbers or as words. A fault is named by its place in the table's index."""

import re
import unicodedata

import numpy as np
import pandas as pd

from pipeline_lib.errors import PerturblabError

# How R, spreadsheets and pandas write a missing value.
MISSING = ("", "na", "nan", "n/a", "#n/a", "null", "<na>")
SPACE = "[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
SPACED_THOUSANDS = rf"[-+]?[1-9]\d{{0,2}}(?:{SPACE}\d{{3}})+(?:[.,]\d+)?{SPACE}?%?"


def tidy(name: object) -> str:
    return str(name).strip().casefold()


def word(cell: object) -> str:
    """In lower case and with single spaces, with `3.0` as `3`."""
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).casefold().split())
    if re.fullmatch(r"-?\d\.\d+e[-+]\d\d", text):  # As NumPy's savetxt writes any number.
        text = np.format_float_positional(float(text))
    whole = re.fullmatch(r"(?:\+|(-))?0*(\d+)([.,]0*)?", text.replace("\N{MINUS SIGN}", "-"))
    return text if not whole else "0" if whole[2] == "0" else (whole[1] or "") + whole[2]


def place(column: pd.Series, position: int | np.integer) -> str:
    return f"{str(column.index.name or 'row').capitalize()} {column.index[position]}"


def words(column: pd.Series, missing: str | None = None) -> pd.Series:
    """Each cell's `word`, as categories. An empty cell is an error, unless `missing` names it."""
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    found = pd.Series(["" if pd.isna(cell) else word(cell) for cell in cells], dtype=object)
    if (empty := found.isin(MISSING).to_numpy()).any() and missing is None:
        raise PerturblabError(f"{place(column, empty[codes].argmax())} has no {column.name}.")
    merged, names = pd.factorize(found if missing is None else found.replace("", missing))
    return pd.Series(
        pd.Categorical.from_codes(merged[codes], names), column.index, name=column.name
    )


def parsed(column: pd.Series) -> np.ndarray:
    """Takes decimal commas, spaced thousands and percentages. What is no number becomes NaN."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    cells = column.astype(str).fillna("").str.strip().str.replace("\N{MINUS SIGN}", "-")
    grouped = cells.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")
    if grouped.any() and grouped.sum() == cells.str.contains(",").sum():
        first = grouped.argmax()
        raise PerturblabError(
            f"{place(column, first)}, column {column.name}: is the comma in {cells.iloc[first]!r} "
            "a decimal mark? Save numbers with a point and no grouping."
        )
    cells = cells.mask(
        cells.str.fullmatch(SPACED_THOUSANDS), cells.str.replace(SPACE, "", regex=True)
    )
    plain = cells.str.replace(",", ".").str.removesuffix("%").str.strip()
    readable = plain.where(pd.to_numeric(plain, errors="coerce").notna(), "nan")
    return readable.to_numpy(object).astype(float) / np.where(cells.str.endswith("%"), 100, 1)


def holds_numbers(column: pd.Series) -> bool:
    """Whether most of the first cells are numbers."""
    first = column.iloc[:200].dropna().astype(str).str.replace(",", ".")
    return bool(len(first) and np.isnan(parsed(first)).mean() < 0.5)


def numbers(column: pd.Series, infinite: bool = False) -> np.ndarray:
    """A column as floats, which must be finite unless `infinite`."""
    values = parsed(column)
    if (bad := np.isnan(values) if infinite else ~np.isfinite(values)).any():
        cell, where = column.iloc[bad.argmax()], place(column, bad.argmax())
        if pd.isna(cell):
            raise PerturblabError(f"{where}, column {column.name}: the number is missing.")
        raise PerturblabError(f"{where}, column {column.name}: '{cell}' is not a finite number.")
    return values


def matrix(table: pd.DataFrame, names: list[str], infinite: bool = False) -> np.ndarray:
    values = np.empty((len(table), len(names)))
    for position, name in enumerate(names):
        values[:, position] = numbers(table[name], infinite)
    return values
