"""Plans the study: the tables that are asked for, and the perturbation files."""

from functools import reduce
from operator import or_

from pipeline_lib.attacks.planning import Perturbations
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Graph
from pipeline_lib.errors import PerturblabError
from pipeline_lib.reporting.declared import heading
from pipeline_lib.settings import Compute
from pipeline_lib.studies.decomposition.experiments import Experiments
from pipeline_lib.studies.decomposition.roles import Needs
from pipeline_lib.studies.decomposition.settings import Decomposition
from pipeline_lib.studies.decomposition.specs import DecompositionTable, Render
from pipeline_lib.studies.decomposition.tables import TABLES
from pipeline_lib.studies.decomposition.tables.shared import attack_name
from pipeline_lib.studies.departures import departures
from pipeline_lib.studies.study import Outputs, Study

TITLE = "Adversarial example decomposition"
# The figures of single images go with any of these.
PICTURED = {"table1", "table3", "coefficients", "table5", "scores"}


def _wanted(study: Decomposition, extra: str | None) -> list[str]:
    count = len(study.architectures)
    possible = [id for id, table in TABLES.items() if table.needs.architectures <= count]
    chosen = {"accuracy", *(study.tables or possible), *([extra] if extra else [])}
    if unknown := chosen - TABLES.keys():
        raise PerturblabError(
            f"decomposition.tables: there is no {min(unknown)!r}. Choose from {', '.join(TABLES)}."
        )
    if barred := chosen - set(possible):
        raise PerturblabError(f"{min(barred)} needs at least two architectures.")
    return [id for id, table in TABLES.items() if chosen & {id, table.comes_with}]


def _exports(experiments: Experiments, needs: Needs) -> dict[str, Artifact]:
    study, files = experiments.study, {}
    for pool, architecture in zip(experiments.pools, study.architectures, strict=True):
        perturbations: Perturbations = {}
        if pool.position < 2 and len(pool.attackable) > study.roles.ensemble:
            perturbations |= experiments.equation_1(experiments.noise_pair(pool))
        if needs.equation_2:
            perturbations |= experiments.equation_2(pool)
        if not perturbations:
            continue
        made_by = study.model_dump(mode="json", include={"training", "attack", "roles", "seed"})
        made_by["architecture"] = architecture.model_dump(include={"name", "options"})
        made_by["data"] = {"name": experiments.source.name, "content": experiments.source.content}
        files[f"perturbations/{pool.name}.h5"] = experiments.jobs.export(
            perturbations, made_by, label=pool.held_out[0].builder, subject=pool.name
        )
    return files


def _models(experiments: Experiments) -> str:
    count = sum(len(pool.attackable) + len(pool.held_out) for pool in experiments.pools)
    altered = any(
        each.options and ":" not in each.builder for each in experiments.study.architectures
    )
    return f"{count} models{', not of the published size' if altered else ''}."


def _attack(study: Decomposition) -> str:
    (low, high), attack = study.pixel_range, study.attack
    norm = " in the L2 norm" * (attack.norm == "l2")
    return (
        f"Attack: {attack_name(attack)} at epsilon {attack.epsilon:.3g}{norm}, "
        f"on images in [{low:g}, {high:g}]."
    )


def _grey_levels(study: Decomposition) -> str:
    (low, high), epsilon = study.pixel_range, study.attack.epsilon
    return (
        f"Epsilon is {epsilon:.4g} on images in [{low:g}, {high:g}], "
        f"which is {255 * epsilon / (high - low):.3g} of 255 grey levels."
    )


def _declared(id: str, experiments: Experiments) -> DecompositionTable:
    table, attack = TABLES[id].declare(experiments), experiments.study.attack
    used = {
        "method": f" Attack: {attack_name(attack)}.",
        "epsilon": f" Epsilon: {attack.epsilon:.3g}.",
    }
    caption = table.caption + "".join(used[setting] for setting in TABLES[id].uses)
    return table.model_copy(update={"caption": caption})


def plan(graph: Graph, study: Decomposition, compute: Compute, only: str | None) -> Outputs:
    # Roles follow from all the tables of the config, so a table is the same when made alone.
    wanted = _wanted(study, only)
    needs = reduce(or_, (TABLES[id].needs for id in wanted))
    experiments = Experiments(graph, study, compute, needs)
    differing = departures(
        study,
        same_data=experiments.source.name == "CIFAR-10",
        ignored={"seed", "tables", "tuning_images"},
    )
    spec = Render(
        heading=heading(TITLE, differing),
        data=experiments.source.name,
        images=experiments.test_images,
        models=_models(experiments),
        attack=_attack(study),
        tables={id: _declared(id, experiments) for id in ([only] if only else wanted)},
        comparison=experiments.comparison,
        tables_only=bool(only),
        first_networks=[pool.name for pool in experiments.pools[:2]],
        geometry=experiments.geometry() if not only and PICTURED & set(wanted) else None,
    )
    rendered = graph.add(spec, label=only or "report", subject=only or "the report")
    return Outputs(
        rendered=rendered,
        source=experiments.source,
        files={} if only else _exports(experiments, needs),
        notices={"attack": _grey_levels(study)},
    )


DECOMPOSITION = Study("decomposition", Decomposition, table_ids=TABLES.keys(), plan=plan)
