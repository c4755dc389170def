"""Step: the decomposition study's tables, claims and figures."""

import json
from dataclasses import replace
from pathlib import Path

from pipeline_lib.engine.job import Job
from pipeline_lib.reporting.bundle import Story, write_bundle
from pipeline_lib.reporting.tables import Table
from pipeline_lib.storage import load_attributes, load_shapes
from pipeline_lib.studies.decomposition.report.charts import charts
from pipeline_lib.studies.decomposition.report.claims import claims
from pipeline_lib.studies.decomposition.report.pictures import pictures
from pipeline_lib.studies.decomposition.report.results import Results
from pipeline_lib.studies.decomposition.report.words import TERMS, findings
from pipeline_lib.studies.decomposition.specs import Render

# The first holds lengths, not rates. The second is another reading of cells that count already.
UNCOUNTED = ("coefficients", "table4_equation2")
CIFAR_10 = [
    "airplane",
    "automobile",
    "bird",
    "cat",
    "deer",
    "dog",
    "frog",
    "horse",
    "ship",
    "truck",
]


def is_cifar_10(images: Path) -> bool:
    """Or a copy of it, in any container."""
    classes = [name.lower() for name in json.loads(load_attributes(images)["classes"])]
    return sorted(classes) == CIFAR_10 and load_shapes(images)["image"][1:] == (3, 32, 32)


def _story(spec: Render, results: Results, tables: dict[str, Table]) -> Story:
    plots = [*charts(tables), *(pictures(spec.geometry.path) if spec.geometry else [])]
    return Story(
        findings=findings(tables, spec.first_networks[0]),
        plots=[replace(plot, caption=f"{plot.caption} {spec.attack}") for plot in plots],
        claims=claims(results, spec.first_networks),
        terms=TERMS,
    )


def run(spec: Render, job: Job) -> None:
    is_cited = is_cifar_10(spec.images.path)
    results = Results({id: t if is_cited else t.uncited() for id, t in spec.tables.items()})
    tables = {id: results.table(id) for id in spec.tables}
    (images,) = load_shapes(spec.images.path)["label"]
    write_bundle(
        job.output,
        heading=spec.heading,
        scale=f"Data: {spec.data}, {images:,} test images. {spec.models} {spec.attack}",
        tables=list(tables.values()),
        story=Story() if spec.tables_only else _story(spec, results, tables),
        uncounted=UNCOUNTED,
    )
