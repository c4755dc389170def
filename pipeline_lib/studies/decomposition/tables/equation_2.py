"""The tables that set architectures against each other."""

from collections.abc import Callable

from pipeline_lib.studies.decomposition.experiments import (
    Experiments,
    Perturbations,
)
from pipeline_lib.studies.decomposition.roles import Group, Pool
from pipeline_lib.studies.decomposition.specs import DecompositionTable
from pipeline_lib.studies.decomposition.tables.shared import (
    FOOLING,
    PUBLISHED,
    Cells,
    has_the_papers_attack,
)


def accuracy(experiments: Experiments) -> DecompositionTable:
    groups = [
        Group(str(pool.position), pool.attackable + pool.held_out) for pool in experiments.pools
    ]
    scored = experiments.evaluate(groups, {})
    return DecompositionTable(
        title="Clean accuracy",
        caption="On the scored test images, over all models of each architecture.",
        keys=["architecture", "measure"],
        cells=[
            ((p.name, "accuracy"), scored.accuracy(groups[p.position])) for p in experiments.pools
        ],
    )


def _by_architecture(
    experiments: Experiments, equation: Callable[[Pool], Perturbations], *, title: str, data: str
) -> DecompositionTable:
    cells: Cells = []
    for pool in experiments.pools:
        scored, others = experiments.score_equation_2(equation(pool)), experiments.others(pool)
        columns = {
            "source": [experiments.sources(pool)],
            "other": [experiments.sources(other) for other in others],
            "held-out source": [experiments.targets(pool)],
            "held-out other": [experiments.targets(other) for other in others],
        }
        cells += [
            ((pool.name, row, column), scored.rate(perturbation, *groups))
            for row, perturbation in {"nr": "source_nr", "data": "data", "arch": "arch"}.items()
            for column, groups in columns.items()
        ]
    table = DecompositionTable(
        title=title,
        caption=f"data is {data} on the other architectures; arch is nr at right angles to it. "
        f"{FOOLING}",
        keys=["source", "perturbation", "models"],
        cells=cells,
    )
    builders = {
        architecture.name: architecture.builder for architecture in experiments.study.architectures
    }
    in_the_paper = [(builders[source], *rest) for (source, *rest), _ in cells]
    return (
        table.cite(PUBLISHED, "table4", in_the_paper)
        if has_the_papers_attack(experiments)
        else table
    )


def architectures(experiments: Experiments) -> DecompositionTable:
    title = "Table 4: Architecture decomposition"
    return _by_architecture(
        experiments, experiments.equation_2, title=title, data="one joint attack from zero"
    )


def architectures_as_printed(experiments: Experiments) -> DecompositionTable:
    return _by_architecture(
        experiments,
        experiments.equation_2_as_printed,
        title="Table 4 with Equation 2 as printed",
        data="the mean of an attack per architecture, each started at nr,",
    )


def transfer_matrix(experiments: Experiments) -> DecompositionTable:
    targets = {pool.name: experiments.targets(pool) for pool in experiments.pools}
    first = {
        pool.name: experiments.evaluate(
            list(targets.values()), experiments.equation_1(experiments.noise_pair(pool))
        )
        for pool in experiments.pools[:2]
    }
    second = {
        pool.name: experiments.score_equation_2(experiments.equation_2(pool))
        for pool in experiments.pools
    }
    return DecompositionTable(
        title="Transfer matrix",
        caption=f"From the source architecture to held-out models of each target. {FOOLING}",
        keys=["perturbation", "source", "target"],
        cells=[
            ((perturbation, source, target), scored.rate(perturbation, group))
            for by_source in (first, second)
            for perturbation in by_source[experiments.pools[0].name].perturbations
            for source, scored in by_source.items()
            for target, group in targets.items()
        ],
    )
