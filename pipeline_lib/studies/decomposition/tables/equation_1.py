"""The tables that split an attack into noise and the rest."""

from pipeline_lib.attacks import component_specs as parts
from pipeline_lib.attacks.component_specs import Component
from pipeline_lib.errors import PerturblabError
from pipeline_lib.studies.decomposition import specs
from pipeline_lib.studies.decomposition.experiments import (
    Experiments,
    NoisePair,
)
from pipeline_lib.studies.decomposition.specs import DecompositionTable
from pipeline_lib.studies.decomposition.tables.shared import (
    FOOLING,
    Cells,
    by_group,
    cited,
    each_model,
)


def _check_model_count(experiments: Experiments, count: int, setting: str) -> None:
    if count > (most := 1 + experiments.study.roles.ensemble):
        raise PerturblabError(
            f"{setting} asks for {count} models, and may not exceed roles.ensemble + 1 = {most}. "
            "Set it lower, or list only the `tables` that you need, such as [table1]."
        )


def noise(experiments: Experiments, position: int) -> DecompositionTable:
    pair = experiments.noise_pair(pool := experiments.pools[position])
    table = DecompositionTable(
        title=f"Table {position + 1}: Noise decomposition of {pool.name}",
        caption="dx attacks the original, nr attacks the ensemble, and noise is what remains of dx "
        f"at right angles to nr. {FOOLING} The original is a single model.",
        keys=["perturbation", "models"],
        cells=by_group(experiments.score_equation_1(pair), pair.groups),
    )
    return cited(experiments, table, ("table1", "table2")[position], position)


def by_model(experiments: Experiments) -> DecompositionTable:
    pair = experiments.noise_pair(experiments.pools[0])
    return DecompositionTable(
        title="Table 1 for each held-out model",
        caption="Success rates, among the images that the model gets right.",
        keys=["model", "perturbation"],
        cells=each_model(experiments.score_equation_1(pair), [pair.held_out]),
    )


def rotated(experiments: Experiments, position: int) -> DecompositionTable:
    _check_model_count(experiments, turns := experiments.study.roles.originals, "roles.originals")
    pairs = [
        experiments.noise_pair(experiments.pools[position], original=turn) for turn in range(turns)
    ]
    by_turn = [dict(by_group(experiments.score_equation_1(pair), pair.groups)) for pair in pairs]
    return DecompositionTable(
        title=f"Table {position + 1} with the original rotated",
        caption=f"Mean ± standard deviation over {turns} choices of original, with a t interval.",
        keys=["perturbation", "models"],
        cells=[
            (labels, specs.OverOriginals.model_validate({"turns": [t[labels] for t in by_turn]}))
            for labels in by_turn[0]
        ],
    )


def recombinations(experiments: Experiments) -> DecompositionTable:
    pair = experiments.noise_pair(experiments.pools[0])
    ratios = sorted(experiments.study.sweeps.ratios, reverse=True)
    rows: dict[str, Component] = {"nr": parts.Saturated(part="along")}
    rows |= {f"{ratio:g}:1": parts.Recombined(ratio=ratio) for ratio in ratios}
    rows["dx"] = parts.Saturated(part="whole")
    scored = experiments.evaluate(pair.groups, experiments.decompose(pair, "recombinations", rows))
    table = DecompositionTable(
        title="Table 3: Recombinations",
        caption=f"Unit nr and unit noise in the ratio b:a, pushed to the ball's surface. {FOOLING}",
        keys=["ratio", "models"],
        cells=by_group(scored, pair.groups),
    )
    return cited(experiments, table, "table3")


def coefficients(experiments: Experiments) -> DecompositionTable:
    table = DecompositionTable(
        title="Coefficients of dx",
        caption="dx = a unit(noise) + b unit(nr), averaged over images.",
        keys=["coefficient", "measure"],
        cells=[
            (("a", "mean"), specs.Coefficient(geometry=experiments.geometry(), name="a")),
            (("b", "mean"), specs.Coefficient(geometry=experiments.geometry(), name="b")),
        ],
        percent=False,
    )
    return cited(experiments, table, "coefficients")


def alphas(experiments: Experiments) -> DecompositionTable:
    pair = experiments.noise_pair(experiments.pools[0])
    residuals: dict[str, Component] = {
        f"{alpha:g}": parts.PartialResidual(alpha=alpha)
        for alpha in experiments.study.sweeps.alphas
    }
    varied = experiments.evaluate(pair.groups[:2], experiments.decompose(pair, "alphas", residuals))
    rows = dict.fromkeys(["dx", "nr"], experiments.score_equation_1(pair)) | dict.fromkeys(
        residuals, varied
    )
    cells: Cells = []
    for row, scored in rows.items():
        original, ensemble = scored.rate(row, pair.original), scored.rate(row, pair.ensemble)
        cells += [
            ((row, "original"), original),
            ((row, "ensemble"), ensemble),
            ((row, "difference"), specs.Difference(first=original, less=ensemble)),
        ]
    table = DecompositionTable(
        title="Table 5: Varying alpha",
        caption=f"dx less alpha times its projection on nr. {FOOLING}",
        keys=["alpha", "models"],
        cells=cells,
    )
    return cited(experiments, table, "table5")


def _sweep(
    experiments: Experiments, pairs: dict[float, NoisePair], *, title: str, key: str, note: str = ""
) -> DecompositionTable:
    cells: Cells = []
    for value, pair in pairs.items():
        cells += by_group(experiments.score_equation_1(pair), pair.groups, f"{value:g}")
    return DecompositionTable(
        title=title, caption=note + FOOLING, keys=[key, "perturbation", "models"], cells=cells
    )


def epsilons(experiments: Experiments) -> DecompositionTable:
    values = experiments.study.sweeps.epsilons
    experiments.study.check_epsilon(max(values))
    pairs = {
        value: experiments.noise_pair(
            experiments.pools[0], budget=experiments.budget(epsilon=value)
        )
        for value in values
    }
    return cited(
        experiments,
        _sweep(experiments, pairs, title="Table 6: Varying epsilon", key="epsilon"),
        "table6",
    )


def iterations(experiments: Experiments) -> DecompositionTable:
    pairs: dict[float, NoisePair] = {
        count: experiments.noise_pair(
            experiments.pools[0], budget=experiments.budget(iterations=count)
        )
        for count in experiments.study.sweeps.iterations
    }
    title = "Table 7: Varying the number of iterations"
    return cited(experiments, _sweep(experiments, pairs, title=title, key="iterations"), "table7")


def model_counts(experiments: Experiments) -> DecompositionTable:
    _check_model_count(
        experiments, max(counts := experiments.study.sweeps.model_counts), "sweeps.model_counts"
    )
    table = _sweep(
        experiments,
        {count: experiments.noise_pair(experiments.pools[0], count=count) for count in counts},
        title="Table 8: Varying the number of models",
        key="model_count",
        note="The count includes the original. ",
    )
    return cited(experiments, table, "table8")


def controls(experiments: Experiments) -> DecompositionTable:
    pair = experiments.noise_pair(experiments.pools[0])
    rows: dict[str, Component] = {
        "random signs": parts.RandomSigns(seed=experiments.study.seed),
        "noise, clipped to the ball": parts.Clipped(part="residual"),
        "noise, at the length of dx": parts.Rescaled(part="residual", to_length_of="whole"),
        "nr, at the length of dx": parts.Rescaled(part="along", to_length_of="whole"),
        "dx, at the length of noise": parts.Rescaled(part="whole", to_length_of="residual"),
    }
    nothing = {
        "epsilon 0": experiments.attack(pair.original.models, experiments.budget(epsilon=0.0))
    }
    scored = experiments.evaluate(
        pair.groups, nothing | experiments.decompose(pair, "controls", rows)
    )
    return DecompositionTable(
        title="Controls",
        caption=f"Compare with Table 1, where noise may leave the epsilon ball. {FOOLING}",
        keys=["control", "models"],
        cells=by_group(scored, pair.groups),
    )


def scores(experiments: Experiments) -> DecompositionTable:
    pair = experiments.noise_pair(experiments.pools[0])
    rows: dict[str, Component] = {
        "dx": parts.RoundedToBytes(part="whole"),
        "nr": parts.RoundedToBytes(part="along"),
        "noise": parts.RoundedToBytes(part="residual"),
    }
    precisions = {
        "": experiments.score_equation_1(pair),
        ", 8 bits": experiments.evaluate(
            pair.groups, experiments.decompose(pair, "rounding", rows)
        ),
    }
    return DecompositionTable(
        title="Table 1 under other scores",
        caption="The success rate counts only images that the model gets right. 8 bits: the "
        "perturbed image is rounded as a PNG file would be, but not out of the epsilon ball.",
        keys=["perturbation", "measure", "models"],
        cells=[
            ((row, kind + precision, group.name), scored.rate(row, group, kind=kind))
            for row in rows
            for kind in ("fooling ratio", "success rate")
            for precision, scored in precisions.items()
            for group in pair.groups
        ],
    )
