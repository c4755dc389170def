"""Writes one study's tables, figures, claims and part of the report as one cached folder."""

import hashlib
import shutil
from dataclasses import asdict

import pandas as pd

from pipeline_lib.cache.job import Job
from pipeline_lib.files import temporary_beside, write_bytes, write_json
from pipeline_lib.reporting.formats import csv_text, render_table
from pipeline_lib.reporting.pages import render
from pipeline_lib.reporting.style import Plot
from pipeline_lib.reporting.tables import Claim, Table

# The first holds lengths, not rates. The second is another reading of cells that count already.
UNCOUNTED = ("coefficients", "table4_equation2")


def write_bundle(
    job: Job,
    title: str,
    scale: str,
    departures: list[str],
    tables: list[Table],
    claims: list[Claim],
    plots: list[Plot],
) -> None:
    """`scale` describes data and size. `departures` are where the settings leave the source's."""
    files, fragments = dict[str, bytes](), []
    note = scale + (" Not the published setting." if departures else "")
    for table in tables:
        texts = render_table(table, note)
        fragments.append(texts.pop("html"))
        files |= {f"tables/{table.id}.{suffix}": text.encode() for suffix, text in texts.items()}
    for plot in plots:
        files |= {f"figures/{plot.id}.{suffix}": plot.encoded(suffix) for suffix in ("png", "pdf")}
    figures = [(plot.id, plot.caption, files[f"figures/{plot.id}.png"]) for plot in plots]
    section = render("section.html", tables=tables, fragments=fragments, figures=figures)
    distances = pd.concat([t.distance() for t in tables if t.id not in UNCOUNTED])
    frame = pd.DataFrame(map(asdict, claims), columns=["claim", "holds", "evidence"])
    summary = job.settings | {
        "title": title,
        "scale": scale,
        "departures": departures,
        "claims": frame.to_dict("records"),
        "claims_csv": csv_text(frame),
        "cited_cells": len(distances),
        "mean_distance": float(distances.mean()) if len(distances) else None,
        "section": section,
        "files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    folder = temporary_beside(job.output)
    for name, content in files.items():
        write_bytes(folder / name, content, durable=False)
    write_json(folder / "summary.json", summary)
    captions = {item.id: f"{item.caption} {note}" for item in [*tables, *plots]}  # type: ignore[attr-defined]
    write_json(folder / "captions.json", captions)
    shutil.rmtree(job.output, ignore_errors=True)
    folder.rename(job.output)
