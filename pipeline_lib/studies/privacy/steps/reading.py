"""Reads the user's table, for the steps that store parts of it."""

import pandas as pd

from pipeline_lib.data.cells import tidy
from pipeline_lib.data.records import Labelled, digit_table, read_labelled
from pipeline_lib.data.steps.reading import read_source
from pipeline_lib.errors import PerturblabError
from pipeline_lib.studies.privacy.specs import TableFile


def read_file(file: TableFile, as_text: list[str]) -> Labelled:
    return read_source(
        file.source, lambda path: read_labelled(path, file.label_column, as_text), digit_table
    )


def named_column(table: pd.DataFrame, name: str, key: str) -> pd.Series:
    """`key` is the setting that names it."""
    if tidy(name) not in table:
        raise PerturblabError(f"`{key}` names {name!r}, which is not a column beside the labels.")
    return table[tidy(name)]
