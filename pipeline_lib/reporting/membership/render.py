"""Step: the membership study's tables, claims and figures."""

from pipeline_lib.cache.job import Job
from pipeline_lib.config.membership import Membership
from pipeline_lib.reporting.bundle import write_bundle
from pipeline_lib.reporting.departures import departures
from pipeline_lib.reporting.membership.charts import charts
from pipeline_lib.reporting.membership.claims import claims
from pipeline_lib.reporting.membership.results import Results
from pipeline_lib.reporting.membership.tables import tables


def run(job: Job) -> None:
    study = Membership(**job.settings["study"])
    results = Results(study, job)
    made = tables(results)
    write_bundle(
        job,
        "Membership inference against MemGuard",
        f"Data: {study.data}, {study.members:,} members and as many non-members. "
        f"{study.repeats} repeats of {study.smoothing.epochs} epochs.",
        departures(study, "Location30", {"seed", "audit", "reading_budgets", "reading_repeats"}),
        made,
        list(claims(results)),
        charts(results, made),
    )
