"""Step: the membership study's tables, claims and figures."""

from pathlib import Path

from pipeline_lib.engine.job import Job
from pipeline_lib.reporting.bundle import Story, write_bundle
from pipeline_lib.storage import load_arrays, load_shapes
from pipeline_lib.studies.membership.report.charts import charts
from pipeline_lib.studies.membership.report.claims import claims
from pipeline_lib.studies.membership.report.results import Results
from pipeline_lib.studies.membership.report.words import TERMS, findings
from pipeline_lib.studies.membership.specs import Render


def is_location_30(records: Path) -> bool:
    """Or a copy of it, in any container."""
    classes = load_arrays(records, ["label"])["label"].max() + 1
    return (*load_shapes(records)["features"], classes) == (5010, 446, 30)


def run(spec: Render, job: Job) -> None:
    is_cited = is_location_30(spec.records.path)
    results = Results({id: t if is_cited else t.uncited() for id, t in spec.tables.items()})
    tables, story = {id: results.table(id) for id in spec.tables}, Story()
    if spec.curves:
        story = Story(
            findings=findings(tables),
            plots=charts(results, tables, spec.curves),
            claims=claims(results),
            terms=TERMS,
        )
    write_bundle(
        job.output,
        heading=spec.heading,
        scale=spec.scale,
        tables=list(tables.values()),
        story=story,
    )
