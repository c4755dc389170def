"""Plans the study: an audit of each defence, and their comparison."""

from pipeline_lib.engine.graph import Graph
from pipeline_lib.reporting.declared import heading
from pipeline_lib.settings import Compute
from pipeline_lib.studies.privacy.experiments import Experiments
from pipeline_lib.studies.privacy.settings import Privacy
from pipeline_lib.studies.privacy.specs import Render
from pipeline_lib.studies.study import Outputs, Study

TITLE = "Privacy of your model"
TABLE_IDS = ["tradeoff", "privacy_attacks"]


def plan(graph: Graph, study: Privacy, compute: Compute, only: str | None) -> Outputs:
    experiments = Experiments(graph, study, compute)
    spec = Render(
        heading=heading(TITLE, departures=[]),
        data=experiments.source.name,
        model=experiments.builder.rpartition("/")[2],
        references=study.references,
        defences=[experiments.compared(each, n) for n, each in enumerate(study.defences)],
        only=only,
    )
    rendered = graph.add(spec, label=only or "report", subject=only or "the report")
    return Outputs(rendered, experiments.source)


PRIVACY = Study("privacy", Privacy, table_ids=TABLE_IDS, plan=plan, is_added_by_section=True)
