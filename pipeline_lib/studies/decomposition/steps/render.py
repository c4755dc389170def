"""Step: the decomposition study's tables, claims and figures."""

from pipeline_lib.engine.job import Job
from pipeline_lib.reporting.bundle import write_bundle
from pipeline_lib.storage import load_arrays
from pipeline_lib.studies.decomposition.report.charts import charts
from pipeline_lib.studies.decomposition.report.claims import claims
from pipeline_lib.studies.decomposition.report.pictures import pictures
from pipeline_lib.studies.decomposition.report.results import Results
from pipeline_lib.studies.decomposition.specs import Render

# The first holds lengths, not rates. The second is another reading of cells that count already.
UNCOUNTED = ("coefficients", "table4_equation2")


def run(spec: Render, job: Job) -> None:
    results = Results(spec.tables)
    tables = [results.table(id) for id in spec.tables]
    images = len(load_arrays(spec.images.path, ["label"])["label"])
    plots = pictures(spec.geometry.path) if spec.geometry else []
    write_bundle(
        job.output,
        heading=spec.heading,
        scale=f"Data: {spec.data}, {images:,} test images. {spec.models_and_epsilon}",
        tables=tables,
        claims=[] if spec.tables_only else claims(results, spec.first_networks),
        plots=[] if spec.tables_only else [*plots, *charts(tables)],
        uncounted=UNCOUNTED,
    )
