"""Tables whose columns may hold text and missing values, as one matrix of numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pipeline_lib.data.cells import MISSING, parsed, place
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import check_size

MOST_ONE_HOT, CHECKED_ROWS = 1000, 200
TRUTHS = {"true": "1", "false": "0"}


def _as_numbers(column: pd.Series, is_text: bool) -> tuple[np.ndarray, list[str] | None]:
    """With NaN where a value is missing. Text becomes positions among its sorted values."""
    if pd.api.types.is_numeric_dtype(column) and not is_text:
        values = parsed(column)
        if (infinite := np.isinf(values)).any():
            raise PerturblabError(f"{place(column, infinite.argmax())}: {column.name} is infinite.")
        return values, None
    cells = column.astype(object).where(column.notna(), "").astype(str).str.strip()
    cells = cells.mask(cells.str.casefold().isin(MISSING))
    values = parsed(cells.str.casefold().replace(TRUTHS))
    is_word = cells.notna().to_numpy() & ~np.isfinite(values)
    if not is_text and not is_word.any():
        return values, None
    if not is_text and is_word.sum() < cells.notna().sum() / 2:
        raise PerturblabError(
            f"{place(column, is_word.argmax())}, column {column.name}: "
            f"{cells.iloc[is_word.argmax()]!r} is no number, though most of the column is. Leave a "
            "missing value empty, or name the column in `text_columns`."
        )
    codes, names = pd.factorize(cells, sort=True)
    return np.where(codes < 0, np.nan, codes), list(names)


def _check_one_decimal_mark(numbers: pd.DataFrame) -> None:
    """Beside decimal commas, a point may well separate thousands."""
    texts = numbers.astype(str).fillna("")
    with_comma = [name for name in texts if texts[name].str.contains(",").any()]
    for name in texts if with_comma else []:
        if texts[name].str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}").any():
            raise PerturblabError(
                f"The column {with_comma[0]!r} has decimal commas, so are the points in {name!r} "
                "decimal marks? Save numbers with no grouping."
            )


@dataclass(frozen=True)
class MixedTable:
    """Its methods take any rows of that kind: its own, or changed ones."""

    values: np.ndarray
    columns: dict[str, list[str] | None]
    """By its name as the file spells it, the values of a text column."""

    @classmethod
    def of(cls, table: pd.DataFrame, text_columns: list[str]) -> Self:
        found = {name: _as_numbers(table[name], name in text_columns) for name in table}
        numeric = [name for name, (_, texts) in found.items() if texts is None]
        _check_one_decimal_mark(table[numeric].head(CHECKED_ROWS))
        values = np.column_stack([numbers for numbers, _ in found.values()])
        return cls(values, {name: texts for name, (_, texts) in found.items()})

    @cached_property
    def _is_text(self) -> np.ndarray:
        return np.array([texts is not None for texts in self.columns.values()])

    def frame(self, rows: np.ndarray) -> pd.DataFrame:
        """As pandas reads the file."""
        frame = pd.DataFrame(rows, columns=list(self.columns))
        for name, texts in self.columns.items():
            if texts is not None:
                frame[name] = np.array([*texts, np.nan], object)[frame[name].fillna(-1).astype(int)]
        return frame

    def _indicators(self, rows: np.ndarray) -> list[np.ndarray]:
        """For each text column, one for each of its values. A missing value has none set."""
        found = []
        for codes, (name, texts) in zip(rows.T, self.columns.items(), strict=True):
            if texts is not None and len(texts) > MOST_ONE_HOT:
                raise PerturblabError(
                    f"The text column {name!r} has {len(texts):,} values, over the limit of "
                    f"{MOST_ONE_HOT:,}. Name it in `ignore_columns`, or encode it in a pipeline."
                )
            if texts is not None:
                check_size("The encoded table", 8 * len(rows) * len(texts))
                found.append(codes[:, None] == np.arange(len(texts)))
        return found

    def one_hot(self, rows: np.ndarray) -> pd.DataFrame | np.ndarray:
        """Only text is encoded. A table with none keeps its column names."""
        if not self._is_text.any():
            return self.frame(rows)
        return np.column_stack([rows[:, ~self._is_text], *self._indicators(rows)])

    @cached_property
    def _ranges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the numeric columns: the lowest value, the span, and whether any is missing."""
        numbers = pd.DataFrame(self.values[:, ~self._is_text])
        low, span = numbers.min().fillna(0), (numbers.max() - numbers.min()).fillna(0)
        return low.to_numpy(), span.replace(0, 1).to_numpy(), numbers.isna().any().to_numpy(bool)

    @cached_property
    def _is_scaled(self) -> bool:
        low, span, has_gaps = self._ranges
        return not (self._is_text.any() or has_gaps.any() or low.any() or (span != 1).any())

    @property
    def scaled_width(self) -> int:
        has_gaps = self._ranges[2]
        return (
            len(has_gaps) + int(has_gaps.sum()) + sum(map(len, filter(None, self.columns.values())))
        )

    def scaled(self, rows: np.ndarray) -> np.ndarray:
        """In [0, 1], for a network. A missing number is 0, and sets an indicator of its own."""
        if self._is_scaled:
            return rows.astype(np.float32)
        low, span, has_gaps = self._ranges
        numbers = (rows[:, ~self._is_text] - low) / span
        parts = [np.nan_to_num(numbers), np.isnan(numbers[:, has_gaps]), *self._indicators(rows)]
        return np.concatenate(parts, axis=1, dtype=np.float32)
