"""Reads the user's table, for the steps that store parts of it."""

from pathlib import Path

import pandas as pd

from pipeline_lib.data.cells import tidy
from pipeline_lib.data.content import table_hash
from pipeline_lib.data.records import Labelled, digit_table, read_labelled
from pipeline_lib.engine.hashes import Hashes
from pipeline_lib.engine.job import check_unchanged
from pipeline_lib.errors import PerturblabError
from pipeline_lib.studies.privacy.specs import TableFile


def read_file(file: TableFile, as_text: list[str]) -> Labelled:
    source = file.source
    if not (source.download or source.path):
        return digit_table()
    path = source.download.path if source.download else Path(source.path)
    labelled = read_labelled(path, file.label_column, as_text)
    if source.path:
        check_unchanged(source.path, source.content, table_hash(path, Hashes()))
    return labelled


def named_column(table: pd.DataFrame, name: str, key: str) -> pd.Series:
    """`key` is the setting that names it."""
    if tidy(name) not in table:
        raise PerturblabError(f"`{key}` names {name!r}, which is not a column beside the labels.")
    return table[tidy(name)]
