"""Writes one study's tables, figures, claims and part of the report as one cached folder."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline_lib.engine.receipts import SUMMARY
from pipeline_lib.files import temporary_beside, write_bytes, write_json
from pipeline_lib.reporting.claims import Claim
from pipeline_lib.reporting.declared import Heading
from pipeline_lib.reporting.formats import csv_text, render_table, table_html
from pipeline_lib.reporting.glossary import Glossary
from pipeline_lib.reporting.pages import render
from pipeline_lib.reporting.publication import CLAIM_COLUMNS
from pipeline_lib.reporting.style import Plot
from pipeline_lib.reporting.tables import Table


@dataclass(frozen=True)
class Story:
    """What the report says of a study, beside its tables."""

    findings: Sequence[str] = ()
    """They open the report, and end the run."""
    plots: Sequence[Plot] = ()
    """The first shows the findings."""
    claims: Sequence[Claim] = ()
    terms: Mapping[str, str] = field(default_factory=dict)
    """As a `Glossary` takes them."""
    links: Mapping[str, str] = field(default_factory=dict)
    """To pages among the study's other files."""


def write_folder_artifact(output: Path, files: dict[str, bytes], summary: dict[str, Any]) -> None:
    folder = temporary_beside(output)
    for name, content in files.items():
        write_bytes(folder / name, content, durable=False)
    write_json(folder / SUMMARY, summary | {"files": list(files)})
    shutil.rmtree(output, ignore_errors=True)
    folder.rename(output)


def _html(story: Story, scale: str, tables: list[Table], files: dict[str, bytes]) -> dict[str, str]:
    """The opening, and the section. Their parts are made in the order in which they are read."""
    glossary = Glossary(story.terms)

    def figure(plot: Plot, *said_before: str) -> str:
        terms = glossary.new_in(*said_before, plot.caption, *plot.words)
        return render("figure.html", plot=plot, png=files[f"figures/{plot.id}.png"], terms=terms)

    opening = figure(story.plots[0], scale, *story.findings) if story.plots else ""
    parts, plots = [], story.plots[1:]
    for table in tables:
        claims = [claim for claim in story.claims if claim.table == table.id]
        said = (f"{claim.claim} {claim.evidence}" for claim in claims)
        parts.append(table_html(table, terms=glossary.new_in(*table.words, *said), claims=claims))
        parts += [figure(plot) for plot in plots if plot.after == table.id]
    ids = [table.id for table in tables]
    others = [figure(plot) for plot in plots if plot.after not in ids]
    return {
        "opening": opening,
        "section": render("section.html", tables=tables, parts=parts, others=others),
    }


def write_bundle(
    output: Path,
    *,
    heading: Heading,
    scale: str,
    tables: list[Table],
    story: Story,
    uncounted: Collection[str] = (),
    other_files: dict[str, bytes] | None = None,
) -> None:
    """`scale` describes data and size. `uncounted` tables stay out of the mean distance."""
    files = dict(other_files or {})
    is_cited = any(table.frame.published.notna().any() for table in tables)
    note = scale + " Not the published setting." * (is_cited and bool(heading.departures))
    for table in tables:
        texts = render_table(table, note)
        files |= {f"tables/{table.id}.{suffix}": text.encode() for suffix, text in texts.items()}
    for plot in story.plots:
        files |= {f"figures/{plot.id}.{suffix}": plot.encoded(suffix) for suffix in ("png", "pdf")}
    distances = [gap for t in tables if t.id not in uncounted for gap in t.distance()]
    claims = [asdict(claim) | {"holds": claim.verdict == "holds"} for claim in story.claims]
    items: list[Table | Plot] = [*tables, *story.plots]
    summary = {
        "title": heading.title,
        "scale": scale,
        "departures": heading.departures,
        "claims": claims,
        "claims_csv": csv_text(pd.DataFrame(claims, columns=CLAIM_COLUMNS)),
        "cited_cells": len(distances),
        "mean_distance": sum(distances) / len(distances) if distances else None,
        "captions": {item.id: f"{item.caption} {note}" for item in items},
        "findings": list(story.findings),
        "links": dict(story.links),
    }
    write_folder_artifact(output, files, summary | _html(story, scale, tables, files))
