"""Images in any folders, with their classes in a table."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from pipeline_lib.data.archives import Files, Parts
from pipeline_lib.data.cells import place, tidy, word
from pipeline_lib.data.class_names import numbered
from pipeline_lib.data.delimited import Expected
from pipeline_lib.data.folders import reader_of
from pipeline_lib.data.layout import composed, image_files, shown
from pipeline_lib.data.sampling import Images, window
from pipeline_lib.data.specs import LabelFile, Reading, Sample
from pipeline_lib.data.tables import read_table
from pipeline_lib.errors import PerturblabError


def _columns(labels: LabelFile) -> pd.DataFrame:
    """The images, the labels and perhaps the targets, as text."""
    names = [tidy(name) for name in (labels.image, labels.label, labels.target) if name]
    expected = Expected(
        is_known=names.__contains__,
        is_text=names.__contains__,
        description=f"a column {labels.image!r} (see `labels.image`)",
    )
    table = read_table(Path(labels.path), expected)
    if missing := [name for name in names if name not in table]:
        raise PerturblabError(f"It has no column {missing[0]!r}, but {', '.join(table)}.")
    if table.empty:
        raise PerturblabError("It has no rows.")
    for name in names:
        if (empty := table[name].isna()).any():
            raise PerturblabError(f"{place(table[name], empty.argmax())} has no {name}.")
    return table[names].astype(str)


def _find(names: pd.Series, files: Files) -> list[Parts]:
    """A row may give an image's name or the end of its path, with or without the suffix."""
    by_name = defaultdict(list)
    for folder, images in image_files(files).items():
        for name in images:
            for key in {composed(name), PurePosixPath(composed(name)).stem}:
                by_name[key].append((*folder, name))
    paths: dict[Parts, int] = {}
    for row, name in enumerate(names):
        *folders, last = composed(name).replace("\\", "/").split("/")
        found = by_name[last]
        for depth, above in enumerate(reversed(folders), 2):
            if len(found) > 1:
                found = [path for path in found if composed(("", *path)[-depth:][0]) == above]
        if not found:
            raise PerturblabError(f"{place(names, row)}: the data have no image {name!r}.")
        if len(found) > 1:
            raise PerturblabError(
                f"{place(names, row)}: {name!r} could be {shown(found[0])} or {shown(found[1])}."
            )
        if (first := paths.setdefault(found[0], row)) != row:
            raise PerturblabError(
                f"{place(names, first)} and {place(names, row)} both name {name}."
            )
    return list(paths)


def _read(files: Files, sample: Sample, reading: Reading, labels: LabelFile) -> Images:
    table = _columns(labels)
    cells = [table.iloc[:, column] for column in range(1, table.shape[1])]
    spelt = {
        cell: word(cell) if word(cell).isdecimal() else composed(cell)
        for cell in pd.concat(cells).unique()
    }
    for each in cells:
        is_number = each.map(spelt).str.isdecimal()
        if not reading.classes and 0.5 <= is_number.mean() < 1:
            odd = is_number.argmin()
            raise PerturblabError(
                f"{place(each, odd)}: {each.iloc[odd]!r} is among numbers of classes."
            )
    numbers, classes = numbered(
        sorted(set(spelt.values())), reading, first=labels.first, are_numbers=True
    )
    truth, *aims = (np.array([numbers[spelt[cell]] for cell in each], np.int64) for each in cells)
    index = window(sample, np.arange(len(table)))
    if aims and (same := (aims[0] == truth)[index]).any():
        raise PerturblabError(f"{place(cells[0], index[same.argmax()])}: the target is the label.")
    paths = _find(table.iloc[index, 0], files)
    read = reader_of(files, paths, first=paths[0], reading=reading)
    return Images.among(truth, index, read=read, classes=classes, targets=aims[0] if aims else None)


def read_listed(files: Files, sample: Sample, reading: Reading, labels: LabelFile) -> Images:
    """In the order of the rows."""
    try:
        return _read(files, sample, reading, labels)
    except PerturblabError as error:
        raise PerturblabError(f"{labels.path}: {error}") from error
