"""Step: the membership study's tables, claims and figures."""

from pipeline_lib.engine.job import Job
from pipeline_lib.reporting.bundle import write_bundle
from pipeline_lib.studies.membership.report.charts import charts
from pipeline_lib.studies.membership.report.claims import claims
from pipeline_lib.studies.membership.report.results import Results
from pipeline_lib.studies.membership.specs import Render


def run(spec: Render, job: Job) -> None:
    results = Results(spec.tables)
    tables = [results.table(id) for id in spec.tables]
    write_bundle(
        job.output,
        heading=spec.heading,
        scale=spec.scale,
        tables=tables,
        claims=list(claims(results)) if spec.curves else [],
        plots=charts(results, tables, spec.curves) if spec.curves else [],
    )
