"""Step: the transfer study's tables, findings and figures."""

from pipeline_lib.engine.job import Job
from pipeline_lib.reporting.bundle import Story, write_bundle
from pipeline_lib.studies.transfer.report import story
from pipeline_lib.studies.transfer.results import Results
from pipeline_lib.studies.transfer.specs import Render


def run(spec: Render, job: Job) -> None:
    results = Results(spec)
    tables = {id: results.table(id) for id in spec.tables}
    count, (_, height, width) = len(results.labels), results.shape
    write_bundle(
        job.output,
        heading=spec.heading,
        scale=f"Data: {spec.data}, {count:,} images of {height}x{width}. {spec.setting}",
        tables=list(tables.values()),
        story=Story() if spec.tables_only else story(results, tables),
    )
