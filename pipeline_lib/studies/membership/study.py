"""Plans the study: its tables, and the file of MemGuard's outputs."""

from pipeline_lib.engine.graph import Graph
from pipeline_lib.errors import PerturblabError
from pipeline_lib.reporting.declared import heading
from pipeline_lib.settings import Compute
from pipeline_lib.studies.departures import departures
from pipeline_lib.studies.membership import audit_tables, by_target, slides_tables
from pipeline_lib.studies.membership.experiments import Experiments, counted_targets, memguard
from pipeline_lib.studies.membership.settings import Membership
from pipeline_lib.studies.membership.specs import Curves, Render
from pipeline_lib.studies.study import Outputs, Study

TITLE = "Membership inference against MemGuard"
# In the report's order.
TABLE_IDS = list(
    dict.fromkeys(["memguard", by_target.ID, *slides_tables.TABLES, *audit_tables.TABLES])
)


def _curves(experiments: Experiments) -> Curves:
    panels = [("No defence", experiments.position(memguard(0)))]
    if largest := experiments.study.budgets[0]:
        panels.append((f"MemGuard, budget {largest:g}", experiments.position(memguard(largest))))
    return Curves(
        audits=experiments.audits, panels=panels, non_members=experiments.study.members // 2
    )


def plan(graph: Graph, study: Membership, compute: Compute, only: str | None) -> Outputs:
    experiments = Experiments(graph, study, compute.precision)
    slides = slides_tables.declare(experiments)
    declared = slides | {id: f(experiments) for id, f in audit_tables.TABLES.items()}
    declared[by_target.ID] = by_target.declare(experiments, slides["exp2_deterministic"])
    tables = {id: table for id in ([only] if only else TABLE_IDS) if (table := declared[id])}
    if not tables:
        raise PerturblabError(f"{study.members} members are too few to resolve the rate of {only}.")
    ignored = {"seed", "targets", "audit", "reading_budgets", "reading_repeats"}
    differing = departures(
        study, same_data=experiments.source.name == "Location30", ignored=ignored
    )
    spec = Render(
        heading=heading(TITLE, differing),
        scale=f"Data: {experiments.source.name}, {study.members:,} members and as many "
        f"non-members. {study.repeats} repeats of {study.smoothing.epochs} epochs, "
        f"on {counted_targets(len(experiments.shuffles))}.",
        records=experiments.shuffles[0].records.file,
        tables=tables,
        curves=None if only else _curves(experiments),
    )
    rendered = graph.add(spec, label=only or "report", subject=only or "the report")
    return Outputs(
        rendered,
        experiments.source,
        files={} if only else {"memguard.h5": experiments.shuffles[0].release},
    )


MEMBERSHIP = Study("membership", Membership, table_ids=TABLE_IDS, plan=plan)
