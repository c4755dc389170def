"""Plans the study: its tables, and the file of its perturbations."""

from pipeline_lib.attacks.naming import storable
from pipeline_lib.attacks.planning import Perturbations
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Graph
from pipeline_lib.errors import PerturblabError
from pipeline_lib.reporting.declared import heading
from pipeline_lib.settings import Compute
from pipeline_lib.studies.study import Outputs, Study
from pipeline_lib.studies.transfer.experiments import Experiments
from pipeline_lib.studies.transfer.settings import Transfer
from pipeline_lib.studies.transfer.specs import Render
from pipeline_lib.studies.transfer.tables import NEEDS, TABLES

TITLE = "Transfer between models"
PERTURBATIONS = "perturbations/transfer/attacks.h5"


def _wanted(study: Transfer, only: str | None) -> list[str]:
    possible = [id for id in TABLES if id not in NEEDS or getattr(study, NEEDS[id])]
    if only and only not in possible:
        raise PerturblabError(f"{only} needs `transfer.{NEEDS[only]}`.")
    return [only] if only else possible


def _setting(study: Transfer) -> str:
    surrogates = ", ".join(model.title for model in study.surrogates)
    radius = (
        f"{255 * study.epsilon:.3g}/255" if study.norm == "linf" else f"{study.epsilon:.3g} in L2"
    )
    kind = "Targeted" if study.targeted else "Untargeted"
    exception = ", but for the universal one" if study.targeted and study.universal else ""
    return f"Attacks on {surrogates} at epsilon {radius}. {kind}{exception}."


def _export(experiments: Experiments) -> Artifact:
    study = experiments.study
    found = [(attack.title, experiments.attack(attack)) for attack in study.attacks]
    if study.universal:
        found.append(("universal", experiments.universal(experiments.surrogates)))
    perturbations: Perturbations = {}
    for title, delta in found:
        name = storable(title)
        while name in (*perturbations, "image", "label", "index"):
            name += "_"
        perturbations[name] = delta
    made_by = study.model_dump(mode="json", include={"surrogates", "attacks", "targeted", "seed"})
    made_by["data"] = {"name": experiments.source.name, "content": experiments.source.content}
    return experiments.jobs.export(
        perturbations, made_by, label="transfer", subject="the transfer study"
    )


def plan(graph: Graph, study: Transfer, compute: Compute, only: str | None) -> Outputs:
    wanted, experiments = _wanted(study, only), Experiments(graph, study, compute)
    spec = Render(
        heading=heading(TITLE, departures=[]),
        data=experiments.source.name,
        setting=_setting(study),
        images=experiments.images,
        seed=study.seed,
        surrogates=len(study.surrogates),
        victims=[victim.name for victim in experiments.victims],
        comparison=experiments.comparison(with_further=bool(NEEDS.keys() & wanted)),
        checks=[victim.check for victim in experiments.victims if victim.check],
        tables={id: TABLES[id](experiments) for id in wanted},
        tables_only=bool(only),
    )
    rendered = graph.add(spec, label=only or "report", subject=only or "the report")
    return Outputs(
        rendered, experiments.source, {} if only else {PERTURBATIONS: _export(experiments)}
    )


TRANSFER = Study("transfer", Transfer, table_ids=TABLES.keys(), plan=plan, is_added_by_section=True)
