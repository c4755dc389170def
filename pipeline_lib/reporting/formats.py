"""Tables as CSV, Markdown, LaTeX and HTML. Users' text stays text in each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline_lib.reporting.claims import Claim
from pipeline_lib.reporting.pages import render
from pipeline_lib.reporting.tables import Table

LATEX_ROWS_A_PAGE, UNFOLDED_ROWS = 22, 15


def csv_text(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(value: Any) -> Any:
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky and not re.fullmatch(r"[-+]?[\d.]+", value) else value

    def written(column: pd.Series) -> np.ndarray:
        """Each distinct value is formatted once, which matters for a million records."""
        codes, values = pd.factorize(column)
        write = "{:.6g}".format if column.dtype.kind == "f" else inert
        return np.array([*map(write, values), ""], object)[codes]

    cells = {name: written(frame[name]) for name in frame.select_dtypes(exclude="integer")}
    return frame.assign(**cells).to_csv(index=False, lineterminator="\n")


@dataclass(frozen=True)
class Cell:
    value: str = ""
    interval: str = ""
    published: str = ""
    attack: str = ""


def _cell(row: dict[str, Any], percent: bool, keys: list[str]) -> Cell:
    """An `attack` that is none of the table's `keys` says whose figure the value is."""

    def number(name: str) -> str:
        value: Any = row.get(name)
        if pd.isna(value):
            return ""
        if row.get("unit") == "count":
            return f"{value:.0f}"
        if row.get("unit") == "seconds":
            return f"{value:.2f}"
        return f"{100 * value:.1f}" if percent else f"{value:.3f}"

    def with_spread(name: str, spread: str) -> str:
        return " ± ".join(filter(None, [number(name), number(spread)]))

    mark = f" †{row['collapsed']:.0f}" if row.get("collapsed", 0) > 0 else ""
    interval = f"[{number('low')}, {number('high')}]" if number("low") else ""
    value = with_spread("value", "sd") or "unresolved"
    attack = "" if pd.isna(row.get("attack")) or "attack" in keys else row["attack"]
    return Cell(value + mark, interval, with_spread("published", "published_sd"), attack)


def _layout(table: Table) -> dict[str, Any]:
    """The source's layout: a line per row key, in which a repeated leading key is left blank."""
    columns, lines = list(table.frame[table.column].unique()), dict[tuple[str, ...], Any]()
    for row in table.frame.to_dict("records"):
        line = lines.setdefault(
            tuple(row[key] for key in table.rows), dict.fromkeys(columns, Cell())
        )
        line[row[table.column]] = _cell(row, table.percent, [*table.rows, table.column])
    body, above = [], tuple[str, ...]()
    for keys, cells in lines.items():
        shown = ["" if keys[: n + 1] == above[: n + 1] else key for n, key in enumerate(keys)]
        opens = len(keys) > 1 and bool(above) and keys[0] != above[0]
        body.append({"labels": shown, "cells": list(cells.values()), "opens": opens})
        above = keys
    legend = ["In percent."] * table.percent + ["Brackets: 95% interval."]
    if table.frame.published.notna().any():
        legend.append("Parentheses: the published figure.")
    if "collapsed" in table.frame and table.frame.collapsed.sum():
        legend.append("†n: n fits collapsed; they stay in the mean.")
    caption = " ".join([table.caption, *legend])
    return {"table": table, "columns": columns, "body": body, "caption": caption}


def render_table(table: Table, note: str) -> dict[str, str]:
    """By suffix. `note` says which data made the table, for the formats that travel alone."""
    layout = _layout(table) | {"note": note}
    return {
        "csv": csv_text(table.frame),
        "md": render("table.md.jinja", **layout),
        "tex": render("table.tex.jinja", **layout, page=LATEX_ROWS_A_PAGE),
    }


def table_html(table: Table, terms: Sequence[str] = (), claims: Sequence[Claim] = ()) -> str:
    layout = _layout(table)
    is_folded = len(layout["body"]) > UNFOLDED_ROWS
    return render("table.html", **layout, terms=terms, claims=claims, is_folded=is_folded)
