"""Writes one study's tables, figures, claims and part of the report as one cached folder."""

import shutil
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline_lib.engine.receipts import SUMMARY
from pipeline_lib.files import temporary_beside, write_bytes, write_json
from pipeline_lib.reporting.declared import Heading
from pipeline_lib.reporting.formats import csv_text, render_table
from pipeline_lib.reporting.pages import render
from pipeline_lib.reporting.style import Plot
from pipeline_lib.reporting.tables import Claim, Table


def write_folder_artifact(output: Path, files: dict[str, bytes], summary: dict[str, Any]) -> None:
    folder = temporary_beside(output)
    for name, content in files.items():
        write_bytes(folder / name, content, durable=False)
    write_json(folder / SUMMARY, summary | {"files": list(files)})
    shutil.rmtree(output, ignore_errors=True)
    folder.rename(output)


def write_bundle(
    output: Path,
    *,
    heading: Heading,
    scale: str,
    tables: list[Table],
    claims: list[Claim],
    plots: list[Plot],
    uncounted: Collection[str] = (),
    findings: Collection[str] = (),
    links: dict[str, str] | None = None,
    other_files: dict[str, bytes] | None = None,
) -> None:
    """`scale` describes data and size. `uncounted` tables stay out of the mean distance.

    A study that reproduces no source has `findings`, and may link to pages among its `other_files`.
    """
    files, fragments = dict(other_files or {}), []
    note = scale + (" Not the published setting." if heading.departures else "")
    for table in tables:
        texts = render_table(table, note)
        fragments.append(texts.pop("html"))
        files |= {f"tables/{table.id}.{suffix}": text.encode() for suffix, text in texts.items()}
    for plot in plots:
        files |= {f"figures/{plot.id}.{suffix}": plot.encoded(suffix) for suffix in ("png", "pdf")}
    figures = [(plot.id, plot.caption, files[f"figures/{plot.id}.png"]) for plot in plots]
    section = render("section.html", tables=tables, fragments=fragments, figures=figures)
    distances = [gap for t in tables if t.id not in uncounted for gap in t.distance()]
    frame = pd.DataFrame(map(asdict, claims), columns=["claim", "holds", "evidence"])
    items: list[Table | Plot] = [*tables, *plots]
    summary = {
        "title": heading.title,
        "scale": scale,
        "departures": heading.departures,
        "claims": frame.to_dict("records"),
        "claims_csv": csv_text(frame),
        "cited_cells": len(distances),
        "mean_distance": sum(distances) / len(distances) if distances else None,
        "section": section,
        "captions": {item.id: f"{item.caption} {note}" for item in items},
        "findings": list(findings),
        "links": links or {},
    }
    write_folder_artifact(output, files, summary)
