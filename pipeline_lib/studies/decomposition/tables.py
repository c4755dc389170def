"""Declares each table of the study: its id, the experiments behind it, and its layout."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pipeline_lib.attacks.planning import Grid
from pipeline_lib.attacks.settings import BUILT_IN_ATTACKS
from pipeline_lib.errors import PerturblabError
from pipeline_lib.reporting.declared import Labels
from pipeline_lib.studies.decomposition import specs
from pipeline_lib.studies.decomposition.experiments import (
    Evaluation,
    Experiments,
    NoiseSplit,
    Perturbations,
)
from pipeline_lib.studies.decomposition.roles import Group, Needs, Pool
from pipeline_lib.studies.decomposition.specs import Component, Measure, Table

PUBLISHED = Path(__file__).with_name("published.csv")
FOOLING = "Fooling ratios; intervals resample images and models."
STEPS: list[int | float] = [2.5, 1, 1.5, 4, 6, 10]
# Each entrant of `transfer_attacks`: its function, and the values that tuning may choose from.
ENTRANTS: dict[str, tuple[str, Grid]] = {
    "iFGSM": (BUILT_IN_ATTACKS["ifgsm"], {"step": STEPS}),
    "recombination": (
        "pipeline_lib.attacks.methods:recombination",
        {"step": STEPS, "ratio": [2, 1, 1.5, 4, 8]},
    ),
    "MI-FGSM": (BUILT_IN_ATTACKS["mifgsm"], {"step": STEPS, "momentum": [0.5, 0.25, 0.75, 1]}),
    "DI-FGSM": (
        BUILT_IN_ATTACKS["difgsm"],
        {"step": STEPS, "momentum": [0.5, 0, 1], "probability": [0.3, 0.1, 0.5, 0.8]},
    ),
    "relay": (
        BUILT_IN_ATTACKS["relay"],
        {"step": [0.5, 0.25, 1], "momentum": [0.8, 0.5, 0.9], "temperature": [0.5, 0.25, 1, 2]},
    ),
}
Cells = list[tuple[Labels, Measure]]


def _has_the_papers_attack(e: Experiments) -> bool:
    return (e.study.attack.method, e.study.attack.norm) == ("ifgsm", "linf")


def _cited(e: Experiments, table: Table, id: str, position: int = 0) -> Table:
    """The paper's figures belong to its ResNet18 (first) and DenseNet121 (second) under iFGSM."""
    same = e.study.architectures[position].builder == ("resnet18", "densenet121")[position]
    return table.cite(PUBLISHED, id) if same and _has_the_papers_attack(e) else table


def _by_group(scored: Evaluation, groups: list[Group], *labels: str) -> Cells:
    """A row for each perturbation, and a column for each group of models."""
    return [
        ((*labels, name, group.name), scored.rate(name, group))
        for name in scored.perturbations
        for group in groups
    ]


def _check_model_count(e: Experiments, count: int, setting: str) -> None:
    if count > (most := 1 + e.study.roles.ensemble):
        raise PerturblabError(f"{setting} may not exceed roles.ensemble + 1 = {most}.")


def accuracy(e: Experiments) -> Table:
    groups = [Group(str(pool.position), pool.attackable + pool.held_out) for pool in e.pools]
    scored = e.evaluate(groups, {})
    return Table(
        title="Clean accuracy",
        caption="On the scored test images, over all models of each architecture.",
        keys=["architecture", "measure"],
        cells=[((p.name, "accuracy"), scored.accuracy(groups[p.position])) for p in e.pools],
    )


def noise(e: Experiments, position: int) -> Table:
    split = e.noise_split(pool := e.pools[position])
    table = Table(
        title=f"Table {position + 1}: Noise decomposition of {pool.name}",
        caption="dx attacks the original, nr attacks the ensemble, and noise is what remains of dx "
        f"at right angles to nr. {FOOLING} The original is a single model.",
        keys=["perturbation", "models"],
        cells=_by_group(e.score_equation_1(split), split.groups),
    )
    return _cited(e, table, ("table1", "table2")[position], position)


def rotated(e: Experiments, position: int) -> Table:
    _check_model_count(e, turns := e.study.roles.originals, "roles.originals")
    splits = [e.noise_split(e.pools[position], original=turn) for turn in range(turns)]
    by_turn = [dict(_by_group(e.score_equation_1(split), split.groups)) for split in splits]
    return Table(
        title=f"Table {position + 1} with the original rotated",
        caption=f"Mean ± standard deviation over {turns} choices of original, with a t interval.",
        keys=["perturbation", "models"],
        cells=[
            (labels, specs.OverOriginals.model_validate({"turns": [t[labels] for t in by_turn]}))
            for labels in by_turn[0]
        ],
    )


def recombinations(e: Experiments) -> Table:
    split, ratios = e.noise_split(e.pools[0]), sorted(e.study.sweeps.ratios, reverse=True)
    rows: dict[str, Component] = {"nr": specs.Saturated(part="along")}
    rows |= {f"{ratio:g}:1": specs.Recombined(ratio=ratio) for ratio in ratios}
    rows["dx"] = specs.Saturated(part="whole")
    scored = e.evaluate(split.groups, e.decompose(split, "recombinations", rows))
    table = Table(
        title="Table 3: Recombinations",
        caption=f"Unit nr and unit noise in the ratio b:a, pushed to the ball's surface. {FOOLING}",
        keys=["ratio", "models"],
        cells=_by_group(scored, split.groups),
    )
    return _cited(e, table, "table3")


def coefficients(e: Experiments) -> Table:
    table = Table(
        title="Coefficients of dx",
        caption="dx = a unit(noise) + b unit(nr), averaged over images.",
        keys=["coefficient", "measure"],
        cells=[
            (("a", "mean"), specs.Coefficient(geometry=e.geometry(), name="a")),
            (("b", "mean"), specs.Coefficient(geometry=e.geometry(), name="b")),
        ],
        percent=False,
    )
    return _cited(e, table, "coefficients")


def _by_architecture(
    e: Experiments, equation: Callable[[Pool], Perturbations], *, title: str, data: str
) -> Table:
    cells: Cells = []
    for pool in e.pools:
        scored, others = e.score_equation_2(equation(pool)), e.others(pool)
        columns = {
            "source": [e.sources(pool)],
            "other": [e.sources(other) for other in others],
            "held-out source": [e.targets(pool)],
            "held-out other": [e.targets(other) for other in others],
        }
        cells += [
            ((pool.name, row, column), scored.rate(perturbation, *groups))
            for row, perturbation in {"nr": "source_nr", "data": "data", "arch": "arch"}.items()
            for column, groups in columns.items()
        ]
    table = Table(
        title=title,
        caption=f"data is {data} on the other architectures; arch is nr at right angles to it. "
        f"{FOOLING}",
        keys=["source", "perturbation", "models"],
        cells=cells,
    )
    builders = {architecture.name: architecture.builder for architecture in e.study.architectures}
    in_the_paper = [(builders[source], *rest) for (source, *rest), _ in cells]
    return table.cite(PUBLISHED, "table4", in_the_paper) if _has_the_papers_attack(e) else table


def architectures(e: Experiments) -> Table:
    title = "Table 4: Architecture decomposition"
    return _by_architecture(e, e.equation_2, title=title, data="one joint attack from zero")


def architectures_as_printed(e: Experiments) -> Table:
    return _by_architecture(
        e,
        e.equation_2_as_printed,
        title="Table 4 with Equation 2 as printed",
        data="the mean of an attack per architecture, each started at nr,",
    )


def alphas(e: Experiments) -> Table:
    split = e.noise_split(e.pools[0])
    residuals: dict[str, Component] = {
        f"{alpha:g}": specs.PartialResidual(alpha=alpha) for alpha in e.study.sweeps.alphas
    }
    varied = e.evaluate(split.groups[:2], e.decompose(split, "alphas", residuals))
    rows = dict.fromkeys(["dx", "nr"], e.score_equation_1(split)) | dict.fromkeys(residuals, varied)
    cells: Cells = []
    for row, scored in rows.items():
        original, ensemble = scored.rate(row, split.original), scored.rate(row, split.ensemble)
        cells += [
            ((row, "original"), original),
            ((row, "ensemble"), ensemble),
            ((row, "difference"), specs.Difference(first=original, less=ensemble)),
        ]
    table = Table(
        title="Table 5: Varying alpha",
        caption=f"dx less alpha times its projection on nr. {FOOLING}",
        keys=["alpha", "models"],
        cells=cells,
    )
    return _cited(e, table, "table5")


def _sweep(
    e: Experiments, splits: dict[float, NoiseSplit], *, title: str, key: str, note: str = ""
) -> Table:
    cells: Cells = []
    for value, split in splits.items():
        cells += _by_group(e.score_equation_1(split), split.groups, f"{value:g}")
    return Table(
        title=title, caption=note + FOOLING, keys=[key, "perturbation", "models"], cells=cells
    )


def epsilons(e: Experiments) -> Table:
    values = e.study.sweeps.epsilons
    e.study.check_epsilon(max(values))
    splits = {value: e.noise_split(e.pools[0], budget=e.budget(epsilon=value)) for value in values}
    return _cited(e, _sweep(e, splits, title="Table 6: Varying epsilon", key="epsilon"), "table6")


def iterations(e: Experiments) -> Table:
    splits: dict[float, NoiseSplit] = {
        count: e.noise_split(e.pools[0], budget=e.budget(iterations=count))
        for count in e.study.sweeps.iterations
    }
    title = "Table 7: Varying the number of iterations"
    return _cited(e, _sweep(e, splits, title=title, key="iterations"), "table7")


def model_counts(e: Experiments) -> Table:
    _check_model_count(e, max(counts := e.study.sweeps.model_counts), "sweeps.model_counts")
    table = _sweep(
        e,
        {count: e.noise_split(e.pools[0], count=count) for count in counts},
        title="Table 8: Varying the number of models",
        key="model_count",
        note="The count includes the original. ",
    )
    return _cited(e, table, "table8")


def controls(e: Experiments) -> Table:
    split = e.noise_split(e.pools[0])
    rows: dict[str, Component] = {
        "random signs": specs.RandomSigns(seed=e.study.seed),
        "noise, clipped to the ball": specs.Clipped(part="residual"),
        "noise, at the length of dx": specs.Rescaled(part="residual", to_length_of="whole"),
        "nr, at the length of dx": specs.Rescaled(part="along", to_length_of="whole"),
        "dx, at the length of noise": specs.Rescaled(part="whole", to_length_of="residual"),
    }
    nothing = {"epsilon 0": e.attack(split.original.models, e.budget(epsilon=0.0))}
    scored = e.evaluate(split.groups, nothing | e.decompose(split, "controls", rows))
    return Table(
        title="Controls",
        caption=f"Compare with Table 1, where noise may leave the epsilon ball. {FOOLING}",
        keys=["control", "models"],
        cells=_by_group(scored, split.groups),
    )


def scores(e: Experiments) -> Table:
    split = e.noise_split(e.pools[0])
    rows: dict[str, Component] = {
        "dx": specs.RoundedToBytes(part="whole"),
        "nr": specs.RoundedToBytes(part="along"),
        "noise": specs.RoundedToBytes(part="residual"),
    }
    precisions = {
        "": e.score_equation_1(split),
        ", 8 bits": e.evaluate(split.groups, e.decompose(split, "rounding", rows)),
    }
    return Table(
        title="Table 1 under other scores",
        caption="The success rate counts only images that the model gets right. 8 bits: the "
        "perturbed image is rounded as a PNG file would be, which can move a pixel half a level "
        "further.",
        keys=["perturbation", "measure", "models"],
        cells=[
            ((row, kind + precision, group.name), scored.rate(row, group, kind=kind))
            for row in rows
            for kind in ("fooling ratio", "success rate")
            for precision, scored in precisions.items()
            for group in split.groups
        ],
    )


def transfer_matrix(e: Experiments) -> Table:
    targets = {pool.name: e.targets(pool) for pool in e.pools}
    first = {
        pool.name: e.evaluate(list(targets.values()), e.equation_1(e.noise_split(pool)))
        for pool in e.pools[:2]
    }
    second = {pool.name: e.score_equation_2(e.equation_2(pool)) for pool in e.pools}
    return Table(
        title="Transfer matrix",
        caption=f"From the source architecture to held-out models of each target. {FOOLING}",
        keys=["perturbation", "source", "target"],
        cells=[
            ((perturbation, source, target), scored.rate(perturbation, group))
            for by_source in (first, second)
            for perturbation in by_source[e.pools[0].name].perturbations
            for source, scored in by_source.items()
            for target, group in targets.items()
        ],
    )


def transfer_attacks(e: Experiments) -> Table:
    if e.study.roles.ensemble < 2:
        raise PerturblabError("transfer_attacks needs roles.ensemble of at least 2, to tune on.")
    models = e.pools[0].attackable[: 1 + e.study.roles.ensemble]
    tuned = {name: e.tune(models, method, grid) for name, (method, grid) in ENTRANTS.items()}
    attacks = {
        name: e.planner.attack(models, method, tuned_options=tuned[name])
        for name, (method, _) in ENTRANTS.items()
    }
    groups = [Group(e.targets(pool).name, pool.held_out) for pool in e.pools]
    scored = e.evaluate(groups, attacks)
    columns = {"same architecture": groups[:1], "other architectures": groups[1:]}
    gradients = len(models) * e.study.attack.iterations
    return Table(
        title="Attacks built to transfer",
        caption=f"On held-out models, from {gradients} gradients of {e.pools[0].name} per image at "
        "one epsilon. Only relay also aims at each model's own prediction, which lifts its fooling "
        "ratio on images that are already wrong; the success rate leaves those out. "
        "Tuned on other images and models:",
        keys=["measure", "attack", "models"],
        cells=[
            ((kind, name, column), scored.rate(name, *chosen, kind=kind))
            for kind in ("fooling ratio", "success rate")
            for name in attacks
            for column, chosen in columns.items()
            if chosen
        ],
        tuned_options=tuned,
    )


@dataclass(frozen=True)
class Declaration:
    declare: Callable[[Experiments], Table]
    needs: Needs
    comes_with: str = ""
    """Another table, whose presence in `tables` asks for this one too."""


FIRST, SECOND = Needs(frozenset([0])), Needs(frozenset([1]))
EVERY_ARCHITECTURE = Needs(equation_2=True)
TABLES = {
    "accuracy": Declaration(accuracy, Needs()),
    "table1": Declaration(partial(noise, position=0), FIRST),
    "table2": Declaration(partial(noise, position=1), SECOND),
    "table3": Declaration(recombinations, FIRST),
    "coefficients": Declaration(coefficients, FIRST, comes_with="table3"),
    "table4": Declaration(architectures, EVERY_ARCHITECTURE),
    "table4_equation2": Declaration(architectures_as_printed, EVERY_ARCHITECTURE),
    "table5": Declaration(alphas, FIRST),
    "table6": Declaration(epsilons, FIRST),
    "table7": Declaration(iterations, FIRST),
    "table8": Declaration(model_counts, FIRST),
    "controls": Declaration(controls, FIRST),
    "scores": Declaration(scores, FIRST),
    "table1_rotated": Declaration(partial(rotated, position=0), FIRST),
    "table2_rotated": Declaration(partial(rotated, position=1), SECOND),
    "transfer_matrix": Declaration(transfer_matrix, FIRST | SECOND | EVERY_ARCHITECTURE),
    "transfer_attacks": Declaration(transfer_attacks, FIRST),
}
