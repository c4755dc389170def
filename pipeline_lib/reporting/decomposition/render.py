"""Step: the decomposition study's tables, claims and figures."""

from pipeline_lib.cache.job import Job
from pipeline_lib.config.decomposition import Decomposition
from pipeline_lib.reporting.bundle import write_bundle
from pipeline_lib.reporting.decomposition.charts import charts
from pipeline_lib.reporting.decomposition.claims import claims
from pipeline_lib.reporting.decomposition.pictures import pictures
from pipeline_lib.reporting.decomposition.results import Results
from pipeline_lib.reporting.decomposition.tables import tables
from pipeline_lib.reporting.departures import departures


def run(job: Job) -> None:
    study = Decomposition(**job.settings["study"])
    results = Results(study, job.inputs)
    models, images = results["accuracy"].arrays["clean"].shape
    narrowed = any(a.options and ":" not in a.builder for a in study.architectures)
    scale = (
        f"Data: {study.data}, {images:,} test images. {models} models"
        f"{' of altered size' * narrowed}; epsilon {study.attack.epsilon:.3g} on images in "
        f"[{study.pixel_range[0]:g}, {study.pixel_range[1]:g}]."
    )
    made = tables(results)
    write_bundle(
        job,
        "Adversarial example decomposition",
        scale,
        departures(study, "CIFAR-10", {"seed", "tables", "tuning_images"}),
        made,
        claims(results),
        [*pictures(results), *charts(made)],
    )
