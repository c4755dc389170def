"""A table as it is declared before anything has run: its layout, and what fills each cell.

A cell's measure names the artifacts that it reads, so the declaration also says what work the table
needs. Planning imports this, so it stays light.
"""

import csv
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Generic, Self, TypeVar

from pipeline_lib.engine.artifact import Record
from pipeline_lib.engine.hashes import digest, sha256
from pipeline_lib.reporting import TEMPLATES

Measure = TypeVar("Measure")
Labels = tuple[str, ...]


class PublishedValue(Record):
    """A number that the source published."""

    value: float
    sd: float | None


class DeclaredTable(Record, Generic[Measure]):
    title: str
    caption: str
    keys: list[str]
    """What each of a cell's labels is. The last runs across, and the others down the side."""
    cells: list[tuple[Labels, Measure]]
    percent: bool = False
    published: list[PublishedValue | None] | None = None
    """One for each cell, if the source has such a table."""

    def cite(self, file: Path, table: str, labels: Iterable[Labels] | None = None) -> Self:
        """With the figures of the source's `table`. `labels` are the cells' labels there."""
        figures = _read_figures(file)
        labels = labels or (own for own, _ in self.cells)
        found = [figures.get((table, *each)) for each in labels]
        return self.model_copy(update={"published": found})

    def uncited(self) -> Self:
        """For other data than the source's. The columns stay, and are empty."""
        return self.model_copy(update={"published": self.published and [None] * len(self.cells)})


class Heading(Record):
    """What a study's part of the report says of the run as a whole."""

    title: str
    departures: list[str]
    """The settings that differ from the source's."""
    templates: str
    """A hash of the templates, so that an edit to one renders again."""


def templates_hash() -> str:
    return digest({path.name: sha256(path) for path in TEMPLATES.glob("[!.]*.*[!~]")})


def heading(title: str, departures: list[str]) -> Heading:
    return Heading(title=title, departures=departures, templates=templates_hash())


@cache
def _read_figures(file: Path) -> dict[Labels, PublishedValue]:
    with file.open(encoding="utf-8", newline="") as stream:
        return {
            (row["table"], *row["cell"].split("|")): PublishedValue(
                value=float(row["value"]), sd=float(row["sd"]) if row["sd"] else None
            )
            for row in csv.DictReader(stream)
        }
